"""How often each value occurs."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from prepspark.backends.arrow import Chunk
from prepspark.expr import types
from prepspark.stats.base import MOST_KEYS, Budget, OfColumn, outgrew, shards_of

# A state this small is not worth sharding, and a vocabulary this small is not worth cutting.
_SMALL = 200_000
_MOST_APPROXIMATE = 30_000
_UNSHARDED = -1
# A longer value counts as several towards what a task may hold.
_BYTES_PER_VALUE = 64


@dataclass(frozen=True)
class CountValues:
    values: pa.Array  # distinct and not null; ascending once combined
    counts: np.ndarray
    missing: int
    rest: int = 0  # rows whose values were cut, or given up on
    too_many: bool = False
    shards: int = 1  # how many shards the values were spread over, if this is one of them

    @classmethod
    def of(cls, values: pa.Array, counts: np.ndarray | None = None) -> CountValues:
        """Count values, each `counts` times if given."""
        values = types.with_one_zero(values)
        encoded = values if pa.types.is_dictionary(values.type) else values.dictionary_encode()
        size = len(encoded.dictionary)
        indices = encoded.indices.fill_null(size) if encoded.null_count else encoded.indices
        totals = np.bincount(indices.to_numpy(), counts, size + 1).astype(np.int64, copy=False)
        distinct = encoded.dictionary.cast(types.widest(encoded.dictionary.type))
        counted = cls(distinct, totals[:-1], int(totals[-1]))
        return counted if totals[:-1].all() else counted.take(np.flatnonzero(totals[:-1]))

    @classmethod
    def total(cls, parts: Sequence[CountValues]) -> CountValues:
        values = pa.concat_arrays([part.values for part in parts])
        summed = cls.of(values, np.concatenate([part.counts for part in parts]))
        return summed.with_totals_of(parts)

    def with_totals_of(self, parts: Sequence[CountValues]) -> CountValues:
        return replace(
            self,
            missing=sum(part.missing for part in parts),
            rest=sum(part.rest for part in parts),
            too_many=any(part.too_many for part in parts),
            shards=parts[0].shards,
        )

    @property
    def count(self) -> int:
        """The rows that have a value."""
        return int(self.counts.sum()) + self.rest

    def take(self, indices: np.ndarray) -> CountValues:
        return replace(self, values=self.values.take(indices), counts=self.counts[indices])

    def only(self, indices: np.ndarray) -> CountValues:
        """Keep some values, and add the others' rows to `rest`."""
        kept = self.take(indices)
        return replace(kept, rest=self.count - int(kept.counts.sum()))

    def ascending(self) -> CountValues:
        return self.take(pc.sort_indices(self.values).to_numpy())

    def commonest(self, top: int, ties: str = "ascending") -> np.ndarray:
        """The indices of the `top` commonest values, commonest first, ties in `ties` order."""
        table = pa.table({"count": self.counts, "value": self.values})
        order = [("count", "descending"), ("value", ties)]
        if top >= len(table):
            return pc.sort_indices(table, order).to_numpy()
        return pc.select_k_unstable(table, top, order).to_numpy()


@dataclass(frozen=True)
class Counts(OfColumn[CountValues, CountValues]):
    """How many rows have each value.

    Its value has `values`, an ascending Arrow array; `counts`, a NumPy array; and the numbers
    of rows that are `missing`, and whose values were cut (`rest`). Past `limit` it holds no
    values, and `too_many` is true.

    Parameters
    ----------
    column : Expr
        What to measure, such as `field.expr`.
    top : int, optional
        Values beyond the commonest so many may be cut.
    at_least : int, default 1
        Values with fewer rows may be cut.
    ties : {"ascending", "descending"}, default "ascending"
        Which of equally common values `top` takes first.
    limit : int, default 10 million
        The most distinct values to hold.
    approximate : bool, default False
        Cut along the way, to a fixed size. A count can then fall short, but only if `rest`
        is not 0.

    Examples
    --------
    >>> from prepspark.extend import Counts, Step
    >>> class Show(Step):
    ...     def learn(self, fields, table, ask):
    ...         [value] = ask([Counts(fields[0].expr)])
    ...         print(value.values.to_pylist(), value.counts, value.missing)
    ...         return super().learn([], table, ask)
    >>> model = Show().fit(pd.DataFrame({"x": [7, 7, 2, None]}))
    [2.0, 7.0] [1 2] 1
    """

    top: int | None = None
    at_least: int = 1
    ties: str = "ascending"
    limit: int = MOST_KEYS
    approximate: bool = False
    label = "counts"

    @property
    def cuts(self) -> bool:
        return self.top is not None or self.at_least > 1

    def partial(self, chunk: Chunk, budget: Budget) -> CountValues:
        if tallied := chunk.tallied(self.column):
            return self._growing(CountValues.of(*tallied), budget)
        is_float = pa.types.is_floating(self.column.type)
        values = chunk.array(self.column) if is_float else chunk.encoded(self.column)
        return self._growing(CountValues.of(values), budget)

    def merge(self, states: Sequence[CountValues], budget: Budget) -> CountValues:
        return self._growing(CountValues.total(states), budget)

    def _growing(self, state: CountValues, budget: Budget) -> CountValues:
        room = min(budget.points, _MOST_APPROXIMATE)
        if self.approximate and len(state.values) > room:
            return state.only(np.argpartition(-state.counts, room)[:room])
        return state if self.cuts else self._bounded(state)

    def _bounded(self, state: CountValues) -> CountValues:
        if state.too_many or outgrew(len(state.values), self.limit, state.shards):
            return replace(state.only(np.arange(0)), too_many=True)
        return state

    def size(self, state: CountValues) -> int:
        return max(len(state.values), state.values.nbytes // _BYTES_PER_VALUE) + 1

    def split(self, state: CountValues, budget: Budget) -> Iterator[tuple[int, CountValues]]:
        # A cut needs all of a value's rows in one place. Otherwise the driver can add them up.
        if not self.cuts and len(state.values) < _SMALL:
            yield _UNSHARDED, state
            return
        yield _UNSHARDED, state.take(np.arange(0))
        state = replace(state, missing=0, shards=budget.shards)
        for shard, indices in shards_of(state.values, budget.shards):
            yield shard, state.take(indices)

    def finish(self, state: CountValues, budget: Budget) -> CountValues:
        if self.cuts and len(state.values) * state.shards > _SMALL:
            state = state.only(np.flatnonzero(state.counts >= self.at_least))
            if self.top is not None:
                state = state.only(state.commonest(self.top, self.ties))
        # Each shard keeps its own `top`, so together they may rightly hold more than the limit.
        return state if self.top is not None else self._bounded(state)

    def combine(self, shards: Sequence[CountValues]) -> CountValues:
        total = shards[0] if len(shards) == 1 else CountValues.total(shards)
        if self.top is not None and total.rest:
            total = total.only(total.commonest(self.top, self.ties))
        return self._bounded(replace(total, shards=1)).ascending()
