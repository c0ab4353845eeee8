"""Steps that learn for each group."""

import numpy as np
import pandas as pd
import pytest

import prepspark as prep
from tests.tables import columns


def test_groups_fall_back_on_the_whole(engine):
    table = {"g": ["a", "a", None, None, "flat", "flat", "empty"], "x": [1, 3, 10, 30, 5, 5, None]}
    model = prep.StandardScaler(by="g").fit(engine(table))
    mean, scale = 9, np.std([1, 3, 10, 30, 5, 5])
    batch = engine({"g": ["a", None, "flat", "empty", "new"], "x": [3, 30, 6, 6, 6]})
    expected = [1, 1, 1 / scale, (6 - mean) / scale, (6 - mean) / scale]
    assert columns(model.transform(batch))["x"] == pytest.approx(expected)
    assert model.steps[0].groups("x").loc["a"].tolist() == [2, 1]


def test_many_groups_have_exact_medians(spark):
    rng = np.random.default_rng(0)
    table = pd.DataFrame(
        {
            "id": range(200_000),
            "g": rng.integers(0, 60_000, 200_000) % 30_000 * rng.integers(0, 2, 200_000),
            "x": rng.normal(size=200_000),
        }
    )
    table.loc[::5, "x"] = np.nan
    frame = spark.createDataFrame(table)
    filled = prep.Imputer("x", strategy="median", by="g").fit_transform(frame).toPandas()
    expected = (
        table["x"].fillna(table.groupby("g")["x"].transform("median")).fillna(table["x"].median())
    )
    np.testing.assert_allclose(filled.sort_values("id")["x"], expected, rtol=0, atol=1e-15)
