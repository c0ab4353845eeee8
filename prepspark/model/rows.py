"""Transforms one row at a time, in plain Python."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from functools import cached_property, lru_cache
from typing import Any

import numpy as np
import pyarrow as pa

from prepspark.backends.matrix import Layout
from prepspark.backends.row import RowFunction, compile_row
from prepspark.columns.names import matched
from prepspark.columns.table import expr_of
from prepspark.errors import PrepError
from prepspark.expr import types
from prepspark.expr.nodes import Column, columns_of
from prepspark.expr.operations.integers import NotAnInteger, is_long
from prepspark.model.binding import bind, layout_of, named
from prepspark.model.iso_times import read_time
from prepspark.model.precision import differs_in_precision, matched_columns
from prepspark.model.state import Fitted


class RowTransformer:
    """Compiles a function for each set of keys that it meets. It keeps no other state."""

    def __init__(self, fitted: Fitted) -> None:
        self._fitted = fitted
        self._compiled = lru_cache(maxsize=32)(self._compile)
        # Where a NumPy float in place of a double changes what must be computed.
        wide = (name for name, t in fitted.schema.items() if differs_in_precision(t, types.FLOAT))
        self._doubles = {name.casefold() for name in matched_columns(fitted).intersection(wide)}

    @cached_property
    def _layout(self) -> Layout:
        return layout_of(self._fitted.output.features)

    @cached_property
    def _times(self) -> dict[str, pa.DataType]:
        exprs = map(expr_of, self._fitted.output.entries)
        read = columns_of(expr for expr in exprs if not isinstance(expr, Column))
        return {each.name: each.type for each in read if types.kind(each.type) in types.TIMES}

    def _compile(
        self, for_matrix: bool, keys: frozenset[str], *arrived: tuple[str, pa.DataType]
    ) -> RowFunction:
        if not all(isinstance(key, str) for key in keys):
            raise PrepError("A row's keys must be the names of its columns, as strings.")
        schema = dict.fromkeys(sorted(keys), types.OPAQUE)
        for name, key in matched(self._fitted.schema, schema).items():
            dtype = self._fitted.schema[name]
            # Python's own float is a double.
            schema[key] = types.DOUBLE if dtype == types.FLOAT else dtype
        schema |= dict(arrived)
        table = bind(self._fitted, schema, bool, training=False).output
        if not for_matrix:
            return compile_row(named(table.entries))
        return compile_row([(str(at), x) for at, x in enumerate(layout_of(table.features).exprs)])

    def __call__(self, row: Mapping[str, Any], for_matrix: bool = False) -> dict[str, Any]:
        if type(row) is not dict:
            row = as_dict(row)
        narrowed = []
        if self._doubles and np.float32 in map(type, row.values()):
            floats = (key for key, value in row.items() if type(value) is np.float32)
            narrowed = [
                (key, types.FLOAT) for key in floats if str(key).casefold() in self._doubles
            ]
        try:
            return self._compiled(for_matrix, frozenset(row), *narrowed)(row)
        except NotAnInteger:  # a table would bring such a column as doubles
            widened = [
                (key, types.DOUBLE)
                for name, key in matched(self._fitted.schema, row).items()
                if pa.types.is_integer(self._fitted.schema[name]) and not is_long(row[key])
            ]
            return self._compiled(for_matrix, frozenset(row), *narrowed, *widened)(row)
        except PrepError:
            # Times are looked for only now, so that a row with none as text pays nothing.
            if not (texts := self._times_as_text(row)):
                raise
        times = {key: read_time(key, row[key], dtype) for key, dtype in texts.items()}
        return self({**row, **times}, for_matrix)

    def _times_as_text(self, row: Mapping[str, Any]) -> dict[str, pa.DataType]:
        """The keys that hold text where the model computes on a date or a time, with its type."""
        found = matched(self._times, [key for key in row if isinstance(key, str)])
        return {key: self._times[name] for name, key in found.items() if isinstance(row[key], str)}

    def matrix(self, rows: Sequence[Mapping[str, Any]], sparse: bool) -> Any:
        return self._layout.of_rows([[*self(row, True).values()] for row in rows], sparse)


def as_dict(row: Any) -> dict[str, Any]:
    if not is_row(row):
        raise PrepError(f"A row is a mapping from name to value, not {type(row).__name__}.")
    return row.asDict() if hasattr(type(row), "asDict") else dict(row)


def is_row(value: object) -> bool:
    """Whether it is a mapping, a Spark Row or a pandas Series, and not a whole table."""
    kind = type(value)
    return hasattr(kind, "asDict") or (hasattr(kind, "keys") and not hasattr(kind, "columns"))
