"""The train and test split."""

from collections import Counter

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import prepspark as prep
from tests.tables import columns, to_spark


def test_the_split_is_the_same_everywhere(spark):
    table = pa.table(
        {
            "id": range(2_000),
            "user": [f"u{at % 200}" for at in range(2_000)],
            "x": [at / 7 for at in range(2_000)],
        }
    )
    train, test = (set(part["id"].to_pylist()) for part in prep.train_test_split(table, seed=3))
    assert train | test == set(range(2_000))
    assert not train & test
    assert len(test) == pytest.approx(500, abs=60)
    on_spark = prep.train_test_split(to_spark(spark, table).repartition(5), seed=3)
    assert set(columns(on_spark[1])["id"]) == test
    assert set(prep.train_test_split(table.to_pandas(), seed=4)[1]["id"]) != test
    left, right = (
        set(part["user"].to_pylist()) for part in prep.train_test_split(table, by="user")
    )
    assert not left & right


def labelled(rows, shares):
    labels = np.random.default_rng(rows).choice(len(shares), rows, p=shares)
    return pa.table({"id": np.arange(rows), "y": pa.array(labels, mask=labels == 0)})


def excess(table, test, share):
    """For each class, how many rows more than its share the test part has."""
    whole, part = Counter(columns(table)["y"]), Counter(columns(test)["y"])
    return [part[label] - share * rows for label, rows in whole.items()]


@pytest.mark.parametrize("by", [None, "id"])
@pytest.mark.parametrize(
    ("rows", "shares"),
    [(7, [0.5, 0.5]), (500, [0.9, 0.09, 0.01]), (3_000, [0.01] * 100), (150_000, [0.9999, 0.0001])],
)
def test_each_class_gets_its_share_to_the_nearest_row(rows, shares, by):
    table = labelled(rows, shares)
    train, test = prep.train_test_split(table, 0.3, by=by, stratify="y")
    assert max(map(abs, excess(table, test, 0.3))) <= 0.5 + 1e-9
    assert sorted([*train["id"].to_pylist(), *test["id"].to_pylist()]) == list(range(rows))


def test_a_stratified_split_is_the_same_on_spark_in_any_order(spark):
    table = spark.range(60_000).selectExpr("id", "int(id % 97 = 0) y")
    _, test = prep.train_test_split(table.repartition(5), seed=3, stratify="y")
    _, expected = prep.train_test_split(pa.table(columns(table)), seed=3, stratify="y")
    assert columns(test, order="id") == columns(expected)


@pytest.mark.parametrize("seed", range(3))
def test_a_group_of_several_classes_stays_together(seed):
    table = labelled(4_000, [0.8, 0.15, 0.05])
    table = table.append_column("patient", pa.array(np.arange(4_000) // 8))
    train, test = prep.train_test_split(table, seed=seed, by="patient", stratify="y")
    assert set(train["patient"].to_pylist()).isdisjoint(test["patient"].to_pylist())
    assert max(map(abs, excess(table, test, 0.25))) <= 8


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"stratify": "id"}, "more than 1,000 values"),
        ({"stratify": "Y"}, "Did you mean 'y'"),
        ({"stratify": [0, 1]}, "the name of a column"),
        ({"stratify": "y", "by": "y"}, "no class could be shared"),
    ],
)
def test_what_cannot_be_stratified_is_refused(options, message):
    with pytest.raises(prep.PrepError, match=message):
        prep.train_test_split(labelled(2_000, [0.5, 0.5]), **options)


def test_the_job_stratifies_and_splits_by_other_columns_than_the_ids(jobs, config, tmp_path):
    table = labelled(400, [0, 0.9, 0.1]).append_column("home", pa.array(np.arange(400) // 2))
    pq.write_table(table, tmp_path / "in.parquet")
    config |= {"target": "y", "keep": ["home"], "split": {"by": "home", "stratify": "y"}}
    jobs.run("fit", config)
    _, expected = prep.train_test_split(table, by="home", stratify="y")
    assert columns(pq.read_table(tmp_path / "out" / "test"), order="id") == columns(expected)
    assert "split.by: it names the target" in jobs.fail("fit", config, "split.by=y")
    assert "`stratify: y`" in jobs.err
