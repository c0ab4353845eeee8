"""Rules for matrices of co-moments."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from prepspark.fitting.rules.base import (
    Known,
    LastOperation,
    last_operation,
    side_after,
)
from prepspark.stats.base import RowCount
from prepspark.stats.comoments import CoMoments, CoMomentValues, Side
from prepspark.stats.moments import Moments, MomentValues


def submatrix(statistic: CoMoments, known: Known) -> CoMomentValues | None:
    for larger, seen in known.matrices.items():
        rows = {column: at for at, column in enumerate(larger.left)}
        columns = {column: at for at, column in enumerate(larger.right)}
        if rows.keys() >= set(statistic.left) and columns.keys() >= set(statistic.right):
            return seen.subset(
                [rows[x] for x in statistic.left], [columns[y] for y in statistic.right]
            )
    return None


def comoments_after(statistic: CoMoments, known: Known) -> CoMomentValues | None:
    """Undo every column's last shift or scale; failing that, every column's fill."""
    operations = {x: last for x in statistic.inputs if (last := last_operation(x))}
    linear = {x: last for x, last in operations.items() if last.op != "coalesce"}
    operations = linear or operations
    if not operations:
        return None
    left, right = (
        tuple(operations[x].inner if x in operations else x for x in side)
        for side in (statistic.left, statistic.right)
    )
    across, down = ([operations.get(x) for x in side] for side in (statistic.left, statistic.right))
    if linear:
        [seen] = known.ask([CoMoments(left, right)])
        return _rescaled(seen, across, down)
    seen, rows, *moments = known.ask(
        [CoMoments(left, right), RowCount(), *map(Moments, left + right)]
    )
    x = _Filled.of(moments[: len(left)], across, (-1, 1))
    y = _Filled.of(moments[len(left) :], down, (1, -1))
    with np.errstate(all="ignore"):
        return _after_fills(seen, rows, x, y)


def _rescaled(
    seen: CoMomentValues,
    across: Sequence[LastOperation | None],
    down: Sequence[LastOperation | None],
) -> CoMomentValues:
    def rescale(side: Side, operations: Sequence[LastOperation | None]) -> tuple[Side, np.ndarray]:
        parts = Side(*(np.broadcast_to(p, (len(operations), p.shape[1])).copy() for p in side))
        for at, last in enumerate(operations):
            if last:
                changed = side_after(Side(*(part[at] for part in parts)), last)
                for part, row in zip(parts, changed, strict=True):
                    part[at] = row
        return parts, np.array([[last.slope if last else 1.0] for last in operations])

    left, left_slopes = rescale(seen.left, across)
    right, right_slopes = rescale(Side(*(part.T for part in seen.right)), down)
    products = seen.products * left_slopes * right_slopes.T
    return CoMomentValues(seen.count, left, Side(*(part.T for part in right)), products)


class _Filled(NamedTuple):
    """Columns before their fills, shaped to broadcast along one side of a matrix."""

    present: np.ndarray
    mean: np.ndarray
    squares: np.ndarray
    is_filled: np.ndarray
    fill: np.ndarray

    @classmethod
    def of(
        cls,
        moments: Sequence[MomentValues],
        fills: Sequence[LastOperation | None],
        shape: tuple[int, int],
    ) -> _Filled:
        whole = MomentValues.concat(moments)
        is_filled = [fill is not None for fill in fills]
        values = [fill.constant if fill else 0.0 for fill in fills]
        parts = (whole.count, whole.mean, whole.squares, is_filled, values)
        return cls(*(np.reshape(part, shape) for part in parts))


def _after_fills(seen: CoMomentValues, rows: int, x: _Filled, y: _Filled) -> CoMomentValues:
    """Add to each pair the rows that a fill completes: where x, y or both were missing."""
    both = seen.count
    only_x, only_y = (x.present - both) * y.is_filled, (y.present - both) * x.is_filled
    neither = (rows - x.present - y.present + both) * x.is_filled * y.is_filled
    count = both + only_x + only_y + neither

    def complete(own: _Filled, paired: Side, other: _Filled, fills: np.ndarray) -> tuple[Any, ...]:
        # Where the other column is filled, all of this one's values count.
        mean = np.where(other.is_filled, own.mean, paired.mean)
        mean = np.where(fills < count, mean, own.fill)
        share = fills / np.maximum(count, 1)
        shift = (own.fill - mean) * share
        squares = np.where(other.is_filled, own.squares, paired.squares)
        squares = squares + (own.fill - mean) ** 2 * share * (count - fills)
        paired_offset = paired.mean - mean - shift
        alone = other.is_filled * (own.present * (own.mean - mean - shift) - both * paired_offset)
        return Side(mean, shift, squares), paired_offset, own.fill - mean - shift, alone

    left, x_paired, x_fill, x_alone = complete(x, seen.left, y, only_y + neither)
    right, y_paired, y_fill, y_alone = complete(y, seen.right, x, only_x + neither)
    products = seen.products + both * x_paired * y_paired + neither * x_fill * y_fill
    return CoMomentValues(count, left, right, products + x_alone * y_fill + y_alone * x_fill)
