"""The engines, which read rows: Spark, pandas, Polars and Arrow. Each is a `Frame`."""

from __future__ import annotations

import sys
from collections.abc import Mapping
from typing import Any

import pyarrow as pa

from prepspark.engines.base import Frame
from prepspark.engines.local import ArrowFrame
from prepspark.errors import PrepError


def frame_of(table: Any, fitted: Mapping[str, pa.DataType] | None = None) -> Frame:
    """Wrap a user's table. A model's `fitted` types decide how pandas' object columns are read."""
    if isinstance(table, Frame):
        return table
    if isinstance(table, pa.Table):
        return ArrowFrame(table)
    if "pandas" in sys.modules and isinstance(table, sys.modules["pandas"].DataFrame):
        from prepspark.engines.pandas import PandasFrame

        return PandasFrame(table).expecting(fitted or {})
    if is_polars(table):
        from prepspark.engines.polars import PolarsFrame

        return PolarsFrame(table)
    if _is_spark(table):
        from prepspark.engines.spark.frame import SparkFrame

        return SparkFrame(table)
    kind = f"{type(table).__module__.partition('.')[0]}.{type(table).__name__}"
    remedy = "Call .collect() first." if kind == "polars.LazyFrame" else "Convert it first."
    raise PrepError(
        "Expected a DataFrame of Spark, pandas or Polars, or a pyarrow.Table, not "
        f"{kind.removeprefix('builtins.')}. {remedy} For one row, use model.transform_row."
    )


def steady_frame_of(table: Any) -> Frame:
    """As `frame_of`, but pins a Delta or Iceberg table to one snapshot, for several passes."""
    if _is_spark(table):
        from prepspark.engines.spark.versions import at_one_version

        table = at_one_version(table)
    return frame_of(table)


def is_polars(table: Any) -> bool:
    return "polars" in sys.modules and isinstance(table, sys.modules["polars"].DataFrame)


def _is_spark(table: Any) -> bool:
    # Classic and Connect DataFrames share no base class before Spark 4.
    return hasattr(type(table), "mapInArrow")
