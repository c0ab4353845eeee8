"""One pass over the data, in the three parts that every engine runs: fold, reduce and combine."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from itertools import groupby
from typing import Any, NamedTuple

import pyarrow as pa

from prepspark.backends.arrow import chunk_of, regrouped, rows_per_chunk
from prepspark.expr.nodes import Expr, columns_of
from prepspark.stats.base import Budget, Statistic

_POINTS_PER_PASS = 4_000_000
_SHARDS_PER_PASS = 512
# A task that holds more values than this hands its largest states on, and starts them afresh.
_MOST_HELD = 6_000_000
_MERGED_AT_ONCE = 4


class Request(NamedTuple):
    statistic: Statistic
    rows: Expr | None = None  # which rows count; None for all


class Partial(NamedTuple):
    request: int
    shard: int
    state: Any


class _Merger:
    """Merges states as a tree: each is merged a logarithmic number of times, not once a chunk.

    That keeps the time for growing states linear, and a sketch's error small.
    """

    def __init__(self, statistic: Statistic, budget: Budget) -> None:
        self._statistic, self._budget = statistic, budget
        self._levels: defaultdict[int, list[Any]] = defaultdict(list)
        self.size = 0

    def add(self, state: Any) -> None:
        statistic, level = self._statistic, 0
        if not statistic.size(state):
            self._levels[0].append(state)
            self._levels[0] = [self.result()]
            return
        self._levels[0].append(state)
        while len(self._levels[level]) == _MERGED_AT_ONCE:
            self._levels[level + 1].append(statistic.merge(self._levels.pop(level), self._budget))
            level += 1
        self.size = sum(statistic.size(held) for held in self._held())

    def _held(self) -> list[Any]:
        return [state for level in sorted(self._levels) for state in self._levels[level]]

    def result(self) -> Any:
        held = self._held()
        return held[0] if len(held) == 1 else self._statistic.merge(held, self._budget)


class Scan:
    """The requests that share one pass."""

    def __init__(self, requests: Sequence[Request], parallelism: int = 1) -> None:
        self.requests = list(requests)
        inputs = dict.fromkeys(expr for each in requests for expr in each.statistic.inputs)
        filters = dict.fromkeys(each.rows for each in requests if each.rows is not None)
        self.columns = columns_of([*inputs, *filters])
        self.rows_per_chunk = rows_per_chunk(max(len(inputs), len(self.columns)), inputs)
        sharing = max(len(inputs), 1)
        self.budget = Budget(
            points=min(_POINTS_PER_PASS // sharing, 1_000_000),
            shards=max(min(_SHARDS_PER_PASS // sharing, 64), min(4 * parallelism, 1_024)),
        )

    def fold(self, batches: Iterable[pa.RecordBatch]) -> Iterator[Partial]:
        """One task's work, on batches that hold `columns` in order."""
        mergers: dict[int, _Merger] = {}
        for table in regrouped(batches, self.rows_per_chunk):
            chunk = chunk_of(table, self.columns)
            for index, (statistic, rows) in enumerate(self.requests):
                if (subset := chunk.where(rows)).length:
                    if index not in mergers:
                        mergers[index] = _Merger(statistic, self.budget)
                    mergers[index].add(statistic.partial(subset, self.budget))
            held = sum(merger.size for merger in mergers.values())
            for largest in sorted(mergers, key=lambda index: -mergers[index].size):
                if held <= _MOST_HELD:
                    break
                held -= mergers[largest].size
                yield from self._partials(largest, mergers.pop(largest))
        while mergers:
            yield from self._partials(*mergers.popitem())

    def _partials(self, index: int, merger: _Merger) -> Iterator[Partial]:
        for shard, state in self.requests[index].statistic.split(merger.result(), self.budget):
            yield Partial(index, shard, state)

    def reduce(self, partials: Iterable[Partial]) -> Iterator[Partial]:
        """Merge and finish partials that arrive sorted by request and shard."""
        for (index, shard), alike in groupby(partials, key=lambda partial: partial[:2]):
            statistic = self.requests[index].statistic
            merger = _Merger(statistic, self.budget)
            for partial in alike:
                merger.add(partial.state)
            yield Partial(index, shard, statistic.finish(merger.result(), self.budget))

    def combine(self, finished: Iterable[Partial]) -> dict[Request, Any]:
        """Each request's value. A request whose filter passed no row has none."""
        ordered = sorted(finished, key=lambda partial: partial[:2])
        return {
            self.requests[index]: self.requests[index].statistic.combine([p.state for p in alike])
            for index, alike in groupby(ordered, key=lambda partial: partial.request)
        }
