"""Sums over the input columns, by which one pass can tell that another saw other values."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from prepspark.backends.arrow import Chunk
from prepspark.expr import ops, types
from prepspark.expr.nodes import Column, Expr
from prepspark.stats.base import Budget, Statistic

# An input that Spark computes, such as an average, may round differently on each pass.
_TOLERANCE = 1e-9


class Sums(NamedTuple):
    """None of them depends on the order of the rows."""

    present: float
    total: float  # of the numbers, or of a text's bytes
    size: float  # the sum of the numbers' squares, or the number of bytes

    def differs_from(self, other: Sums) -> bool:
        largest_total = np.sqrt(self.present) * np.sqrt(self.size)
        return bool(
            self.present != other.present
            or abs(self.size - other.size) > _TOLERANCE * self.size
            or abs(self.total - other.total) > _TOLERANCE * largest_total
        )


@dataclass(frozen=True)
class Checksums(Statistic[np.ndarray, dict[Column, Sums]]):
    """Of columns that the pass reads anyway, so they are not among this statistic's inputs."""

    columns: tuple[Column, ...]
    label = "checksums"

    @property
    def inputs(self) -> tuple[Expr, ...]:
        return ()

    def partial(self, chunk: Chunk, budget: Budget) -> np.ndarray:
        with np.errstate(all="ignore"):
            return np.array([_sums(chunk, column) for column in self.columns], float)

    def merge(self, states: Sequence[np.ndarray], budget: Budget) -> np.ndarray:
        with np.errstate(all="ignore"):
            return np.sum(states, axis=0)

    def combine(self, shards: Sequence[np.ndarray]) -> dict[Column, Sums]:
        return dict(zip(self.columns, map(Sums._make, shards[0].tolist()), strict=True))


def _sums(chunk: Chunk, column: Column) -> Sums:
    if types.kind(column.type) in types.NUMBERS:
        numbers = chunk.present(ops.number(column))
        return Sums(len(numbers), numbers.sum(), np.einsum("i,i", numbers, numbers))
    if tallied := chunk.tallied(column):
        return _text_sums(*tallied)
    values = chunk.array(column)
    count = len(values) - values.null_count
    if column.type == types.DATE:
        days = values.drop_null().view(types.CODE).to_numpy().astype(float)
        return Sums(count, days.sum(), np.einsum("i,i", days, days))
    if column.type != types.STRING:
        return Sums(count, 0, 0)
    _, data = types.string_buffers(values)
    # 32 bits are faster to add in, and hold the sum of this many bytes.
    starts = range(0, len(data), 2**24)
    return Sums(count, sum(int(data[at : at + 2**24].sum(dtype="u4")) for at in starts), len(data))


def _text_sums(texts: pa.Array, counts: np.ndarray) -> Sums:
    """The same sums, of texts that each occur `counts` times."""
    bounds, data = types.string_buffers(texts)
    counts = counts * texts.is_valid().to_numpy(zero_copy_only=False)
    running = np.zeros(len(data) + 1, np.int64)
    np.cumsum(data, dtype=np.int64, out=running[1:])
    return Sums(counts.sum(), np.diff(running[bounds]) @ counts, np.diff(bounds) @ counts)
