"""Groups, pools, exact quantiles, limits, and how often the data is read."""

import os
import uuid

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

import prepspark as prep
from tests.tables import columns, to_spark


def counting_reads(frame, folder):
    """The frame, leaving a file in `folder` each time that it is read."""

    def mark(batches):
        open(os.path.join(folder, uuid.uuid4().hex), "w").close()
        yield from batches

    return frame.coalesce(1).mapInArrow(mark, frame.schema)


@pytest.mark.parametrize(
    ("steps", "passes"),
    [
        (
            [prep.Imputer(), prep.StandardScaler(), prep.OneHotEncoder(), prep.VarianceThreshold()],
            1,
        ),
        (
            [
                prep.Imputer(strategy="median"),
                prep.MinMaxScaler(),
                prep.DropCorrelated(prep.numeric()),
            ],
            2,
        ),
        ([prep.DropMissing(), prep.LabelEncoder(), prep.StandardScaler()], 1),
        ([prep.OutlierFilter(), prep.StandardScaler()], 2),
        ([prep.RobustScaler(relative_error=0.001)], 1),
        ([prep.HashEncoder(), prep.Normalizer()], 0),
    ],
)
def test_steps_share_passes(spark, tmp_path, steps, passes):
    table = spark.range(120_000).selectExpr(
        "IF(id % 9 = 0, NULL, sqrt(id)) x", "sin(id) y", "string(id % 5) s"
    )
    model = prep.Pipeline(steps).fit(counting_reads(table, str(tmp_path)))
    assert len(os.listdir(tmp_path)) == model.passes == passes


def test_an_input_that_changes_between_passes_is_refused(spark, tmp_path):
    folder = str(tmp_path)

    def shrinking(batches):
        earlier = len(os.listdir(folder))
        open(os.path.join(folder, str(earlier)), "w").close()
        yield from (batch.slice(earlier) for batch in batches)

    table = spark.range(100, numPartitions=1).mapInArrow(shrinking, "id long")
    with pytest.raises(prep.PrepError, match="Write it down first"):
        prep.Pipeline([prep.OutlierFilter(), prep.StandardScaler()]).fit(table)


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


def test_a_sketch_stays_within_its_error():
    values = np.random.default_rng(0).pareto(1, 1_500_000)
    model = prep.Imputer(strategy="median", relative_error=0.001).fit(pa.table({"x": values}))
    assert model.passes == 1
    assert (values < model.steps[0].summary().loc["x", "fill"]).mean() == pytest.approx(
        0.5, abs=0.001
    )


def test_unknown_values_can_join_the_pool(engine):
    model = prep.OneHotEncoder(handle_unknown="infrequent").fit(engine({"x": ["a", None]}))
    out = columns(model.transform(engine({"x": ["new", None]})))
    assert out == {"x_a": [0, 0], "x_missing": [0, 1], "x_infrequent": [1, 0]}


def test_label_codes_can_follow_frequency():
    out = prep.LabelEncoder(order="frequency").fit_transform(pa.table({"x": list("cbcad")}))
    assert out["x"].to_pylist() == [0, 2, 0, 1, 3]


def test_given_edges_need_no_pass(engine):
    table = engine({"x": [-5, 0, 17.9, 18, 65, 200, None]})
    model = prep.KBinsDiscretizer(edges=[0, 18, 65, 120]).fit(table)
    assert (model.passes, columns(model.transform(table))) == (0, {"x": [0, 0, 0, 1, 2, 2, None]})


def test_an_unknown_value_in_a_dropped_row_is_no_error(spark):
    table = to_spark(spark, {"x": [1, 2, None], "s": ["a", "b", "only in a dropped row"]})
    out = prep.Pipeline([prep.DropMissing(), prep.LabelEncoder()]).fit_transform(table)
    assert columns(out) == {"x": [1, 2], "s": [0, 1]}


def test_selection_drops_an_empty_column():
    table = pa.table({"e": pa.nulls(3, pa.float64()), "x": [1, 2, 4], "y": [1, 2, 3]})
    for step in (prep.VarianceThreshold(), prep.DropCorrelated(), prep.CorrelationSelector(k=2)):
        assert prep.Pipeline([step], target="y").fit(table).feature_names == ["x"]


def test_one_hot_of_an_id_is_refused_as_columns_and_cheap_as_a_vector(spark):
    table = spark.range(50_000).selectExpr("string(id) user")
    model = prep.OneHotEncoder().fit(table)
    with pytest.raises(prep.PrepError, match=r"limit of 10,000.*'user' \(50,000\).*`ids`"):
        model.transform(table)
    vector = model.transform(table, vector="v").first()[0]
    assert (vector.size, list(vector.indices)) == (50_000, [0])
    with pytest.raises(prep.PrepError, match=r"more than the 2,000.*'user'"):
        prep.Pipeline([prep.OneHotEncoder(), prep.DropCorrelated()]).fit(table)
