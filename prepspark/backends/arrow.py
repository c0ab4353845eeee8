"""The Arrow back end: evaluates expressions on some rows, each shared node once."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np
import pyarrow as pa

from prepspark.expr import types
from prepspark.expr.nodes import Column, Expr, walk

_CELLS_PER_CHUNK = 8_000_000
BYTES_PER_CHUNK = 64 * 2**20
# A chunk keeps the value of every node, but most are narrow, or shared with a column.
_NODES_PER_CELL = 4


class Chunk:
    """Rows for which the values of some expressions, usually the input columns, are given."""

    def __init__(self, given: Mapping[Any, pa.Array], length: int) -> None:
        self.length = length
        self._given = given
        self._values: dict[Expr, Any] = {}
        self._numbers: dict[Expr, np.ndarray] = {}
        self._present: dict[Expr, np.ndarray] = {}
        self._encoded: dict[Expr, pa.DictionaryArray] = {}
        self._subsets: dict[Expr, Chunk] = {}

    def __contains__(self, node: object) -> bool:
        return node in self._values or node in self._given

    def array(self, expr: Expr) -> pa.Array:
        for node in walk([expr], stop=self):
            args = [self._value(arg) for arg in node.args]
            # Constants stay scalars beside an array, which Arrow's kernels handle faster.
            if node.needs_arrays or all(isinstance(arg, pa.Scalar) for arg in args):
                args = [self._broadcast(arg) for arg in args]
            self._values[node] = node.arrow(*args)
        return self._broadcast(self._value(expr))

    def _value(self, node: Expr) -> Any:
        if node not in self._values:
            self._values[node] = _conform(self._given[node], node.type)
        return self._values[node]

    def _broadcast(self, value: Any) -> pa.Array:
        return pa.repeat(value, self.length) if isinstance(value, pa.Scalar) else value

    def numbers(self, expr: Expr) -> np.ndarray:
        """A double's values, with NaN for missing."""
        if expr not in self._numbers:
            self._numbers[expr] = self.array(expr).to_numpy(zero_copy_only=False)
        return self._numbers[expr]

    def present(self, expr: Expr) -> np.ndarray:
        """A double's values, without the missing ones."""
        if expr not in self._present:
            self._present[expr] = self.array(expr).drop_null().to_numpy()
        return self._present[expr]

    def encoded(self, expr: Expr) -> pa.DictionaryArray:
        """The distinct values, and each row's index among them."""
        if expr not in self._encoded:
            self._encoded[expr] = self.array(expr).dictionary_encode()
        return self._encoded[expr]

    def where(self, condition: Expr | None) -> Chunk:
        if condition is None:
            return self
        if condition not in self._subsets:
            mask = self.array(condition)
            if (count := types.count_true(mask)) == self.length:
                return self
            given = {node: self._value(node).filter(mask) for node in self._given}
            self._subsets[condition] = Chunk(given, count)
        return self._subsets[condition]


def _conform(values: pa.Array, dtype: pa.DataType) -> pa.Array:
    return values if dtype == types.OPAQUE else types.cast(values, dtype)


def rows_per_chunk(width: int, exprs: Iterable[Expr]) -> int:
    """Enough rows to hide the cost of a call, and few enough to bound a worker's memory."""
    width = max(width, len(walk(exprs)) // _NODES_PER_CELL, 1)
    return max(1_000, min(131_072, _CELLS_PER_CHUNK // width))


def regrouped(batches: Iterable[pa.RecordBatch], rows: int) -> Iterator[pa.Table]:
    """The same rows, in tables of `rows` rows, or of fewer where those are long."""
    waiting: list[pa.RecordBatch] = []
    count = size = 0
    for batch in batches:
        while batch.num_rows:
            piece = batch.slice(0, rows - count)
            while (added := decoded_bytes(piece)) > BYTES_PER_CHUNK and piece.num_rows > 1:
                piece = piece.slice(0, piece.num_rows // 2)
            waiting.append(piece)
            batch, count, size = batch.slice(piece.num_rows), count + piece.num_rows, size + added
            if count == rows or size + added > BYTES_PER_CHUNK:
                yield pa.Table.from_batches(waiting)
                waiting, count, size = [], 0, 0
    if waiting:
        yield pa.Table.from_batches(waiting)


def decoded_bytes(batch: pa.RecordBatch) -> int:
    """About how many bytes of text a batch holds. Other values are bounded by their number."""

    def size(values: pa.Array) -> int:
        if pa.types.is_dictionary(values.type):
            return size(values.dictionary) * len(values) // max(len(values.dictionary), 1)
        return values.nbytes if values.type in (pa.string(), types.STRING) else 0

    others = (at for at, dtype in enumerate(batch.schema.types) if not pa.types.is_primitive(dtype))
    return sum(size(batch.column(at)) for at in others)


def chunk_of(table: pa.Table, columns: Sequence[Column]) -> Chunk:
    """A chunk of a table whose first columns are `columns`, in order."""
    given = {}
    for column, values in zip(columns, table.columns, strict=False):
        if pa.types.is_dictionary(values.type):  # each part may have a dictionary of its own
            parts = [_conform(part, column.type) for part in values.chunks]
            values = pa.chunked_array(parts, None if parts else column.type)
        given[column] = one_array(values)
    return Chunk(given, table.num_rows)


def one_array(values: pa.ChunkedArray) -> pa.Array:
    return values.chunk(0) if values.num_chunks == 1 else values.combine_chunks()
