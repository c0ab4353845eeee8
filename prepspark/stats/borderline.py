"""For a stratified split: each class's rows on either side of a cut, and those nearest to it."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from prepspark.backends.arrow import Chunk
from prepspark.expr.nodes import Expr
from prepspark.stats.base import Budget, Statistic

MOST_CLASSES = 1_000
_NEAREST, _LEAST_NEAREST = 40_000, 1_000
# By chance, a class of n rows misses its share by about 0.5 / sqrt(n). This covers 16 times that.
_REACH = 8


class NearCut(NamedTuple):
    """How many rows of a class are in a bucket, for the buckets near the cut."""

    classes: pa.Array  # empty if there are too many
    rows: np.ndarray  # of each class
    rows_below: np.ndarray
    cell_class: np.ndarray  # an index into `classes`
    cell_bucket: np.ndarray
    cell_rows: np.ndarray


@dataclass(frozen=True)
class Borderline(Statistic[NearCut, NearCut]):
    """What is kept only shrinks as states merge, so the result is the same however they do."""

    label_of_row: Expr  # a string that is never null
    bucket: Expr
    buckets: int
    cut: float
    label = "class shares"

    @property
    def inputs(self) -> tuple[Expr, ...]:
        return (self.label_of_row, self.bucket)

    def partial(self, chunk: Chunk, budget: Budget) -> NearCut:
        labels, buckets = chunk.encoded(self.label_of_row), chunk.array(self.bucket).to_numpy()
        codes, size = labels.indices.to_numpy(), len(labels.dictionary)
        rows, below = np.bincount(codes, None, size), np.bincount(codes, buckets < self.cut, size)
        cells = NearCut(labels.dictionary, rows, below, codes, buckets, np.ones(len(codes)))
        return self.merge([cells], budget)

    def merge(self, states: Sequence[NearCut], budget: Budget) -> NearCut:
        labels = pa.concat_arrays([state.classes for state in states]).dictionary_encode()
        codes, size = labels.indices.to_numpy().astype(np.int64), len(labels.dictionary)
        if size > MOST_CLASSES or not all(len(state.classes) for state in states):
            return NearCut(labels.dictionary[:0], *[np.zeros(0, np.int64)] * 5)
        rows, below, _, buckets, counts = map(np.concatenate, list(zip(*states, strict=True))[1:])
        rows, below = np.bincount(codes, rows, size), np.bincount(codes, below, size)
        firsts = np.cumsum([0, *(len(state.classes) for state in states)])
        owners = np.concatenate([codes[firsts[at] + x.cell_class] for at, x in enumerate(states)])

        cells, inverse = np.unique(owners * self.buckets + buckets, return_inverse=True)
        counts, (owners, buckets) = np.bincount(inverse, counts), np.divmod(cells, self.buckets)
        distances = np.abs(buckets - self.cut)
        order = np.lexsort((distances, owners))
        ranks = np.arange(len(order)) - np.searchsorted(owners, owners)
        is_near = distances[order] < _REACH * self.buckets / np.sqrt(rows[owners])
        kept = order[is_near | (ranks < max(_NEAREST // size, _LEAST_NEAREST))]
        return NearCut(labels.dictionary, rows, below, owners[kept], buckets[kept], counts[kept])

    def size(self, state: NearCut) -> int:
        return len(state.cell_rows) + 1
