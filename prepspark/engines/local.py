"""The engine for tables in memory. It runs the same Arrow code as Spark's tasks, on threads."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from itertools import groupby
from typing import Any, TypeVar

import numpy as np
import pyarrow as pa

from prepspark.backends.arrow import Chunk, chunk_of, regrouped, rows_per_chunk
from prepspark.backends.matrix import Layout
from prepspark.engines.base import Frame, Outputs
from prepspark.expr import nested, types
from prepspark.expr.nodes import Column, Expr, columns_of
from prepspark.stats.scan import Partial, Scan

T = TypeVar("T")
R = TypeVar("R")

# A task has a fixed number of rows, so that the result does not depend on the number of cores.
_ROWS_PER_TASK = 2**19
# Below this many rows, dictionary encoding costs more time than it saves.
_LEAST_ROWS_TO_ENCODE = 60_000
_SAMPLED_ROWS = 2_000
# Nested values are hashed this many at a time, since each may be a long vector.
_NESTED_ROWS = 2_000


def in_parallel(function: Callable[[T], R], items: Sequence[T]) -> list[R]:
    """Map on as many threads as Arrow uses. Arrow and NumPy release the interpreter's lock."""
    if len(items) < 2:
        return [function(item) for item in items]
    with ThreadPoolExecutor(pa.cpu_count()) as pool:
        return list(pool.map(function, items))


def _is_view(values: pa.ChunkedArray) -> bool:
    return str(values.type) == "string_view"


def _without_views(table: pa.Table) -> pa.Table:
    """Convert string views, in which Polars holds text, since few of Arrow's functions take them.

    Text that repeats is dictionary encoded, so that each distinct value is hashed only once.
    """

    def converted(values: pa.ChunkedArray) -> pa.ChunkedArray:
        is_long = len(values) >= _LEAST_ROWS_TO_ENCODE
        if is_long and len(values[:_SAMPLED_ROWS].unique()) < _SAMPLED_ROWS // 4:
            return values.dictionary_encode()
        return values.cast(types.STRING)

    if not any(map(_is_view, columns := table.columns)):
        return table
    return pa.table([converted(x) if _is_view(x) else x for x in columns], table.column_names)


class LocalFrame(Frame):
    length: int
    can_change = False

    def column(self, name: str) -> pa.Array | pa.ChunkedArray:
        raise NotImplementedError

    def assemble(self, outputs: Sequence[tuple[str, Any]], kept: pa.ChunkedArray | None) -> Any:
        """Build a table of the user's kind from computed arrays and passed-through `Column`s.

        `kept` is the row filter. The arrays have been filtered already, and the `Column`s have not.
        """
        raise NotImplementedError

    def _stored(self, name: str) -> pa.Array | pa.ChunkedArray:
        """As `column`, but it may return a string view, so each thread converts its own rows."""
        return self.column(name)

    def _read(self, columns: Sequence[Column]) -> pa.Table:
        # A column of nulls gives the table its length even if no column is read.
        arrays = [*(self._stored(column.name) for column in columns), pa.nulls(self.length)]
        return pa.table(arrays, names=[str(at) for at in range(len(arrays))])

    def _map(self, function: Callable[[Chunk], R], exprs: Sequence[Expr | None]) -> list[R]:
        needed = [expr for expr in exprs if expr is not None]
        columns = columns_of(needed)
        whole, rows = self._read(columns), rows_per_chunk(len(columns), needed)
        slices = list(regrouped(whole.to_batches(), rows)) or [whole]
        return in_parallel(lambda table: function(chunk_of(_without_views(table), columns)), slices)

    def gather(self, scan: Scan, label: str) -> Iterable[Partial]:
        whole, rows = self._read(scan.columns), min(_ROWS_PER_TASK, 8 * scan.rows_per_chunk)
        tasks = [whole.slice(start, rows) for start in range(0, self.length, rows)]
        folded = in_parallel(lambda task: list(scan.fold(_without_views(task).to_batches())), tasks)
        pieces = sorted((piece for task in folded for piece in task), key=lambda piece: piece[:2])
        if len(tasks) == 1:  # a table this small is not worth the threads
            return scan.reduce(pieces)
        shards = [list(alike) for _, alike in groupby(pieces, key=lambda piece: piece[:2])]
        return in_parallel(lambda alike: next(scan.reduce(alike)), shards)

    def _computed(self, outputs: Outputs, rows: Expr | None) -> tuple[list[Any], Any]:
        exprs = [expr for _, expr in outputs if not isinstance(expr, Column)]

        def evaluate(chunk: Chunk) -> list[pa.Array]:
            remaining = chunk.where(rows)
            return [*map(remaining.array, exprs), *([] if rows is None else [chunk.array(rows)])]

        arrays = map(pa.chunked_array, zip(*self._map(evaluate, [*exprs, rows]), strict=True))
        named = [(name, e if isinstance(e, Column) else next(arrays)) for name, e in outputs]
        return named, next(arrays, None)

    def project(self, outputs: Outputs, rows: Expr | None) -> Any:
        return self.assemble(*self._computed(outputs, rows))

    def vector(
        self, outputs: Outputs, rows: Expr | None, name: str, layout: Layout, slots: pa.Array
    ) -> Any:
        blocks = self._dense_blocks(layout, rows)
        vectors = [pa.FixedSizeListArray.from_arrays(block, layout.size) for block in blocks]
        named, kept = self._computed(outputs, rows)
        return self.assemble([*named, (name, pa.chunked_array(vectors))], kept)

    def matrix(self, layout: Layout, rows: Expr | None, sparse: bool) -> Any:
        if not sparse:
            blocks = self._dense_blocks(layout, rows)
            cells = blocks[0] if len(blocks) == 1 else np.concatenate(blocks)
            return cells.reshape(-1, layout.size)
        parts = self._map(lambda chunk: layout.sparse(chunk.where(rows)), [*layout.exprs, rows])
        values, columns, starts = zip(*parts, strict=True)
        ends = np.cumsum(np.concatenate([[0], *map(np.diff, starts)]))
        return layout.as_csr(*in_parallel(np.concatenate, [values, columns]), ends)

    def _dense_blocks(self, layout: Layout, rows: Expr | None) -> list[np.ndarray]:
        layout.require_room(self.length)
        return self._map(lambda chunk: layout.dense(chunk.where(rows)), [*layout.exprs, rows])

    def has_values(self, name: str) -> bool:
        values = self.column(name)
        return not values.is_null(nan_is_null=True).cast(types.FLAG).to_numpy().all()

    def with_digest(self, name: str) -> tuple[Frame, Expr]:
        # For a nested column, `column` may return only a null mask, so read the user's own values.
        values = self.assemble([("values", Column(name, types.OPAQUE))], None)["values"]
        if not isinstance(values, pa.ChunkedArray):
            values = nested.arrow_of(values.to_list())
        starts = range(0, self.length, _NESTED_ROWS)
        slices = [part for at in starts for part in values.slice(at, _NESTED_ROWS).chunks]
        return self._with(pa.chunked_array(in_parallel(nested.digests, slices), types.STRING))

    def with_copy_numbers(self, key: Expr) -> tuple[Frame, Expr]:
        codes = self._values(key).combine_chunks().dictionary_encode().indices.to_numpy()
        order, sizes = np.argsort(codes, kind="stable"), np.bincount(codes)
        numbers = np.empty(self.length, np.int64)
        numbers[order] = np.arange(self.length) - np.repeat(np.cumsum(sizes) - sizes, sizes)
        return self._with(pa.chunked_array([numbers]))

    def with_computed(self, expr: Expr) -> tuple[Frame, Expr]:
        return self._with(self._values(expr))

    def _values(self, expr: Expr) -> pa.ChunkedArray:
        return pa.chunked_array(self._map(lambda chunk: chunk.array(expr), [expr]))

    def _with(self, values: pa.ChunkedArray) -> tuple[Frame, Expr]:
        column = self._new_column(values.type)
        return _Widened(self, column.name, values), column


class _Widened(LocalFrame):
    """A table with an added column, which expressions can read but the user never gets back."""

    def __init__(self, table: LocalFrame, name: str, values: pa.ChunkedArray) -> None:
        super().__init__([*table.schema, name], [*table.schema.values(), values.type])
        self._table, self._name, self._added = table, name, values
        self.length = table.length

    def column(self, name: str) -> pa.Array | pa.ChunkedArray:
        return self._added if name == self._name else self._table.column(name)

    def _stored(self, name: str) -> pa.Array | pa.ChunkedArray:
        return self._added if name == self._name else self._table._stored(name)

    def assemble(self, outputs: Sequence[tuple[str, Any]], kept: pa.ChunkedArray | None) -> Any:
        return self._table.assemble(outputs, kept)


class ArrowFrame(LocalFrame):
    def __init__(self, table: pa.Table) -> None:
        super().__init__(table.column_names, [types.from_arrow(f.type) for f in table.schema])
        self._table = table
        self.length = table.num_rows
        self.categories = [f.name for f in table.schema if pa.types.is_dictionary(f.type)]

    def column(self, name: str) -> pa.ChunkedArray:
        values = self._table[name]
        return values.cast(types.STRING) if _is_view(values) else values

    def _stored(self, name: str) -> pa.ChunkedArray:
        return self._table[name]

    def assemble(self, outputs: Sequence[tuple[str, Any]], kept: pa.ChunkedArray | None) -> Any:
        def array(output: Any) -> pa.ChunkedArray:
            if not isinstance(output, Column):
                return output
            values = self._table[output.name]
            if kept is None:
                return values
            remaining = self.column(output.name).filter(kept)
            return remaining if remaining.type == values.type else remaining.cast(values.type)

        return pa.table([array(each) for _, each in outputs], names=[name for name, _ in outputs])
