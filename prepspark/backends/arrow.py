"""The Arrow back end: evaluates expressions on a chunk of rows, each shared node only once."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import cached_property
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from prepspark.errors import PrepError
from prepspark.expr import types
from prepspark.expr.basic import Indicator
from prepspark.expr.nodes import Column, Expr, Literal, walk

_CELLS_PER_CHUNK = 8_000_000
BYTES_PER_CHUNK = 64 * 2**20
# A chunk keeps every node's values. Most are small or share a column's memory, so this many nodes
# count as one column when a chunk is sized.
_NODES_PER_CELL = 4
_ENTRIES_PER_ROW = 1.5  # a longer dictionary saves no work, so it is decoded


class Chunk:
    """Some rows, on which expressions are evaluated and cached.

    `given` holds the values of some expressions, usually the input columns. A text column may be
    dictionary-encoded. An expression that depends on that column alone is then computed once for
    each distinct value, and not for each row.
    """

    def __init__(self, given: Mapping[Any, pa.Array], length: int) -> None:
        self.length = length
        self._given = given
        self._values: dict[Expr, Any] = {}
        self._numbers: dict[Expr, np.ndarray] = {}
        self._present: dict[Expr, np.ndarray] = {}
        self._encoded: dict[Expr, pa.DictionaryArray] = {}
        self._subsets: dict[Expr, Chunk] = {}
        # For each node met so far, the dictionary on which it alone depends, if there is one.
        self._dictionaries: dict[Expr, _Dictionary | None] = {
            node: _Dictionary(node, values) if _is_dictionary(node, values) else None
            for node, values in given.items()
        }
        self._has_dictionaries = any(self._dictionaries.values())

    def __contains__(self, node: object) -> bool:
        return node in self._values or node in self._given or self._spreads(node)

    def _dictionary_of(self, expr: Any) -> _Dictionary | None:
        if not self._has_dictionaries:
            return None
        known = self._dictionaries
        for node in walk([expr], stop=known):
            found = {known[arg] for arg in node.args if not isinstance(arg, Literal)}
            known[node] = found.pop() if len(found) == 1 else None
        return known[expr]

    def _spreads(self, node: Any) -> bool:
        """Whether a node is computed on a dictionary's values, and then spread over the rows.

        A one-hot column never is, since comparing each row's code is quicker.
        """
        if isinstance(node, Indicator):
            return False
        dictionary = self._dictionary_of(node)
        return dictionary is not None and dictionary.values_of(node) is not None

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
            if node in self._given:
                self._values[node] = _conform(self._given[node], node.type)
            else:
                dictionary: Any = self._dictionaries[node]
                self._values[node] = dictionary.values_of(node).take(dictionary.indices)
        return self._values[node]

    def compact(self, expr: Expr) -> pa.Array:
        """Like `array`, but a dictionary-encoded input column is not decoded."""
        is_kept = expr in self._given and self._dictionaries[expr]
        return self._given[expr] if is_kept else self.array(expr)

    def tallied(self, expr: Expr) -> tuple[pa.Array, np.ndarray] | None:
        """An expression's values with their row counts, if it depends on one dictionary alone.

        A value may appear twice, since two entries of the dictionary can give the same result.
        """
        dictionary = self._dictionary_of(expr)
        if dictionary is None or (values := dictionary.values_of(expr)) is None:
            return None
        used, counts = dictionary.tally
        return values.take(used), counts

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
            kept = pc.indices_nonzero(mask)  # `filter` would find these again for each column
            given = {x: pc.take(self.compact(x), kept, boundscheck=False) for x in self._given}
            self._subsets[condition] = Chunk(given, count)
        return self._subsets[condition]


class _Dictionary:
    """A column's dictionary as a small chunk: one row for each entry, and a last one for null."""

    def __init__(self, column: Expr, encoded: pa.DictionaryArray) -> None:
        self._column, self._encoded = column, encoded
        self._failing: set[Expr] = set()

    @cached_property
    def _entries(self) -> Chunk:
        values = types.cast(self._encoded.dictionary, types.STRING)
        values = pa.concat_arrays([values, pa.nulls(1, types.STRING)])
        return Chunk({self._column: values}, len(values))

    @cached_property
    def indices(self) -> pa.Array:
        indices = self._encoded.indices.cast(types.CODE)
        return indices.fill_null(self._entries.length - 1) if indices.null_count else indices

    @cached_property
    def tally(self) -> tuple[np.ndarray, np.ndarray]:
        """The entries that rows use, and how many rows use each."""
        counts = np.bincount(self.indices.to_numpy())
        used = np.flatnonzero(counts)
        return used, counts[used]

    def values_of(self, expr: Expr) -> pa.Array | None:
        """The expression's value for each entry, or None if it raises an error for one.

        That entry may be one that no row uses, so the caller then evaluates the rows themselves.
        """
        if expr not in self._failing:
            try:
                return self._entries.array(expr)
            except PrepError:
                self._failing.add(expr)
        return None


def _is_dictionary(node: Expr, values: pa.Array) -> bool:
    """Whether text is given as a dictionary that is short enough to save work."""
    is_text = node.type == types.STRING and pa.types.is_dictionary(values.type)
    return is_text and len(values.dictionary) <= _ENTRIES_PER_ROW * len(values)


def _conform(values: pa.Array, dtype: pa.DataType) -> pa.Array:
    return values if dtype == types.OPAQUE else types.cast(values, dtype)


def rows_per_chunk(width: int, exprs: Iterable[Expr]) -> int:
    """Enough rows to hide the cost of a call, and few enough to bound a worker's memory."""
    width = max(width, len(walk(exprs)) // _NODES_PER_CELL, 1)
    return max(1_000, min(131_072, _CELLS_PER_CHUNK // width))


def regrouped(batches: Iterable[pa.RecordBatch], rows: int) -> Iterator[pa.Table]:
    """Regroup batches into tables of `rows` rows, or fewer if their text would be too large.

    A batch with over half that many rows becomes a table by itself, which saves a copy and keeps
    its dictionary encoding.
    """
    waiting: list[pa.RecordBatch] = []
    count = size = 0
    for batch in batches:
        if waiting and (2 * batch.num_rows > rows or batch.schema != waiting[0].schema):
            yield pa.Table.from_batches(waiting)
            waiting, count, size = [], 0, 0
        while batch.num_rows:
            piece = batch.slice(0, rows - count)
            while (added := decoded_bytes(piece)) > BYTES_PER_CHUNK and piece.num_rows > 1:
                piece = piece.slice(0, piece.num_rows // 2)
            waiting.append(piece)
            batch, count, size = batch.slice(piece.num_rows), count + piece.num_rows, size + added
            if count == rows or 2 * piece.num_rows > rows or size + added > BYTES_PER_CHUNK:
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
        # Arrow's chunks of a column may each have another dictionary, so decode them.
        if pa.types.is_dictionary(values.type) and values.num_chunks != 1:
            parts = [_conform(part, column.type) for part in values.chunks]
            values = pa.chunked_array(parts, None if parts else column.type)
        given[column] = one_array(values)
    return Chunk(given, table.num_rows)


def one_array(values: pa.ChunkedArray) -> pa.Array:
    return values.chunk(0) if values.num_chunks == 1 else values.combine_chunks()
