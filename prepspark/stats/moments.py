"""Count, mean, variance and extremes."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from prepspark.backends.arrow import Chunk
from prepspark.stats.base import ONE_GROUP, Budget, Groupable, Groups, PerGroup


@dataclass(frozen=True)
class MomentValues(PerGroup):
    count: np.ndarray
    # The mean is centre + residual. One double would lose the variance of 1e9 + noise on merging.
    centre: np.ndarray
    residual: np.ndarray
    squares: np.ndarray  # of the deviations from the mean
    minimum: np.ndarray
    maximum: np.ndarray

    @classmethod
    def of(cls, values: np.ndarray, counts: np.ndarray) -> MomentValues:
        """The moments of distinct values that each occur `counts` times."""
        values, counts = values[counts > 0], counts[counts > 0].astype(float)
        zeros = np.zeros(len(values))
        return cls(counts, values, zeros, zeros, values, values).pooled()

    @classmethod
    def of_flags(cls, count: np.ndarray, ones: np.ndarray) -> MomentValues:
        """The moments of groups of `count` values, of which `ones` are 1 and the others 0."""
        mean = ones / np.maximum(count, 1)
        least = np.where(count > 0, ones == count, np.inf)
        most = np.where(count > 0, ones > 0, -np.inf)
        return cls(count, mean, np.zeros_like(mean), ones * (1 - mean), least, most)

    @property
    def mean(self) -> np.ndarray:
        return self.centre + self.residual

    @property
    def infinite(self) -> np.ndarray:
        return ~np.isfinite(self.squares) | (self.minimum == -np.inf) | (self.maximum == np.inf)

    def variance(self, ddof: int = 0) -> np.ndarray:
        """0 for a constant column, and where there are too few values to tell."""
        return np.where(self.count > ddof, self.squares / np.maximum(self.count - ddof, 1), 0.0)

    def pooled(self, groups: Groups = ONE_GROUP) -> MomentValues:
        """Chan's formula, for any number of parts at once."""
        weights = self.count
        count = groups.sum(weights)
        with np.errstate(invalid="ignore", over="ignore"):
            centre = groups.sum(weights * self.centre) / np.maximum(count, 1)
            offsets = np.where(weights > 0, self.centre - groups.spread(centre) + self.residual, 0)
            squares = groups.sum(self.squares + weights * offsets * offsets)
            extremes = _extremes(groups, self.minimum, self.maximum)
            return _centred(count, centre, groups.sum(weights * offsets), squares, *extremes)


def _extremes(groups: Groups, lows: np.ndarray, highs: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    return groups.reduce(np.minimum, lows, np.inf), groups.reduce(np.maximum, highs, -np.inf)


def _centred(*sums: np.ndarray) -> MomentValues:
    """Moments, from the sums of the offsets from a rough centre and of their squares."""
    count, centre, offsets, squares, minimum, maximum = sums
    residual = offsets / np.maximum(count, 1)
    squares = np.maximum(squares - offsets * residual, 0)
    # Rounding can give a constant column a tiny variance, but its extremes are exact.
    constant = minimum == maximum
    if constant.any():
        centre = np.where(constant, minimum, centre)
        residual, squares = np.where(constant, 0, residual), np.where(constant, 0, squares)
    return MomentValues(count, centre, residual, squares, minimum, maximum)


@dataclass(frozen=True)
class Moments(Groupable[MomentValues, MomentValues]):
    """The count, mean, variance and extremes of the values that are not missing.

    Its value has `count`, `mean`, `variance(ddof=0)`, `minimum` and `maximum`. Each is an
    array with one entry for each group of rows, so for a whole column take `[0]`.

    Parameters
    ----------
    column : Expr
        What to measure, such as `field.expr`.

    Examples
    --------
    >>> from prepspark.extend import Moments, Step
    >>> class Show(Step):
    ...     def learn(self, fields, table, ask):
    ...         [value] = ask([Moments(fields[0].expr)])
    ...         print(value.mean[0], value.variance()[0])
    ...         return super().learn([], table, ask)
    >>> model = Show().fit(pd.DataFrame({"x": [1, 3, None]}))
    2.0 1.0
    """

    label = "moments"
    reads_numbers = True

    def summarise(self, chunk: Chunk, groups: Groups, budget: Budget) -> MomentValues:
        values, groups = groups.present(chunk, self.column)
        if groups.ids is None:
            count = np.array([float(len(values))])
        else:
            count = np.bincount(groups.ids, minlength=groups.size).astype(float)
        with np.errstate(invalid="ignore", over="ignore"):
            centre = groups.sum(values) / np.maximum(count, 1)
            offsets = values - groups.spread(centre)
            total = groups.sum(offsets)
            squares = groups.sum(np.square(offsets, out=offsets))
            return _centred(count, centre, total, squares, *_extremes(groups, values, values))

    def pool(self, state: MomentValues, groups: Groups, budget: Budget) -> MomentValues:
        return state.pooled(groups)
