"""What a DataFrame is, when its rows can be had from its Parquet files without Spark's reader."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import pyarrow as pa

from prepspark.engines.spark.stores import Store
from prepspark.expr.nodes import Expr


class File(NamedTuple):
    path: str
    size: int
    partition: Mapping[str, pa.Scalar]  # the values that the names of its folders hold


@dataclass(frozen=True)
class ParquetScan:
    """The `columns` and `filters` are expressions of the files' columns and of the partitions'."""

    store: Store
    files: Sequence[File]
    stored: Mapping[str, pa.DataType]  # the type of each column in the files, nested ones in full
    columns: Mapping[str, Expr | str]  # for a column that only Spark can compute, the reason
    filters: Sequence[Expr] = ()
    rows: Expr | None = None  # one more condition, in terms of `columns`
