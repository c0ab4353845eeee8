"""How often each value occurs in each group, and the commonest."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from prepspark.backends.arrow import Chunk, one_array
from prepspark.expr import types
from prepspark.stats.base import Budget, Groupable, Groups, PerGroup


@dataclass(frozen=True)
class ModeValues(PerGroup):
    count: np.ndarray
    mode: pa.Array


@dataclass(frozen=True)
class Tally:
    """How often each value occurs in each of `size` groups."""

    size: int
    groups: np.ndarray
    values: pa.Array
    counts: np.ndarray

    def summed(self) -> Tally:
        encoded = self.values.dictionary_encode()
        width = max(len(encoded.dictionary), 1)
        pairs = self.groups.astype(np.int64) * width + encoded.indices.to_numpy()
        pairs, inverse = np.unique(pairs, return_inverse=True)
        counts = np.bincount(inverse, self.counts, len(pairs)).astype(np.int64)
        return Tally(self.size, pairs // width, encoded.dictionary.take(pairs % width), counts)

    def take(self, groups: np.ndarray) -> Tally:
        renumbered = np.full(self.size, -1)
        renumbered[groups] = np.arange(len(groups))
        kept = np.flatnonzero(renumbered[self.groups] >= 0)
        ids = renumbered[self.groups[kept]]
        return Tally(len(groups), ids, self.values.take(kept), self.counts[kept])

    @classmethod
    def concat(cls, parts: Sequence[Tally]) -> Tally:
        firsts = np.cumsum([0, *(part.size for part in parts)])
        return cls(
            int(firsts[-1]),
            np.concatenate([part.groups + firsts[at] for at, part in enumerate(parts)]),
            pa.concat_arrays([part.values for part in parts]),
            np.concatenate([part.counts for part in parts]),
        )


@dataclass(frozen=True)
class GroupCounts(Groupable[Tally, Any]):
    """For use inside `Grouped`. A whole column has `Counts`, which can shard."""

    label = "counts"

    def summarise(self, chunk: Chunk, groups: Groups, budget: Budget) -> Tally:
        values = types.with_one_zero(chunk.array(self.column).cast(types.widest(self.column.type)))
        ids = groups.ids[values.is_valid().to_numpy(zero_copy_only=False)]
        return Tally(groups.size, ids, values.drop_null(), np.ones(len(ids))).summed()

    def pool(self, state: Tally, groups: Groups, budget: Budget) -> Tally:
        return Tally(groups.size, groups.ids[state.groups], state.values, state.counts).summed()

    def size(self, state: Tally) -> int:
        return len(state.values)


@dataclass(frozen=True)
class GroupMode(GroupCounts):
    """The smallest value, where several are as common."""

    label = "mode"

    def finish(self, state: Tally, budget: Budget) -> ModeValues:
        table = pa.table({"group": state.groups, "count": state.counts, "value": state.values})
        table = table.sort_by([("count", "descending"), ("value", "ascending")])
        first = pc.index_in(np.arange(state.size), value_set=one_array(table["group"]))
        count = np.bincount(state.groups, state.counts, state.size)
        return ModeValues(count, one_array(table["value"]).take(first))
