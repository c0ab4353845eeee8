"""Two passes must see the same values."""

import os

import pyarrow as pa
import pytest

import prepspark as prep

TWO_PASSES = prep.Pipeline([prep.DropMissing(), prep.OutlierFilter(), prep.StandardScaler()])


def changing(spark, folder, first, second):
    """A table whose columns are `first` on one read and `second` on the next."""
    folder, same = str(folder), {"x": [1.0, 2.0, 4.0], "s": ["a", "b", "b"]}

    def read(batches):
        list(batches)
        earlier = len(os.listdir(folder))
        open(os.path.join(folder, str(earlier)), "w").close()
        yield pa.RecordBatch.from_pydict(same | (second if earlier else first))

    return spark.range(1, numPartitions=1).mapInArrow(read, "x double, s string")


@pytest.mark.parametrize(
    "second", [{"x": [1.0, 2.0, 4.001]}, {"x": [-1.0, 2.0, 4.0]}, {"s": ["a", "a", "b"]}], ids=str
)
def test_other_values_in_as_many_rows_are_refused(spark, tmp_path, second):
    with pytest.raises(prep.PrepError, match="changed between two passes"):
        TWO_PASSES.fit(changing(spark, tmp_path, {}, second))


def test_another_order_and_rounding_are_no_change(spark, tmp_path):
    first, second = {"x": [0.3, -0.1, -0.2]}, {"x": [-0.2, 0.1 + 0.2, -0.1], "s": ["b", "a", "b"]}
    assert TWO_PASSES.fit(changing(spark, tmp_path, first, second)).passes == 2
