"""Choosing features by variance and by correlation."""

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

import prepspark as prep
from prepspark.jobs.session_settings import overridden
from tests.conftest import DATA, ROOT
from tests.tables import NAN, columns, to_spark


def near(values):
    return pytest.approx(values, abs=1e-6)


def test_a_constant_correlates_with_nothing(spark):
    table = to_spark(spark, {"c": [1, 1, 1], "x": [1, 2, 4], "y": [1, 2, 3]})
    steps = [prep.DropCorrelated(), prep.CorrelationSelector(threshold=0.5)]
    with overridden(spark, {"spark.sql.ansi.enabled": "true"}):
        assert list(columns(prep.Pipeline(steps, target="y").fit_transform(table))) == ["x", "y"]


def test_the_same_one_of_two_twins_stays(adult):
    pipeline = prep.Pipeline([prep.OneHotEncoder(), prep.DropCorrelated()], target="income")
    for seed in range(20):
        names = pipeline.fit(adult.sample(frac=1, random_state=seed)).feature_names
        assert [name for name in names if name.startswith("gender")] == ["gender_Female"]


def test_correlation_on_shared_rows_far_from_the_mean(engine):
    rng = np.random.default_rng(0)
    x = rng.normal(size=400)
    table = pd.DataFrame({"x": x, "y": x + rng.normal(size=400)})
    table.loc[::2] = [1e9, NAN]
    model = prep.Pipeline([prep.CorrelationSelector(k=1)], target="y").fit(engine(table))
    seen = model.steps[0].summary().loc["x", "correlation"]
    assert seen == pytest.approx(table["x"].corr(table["y"]), rel=1e-9)


def test_a_column_of_low_variance_is_dropped(engine):
    table = engine(pd.read_csv(DATA / "iris.csv"))
    model = prep.VarianceThreshold(threshold=0.6).fit(table)
    variances = model.steps[0].summary()["variance"].tolist()
    assert variances == near([0.68112222, 0.18675067, 3.09242489, 0.57853156])
    assert model.feature_names == ["sepal length in cm", "petal length in cm", "species"]


def test_columns_are_chosen_by_correlation(engine):
    boston = pd.read_csv(ROOT / "tests" / "data" / "boston.csv")
    table = engine(boston)
    model = prep.Pipeline([prep.CorrelationSelector(threshold=0.6)], target="MEDV").fit(table)
    r = model.steps[0].summary()["correlation"]
    assert r[["RM", "LSTAT", "CRIM"]].tolist() == near([0.695360, -0.737663, -0.385832])
    assert list(columns(model.transform(table))) == ["RM", "LSTAT", "MEDV"]
    pd.testing.assert_frame_equal(prep.profile(table).correlation(), boston.corr(), rtol=1e-9)


def test_selection_drops_an_empty_column():
    table = pa.table({"e": pa.nulls(3, pa.float64()), "x": [1, 2, 4], "y": [1, 2, 3]})
    for step in (prep.VarianceThreshold(), prep.DropCorrelated(), prep.CorrelationSelector(k=2)):
        assert prep.Pipeline([step], target="y").fit(table).feature_names == ["x"]
