"""The scalers: known values, what counts as constant, and values that are infinite."""

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from sklearn import preprocessing
from sklearn.preprocessing import MinMaxScaler

import prepspark as prep
from tests.steps.every_type import TYPED
from tests.tables import NAN, columns

AB = {"A": [10, 20, -10, 0, 25], "B": [1, 2, 3, 1, 0]}


def near(values):
    return pytest.approx(values, abs=1e-6)


SKEWED = {"x": [-0.1, 0, 0.1, 0.2, 0.3, 0.4, 1.0, 1.1, 5.0]}


INFINITY = float("inf")


@pytest.mark.parametrize("name", ["StandardScaler", "RobustScaler", "MinMaxScaler", "MaxAbsScaler"])
@pytest.mark.parametrize(
    "values",
    [[0.3, 0.1 + 0.2] * 2, [0.0, 0.1 + 0.2 - 0.3] * 2, [1e-10, 3e-10], [1e9, 1e9 + 1]],
    ids=["noise", "noise at zero", "small", "far from zero"],
)
def test_constant_within_rounding_is_as_in_scikit_learn(name, values):
    model = getattr(prep, name)().fit(pa.table({"x": values}))
    oracle = getattr(preprocessing, name)().fit(np.c_[values])
    assert model.transform_row({"x": 0.31})["x"] == pytest.approx(oracle.transform([[0.31]]).item())


@pytest.mark.parametrize("scaler", [prep.StandardScaler, prep.RobustScaler, prep.MinMaxScaler])
def test_the_last_bit_of_a_large_number_is_no_spread(engine, scaler):
    model = scaler().fit(engine({"x": [1e6, np.nextafter(1e6, 2e6).item()] * 2}))
    assert columns(model.transform(engine({"x": [1e6 + 1]})))["x"] == pytest.approx([1])


def test_a_group_that_is_constant_within_rounding_takes_the_overall_scale():
    table = pa.table({"g": list("aabb"), "x": [0.3, 0.1 + 0.2, 0, 9]})
    scaled = prep.StandardScaler(by="g").fit(table).transform_row({"g": "a", "x": 1.3})["x"]
    assert scaled == pytest.approx(1 / np.std(table["x"].to_numpy()))


def test_rounding_makes_no_outlier():
    assert len(prep.OutlierFilter().fit_transform(pa.table({"x": [0.3] * 99 + [0.1 + 0.2]}))) == 100


@pytest.mark.parametrize(
    ("later", "expected"),
    [
        (prep.KBinsDiscretizer(edges=[0, 0.5, 1]), None),
        (prep.OutlierFilter(action="clip"), None),
        (prep.MinMaxScaler(clip=True), None),
        (prep.Imputer(strategy="constant", fill_value=7), 7),
    ],
    ids=lambda each: getattr(each, "name", ""),
)
def test_infinity_over_infinity_is_missing(engine, later, expected):
    steps = prep.Pipeline([prep.Normalizer(), later])
    model = steps.fit(pa.table({"x": [3.0, 1, 0], "y": [4.0, 1, 2]}))
    prepared = model.transform(engine({"x": [INFINITY], "y": [1.0]}))
    assert columns(prepared)["x"] == [expected]
    assert model.transform_row({"x": INFINITY, "y": 1.0})["x"] == expected
    if engine.name == "spark":
        assert prepared.where("isnan(x)").isEmpty()


def test_a_constant_scales_to_exactly_zero(engine):
    assert columns(prep.StandardScaler().fit_transform(engine({"x": [14.62] * 1_000}))) == {
        "x": [0] * 1_000
    }


def test_small_is_not_constant(engine):
    out = columns(prep.StandardScaler().fit_transform(engine({"x": [1e-10, 2e-10, 3e-10]})))
    assert out["x"] == pytest.approx([-1.2247449, 0, 1.2247449], abs=1e-6)


def test_variance_far_from_zero(engine):
    model = prep.VarianceThreshold().fit(engine({"x": [1e9 + 1, 1e9 + 2, 1e9 + 3]}))
    assert model.steps[0].summary().loc["x", "variance"] == pytest.approx(2 / 3, rel=1e-12)


def test_a_column_with_no_interquartile_range_is_only_centred(engine):
    assert columns(prep.RobustScaler().fit_transform(engine({"x": [1, 2, 2, 2, 3]}))) == {
        "x": [-1, 0, 0, 0, 1]
    }


@pytest.mark.parametrize(
    ("values", "message"),
    [([None, NAN], "no values in 'x'"), ([], "no rows"), ([1, float("inf")], "infinite.*'x'")],
)
def test_an_empty_or_infinite_column_is_refused(engine, values, message):
    with pytest.raises(prep.PrepError, match=message):
        prep.StandardScaler().fit(engine({"x": pa.array(values, pa.float64())}))


def test_min_max_gives_known_values(engine):
    model = prep.MinMaxScaler().fit(engine(AB))
    learned = {"data_min": [-10, 0], "data_max": [25, 3], "data_range": [35, 3]}
    assert model.steps[0].summary().to_dict("list") == learned
    scaled = model.transform(engine(AB))
    assert columns(scaled)["A"] == near([0.57142857, 0.85714286, 0, 0.28571429, 1])
    assert columns(model.inverse_transform(scaled)) == {k: near(v) for k, v in AB.items()}


def test_standard_gives_known_values(engine):
    model = prep.StandardScaler().fit(engine(AB))
    learned = {"mean": near([9, 1.4]), "scale": near([12.80624847, 1.0198039])}
    assert model.steps[0].summary().to_dict("list") == learned
    assert columns(model.transform(engine(AB)))["A"][0] == near(0.07808688)


def test_robust_gives_known_values_and_box_plot(engine):
    learned = prep.RobustScaler().fit(engine(SKEWED)).steps[0].summary()
    assert learned.loc["x"].tolist() == near([0.3, 0.9])
    comparison = prep.compare_scalers(engine(SKEWED), "x")
    boxes = comparison.summary()
    assert boxes.loc["RobustScaler"].tolist() == near([-4 / 9, -2 / 9, 0, 7 / 9, 47 / 9])
    assert boxes.loc["MinMaxScaler", ["min", "max"]].tolist() == [0, 1]
    [axes] = comparison.figure().axes
    labels = [label.get_text() for label in axes.get_yticklabels()]
    assert labels == ["unscaled", "StandardScaler", "MinMaxScaler", "RobustScaler"]
    assert [bar.get_width() for bar in axes.patches] == near((boxes["75%"] - boxes["25%"]).tolist())


def test_normalizer_gives_unit_rows(engine):
    table = engine({"a": [3, 0], "b": [4, 0]})
    assert columns(prep.Normalizer().fit_transform(table)) == {"a": [0.6, 0], "b": [0.8, 0]}


def test_every_number_type_is_scaled(engine):
    names = ["int8", "int16", "int32", "float32", "decimal", "boolean"]
    table = engine({name: TYPED[name][0] for name in names})
    assert columns(prep.MinMaxScaler(names).fit_transform(table)) == {
        x: [1, None, 0] for x in names
    }


def test_clip_holds_new_values_inside_the_range(engine):
    trained, later = pd.DataFrame({"x": [2.0, 6]}), pd.DataFrame({"x": [-9, 2, 3, 6, 99, NAN]})
    model = prep.MinMaxScaler(feature_range=(-1, 3), clip=True).fit(trained)
    expected = MinMaxScaler((-1, 3), clip=True).fit(trained).transform(later)[:5, 0]
    assert columns(model.transform(engine(later)))["x"] == [*expected, None]
