"""pandas, as a local frame. Only the columns that a step reads are converted to Arrow."""

from __future__ import annotations

import datetime
from collections.abc import Mapping, Sequence, Sized
from contextlib import suppress
from decimal import Decimal
from numbers import Integral, Real
from operator import attrgetter
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from prepspark.columns.names import matched
from prepspark.engines.local import LocalFrame
from prepspark.errors import PrepError
from prepspark.expr import types
from prepspark.expr.nodes import Column
from prepspark.expr.text import label_of

# Objects that cannot serve as categories: containers, bytes, times of day, durations and so on.
_NO_LABELS = (Sized, datetime.time, datetime.timedelta, complex)


class _MixedZones(PrepError):
    """Some times of a column have a zone, and others have none."""


class PandasFrame(LocalFrame):
    def __init__(self, frame: pd.DataFrame) -> None:
        self._frame = frame
        self.length = len(frame)
        names = [str(label) for label in frame.columns]
        self._labels = dict(zip(names, frame.columns, strict=True))
        self._series = {
            name: series for name, (_, series) in zip(names, frame.items(), strict=True)
        }
        self._arrays: dict[str, pa.Array] = {}
        super().__init__(names, [self._type(name) for name in names])
        self.categories = [name for name in names if self._series[name].dtype == "category"]

    def _type(self, name: str) -> pa.DataType:
        try:
            return self._found_type(name)
        except _MixedZones:  # such a column is refused only if a step reads it
            return types.INSTANT

    def _found_type(self, name: str) -> pa.DataType:
        series = self._series[name]
        if series.dtype != object and not isinstance(series.dtype, pd.SparseDtype):
            return types.from_arrow(_to_arrow(series.iloc[:0]).type)
        if isinstance(series.iat[0] if len(series) else None, str) and _all_text(series):
            return types.STRING
        return types.from_arrow(self.column(name).type)

    def column(self, name: str) -> pa.Array | pa.ChunkedArray:
        if name not in self._arrays:
            try:
                self._arrays[name] = _to_arrow(self._series[name])
            except _MixedZones:
                raise _MixedZones(
                    f"Column {name!r} has times with a zone, and times or dates without one. "
                    "Give them all a zone, or none."
                ) from None
        return self._arrays[name]

    def expecting(self, fitted: Mapping[str, pa.DataType]) -> PandasFrame:
        """Read an object column as text if it was text at fit.

        A column that held [101, "A7"] at fit may hold only [101] in this batch.
        """
        for name, own in matched(fitted, self.schema).items():
            is_plain = types.kind(self.schema[own]) in types.CATEGORIES - {"string"}
            if fitted[name] == types.STRING and is_plain and self._series[own].dtype == object:
                self._arrays[own], self.schema[own] = _as_text(self._series[own]), types.STRING
        return self

    def has_values(self, name: str) -> bool:
        return bool(self._series[name].notna().any())

    def assemble(self, outputs: Sequence[tuple[str, Any]], kept: pa.ChunkedArray | None) -> Any:
        mask = slice(None) if kept is None else kept.to_numpy()
        index = self._frame.index[mask]
        columns = {}
        for name, output in outputs:
            if isinstance(output, Column):
                source = self._series[output.name]
                values, dtype = source.array[mask].copy(), source.dtype
            else:
                values, dtype = _to_pandas(output), None
            columns[self._labels.get(name, name)] = pd.Series(values, index, dtype, copy=False)
        return pd.DataFrame(columns, index=index)


def _all_text(series: pd.Series) -> bool:
    return pd.api.types.infer_dtype(series, skipna=True) == "string"


def _to_arrow(series: pd.Series) -> pa.Array | pa.ChunkedArray:
    """Convert a column to the Arrow type of its values, whichever dtype pandas stores them in."""
    if isinstance(series.dtype, pd.SparseDtype):
        series = series.sparse.to_dense()
    if isinstance(series.dtype, pd.CategoricalDtype):
        codes, categories = series.cat.codes.to_numpy(), _to_arrow(pd.Series(series.cat.categories))
        if isinstance(categories, pa.ChunkedArray):
            categories = categories.combine_chunks()
        return pa.DictionaryArray.from_arrays(pa.array(codes, mask=codes < 0), categories)
    if isinstance(series.dtype, (pd.IntervalDtype, pd.PeriodDtype)):
        return _as_text(series)
    values = None
    with suppress(pa.ArrowException, OverflowError, TypeError, ValueError):
        values = pa.array(series, from_pandas=True)
        # Arrow's guess is unsafe for some object columns. It reads text mixed with bytes as bytes,
        # a UUID as an extension type, and all times as the same kind as the first.
        kind = types.kind(types.from_arrow(values.type))
        if series.dtype != object or kind not in ("other", *types.TIMES):
            return values
    classes = set(map(type, series.dropna().to_numpy()))
    if classes and all(issubclass(each, (datetime.date, np.datetime64)) for each in classes):
        return _times(series, classes, values)
    if classes and all(issubclass(each, (Real, Decimal)) and each is not bool for each in classes):
        if all(issubclass(each, Integral) for each in classes):  # too long for 64 bits
            with suppress(pa.ArrowException):
                return _as_text(series).cast(pa.decimal128(38, 0))
        return pa.array(series.map(float, "ignore").to_numpy(float, na_value=np.nan))
    if series.dtype == object and (
        str in classes or not any(issubclass(c, _NO_LABELS) for c in classes)
    ):
        return _as_text(series)
    # Lists and the like become a null mask, so they can pass through and be tested for missing.
    return pa.array(np.zeros(len(series), "S1"), types.OPAQUE, mask=series.isna().to_numpy())


def _times(series: pd.Series, classes: set[type], converted: pa.Array | None) -> pa.Array:
    """Convert an object column of dates or times. `converted` is Arrow's own attempt, if any."""
    with_clock = [issubclass(each, datetime.datetime) for each in classes]
    if converted is not None and len(classes) == 1 and not any(with_clock):
        return converted
    if not all(with_clock):
        series, converted = pd.Series(list(map(_as_datetime, series)), dtype=object), None
    zones = list(map(attrgetter("tzinfo"), series.dropna().to_numpy()))
    if 0 < zones.count(None) < len(zones):
        raise _MixedZones
    return pa.array(series, from_pandas=True) if converted is None else converted


def _as_datetime(value: Any) -> datetime.datetime | None:
    """The value as a datetime. A date becomes midnight of that day."""
    if pd.isna(value):
        return None
    if isinstance(value, np.datetime64):
        return value.astype("datetime64[us]").item()
    is_time = isinstance(value, datetime.datetime)
    return value if is_time else datetime.datetime.combine(value, datetime.time())


def _as_text(series: pd.Series) -> pa.Array:
    def label(value: Any) -> str:
        return label_of(float(value)) if isinstance(value, float) else str(value)

    labels = [label(value) for value in series]
    return pa.array(labels, types.STRING, mask=series.isna().to_numpy())


def _to_pandas(values: pa.ChunkedArray) -> Any:
    # An int with nulls becomes a float with NaN, as in scikit-learn. A long would lose digits that
    # way, so it becomes pandas' nullable Int64.
    nullable = {types.LONG: pd.Int64Dtype()} if values.null_count else {}
    return values.to_pandas(types_mapper=nullable.get).array
