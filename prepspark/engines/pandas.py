"""pandas, as a local frame. Only the columns that a step reads are converted to Arrow."""

from __future__ import annotations

import datetime
from collections.abc import Mapping, Sequence, Sized
from contextlib import suppress
from decimal import Decimal
from numbers import Integral, Real
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from prepspark.columns.names import matched
from prepspark.engines.local import LocalFrame
from prepspark.expr import types
from prepspark.expr.nodes import Column
from prepspark.expr.text import label_of

# Objects that are no categories: lists, mappings, bytes and vectors, and measures of time.
_NO_LABELS = (Sized, datetime.time, datetime.timedelta, complex)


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
        series = self._series[name]
        if series.dtype != object and not isinstance(series.dtype, pd.SparseDtype):
            return types.from_arrow(_to_arrow(series.iloc[:0]).type)
        if isinstance(series.iat[0] if len(series) else None, str) and _all_text(series):
            return types.STRING
        return types.from_arrow(self.column(name).type)

    def column(self, name: str) -> pa.Array | pa.ChunkedArray:
        if name not in self._arrays:
            self._arrays[name] = _to_arrow(self._series[name])
        return self._arrays[name]

    def expecting(self, fitted: Mapping[str, pa.DataType]) -> PandasFrame:
        """Reads as text the objects that were text at fit: a part of [101, "A7"] has no text."""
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
    """A column by what it holds, however pandas stores that."""
    if isinstance(series.dtype, pd.SparseDtype):
        series = series.sparse.to_dense()
    if isinstance(series.dtype, pd.CategoricalDtype):
        codes, categories = series.cat.codes.to_numpy(), _to_arrow(pd.Series(series.cat.categories))
        if isinstance(categories, pa.ChunkedArray):
            categories = categories.combine_chunks()
        return pa.DictionaryArray.from_arrays(pa.array(codes, mask=codes < 0), categories)
    if isinstance(series.dtype, (pd.IntervalDtype, pd.PeriodDtype)):
        return _as_text(series)
    with suppress(pa.ArrowException, OverflowError, TypeError):
        values = pa.array(series, from_pandas=True)
        # Arrow takes text among bytes for bytes, and some objects, such as a UUID, for its own.
        if series.dtype != object or types.from_arrow(values.type) != types.OPAQUE:
            return values
    classes = set(map(type, series.dropna()))
    if classes and all(issubclass(each, (Real, Decimal)) and each is not bool for each in classes):
        if all(issubclass(each, Integral) for each in classes):  # too long for 64 bits
            with suppress(pa.ArrowException):
                return _as_text(series).cast(pa.decimal128(38, 0))
        return pa.array(series.map(float, "ignore").to_numpy(float, na_value=np.nan))
    if series.dtype == object and (
        str in classes or not any(issubclass(c, _NO_LABELS) for c in classes)
    ):
        return _as_text(series)
    # Lists and the like can still pass through, and be tested for missing.
    return pa.array(np.zeros(len(series), "S1"), types.OPAQUE, mask=series.isna().to_numpy())


def _as_text(series: pd.Series) -> pa.Array:
    def label(value: Any) -> str:
        return label_of(float(value)) if isinstance(value, float) else str(value)

    labels = [label(value) for value in series]
    return pa.array(labels, types.STRING, mask=series.isna().to_numpy())


def _to_pandas(values: pa.ChunkedArray) -> Any:
    # A code with nulls becomes a float with NaN, as in scikit-learn. A long would lose digits.
    nullable = {types.LONG: pd.Int64Dtype()} if values.null_count else {}
    return values.to_pandas(types_mapper=nullable.get).array
