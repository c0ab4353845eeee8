"""Faults that users of similar tools have met. F16 to F23 are with the tests of their kind."""

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

import prepspark as prep
from prepspark.jobs.session_settings import overridden
from tests.tables import NAN, columns, to_spark

AB = {"x": ["a", "b"]}


@pytest.mark.parametrize("encoder", [prep.OneHotEncoder, prep.LabelEncoder])
def test_f1_an_unknown_category_is_named(engine, encoder):
    model = encoder().fit(engine(AB))
    with pytest.raises(Exception, match=f"{encoder.__name__}: 'x' .* 'c'.*handle_unknown"):
        columns(model.transform(engine({"x": ["a", "c"]})))


def test_f1_an_unknown_category_can_be_ignored(engine):
    model = prep.OneHotEncoder(handle_unknown="ignore").fit(engine(AB))
    assert columns(model.transform(engine({"x": ["c"]}))) == {"x_a": [0], "x_b": [0]}


def test_f2_f8_null_is_not_unknown(engine):
    batch = engine({"x": pa.array([None], pa.string())})
    assert columns(prep.OneHotEncoder().fit(engine(AB)).transform(batch)) == {
        "x_a": [0],
        "x_b": [0],
    }
    assert columns(prep.LabelEncoder().fit(engine(AB)).transform(batch)) == {"x": [None]}


def test_f3_a_null_costs_no_row(engine):
    encoders = [prep.OneHotEncoder, prep.LabelEncoder, prep.FrequencyEncoder, prep.HashEncoder]
    scalers = [prep.StandardScaler, prep.MinMaxScaler, prep.RobustScaler, prep.MaxAbsScaler]
    table = {step.__name__: ["a", None, "b"] for step in encoders}
    table |= {step.__name__: [1.0, None, 2.0] for step in scalers}
    steps = [step(step.__name__) for step in encoders + scalers]
    out = columns(prep.Pipeline(steps).fit_transform(engine(table)))
    assert {len(values) for values in out.values()} == {3}


def test_f4_the_empty_string_is_not_null(engine):
    out = columns(prep.OneHotEncoder().fit_transform(engine({"x": ["", None, "a"]})))
    assert out == {"x_": [1, 0, 0], "x_a": [0, 0, 1], "x_missing": [0, 1, 0]}


def test_f5_names_never_clash(engine):
    table = engine({"a": ["b_c", "B_C"], "a_b": ["c", "c"], "A_b_c_2": [7, 8]})
    out = columns(prep.OneHotEncoder().fit_transform(table))
    assert out == {"a_B_C": [0, 1], "a_b_c_3": [1, 0], "a_b_c_4": [1, 1], "A_b_c_2": [7, 8]}


def test_f6_names_and_values_stay_text(engine):
    values = ["it's", "a\\b", "${x}", "'); DROP TABLE t; --", "{0}\n\0"]
    table = {"Sepal.Length": values, "a`b": values, "Hours/week": [1.0, 2, 3, 4, 5]}
    steps = [prep.LabelEncoder("a`b"), prep.OneHotEncoder(), prep.MinMaxScaler()]
    model = prep.Pipeline(steps).fit(engine(table))
    assert model.feature_names[:5] == [f"Sepal.Length_{value}" for value in sorted(values)]
    assert columns(model.inverse_transform(model.transform(engine(table)))) == table


def test_f7_partitioning_changes_nothing(spark, adult):
    steps = [prep.RobustScaler(), prep.OneHotEncoder(max_categories=9), prep.DropCorrelated()]
    pipeline = prep.Pipeline(steps, target="income")
    shuffled = spark.createDataFrame(adult.sample(frac=1, random_state=0)).repartition(7)
    assert pipeline.fit(shuffled).fingerprint == pipeline.fit(adult).fingerprint


def test_f9_a_constant_scales_to_exactly_zero(engine):
    assert columns(prep.StandardScaler().fit_transform(engine({"x": [14.62] * 1_000}))) == {
        "x": [0] * 1_000
    }


def test_f10_small_is_not_constant(engine):
    out = columns(prep.StandardScaler().fit_transform(engine({"x": [1e-10, 2e-10, 3e-10]})))
    assert out["x"] == pytest.approx([-1.2247449, 0, 1.2247449], abs=1e-6)


def test_f11_variance_far_from_zero(engine):
    model = prep.VarianceThreshold().fit(engine({"x": [1e9 + 1, 1e9 + 2, 1e9 + 3]}))
    assert model.steps[0].summary().loc["x", "variance"] == pytest.approx(2 / 3, rel=1e-12)


def test_f12_no_interquartile_range(engine):
    assert columns(prep.RobustScaler().fit_transform(engine({"x": [1, 2, 2, 2, 3]}))) == {
        "x": [-1, 0, 0, 0, 1]
    }


@pytest.mark.parametrize(
    ("values", "message"),
    [([None, NAN], "no values in 'x'"), ([], "no rows"), ([1, float("inf")], "infinite.*'x'")],
)
def test_f13_nothing_to_learn_from(engine, values, message):
    with pytest.raises(prep.PrepError, match=message):
        prep.StandardScaler().fit(engine({"x": pa.array(values, pa.float64())}))


def test_f14_nan_is_missing(engine):
    out = prep.MinMaxScaler().fit_transform(engine({"x": [1, NAN, 3]}))
    assert columns(out) == {"x": [0, None, 1]}
    if engine.name == "spark":
        assert out.where("x IS NULL").count() == 1


def test_f15_a_constant_correlates_with_nothing(spark):
    table = to_spark(spark, {"c": [1, 1, 1], "x": [1, 2, 4], "y": [1, 2, 3]})
    steps = [prep.DropCorrelated(), prep.CorrelationSelector(threshold=0.5)]
    with overridden(spark, {"spark.sql.ansi.enabled": "true"}):
        assert list(columns(prep.Pipeline(steps, target="y").fit_transform(table))) == ["x", "y"]


@pytest.mark.parametrize("step", [prep.StandardScaler("x"), prep.OneHotEncoder("x")], ids=repr)
def test_f24_a_type_that_changed(engine, step):
    fitted = engine({"x": pa.array([1, 2, 3], pa.int32())})
    model = step.fit(fitted)
    for dtype in (pa.int64(), pa.float64()):
        wider = engine({"x": pa.array([1, 2, 3], dtype)})
        assert columns(model.transform(wider)) == columns(model.transform(fitted))
    with pytest.raises(prep.PrepError, match="'x' was int at fit and is now string"):
        model.transform(engine({"x": ["1"]}))


def test_f25_one_hot_columns_are_no_outliers(adult):
    model = prep.Pipeline([prep.OneHotEncoder(), prep.OutlierFilter(method="iqr")]).fit(adult)
    assert model.steps[1].columns == list(adult.select_dtypes("number"))
    assert (
        model.transform(adult, training=True)[["capital-gain", "capital-loss"]].max().min() > 1_000
    )


def test_f26_the_same_twin_stays(adult):
    pipeline = prep.Pipeline([prep.OneHotEncoder(), prep.DropCorrelated()], target="income")
    for seed in range(20):
        names = pipeline.fit(adult.sample(frac=1, random_state=seed)).feature_names
        assert [name for name in names if name.startswith("gender")] == ["gender_Female"]


def test_f27_target_encoding_does_not_leak(engine):
    rng = np.random.default_rng(0)
    user = rng.integers(0, 2_500, 5_000).astype(str).tolist()
    table = engine({"id": np.arange(5_000), "user": user, "y": rng.integers(0, 2, 5_000)})
    steps = [prep.TargetEncoder(), prep.CorrelationSelector(k=1)]
    model = prep.Pipeline(steps, target="y", ids="id").fit(table)
    out = pd.DataFrame(columns(model.transform(table, training=True)))
    seen = model.steps[1].summary().loc["user", "correlation"]
    assert abs(seen) < 0.06
    assert out["user"].corr(out["y"]) == pytest.approx(seen)


def test_f28_shared_rows_far_from_the_mean(engine):
    rng = np.random.default_rng(0)
    x = rng.normal(size=400)
    table = pd.DataFrame({"x": x, "y": x + rng.normal(size=400)})
    table.loc[::2] = [1e9, NAN]
    model = prep.Pipeline([prep.CorrelationSelector(k=1)], target="y").fit(engine(table))
    seen = model.steps[0].summary().loc["x", "correlation"]
    assert seen == pytest.approx(table["x"].corr(table["y"]), rel=1e-9)


@pytest.mark.parametrize("buckets", [16, 1_000, 2**20])
@pytest.mark.parametrize("pattern", ["{}", "user-{:08}", "{:b}"])
def test_serial_ids_fill_hash_buckets_as_random_ones_would(pattern, buckets):
    table = pa.table({"id": [pattern.format(at) for at in range(100_000)]})
    codes = prep.HashEncoder(n_buckets=buckets).fit_transform(table)["id"].to_numpy()
    counts = np.bincount(codes, minlength=buckets)
    dispersion = counts.var() / counts.mean()  # 1 for random buckets
    assert dispersion < 1 + 5 * (2 / buckets) ** 0.5
