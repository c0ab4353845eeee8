"""Hundreds of exact quantiles, in at most three passes whatever the number of rows.

`Quantiles` narrows a bracket around each level, which suits a few levels. Here the first pass
samples, the second counts the rows between each two sampled values, and the third collects only the
gaps that hold a wanted rank. A short column skips the counting, and a very short one is its own
sample. The sample decides how much is collected, and never the result.
"""

from __future__ import annotations

import hashlib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from prepspark.backends.arrow import Chunk
from prepspark.errors import INPUT_CHANGED, PrepError
from prepspark.stats.base import Ask, Budget, OfColumn
from prepspark.stats.quantiles import QuantileValues
from prepspark.stats.sampled import LARGEST_SAMPLE, Sample

# About how many values one executor sorts at a time.
_VALUES_PER_SHARD = 2**20


class FirstPass(NamedTuple):
    rows: int
    sample: Sample  # of the values that are present, or all of them
    is_picked: bool = False  # whether the sample's values are instead those at the wanted ranks


@lru_cache(maxsize=16)
def _neighbours(n_levels: int, count: int, is_linear: bool) -> tuple[np.ndarray, np.ndarray]:
    """The two ranks that each level lies between, from 0, and how far it is from the first."""
    # Levels are rounded as scikit-learn's percentiles are, which decides what counts as tied.
    levels = np.linspace(0, 1, n_levels) * 100 / 100
    index = (count - 1) * levels if is_linear else count * levels - 1
    below = np.floor(index).astype(np.int64)
    fraction = index - below if is_linear else np.where(index == below, 0.5, 1.0)
    return np.stack([below, below + 1], axis=-1).clip(0, count - 1), fraction


@dataclass(frozen=True)
class QuantileGrid(OfColumn[FirstPass, QuantileValues]):
    """The quantiles at even levels from 0 to 1, by NumPy's `averaged_inverted_cdf`."""

    n_levels: int
    is_linear: bool = False  # interpolate instead, at no more levels than there are rows
    room: int = 0  # how many values it may hold whatever its budget, if they stay in their task
    label = "sample for quantiles"

    def partial(self, chunk: Chunk, budget: Budget) -> FirstPass:
        values = chunk.present(self.column)
        return FirstPass(chunk.length, Sample.of(values, self._sample_size(len(values), budget)))

    def merge(self, states: Sequence[FirstPass], budget: Budget) -> FirstPass:
        samples = [state.sample for state in states]
        size = self._sample_size(sum(sample.total for sample in samples), budget)
        return FirstPass(sum(state.rows for state in states), Sample.merged(samples, size))

    def _sample_size(self, count: int, budget: Budget) -> int:
        fits = count <= max(self.room, budget.points)
        return count if fits else min(budget.points // 4 + 1, LARGEST_SAMPLE)

    def size(self, state: FirstPass) -> int:
        return len(state.sample.values) + 1

    def finish(self, state: FirstPass, budget: Budget) -> FirstPass:
        values, present = state.sample
        values.sort()
        if len(values) < present:
            return state
        ranks = self._ranks(state)[0].ravel()
        picked = values[ranks] if present else np.zeros(len(ranks))
        return FirstPass(state.rows, Sample(picked, present), is_picked=True)

    def conclude(self, value: FirstPass, ask: Ask) -> QuantileValues:
        sample, (ranks, fraction) = value.sample, self._ranks(value)
        found = sample.values if value.is_picked else self._at_ranks(ranks.ravel(), sample, ask)
        found = found.reshape(1, -1, 2) + 0.0
        with np.errstate(invalid="ignore", over="ignore"):
            infinite = ~np.isfinite(np.ptp(found, keepdims=True)[0, 0])
        count = np.array([sample.total])
        return QuantileValues(count, infinite, fraction[None], ranks[None] + 1, found, found)

    def _ranks(self, seen: FirstPass) -> tuple[np.ndarray, np.ndarray]:
        levels = max(min(self.n_levels, seen.rows), 2) if self.is_linear else self.n_levels
        return _neighbours(levels, max(seen.sample.total, 1), self.is_linear)

    def _at_ranks(self, ranks: np.ndarray, sample: Sample, ask: Ask) -> np.ndarray:
        """The values that have so many before them in sorted order."""
        if sample.total <= _VALUES_PER_SHARD:
            whole = Gaps(np.zeros(0), np.array([0]), np.array([sample.total]), ranks)
            return self._collected(whole, ask)

        edges = np.unique(sample.values)
        [counts] = ask([CellCounts(self.column, _signature(edges), edges)])
        if counts.sum() != sample.total:
            raise PrepError(INPUT_CHANGED)
        ends = np.cumsum(counts)
        cells = np.searchsorted(ends, ranks, "right")
        found = np.append(edges, 0)[cells // 2]
        if (in_gap := cells % 2 == 0).any():
            gaps, own = np.unique(cells[in_gap], return_inverse=True)
            places = np.cumsum(counts[gaps])[own] - (ends[cells] - ranks)[in_gap]
            found[in_gap] = self._collected(Gaps(edges, gaps, counts[gaps], places), ask)
        return found

    def _collected(self, gaps: Gaps, ask: Ask) -> np.ndarray:
        [values] = ask([InGaps(self.column, _signature(*gaps), gaps)])
        if len(values) != len(gaps.wanted):
            raise PrepError(INPUT_CHANGED)
        return values


def _signature(*arrays: np.ndarray) -> bytes:
    return hashlib.blake2b(b"".join(array.tobytes() for array in arrays)).digest()


def _cell_counts(ordered: np.ndarray, edges: np.ndarray) -> np.ndarray:
    """Cells take turns: the gap below an edge, the edge itself, and so on to the gap above all."""
    bounds = np.stack([np.searchsorted(ordered, edges, side) for side in ("left", "right")], axis=1)
    return np.diff(bounds.ravel(), prepend=0, append=len(ordered))


@dataclass(frozen=True)
class CellCounts(OfColumn[np.ndarray, np.ndarray]):
    """The values on each edge and between each two. A value that many rows share is an edge."""

    signature: bytes
    edges: np.ndarray = field(compare=False)
    label = "ranks"

    def partial(self, chunk: Chunk, budget: Budget) -> np.ndarray:
        return _cell_counts(np.sort(chunk.present(self.column)), self.edges)

    def merge(self, states: Sequence[np.ndarray], budget: Budget) -> np.ndarray:
        return np.sum(states, axis=0)


class Gaps(NamedTuple):
    edges: np.ndarray
    cells: np.ndarray  # the gaps to collect, numbered as `_cell_counts` has them
    counts: np.ndarray  # the values in each of those
    wanted: np.ndarray  # places among all the collected values, once those are sorted

    def shards(self) -> tuple[np.ndarray, np.ndarray]:
        """The edges at which shards meet, and the place at which each starts and the last ends."""
        starts = np.cumsum(self.counts) - self.counts
        firsts = np.flatnonzero(np.diff(starts // _VALUES_PER_SHARD, prepend=-1))
        cuts = self.edges[self.cells[firsts[1:]] // 2 - 1]
        return cuts, np.append(starts[firsts], self.counts.sum())


class Collected(NamedTuple):
    shard: int
    parts: list[np.ndarray]


@dataclass(frozen=True)
class InGaps(OfColumn[Collected, np.ndarray]):
    """Sorts the values in some gaps, on the executors, and picks the wanted ones.

    It gives too few if the rows are not those that were counted.
    """

    signature: bytes
    gaps: Gaps = field(compare=False)
    label = "exact quantiles"

    def partial(self, chunk: Chunk, budget: Budget) -> Collected:
        values, edges = chunk.present(self.column), self.gaps.edges
        if len(edges):
            values, is_wanted = np.sort(values), np.zeros(2 * len(edges) + 1, bool)
            is_wanted[self.gaps.cells] = True
            values = values[is_wanted.repeat(_cell_counts(values, edges))]
        return Collected(0, [values])

    def merge(self, states: Sequence[Collected], budget: Budget) -> Collected:
        return Collected(states[0].shard, [part for state in states for part in state.parts])

    def size(self, state: Collected) -> int:
        return sum(map(len, state.parts)) + 1

    def split(self, state: Collected, budget: Budget) -> Iterator[tuple[int, Collected]]:
        if len(self.gaps.cells) == 1:
            yield 0, state
            return
        values, (cuts, _) = np.sort(np.concatenate(state.parts)), self.gaps.shards()
        for shard, part in enumerate(np.split(values, np.searchsorted(values, cuts, "right"))):
            yield shard, Collected(shard, [part])

    def finish(self, state: Collected, budget: Budget) -> tuple[np.ndarray, np.ndarray]:
        """Which of the wanted values this shard holds, and those values."""
        values, wanted = np.concatenate(state.parts), self.gaps.wanted
        start, end = self.gaps.shards()[1][state.shard : state.shard + 2]
        own = np.flatnonzero((start <= wanted) & (wanted < end) & (len(values) == end - start))
        values.sort()
        return own, values[wanted[own] - start]

    def combine(self, shards: Sequence[tuple[np.ndarray, np.ndarray]]) -> np.ndarray:
        places, values = map(np.concatenate, zip(*shards, strict=True))
        return values[np.argsort(places, kind="stable")]
