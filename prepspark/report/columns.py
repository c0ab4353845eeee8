"""What a profile knows of one column, gathered in two passes and bounded memory."""

from __future__ import annotations

import math
from dataclasses import dataclass, field, replace

import numpy as np
import pyarrow as pa

from prepspark.columns.table import Field
from prepspark.expr import ops, types
from prepspark.expr.lookup import Position
from prepspark.expr.nodes import Expr
from prepspark.stats.base import Ask, NotYet, RowCount
from prepspark.stats.counts import Counts, CountValues
from prepspark.stats.distinct import Distinct
from prepspark.stats.moments import Moments
from prepspark.stats.quantiles import Quantiles
from prepspark.stats.spellings import Shapes, Spellings

LEVELS = {"min": 0.0, "25%": 0.25, "50%": 0.5, "75%": 0.75, "max": 1.0}
_RECOUNTED = 1_000
_BARS = 30


@dataclass(frozen=True)
class Numbers:
    """Of a column's finite values."""

    count: int
    mean: float
    std: float
    quantiles: list[float]  # at LEVELS
    edges: np.ndarray
    histogram: np.ndarray

    @property
    def skew(self) -> float:
        """Roughly, from the histogram's bars."""
        bars = np.arange(len(self.histogram))
        offsets = bars - np.average(bars, weights=self.histogram)
        variance, third = (np.average(offsets**n, weights=self.histogram) for n in (2, 3))
        return float(third / variance**1.5) if variance else 0.0


@dataclass(frozen=True)
class ColumnProfile:
    type: pa.DataType
    missing: int
    present: int
    distinct: int = 0  # an estimate if `counts.rest` is not 0
    counts: CountValues | None = None  # exact, and commonest first
    numbers: Numbers | None = None
    shapes: Shapes = field(default_factory=Shapes)

    @property
    def kind(self) -> str:
        return types.kind(self.type)

    @property
    def is_counted(self) -> bool:
        return self.kind in types.HASHABLE

    def without_values(self) -> ColumnProfile:
        return ColumnProfile(self.type, self.missing, self.present, self.distinct)

    def top(self, most: int) -> list[tuple[object, int]]:
        if self.counts is None:
            return []
        pairs = zip(
            self.counts.values[:most].to_pylist(), self.counts.counts.tolist(), strict=False
        )
        return list(pairs)


def finite(value: Expr) -> Expr:
    number = ops.number(value)
    if not pa.types.is_floating(value.type):
        return number
    return ops.only_where(ops.less(ops.absolute(number), math.inf), number)


def five_numbers(value: Expr, ask: Ask) -> list[float]:
    """The quantiles at LEVELS, or none for a column with no values."""
    [seen] = ask([Quantiles(finite(value), tuple(LEVELS.values()), most_passes=2)])
    return seen.quantiles[0].tolist() if seen.count[0] else []


def rough_counts(column: Field, ask: Ask) -> CountValues:
    """Known after the first pass."""
    return ask([Counts(ops.clean(column.expr), approximate=True)])[0]


def profile_of(column: Field, ask: Ask) -> ColumnProfile:
    if column.kind not in types.HASHABLE:
        rows, present = ask([RowCount(), Moments(ops.number(ops.is_present(column.expr)))])
        count = round(rows * present.mean[0])
        return ColumnProfile(column.expr.type, rows - count, count)
    counts, distinct, numbers, shapes = NotYet.together(
        lambda: _counts(column, ask),
        lambda: ask([Distinct(ops.clean(column.expr))])[0],
        lambda: _numbers(column, ask) if column.kind == "number" else None,
        lambda: ask([Spellings(column.expr)])[0] if column.kind == "string" else Shapes(),
    )
    distinct = min(distinct, counts.count) if counts.rest else len(counts.values)
    sizes = (counts.missing, counts.count, distinct)
    return ColumnProfile(column.expr.type, *sizes, counts, numbers, shapes)


def _counts(column: Field, ask: Ask) -> CountValues:
    seen = rough_counts(column, ask)
    if seen.rest:  # some counts may have fallen short, so count the likeliest values again
        likely = seen.only(seen.commonest(_RECOUNTED))
        [again] = ask([Counts(Position(column.expr, likely.values))])
        values = likely.values.take(again.values)
        seen = replace(again, values=values, missing=seen.missing, rest=seen.count - again.count)
    return seen.take(seen.commonest(len(seen.values)))


def _numbers(column: Field, ask: Ask) -> Numbers | None:
    value = finite(column.expr)

    def histogram() -> tuple[np.ndarray, np.ndarray] | None:
        [seen] = ask([Moments(value)])
        if not seen.count[0]:
            return None
        low, high = float(seen.minimum[0]), float(seen.maximum[0])
        if pa.types.is_integer(column.expr.type):  # each bar holds as many whole numbers
            width = math.ceil((high - low + 1) / _BARS)
            edges = low - 0.5 + float(width) * np.arange(math.ceil((high - low + 1) / width) + 1)
        else:
            edges = np.linspace(low, high, _BARS + 1)
        [bars] = ask([Counts(ops.bucket(value, edges[1:-1].tolist()))])
        return edges, np.bincount(bars.values.to_numpy(), bars.counts, len(edges) - 1)

    bars, quantiles = NotYet.together(histogram, lambda: five_numbers(column.expr, ask))
    if bars is None:
        return None
    [seen] = ask([Moments(value)])
    spread = math.sqrt(seen.variance(ddof=1)[0])
    return Numbers(int(seen.count[0]), float(seen.mean[0]), spread, quantiles, *bars)
