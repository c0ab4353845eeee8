"""Polars, as a local frame. Only the columns that a step reads are converted to Arrow."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import polars as pl
import pyarrow as pa

from prepspark.engines.local import LocalFrame
from prepspark.expr import types
from prepspark.expr.nodes import Column

# Earlier versions of pyarrow cannot cast a string view, so Polars must copy its text for them.
_READS_VIEWS = pa.cpp_version_info.major >= 18 and hasattr(pl, "CompatLevel")


class PolarsFrame(LocalFrame):
    def __init__(self, frame: pl.DataFrame) -> None:
        self._series = {series.name: series for series in frame.get_columns()}
        self._arrays: dict[str, pa.Array] = {}
        self.length = frame.height
        # Only one empty column of each dtype is converted, which saves time on a wide frame.
        examples = {str(series.dtype): series for series in self._series.values()}
        dtypes = {name: _to_arrow(series.clear()).type for name, series in examples.items()}
        own = {name: dtypes[str(series.dtype)] for name, series in self._series.items()}
        super().__init__(list(own), [types.from_arrow(dtype) for dtype in own.values()])
        self.categories = [name for name, dtype in own.items() if pa.types.is_dictionary(dtype)]

    def column(self, name: str) -> pa.Array:
        if name not in self._arrays:
            self._arrays[name] = _to_arrow(self._series[name])
        return self._arrays[name]

    def _stored(self, name: str) -> pa.Array:
        series = self._series[name]
        if series.dtype == pl.String and _READS_VIEWS:
            return series.to_arrow(compat_level=pl.CompatLevel.newest())
        return self.column(name)

    def assemble(self, outputs: Sequence[tuple[str, Any]], kept: pa.ChunkedArray | None) -> Any:
        # Columns are named by position until the end, since Polars would rename one named "".
        placed = {str(at): output for at, (_, output) in enumerate(outputs)}
        frame = _to_polars({at: x for at, x in placed.items() if not isinstance(x, Column)})
        if frame.width < len(placed):
            carried = pl.DataFrame(
                [
                    self._series[x.name].alias(at)
                    for at, x in placed.items()
                    if isinstance(x, Column)
                ]
            )
            if kept is not None:
                carried = carried.filter(_to_polars({"kept": kept}).to_series())
            frame = carried.hstack(frame)[list(placed)] if frame.width else carried
        frame.columns = [name for name, _ in outputs]
        return frame


def _to_arrow(series: pl.Series) -> pa.Array:
    if str(series.dtype) in ("Int128", "UInt128"):  # Arrow has no such integers
        return series.cast(pl.Decimal(38, 0)).to_arrow()
    if series.dtype.is_nested() or series.dtype == pl.Object:
        # Such a column becomes a null mask, so it can pass through and be tested for missing.
        is_missing = series.is_null().to_numpy()
        return pa.array(np.zeros(len(series), "S1"), types.OPAQUE, mask=is_missing)
    return series.to_arrow()


def _to_polars(arrays: Mapping[str, pa.ChunkedArray]) -> Any:
    return pl.from_arrow(pa.table(arrays), rechunk=False)
