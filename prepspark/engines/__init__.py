"""Engines read rows: Spark, Parquet files by way of Spark, pandas, Polars and Arrow."""

from __future__ import annotations

import sys
from collections.abc import Mapping
from typing import Any

import pyarrow as pa

from prepspark.engines.base import Frame
from prepspark.engines.local import ArrowFrame
from prepspark.errors import PrepError


def frame_of(table: Any, fitted: Mapping[str, pa.DataType] | None = None) -> Frame:
    """`fitted` has the types of a model's columns, for those that have no type of their own."""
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
    """As `frame_of`, for several passes. A Delta or Iceberg table is held at one version."""
    if _is_spark(table):
        from prepspark.engines.spark.versions import at_one_version

        table = at_one_version(table)
    return frame_of(table)


def is_polars(table: Any) -> bool:
    return "polars" in sys.modules and isinstance(table, sys.modules["polars"].DataFrame)


def _is_spark(table: Any) -> bool:
    # Classic and Connect DataFrames share no base class before Spark 4.
    return hasattr(type(table), "mapInArrow")
