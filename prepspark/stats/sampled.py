"""Samples of a column, and rough distributions from them, cheap enough for every column."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache, lru_cache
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
LARGEST_SAMPLE = 2**15


@cache
def _offsets() -> np.ndarray:
    """One place at random in each stretch of length 1, so that no cycle biases a sample."""
    return np.arange(LARGEST_SAMPLE) + np.random.default_rng(0).random(LARGEST_SAMPLE)


@lru_cache(maxsize=16)
def _places(count: int, size: int) -> np.ndarray:
    """The indices of a sample of `size` among `count` values, or of them all if they are fewer."""
    if count <= size:
        return np.arange(count)
    return (_offsets()[:size] * (count / size)).astype(np.intp)


def _thinned(values: np.ndarray, size: int) -> np.ndarray:
    return values.take(_places(len(values), size)) if len(values) > size else values


class Sample(NamedTuple):
    values: np.ndarray  # ascending once finished
    total: int  # how many values it stands for

    @classmethod
    def of(cls, values: np.ndarray, size: int) -> Sample:
        """At most `size` of the values, in an array of their own."""
        return cls(_thinned(values, size) if len(values) > size else values.copy(), len(values))

    @classmethod
    def merged(cls, samples: Sequence[Sample], size: int) -> Sample:
        """At most `size` values, of which each sample gives its share."""
        total = sum(sample.total for sample in samples)
        # Rounding the running total keeps the size, however small each sample's part in it is.
        parts, taken, running = [], 0, 0
        for values, count in samples:
            running += count
            if part := running * min(total, size) // max(total, 1) - taken:
                parts.append(_thinned(values, part))
                taken += part
        return cls(np.concatenate(parts or [np.zeros(0)]), total)

    @property
    def median(self) -> float | None:
        return float(self.values[(len(self.values) - 1) // 2]) if self.total else None


@dataclass(frozen=True)
class SampledNumbers(OfColumn[Sample, Sample]):
    """A fair sample of a number's values, which is sorted only once, at the end."""

    label = "drift baseline"

    def partial(self, chunk: Chunk, budget: Budget) -> Sample:
        return Sample.of(chunk.present(self.column), SAMPLE_SIZE)

    def merge(self, states: Sequence[Sample], budget: Budget) -> Sample:
        return Sample.merged(states, SAMPLE_SIZE)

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
        places = _places(count, SAMPLE_SIZE)
        if values.null_count:
            places = pc.indices_nonzero(values.is_valid()).take(places)
        sample = values.take(places)
        hashed = Chunk({self.column: sample}, len(sample)).array(QuickHash(self.column, BUCKETS))
        return np.bincount(hashed.to_numpy(), minlength=BUCKETS) * count / max(len(sample), 1)

    def merge(self, states: Sequence[np.ndarray], budget: Budget) -> np.ndarray:
        return np.sum(states, axis=0)
