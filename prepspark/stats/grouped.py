"""Statistics for each group, for any number of groups and with the keys handled once."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from prepspark.backends.arrow import Chunk
from prepspark.expr.nodes import Expr
from prepspark.stats.base import (
    MOST_KEYS,
    Ask,
    Budget,
    Groupable,
    Groups,
    NotYet,
    Statistic,
    outgrew,
    shards_of,
)


@dataclass(frozen=True)
class GroupValues:
    keys: pa.Array  # distinct; ascending once combined
    parts: list[Any]  # for each statistic, its states or values in the order of the keys
    too_many: bool = False
    shards: int = 1

    def take(self, groups: np.ndarray) -> GroupValues:
        parts = [part.take(groups) for part in self.parts]
        return replace(self, keys=self.keys.take(groups), parts=parts)

    @classmethod
    def concat(cls, pieces: Sequence[GroupValues]) -> GroupValues:
        by_statistic = zip(*(piece.parts for piece in pieces), strict=True)
        return cls(
            pa.concat_arrays([piece.keys for piece in pieces]),
            [type(parts[0]).concat(parts) for parts in by_statistic],
            any(piece.too_many for piece in pieces),
            pieces[0].shards,
        )

    def bounded(self) -> GroupValues:
        if self.too_many or outgrew(len(self.keys), MOST_KEYS, self.shards):
            return replace(self.take(np.arange(1)), too_many=True)
        return self


@dataclass(frozen=True)
class Grouped(Statistic[GroupValues, GroupValues]):
    key: Expr  # a string that is never null
    statistics: tuple[Groupable, ...]
    label = "group statistics"

    @property
    def inputs(self) -> tuple[Expr, ...]:
        return (self.key, *(statistic.column for statistic in self.statistics))

    def partial(self, chunk: Chunk, budget: Budget) -> GroupValues:
        encoded = chunk.encoded(self.key)
        groups = _groups(encoded)
        parts = [statistic.summarise(chunk, groups, budget) for statistic in self.statistics]
        return GroupValues(encoded.dictionary, parts)

    def merge(self, states: Sequence[GroupValues], budget: Budget) -> GroupValues:
        whole = GroupValues.concat(states)
        encoded = whole.keys.dictionary_encode()
        groups = _groups(encoded)
        parts = [statistic.pool(part, groups, budget) for statistic, part in self._with(whole)]
        return replace(whole, keys=encoded.dictionary, parts=parts).bounded()

    def size(self, state: GroupValues) -> int:
        return sum(2 * len(state.keys) + each.size(part) for each, part in self._with(state))

    def split(self, state: GroupValues, budget: Budget) -> Iterator[tuple[int, GroupValues]]:
        for shard, groups in shards_of(state.keys, budget.shards):
            yield shard, replace(state.take(groups), shards=budget.shards)

    def finish(self, state: GroupValues, budget: Budget) -> GroupValues:
        return replace(state, parts=[each.finish(part, budget) for each, part in self._with(state)])

    def combine(self, shards: Sequence[GroupValues]) -> GroupValues:
        whole = replace(GroupValues.concat(shards), shards=1).bounded()
        return whole.take(pc.sort_indices(whole.keys).to_numpy())

    def conclude(self, value: GroupValues, ask: Ask) -> GroupValues:
        if value.too_many:
            return value
        parts = NotYet.for_each(
            lambda pair: pair[0].conclude_groups(pair[1], ask, self.key, value.keys),
            self._with(value),
        )
        return replace(value, parts=parts)

    def _with(self, state: GroupValues) -> Iterator[tuple[Groupable, Any]]:
        return zip(self.statistics, state.parts, strict=True)


def _groups(encoded: pa.DictionaryArray) -> Groups:
    return Groups(encoded.indices.to_numpy().astype(np.intp), len(encoded.dictionary))
