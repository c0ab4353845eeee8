"""The number of distinct values, in fixed memory, from the smallest of their hashes."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from prepspark.backends.arrow import Chunk
from prepspark.stats.base import Budget, OfColumn, hashes_of

_HASHES = 8_192  # exact below this many values, and past it with a standard error of 1.1%


@dataclass(frozen=True)
class Distinct(OfColumn[np.ndarray, int]):
    """The number of distinct values: exact below 8,192, and past that to about 1%.

    Parameters
    ----------
    column : Expr
        What to measure, such as `field.expr`.

    Examples
    --------
    >>> from prepspark.extend import Distinct, Step
    >>> class Show(Step):
    ...     def learn(self, fields, table, ask):
    ...         [value] = ask([Distinct(fields[0].expr)])
    ...         print(value)
    ...         return super().learn([], table, ask)
    >>> model = Show().fit(pd.DataFrame({"x": [7, 7, 2, None]}))
    2
    """

    label = "distinct counts"

    def partial(self, chunk: Chunk, budget: Budget) -> np.ndarray:
        return np.sort(hashes_of(chunk.encoded(self.column).dictionary))[:_HASHES].copy()

    def merge(self, states: Sequence[np.ndarray], budget: Budget) -> np.ndarray:
        hashes = np.sort(np.concatenate(states))
        is_first = np.ones(len(hashes), bool)
        is_first[1:] = hashes[1:] != hashes[:-1]
        return hashes[is_first][:_HASHES]

    def finish(self, state: np.ndarray, budget: Budget) -> int:
        if len(state) < _HASHES:
            return len(state)
        return round((_HASHES - 1) * 2.0**64 / float(state[-1]))
