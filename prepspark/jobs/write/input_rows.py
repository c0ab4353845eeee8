"""The hash and the partition values of a job's input, before any step drops rows."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from functools import cached_property, reduce

from pyspark.sql import Column, DataFrame, functions

from prepspark.columns.table import Field
from prepspark.engines.spark.frame import SparkFrame
from prepspark.expr import nodes, types
from prepspark.expr.literals import backticked
from prepspark.model import Model
from prepspark.model.binding import bind, named
from prepspark.stats.base import RowCount
from prepspark.stats.row_hashes import RowHashes
from prepspark.stats.scan import Request, Scan


def column(name: str) -> Column:
    return functions.col(backticked(name))


class InputRows:
    """The input, train and test together. The hash omits `volatile` columns, such as a clock."""

    def __init__(
        self,
        parts: Sequence[SparkFrame],
        model: Model,
        partition_by: Sequence[str],
        volatile: Collection[str],
    ) -> None:
        self._parts, self._model, self._partition_by = parts, model, partition_by
        self._volatile = {name.casefold() for name in volatile}
        self.passes = 0  # how many times the input was read for its hash or its partitions

    @cached_property
    def hash(self) -> str:
        """A hash of the rows that does not depend on their order or on their files."""
        self.passes += 1
        counts, sums = zip(*map(self._hashed, self._parts), strict=True)
        return f"{sum(counts)} rows, hash {sum(sums) % 2**64}"

    def _hashed(self, part: SparkFrame) -> tuple[int, int]:
        """How many rows a part has, and the sum of their hashes."""
        names = sorted(part.schema, key=str.casefold)
        names = [name for name in names if name.casefold() not in self._volatile]
        if any(part.schema[name] == types.OPAQUE for name in names):
            part = _with_nested_hashed(part)
        columns = tuple(nodes.Column(name, part.schema[name]) for name in names)
        scan = Scan([Request(RowCount()), Request(RowHashes(columns))])
        found = scan.combine(part.gather(scan, "hash"))
        count, total = (found.get(request, 0) for request in scan.requests)
        return count, total

    def partition_columns(self) -> DataFrame:
        """The partition columns of every row, under their names in the output."""
        return _united([self._partition_columns(part) for part in self._parts])

    def _partition_columns(self, part: SparkFrame) -> DataFrame:
        output = bind(self._model.fitted, part.schema, part.has_values, training=False).output
        fields = {entry.name: entry for entry in output.entries if isinstance(entry, Field)}
        return part.project(named([fields[name] for name in self._partition_by]), None)


def _with_nested_hashed(part: SparkFrame) -> SparkFrame:
    """Replaces nested columns with Spark's hash of them, as tasks would see only their nulls."""
    plain, values = [f"c{at}" for at in range(len(part.schema))], []
    for value, (name, dtype) in zip(plain, part.frame.dtypes, strict=True):
        hashable = value if is_hashable(dtype) else f"string({value})"
        is_nested = part.schema[name] == types.OPAQUE
        values.append(f"IF({value} IS NULL, NULL, xxhash64({hashable}))" if is_nested else value)
    return SparkFrame(part.frame.toDF(*plain).selectExpr(*values).toDF(*part.schema))


def is_hashable(dtype: str) -> bool:
    """Whether Spark can hash and compare values of a type."""
    return "map<" not in dtype and "variant" not in dtype


def _united(frames: Sequence[DataFrame]) -> DataFrame:
    return reduce(lambda left, right: left.union(right), frames)
