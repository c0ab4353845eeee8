"""Rough distributions from a sample of each chunk, cheap enough for every column of every fit."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from prepspark.backends.arrow import Chunk
from prepspark.expr.hashes import QuickHash
from prepspark.stats.base import Budget, OfColumn

# Enough hash buckets to tell common values apart, and far too few to tell what a value was.
BUCKETS = 4_096
SAMPLE_SIZE = 4_096
# A sample has one value from each equal stretch, at random within it, so no cycle can bias it.
_PLACES = np.arange(SAMPLE_SIZE) + np.random.default_rng(0).random(SAMPLE_SIZE)


def _places(count: int, size: int = SAMPLE_SIZE) -> np.ndarray:
    """The indices of a sample of `size` among `count` values, or of them all if they are fewer."""
    return (_PLACES[:size] * (count / size)).astype(np.intp) if count > size else np.arange(count)


class Sample(NamedTuple):
    values: np.ndarray  # ascending once finished
    total: int  # how many values it stands for

    @property
    def median(self) -> float | None:
        return float(self.values[(len(self.values) - 1) // 2]) if self.total else None


@dataclass(frozen=True)
class SampledNumbers(OfColumn[Sample, Sample]):
    """A fair sample of a number's values, which is sorted only once, at the end."""

    label = "drift baseline"

    def partial(self, chunk: Chunk, budget: Budget) -> Sample:
        values = chunk.present(self.column)
        return Sample(values.take(_places(len(values))), len(values))

    def merge(self, states: Sequence[Sample], budget: Budget) -> Sample:
        total = sum(state.total for state in states)
        # Rounding the running total keeps the size, however small each state's part in it is.
        parts, taken, running = [], 0, 0
        for values, count in states:
            running += count
            if size := running * min(total, SAMPLE_SIZE) // max(total, 1) - taken:
                parts.append(values.take(_places(len(values), size)))
                taken += size
        return Sample(np.concatenate(parts or [np.zeros(0)]), total)

    def size(self, state: Sample) -> int:
        return len(state.values) + 1

    def finish(self, state: Sample, budget: Budget) -> Sample:
        return Sample(np.sort(state.values), state.total)


@dataclass(frozen=True)
class SampledBuckets(OfColumn[np.ndarray, np.ndarray]):
    """About how many values hash to each of `BUCKETS`. No value leaves the task that read it."""

    label = "drift baseline"

    def partial(self, chunk: Chunk, budget: Budget) -> np.ndarray:
        values = chunk.compact(self.column)
        if not pa.types.is_dictionary(values.type) or values.dictionary.null_count:
            values = chunk.array(self.column)
        count = len(values) - values.null_count
        places = _places(count)
        if values.null_count:
            places = pc.indices_nonzero(values.is_valid()).take(places)
        sample = values.take(places)
        hashed = Chunk({self.column: sample}, len(sample)).array(QuickHash(self.column, BUCKETS))
        return np.bincount(hashed.to_numpy(), minlength=BUCKETS) * count / max(len(sample), 1)

    def merge(self, states: Sequence[np.ndarray], budget: Budget) -> np.ndarray:
        return np.sum(states, axis=0)
