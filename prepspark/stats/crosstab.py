"""The rows that have each combination of some values, and the moments of numbers among them."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa

from prepspark.backends.arrow import Chunk
from prepspark.expr.nodes import Expr
from prepspark.expr.types import with_one_zero
from prepspark.stats.base import Budget, Groups, Statistic
from prepspark.stats.moments import Moments, MomentValues


@dataclass(frozen=True)
class Cells:
    """Each combination that occurs is a cell. Missing is a value like any other."""

    keys: list[pa.Array]  # for each key, its value in each cell
    counts: np.ndarray
    moments: list[MomentValues]  # for each number, with a group for each cell
    too_many: bool = False  # if so, there are no cells

    def take(self, cells: np.ndarray) -> Cells:
        keys, moments = ([part.take(cells) for part in each] for each in (self.keys, self.moments))
        return replace(self, keys=keys, counts=self.counts[cells], moments=moments)

    def pooled(self) -> Cells:
        """With the cells that have the same keys made one."""
        groups, keys = _distinct(self.keys)
        moments = [part.pooled(groups) for part in self.moments]
        return replace(self, keys=keys, counts=groups.sum(self.counts), moments=moments)

    def along(self, key: int) -> Groups:
        """The cells, grouped by the value of one key."""
        return _distinct([self.keys[key]])[0]


_TOO_MANY = Cells([], np.zeros(0), [], too_many=True)


def _distinct(keys: Sequence[pa.Array]) -> tuple[Groups, list[pa.Array]]:
    """The group of each item, and the keys of each group."""
    ids, size = np.zeros(len(keys[0]), np.int64), 1
    for key in keys:
        own, count = _numbered(key)
        ids, size = (own, count) if size == 1 else _numbered(pa.array(ids * count + own))
    examples = np.zeros(size, np.intp)
    examples[ids] = np.arange(len(ids))
    return Groups(ids, size), [key.take(examples) for key in keys]


def _numbered(values: pa.Array) -> tuple[np.ndarray, int]:
    encoded = with_one_zero(values).dictionary_encode("encode")
    return encoded.indices.to_numpy().astype(np.int64), len(encoded.dictionary)


@dataclass(frozen=True)
class Crosstab(Statistic[Cells, Cells]):
    """The cells of `keys`, with the moments of `numbers`. It gives up past `limit` cells."""

    keys: tuple[Expr, ...]
    numbers: tuple[Expr, ...] = ()
    limit: int = 1_000_000
    label = "cross-tabulation"

    @property
    def inputs(self) -> tuple[Expr, ...]:
        return self.keys + self.numbers

    def partial(self, chunk: Chunk, budget: Budget) -> Cells:
        groups, keys = _distinct([chunk.array(key) for key in self.keys])
        if groups.size > self.limit:
            return _TOO_MANY
        moments = [Moments(number).summarise(chunk, groups, budget) for number in self.numbers]
        return Cells(keys, groups.sum(np.ones(chunk.length)), moments)

    def merge(self, states: Sequence[Cells], budget: Budget) -> Cells:
        if not any(state.too_many for state in states):
            keys = map(pa.concat_arrays, zip(*(state.keys for state in states), strict=True))
            moments = map(MomentValues.concat, zip(*(s.moments for s in states), strict=True))
            counts = np.concatenate([state.counts for state in states])
            merged = Cells(list(keys), counts, list(moments)).pooled()
            if len(merged.counts) <= self.limit:
                return merged
        return _TOO_MANY

    def size(self, state: Cells) -> int:
        return len(state.counts) * (len(self.keys) + 1 + 6 * len(self.numbers)) + 1
