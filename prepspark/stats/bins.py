"""Rough bins of equal size, cheap enough to gather for every column of every fit."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from prepspark.backends.arrow import Chunk
from prepspark.stats.base import ONE_GROUP, Budget, OfColumn
from prepspark.stats.sketch import Sketch

_POINTS = 512
_LEAST_TIED_SHARE = 0.04
# Where in a chunk its sample lies: once in each equal stretch, at random, so no cycle can bias it.
_SAMPLED = (np.arange(4_096) + np.random.default_rng(0).random(4_096)) / 4_096


@dataclass(frozen=True)
class Bins(OfColumn[Sketch, tuple[np.ndarray, np.ndarray]]):
    """Edges near the quantiles at `levels`, and about how many values each bin holds.

    A value that many rows share has a bin of its own. Otherwise its rows could all change to
    anything below it, and no bin would tell.
    """

    levels: tuple[float, ...]
    label = "drift baseline"

    def partial(self, chunk: Chunk, budget: Budget) -> Sketch:
        values = chunk.present(self.column)
        count = len(values)
        if count > len(_SAMPLED):
            values = values[(_SAMPLED * count).astype(np.intp)]
        ordered = np.sort(values)
        points = np.unique(ordered[:: -(len(ordered) // _POINTS + 1)])
        running = np.searchsorted(ordered, points, "right") * count // max(len(ordered), 1)
        weights = np.diff(running, prepend=0)
        return Sketch(np.array([len(points)]), np.array([count // _POINTS]), points, weights)

    def merge(self, states: Sequence[Sketch], budget: Budget) -> Sketch:
        return Sketch.concat(states).pooled(ONE_GROUP).thinned(0, _POINTS)

    def size(self, state: Sketch) -> int:
        return len(state.values) + 1

    def finish(self, state: Sketch, budget: Budget) -> tuple[np.ndarray, np.ndarray]:
        running = np.cumsum(state.weights)
        if not len(running):
            return np.zeros(0), np.zeros(1, np.int64)
        ends = state.values[np.searchsorted(running, np.array(self.levels) * running[-1])]
        tied = state.values[state.weights >= max(_LEAST_TIED_SHARE * running[-1], 2)]
        # A bin holds its lower edge, so an edge just above a value keeps its ties below.
        edges = np.unique([*tied, *np.nextafter([*tied, *ends], np.inf)])
        below = np.append(0, running)[np.searchsorted(state.values, edges)]
        return edges, np.diff(below, prepend=0, append=running[-1])
