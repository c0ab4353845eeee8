"""What counts as constant, and what an infinite value becomes."""

import numpy as np
import pyarrow as pa
import pytest
from sklearn import preprocessing

import prepspark as prep
from tests.tables import columns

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
