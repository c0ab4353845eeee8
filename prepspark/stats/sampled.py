"""Rough distributions from a sample of each chunk, cheap enough for every column of every fit."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from prepspark.backends.arrow import Chunk
from prepspark.expr.hashes import QuickHash
from prepspark.stats.base import ONE_GROUP, Budget, OfColumn
from prepspark.stats.sketch import Sketch

# Enough hash buckets to tell common values apart, and far too few to tell what a value was.
BUCKETS = 4_096
_POINTS = 512
# Where in a chunk its sample lies: once in each equal stretch, at random, so no cycle can bias it.
_SAMPLED = (np.arange(4_096) + np.random.default_rng(0).random(4_096)) / 4_096


def _sample(count: int) -> np.ndarray:
    """The indices to look at, among `count` values."""
    return (_SAMPLED * count).astype(np.intp) if count > len(_SAMPLED) else np.arange(count)


@dataclass(frozen=True)
class SampledNumbers(OfColumn[Sketch, Sketch]):
    """A few hundred of a number's values, with weights that add up to the exact count."""

    label = "drift baseline"

    def partial(self, chunk: Chunk, budget: Budget) -> Sketch:
        values = chunk.present(self.column)
        count = len(values)
        ordered = np.sort(values[_sample(count)])
        points = np.unique(ordered[:: -(len(ordered) // _POINTS + 1)])
        running = np.searchsorted(ordered, points, "right") * count // max(len(ordered), 1)
        weights = np.diff(running, prepend=0)
        return Sketch(np.array([len(points)]), np.array([count // _POINTS]), points, weights)

    def merge(self, states: Sequence[Sketch], budget: Budget) -> Sketch:
        return Sketch.concat(states).pooled(ONE_GROUP).thinned(0, _POINTS)

    def size(self, state: Sketch) -> int:
        return len(state.values) + 1


@dataclass(frozen=True)
class SampledBuckets(OfColumn[np.ndarray, np.ndarray]):
    """About how many values hash to each of `BUCKETS`. No value leaves the task that read it."""

    label = "drift baseline"

    def partial(self, chunk: Chunk, budget: Budget) -> np.ndarray:
        values = chunk.array(self.column).drop_null()
        sample = values.take(_sample(len(values)))
        hashed = Chunk({self.column: sample}, len(sample)).array(QuickHash(self.column, BUCKETS))
        return np.bincount(hashed.to_numpy(), minlength=BUCKETS) * len(values) / max(len(sample), 1)

    def merge(self, states: Sequence[np.ndarray], budget: Budget) -> np.ndarray:
        return np.sum(states, axis=0)
