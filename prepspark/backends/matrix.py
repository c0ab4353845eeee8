"""Features as a dense or a sparse matrix.

The one-hot columns of a category are filled from its code, so together they cost as much as one
column.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from prepspark.backends.arrow import Chunk
from prepspark.errors import PrepError
from prepspark.expr.nodes import Expr
from prepspark.hints import require_extra

_ROWS_IN_CACHE = 1_024
_MOST_DENSE_CELLS = 10**9


@dataclass(frozen=True)
class Part:
    """A number that fills one column, or a category's code that fills several one-hot columns.

    `slots` lists the codes that have a column, in the order of those columns.
    """

    expr: Expr
    slots: np.ndarray | None = None


class Layout:
    """Which column of the matrix each feature fills."""

    def __init__(self, parts: Sequence[Part]) -> None:
        # A column with only one category has no one-hot column left after `drop`.
        parts = [part for part in parts if part.slots is None or len(part.slots)]
        if not parts:
            raise PrepError(
                "The model has no features to put in a vector: `drop` took the only category of "
                "each column. Leave that option out, or fit on rows that differ."
            )
        self.exprs = [part.expr for part in parts]
        self.size = 0
        # Where each part goes in the matrix. A number has one column. A code has an array that
        # gives the column for each of its values, with -1 for none. Larger values take its last
        # entry, -1.
        self._columns: list[int | np.ndarray] = []
        for part in parts:
            if part.slots is None:
                self._columns.append(self.size)
                self.size += 1
            else:
                columns = np.full(part.slots.max() + 2, -1, np.int32)
                columns[part.slots] = self.size + np.arange(len(part.slots))
                self._columns.append(columns)
                self.size += len(part.slots)

    @property
    def is_sparse(self) -> bool:
        """Whether indices and values take less room than all the values, as MLlib judges it."""
        return 1.5 * (len(self.exprs) + 1) < self.size

    def sparse(self, chunk: Chunk) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The chunk in CSR form: values, their columns, and where each row starts."""
        values = _by_column(len(self.exprs), chunk.length, np.float64)
        columns = _by_column(len(self.exprs), chunk.length, np.int32)
        for at, (expr, column) in enumerate(zip(self.exprs, self._columns, strict=True)):
            if isinstance(column, int):
                values[at], columns[at] = chunk.numbers(expr), column
            else:
                codes = np.minimum(chunk.array(expr).to_numpy(), len(column) - 1)
                columns[at] = column[codes]
                values[at] = columns[at] >= 0
        starts = np.zeros(chunk.length + 1, np.int32)
        np.cumsum((values != 0).sum(axis=0, dtype=np.int32), out=starts[1:])
        stored, places = np.empty(starts[-1]), np.empty(starts[-1], np.int32)
        for first in range(0, chunk.length, _ROWS_IN_CACHE):
            last = min(first + _ROWS_IN_CACHE, chunk.length)
            cells, span = values[:, first:last].T.ravel(), slice(starts[first], starts[last])
            kept = cells != 0
            stored[span], places[span] = cells[kept], columns[:, first:last].T.ravel()[kept]
        return stored, places, starts

    def dense(self, chunk: Chunk) -> np.ndarray:
        """The chunk's matrix, flattened row by row."""
        matrix = _by_column(self.size, chunk.length, np.float64)
        for expr, column in zip(self.exprs, self._columns, strict=True):
            if isinstance(column, int):
                matrix[column] = chunk.numbers(expr)
            else:
                hot = column[np.minimum(chunk.array(expr).to_numpy(), len(column) - 1)]
                matrix[hot[hot >= 0], np.flatnonzero(hot >= 0)] = 1
        return _by_row(matrix)

    def of_rows(self, rows: Sequence[Sequence[float | None]], sparse: bool) -> Any:
        """The matrix for a few rows, each given as the values of `exprs`.

        The number of NumPy calls does not grow with the columns, which keeps one row fast.
        """
        values = np.array(rows, float).reshape(len(rows), len(self.exprs))
        is_code, firsts, lasts, table = self._column_table
        codes = np.minimum(np.where(is_code, values, 0), lasts).astype(np.intp)
        columns, values = table[firsts + codes], np.where(is_code, 1.0, values)
        kept = (columns >= 0) & (values != 0)
        if sparse:
            starts = np.zeros(len(rows) + 1, np.int32)
            np.cumsum(kept.sum(axis=1), out=starts[1:])
            return self.as_csr(values[kept], columns[kept], starts)
        self.require_room(len(rows))
        matrix = np.zeros((len(rows), self.size))
        matrix[kept.nonzero()[0], columns[kept]] = values[kept]
        return matrix

    @cached_property
    def _column_table(self) -> tuple[np.ndarray, ...]:
        """`_columns` as four flat arrays, so that one lookup finds the columns of a whole row.

        `table` joins every part's columns. For each part, `is_code` says whether it is a code,
        `firsts` where it starts in `table`, and `lasts` its greatest index. So [0, [1, 2, -1]]
        gives is_code [False, True], firsts [0, 1], lasts [0, 2] and table [0, 1, 2, -1].
        """
        parts = [np.atleast_1d(columns).astype(np.int32) for columns in self._columns]
        sizes = np.array([len(part) for part in parts])
        is_code = np.array([not isinstance(columns, int) for columns in self._columns])
        return is_code, np.cumsum(sizes) - sizes, sizes - 1, np.concatenate(parts)

    def as_csr(self, *parts: np.ndarray) -> Any:
        """A SciPy matrix, from what `sparse` gives."""
        require_extra("scipy", "matrix", "A matrix needs SciPy, unless sparse=False")
        from scipy.sparse import csr_matrix

        return csr_matrix(parts, shape=(len(parts[-1]) - 1, self.size))

    def require_room(self, rows: int) -> None:
        if self.size * rows > _MOST_DENSE_CELLS:
            raise PrepError(
                f"{rows:,} rows of {self.size:,} features are too many for a dense matrix, which "
                "is also what a vector is outside Spark. Use model.to_matrix with sparse=True."
            )


def _by_column(width: int, rows: int, dtype: type) -> np.ndarray:
    """Zeros, indexed by column and then by row.

    Each column is padded, since columns that lie a power of two apart in memory evict each other
    from the processor's cache.
    """
    return np.zeros((width, rows + 16), dtype)[:, :rows]


def _by_row(by_column: np.ndarray) -> np.ndarray:
    """Transpose and flatten, in blocks that stay in the processor's cache."""
    rows = np.empty(by_column.shape[::-1], by_column.dtype)
    for start in range(0, len(rows), _ROWS_IN_CACHE):
        rows[start : start + _ROWS_IN_CACHE] = by_column[:, start : start + _ROWS_IN_CACHE].T
    return rows.ravel()
