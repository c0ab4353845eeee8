"""Co-moments of pairs of columns, each over the rows where both have a value."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import reduce
from typing import NamedTuple

import numpy as np

from prepspark.backends.arrow import Chunk
from prepspark.expr import ops
from prepspark.expr.nodes import Expr
from prepspark.stats.base import Budget, Statistic

MOST_CORRELATED = 2_000
# A pair that loses this much of its sum of squares to cancellation is computed again by itself.
_CANCELLATION = 1e-4


class Side(NamedTuple):
    """One column's moments in each pair. An axis has length 1 where no null makes pairs differ."""

    centre: np.ndarray
    residual: np.ndarray  # the mean is centre + residual, as in `MomentValues`
    squares: np.ndarray

    @property
    def mean(self) -> np.ndarray:
        return self.centre + self.residual


@dataclass(frozen=True)
class CoMomentValues:
    count: np.ndarray
    left: Side
    right: Side
    products: np.ndarray  # [left, right], of the deviations from the pair's means

    def correlation(self) -> np.ndarray:
        """Pearson's r; NaN where a column is constant on the pair's rows."""
        with np.errstate(all="ignore"):
            spread = np.sqrt(self.left.squares) * np.sqrt(self.right.squares)
            return np.where(spread > 0, self.products / spread, np.nan).clip(-1, 1)

    def subset(self, rows: Sequence[int], columns: Sequence[int]) -> CoMomentValues:
        def cut(matrix: np.ndarray) -> np.ndarray:
            return np.broadcast_to(matrix, self.products.shape)[np.ix_(rows, columns)]

        left, right = Side(*map(cut, self.left)), Side(*map(cut, self.right))
        return CoMomentValues(cut(self.count), left, right, cut(self.products))

    def merged(self, other: CoMomentValues) -> CoMomentValues:
        count = self.count + other.count
        share = other.count / np.maximum(count, 1)
        weight = self.count * share

        def merge(mine: Side, theirs: Side) -> tuple[Side, np.ndarray]:
            centre = np.where(self.count > 0, mine.centre, theirs.centre)
            residual = np.where(self.count > 0, mine.residual, 0)
            gap = (theirs.centre - centre) + (theirs.residual - residual)
            squares = mine.squares + theirs.squares + weight * gap * gap
            return Side(centre, residual + gap * share, squares), gap

        (left, across), (right, down) = merge(self.left, other.left), merge(self.right, other.right)
        products = self.products + other.products + weight * across * down
        return CoMomentValues(count, left, right, products)


class _Centred:
    """Columns as the rows of a matrix, less their centres, with 0 for missing."""

    def __init__(self, columns: Sequence[np.ndarray]) -> None:
        self.columns = columns
        self.offsets = np.empty((len(columns), len(columns[0])))
        self.centres = np.zeros(len(columns))
        present = {}
        for index, values in enumerate(columns):
            absent = np.isnan(values)
            complete = not absent.any()
            known = values if complete else values[~absent]
            if len(known):  # measured from a value, so that a constant's offsets are exactly 0
                self.centres[index] = known[0] + (known[:256] - known[0]).mean()
            np.subtract(values, self.centres[index], out=self.offsets[index])
            if not complete:
                np.copyto(self.offsets[index], 0, where=absent)
                present[index] = ~absent
        self.gappy = list(present)
        self.present = np.array(list(present.values()), float).reshape(-1, len(columns[0]))

    def over_rows_of(self, other: _Centred, values: np.ndarray) -> np.ndarray:
        """Sum each row of `values` over the rows that each column of `other` has."""
        totals = values.sum(axis=1, keepdims=True)
        if not other.gappy:
            return totals
        totals = totals.repeat(len(other.columns), axis=1)
        totals[:, other.gappy] = values @ other.present.T
        return totals

    def counts(self, other: _Centred) -> np.ndarray:
        complete = self.over_rows_of(other, np.ones((1, self.offsets.shape[1])))
        if not self.gappy:
            return complete
        counts = complete.repeat(len(self.columns), axis=0)
        counts[self.gappy] = self.over_rows_of(other, self.present)
        return counts

    def side(self, other: _Centred, count: np.ndarray) -> tuple[Side, np.ndarray]:
        """These columns' moments in each pair, and where cancellation spoils them."""
        sums = self.over_rows_of(other, self.offsets)
        if other.gappy:
            raw = self.over_rows_of(other, np.square(self.offsets))
        else:
            raw = np.einsum("ij,ij->i", self.offsets, self.offsets)[:, None]
        residual = sums / np.maximum(count, 1)
        squares = raw - sums * residual
        return Side(self.centres[:, None], residual, squares), squares < _CANCELLATION * raw


def _comoments(left: _Centred, right: _Centred) -> CoMomentValues:
    count = left.counts(right)
    across, spoilt = left.side(right, count)
    mirrored, also_spoilt = (across, spoilt) if right is left else right.side(left, count.T)
    down = Side(*(part.T for part in mirrored))
    products = left.offsets @ right.offsets.T - count * across.residual * down.residual

    again = np.broadcast_to(spoilt | also_spoilt.T, products.shape)
    if again.any():
        across, down = (
            Side(*(np.broadcast_to(part, products.shape).copy() for part in side))
            for side in (across, down)
        )
        for pair in zip(*np.nonzero(again), strict=True):
            x, y = left.columns[pair[0]], right.columns[pair[1]]
            shared = ~(np.isnan(x) | np.isnan(y))
            deviations = []
            for side, values in ((across, x[shared]), (down, y[shared])):
                side.centre[pair] = values[0]
                side.residual[pair] = (values - values[0]).mean()
                deviations.append(values - values[0] - side.residual[pair])
                side.squares[pair] = deviations[-1] @ deviations[-1]
            products[pair] = deviations[0] @ deviations[1]
    return CoMomentValues(count, across, down, products)


@dataclass(frozen=True)
class CoMoments(Statistic[CoMomentValues, CoMomentValues]):
    """Co-moments of pairs of numbers, each over the rows where both have a value.

    Its value has `correlation()`, and the `count` and the summed `products` of deviations,
    each with a row for each of `left` and a column for each of `right`.

    Parameters
    ----------
    left, right : list of Expr
        Each of the first is paired with each of the second.

    Examples
    --------
    >>> from prepspark.extend import CoMoments, Step
    >>> class Show(Step):
    ...     def learn(self, fields, table, ask):
    ...         [value] = ask([CoMoments([fields[0].expr], [fields[1].expr])])
    ...         print(value.correlation().round(2))
    ...         return super().learn([], table, ask)
    >>> model = Show().fit(pd.DataFrame({"x": [1, 2, 3], "y": [3, 1, 2]}))
    [[-0.5]]
    """

    left: tuple[Expr, ...]
    right: tuple[Expr, ...]
    label = "co-moments"

    def __post_init__(self) -> None:
        for side in ("left", "right"):
            object.__setattr__(self, side, tuple(map(ops.number, getattr(self, side))))

    @property
    def inputs(self) -> tuple[Expr, ...]:
        return self.left if self.left == self.right else self.left + self.right

    def partial(self, chunk: Chunk, budget: Budget) -> CoMomentValues:
        # An infinite value spoils only its own column, which the step then reports by name.
        with np.errstate(all="ignore"):
            left = right = _Centred([chunk.numbers(column) for column in self.left])
            if self.right != self.left:
                right = _Centred([chunk.numbers(column) for column in self.right])
            return _comoments(left, right)

    def merge(self, states: Sequence[CoMomentValues], budget: Budget) -> CoMomentValues:
        with np.errstate(all="ignore"):
            return reduce(CoMomentValues.merged, states)
