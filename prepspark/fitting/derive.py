"""Rules that get a statistic from others, so that it needs no pass of its own.

A rule asks for what it needs before it looks at any constant. So for a step whose predecessors
are not fitted yet, the statistics of the raw columns are fetched ahead.
"""

from __future__ import annotations

import operator
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any, NamedTuple, Protocol

import numpy as np
import pyarrow as pa

from prepspark.backends.arrow import Chunk
from prepspark.expr import ops, types
from prepspark.expr.lookup import Position
from prepspark.expr.nodes import Column, Expr, Literal, Pending, walk
from prepspark.stats.base import ONE_GROUP, Groups, NotYet, RowCount, Statistic
from prepspark.stats.comoments import CoMoments, CoMomentValues, Side
from prepspark.stats.counts import Counts, CountValues
from prepspark.stats.crosstab import Cells, Crosstab
from prepspark.stats.moments import Moments, MomentValues
from prepspark.stats.quantile_grid import QuantileGrid
from prepspark.stats.quantiles import Quantiles
from prepspark.stats.sketch import Sketch

# Past this many cells, a second pass costs less than tabulating a column's raw values.
_MOST_RAW_CELLS = 100_000
_LINEAR = {
    "add": operator.add,
    "subtract": operator.sub,
    "multiply": operator.mul,
    "divide": operator.truediv,
}


class Known(Protocol):
    """The statistics of one set of rows."""

    counted: dict[Expr, CountValues]  # the expressions of which every value was counted
    matrices: dict[CoMoments, CoMomentValues]
    gathered: dict[Statistic, Any]

    def ask(self, statistics: Sequence[Statistic]) -> list[Any]: ...


class _Outer(NamedTuple):
    """A number's last operation, where that is a fill, a shift or a positive scale."""

    op: str
    inner: Expr
    literal: Literal

    @property
    def constant(self) -> float:
        if not self.literal.known:
            raise NotYet
        return float(self.literal.value)

    @property
    def slope(self) -> float:
        return self.of(1.0) if self.op in ("multiply", "divide") else 1.0

    def of(self, values: Any) -> Any:
        return _LINEAR[self.op](values, self.constant)


def _outer(expr: Expr) -> _Outer | None:
    if isinstance(expr, ops.Cast):  # a column that was filled in its own type
        expr = expr.args[0]
    if not isinstance(expr, ops.Apply) or expr.op not in (*_LINEAR, "coalesce"):
        return None
    inner, literal = expr.args
    if not isinstance(literal, Literal):
        return None
    if literal.known and expr.op in ("multiply", "divide") and not literal.value > 0:
        return None
    return _Outer(expr.op, ops.number(inner), literal)


def derive(statistic: Statistic, known: Known) -> Any:
    """The statistic's value if a rule gives it, or else None."""
    for rule in _RULES.get(type(statistic), ()):
        if (value := rule(statistic, known)) is not None:
            return value
    return None


def _from_counts(statistic: Any, known: Known) -> Any:
    """Evaluate a function of one counted expression on its distinct values."""
    column = statistic.column
    if not known.counted:
        return None
    for counted in reversed(walk([column])):
        if counted in known.counted and not any(
            isinstance(node, Column) for node in walk([column], stop={counted})
        ):
            break
    else:
        return None
    if not column.known:
        raise NotYet
    seen = known.counted[counted]
    if counted != column or not isinstance(statistic, Counts):
        values, counts = seen.values, seen.counts
        if seen.missing:
            values = pa.concat_arrays([values, pa.nulls(1, values.type)])
            counts = np.append(counts, seen.missing)
        seen = CountValues.of(Chunk({counted: values}, len(values)).array(column), counts)
    if isinstance(statistic, Counts):
        return statistic.combine([seen])
    if isinstance(statistic, Moments):
        return MomentValues.of(seen.values.to_numpy(), seen.counts)
    return statistic.finish(Sketch.of(seen.values.to_numpy(), seen.counts, ONE_GROUP))


def _counts_after_fill(statistic: Counts, known: Known) -> CountValues | None:
    column = statistic.column
    is_fill = isinstance(column, ops.Apply) and column.op == "coalesce"
    if statistic.cuts or not is_fill or not isinstance(column.args[1], Literal):
        return None
    known.ask([replace(statistic, column=column.args[0])])
    return _from_counts(statistic, known)


def _moments_of_one_hot(statistic: Moments, known: Known) -> MomentValues | None:
    """All the columns of a block follow from the counts of its code."""
    column = statistic.column
    if not isinstance(column, ops.Cast) or not isinstance(
        indicator := column.args[0], ops.Indicator
    ):
        return None
    seen, rows = known.ask([Counts(indicator.args[0]), RowCount()])
    codes = seen.values.to_numpy()
    at = min(np.searchsorted(codes, indicator.slot), len(codes) - 1)
    ones = seen.counts[at] if codes[at] == indicator.slot else 0
    return MomentValues.of(np.array([0.0, 1.0]), np.array([rows - ones, ones]))


def _moments_after(statistic: Moments, known: Known) -> MomentValues | None:
    if (outer := _outer(statistic.column)) is None:
        return None
    seen, rows = known.ask([Moments(outer.inner), RowCount()])
    return _moments_with(outer, seen, rows)


def _moments_with(outer: _Outer, seen: MomentValues, rows: Any) -> MomentValues:
    """The moments after one more operation, for groups of so many `rows`."""
    if outer.op == "coalesce":
        count, size = rows - seen.count, len(seen.count)
        fill, zeros = np.full(size, outer.constant), np.zeros(size)
        extremes = (np.where(count > 0, fill, empty) for empty in (np.inf, -np.inf))
        filled = MomentValues(count, np.where(count > 0, fill, 0), zeros, zeros, *extremes)
        return MomentValues.concat([seen, filled]).pooled(Groups(np.tile(np.arange(size), 2), size))
    side = _side_after(Side(seen.centre, seen.residual, seen.squares), outer)
    return MomentValues(seen.count, *side, outer.of(seen.minimum), outer.of(seen.maximum))


def _side_after(side: Side, outer: _Outer) -> Side:
    slope = outer.slope
    return Side(outer.of(side.centre), side.residual * slope, side.squares * slope * slope)


def _quantiles_after(statistic: Quantiles | QuantileGrid, known: Known) -> Any:
    """A shift or a scale keeps the order of the values, so it keeps their ranks."""
    if (outer := _outer(statistic.column)) is None or outer.op == "coalesce":
        return None
    [seen] = known.ask([replace(statistic, column=outer.inner)])
    return replace(seen, low=outer.of(seen.low), high=outer.of(seen.high))


def _fewer_numbers(statistic: Crosstab, known: Known) -> Cells | None:
    for larger, seen in known.gathered.items() if statistic.numbers else ():
        if isinstance(larger, Crosstab) and replace(larger, numbers=statistic.numbers) == statistic:
            moments = dict(zip(larger.numbers, seen.moments, strict=False))
            if moments.keys() >= set(statistic.numbers):
                return replace(seen, moments=[moments[x] for x in statistic.numbers])
    return None


def _crosstab_after(statistic: Crosstab, known: Known) -> Cells | None:
    """Undo every number's last fill, shift or scale."""
    outers = [_outer(x) for x in statistic.numbers]
    if not any(outers):
        return None
    inner = (o.inner if o else x for o, x in zip(outers, statistic.numbers, strict=True))
    [seen] = known.ask([replace(statistic, numbers=tuple(inner))])
    pairs = zip(outers, seen.moments, strict=False)
    return replace(seen, moments=[_moments_with(o, x, seen.counts) if o else x for o, x in pairs])


def _crosstab_of_codes(statistic: Crosstab, known: Known) -> Cells | None:
    """Tabulate the columns that the keys encode, and then encode each cell."""
    raw = tuple(_encoded_column(key) or key for key in statistic.keys)
    if raw == statistic.keys:
        return None
    [seen] = known.ask([replace(statistic, keys=raw, limit=min(statistic.limit, _MOST_RAW_CELLS))])
    if seen.too_many:
        return None
    if not all(key.known for key in statistic.keys):
        raise NotYet
    cells = Chunk(dict(zip(raw, seen.keys, strict=True)), len(seen.counts))
    return replace(seen, keys=[cells.array(key) for key in statistic.keys]).pooled()


def _encoded_column(code: Expr) -> Column | None:
    """The one column that a value is looked up from, if it is likely to have few values."""
    nodes = walk([code])
    columns = [node for node in nodes if isinstance(node, Column)]
    is_lookup = any(isinstance(node, (Position, Pending)) for node in nodes)
    if not is_lookup or len(columns) != 1 or pa.types.is_floating(columns[0].type):
        return None
    return columns[0] if types.kind(columns[0].type) in types.CATEGORIES else None


def _submatrix(statistic: CoMoments, known: Known) -> CoMomentValues | None:
    for larger, seen in known.matrices.items():
        rows = {column: at for at, column in enumerate(larger.left)}
        columns = {column: at for at, column in enumerate(larger.right)}
        if rows.keys() >= set(statistic.left) and columns.keys() >= set(statistic.right):
            return seen.subset(
                [rows[x] for x in statistic.left], [columns[y] for y in statistic.right]
            )
    return None


def _comoments_after(statistic: CoMoments, known: Known) -> CoMomentValues | None:
    """Undo every column's last shift or scale; failing that, every column's fill."""
    outers = {x: outer for x in statistic.inputs if (outer := _outer(x))}
    linear = {x: outer for x, outer in outers.items() if outer.op != "coalesce"}
    outers = linear or outers
    if not outers:
        return None
    left, right = (
        tuple(outers[x].inner if x in outers else x for x in side)
        for side in (statistic.left, statistic.right)
    )
    across, down = ([outers.get(x) for x in side] for side in (statistic.left, statistic.right))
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
    seen: CoMomentValues, across: Sequence[_Outer | None], down: Sequence[_Outer | None]
) -> CoMomentValues:
    def rescale(side: Side, outers: Sequence[_Outer | None]) -> tuple[Side, np.ndarray]:
        parts = Side(*(np.broadcast_to(p, (len(outers), p.shape[1])).copy() for p in side))
        for at, outer in enumerate(outers):
            if outer:
                changed = _side_after(Side(*(part[at] for part in parts)), outer)
                for part, row in zip(parts, changed, strict=True):
                    part[at] = row
        return parts, np.array([[outer.slope if outer else 1.0] for outer in outers])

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
        cls, moments: Sequence[MomentValues], fills: Sequence[_Outer | None], shape: tuple[int, int]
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


_RULES: dict[type, Sequence[Callable[[Any, Known], Any]]] = {
    Counts: (_from_counts, _counts_after_fill),
    Moments: (_moments_of_one_hot, _moments_after, _from_counts),
    Quantiles: (_quantiles_after, _from_counts),
    QuantileGrid: (_quantiles_after,),
    Crosstab: (_fewer_numbers, _crosstab_after, _crosstab_of_codes),
    CoMoments: (_submatrix, _comoments_after),
}
