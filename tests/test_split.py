"""The train and test split."""

import pyarrow as pa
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
