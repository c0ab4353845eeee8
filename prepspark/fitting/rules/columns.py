"""Rules for the counts, moments and quantiles of one column."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

import numpy as np
import pyarrow as pa

from prepspark.backends.arrow import Chunk
from prepspark.expr.basic import Apply, Cast, Indicator
from prepspark.expr.nodes import Column, Literal, walk
from prepspark.fitting.rules.base import (
    Known,
    last_operation,
    moments_with,
)
from prepspark.stats.base import ONE_GROUP, NotYet, RowCount
from prepspark.stats.counts import Counts, CountValues
from prepspark.stats.moments import Moments, MomentValues
from prepspark.stats.quantile_grid import QuantileGrid
from prepspark.stats.quantiles import Quantiles
from prepspark.stats.sketch import Sketch


def from_counts(statistic: Any, known: Known) -> Any:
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


def counts_after_fill(statistic: Counts, known: Known) -> CountValues | None:
    column = statistic.column
    is_fill = isinstance(column, Apply) and column.op == "coalesce"
    if statistic.cuts or not is_fill or not isinstance(column.args[1], Literal):
        return None
    known.ask([replace(statistic, column=column.args[0])])
    return from_counts(statistic, known)


def moments_of_one_hot(statistic: Moments, known: Known) -> MomentValues | None:
    """All the columns of a block follow from the counts of its code."""
    column = statistic.column
    if not isinstance(column, Cast) or not isinstance(indicator := column.args[0], Indicator):
        return None
    seen, rows = known.ask([Counts(indicator.args[0]), RowCount()])
    codes = seen.values.to_numpy()
    at = min(np.searchsorted(codes, indicator.slot), len(codes) - 1)
    ones = seen.counts[at] if codes[at] == indicator.slot else 0
    return MomentValues.of(np.array([0.0, 1.0]), np.array([rows - ones, ones]))


def moments_after(statistic: Moments, known: Known) -> MomentValues | None:
    if (last := last_operation(statistic.column)) is None:
        return None
    seen, rows = known.ask([Moments(last.inner), RowCount()])
    return moments_with(last, seen, rows)


def quantiles_after(statistic: Quantiles | QuantileGrid, known: Known) -> Any:
    """A shift or a scale keeps the order of the values, so it keeps their ranks."""
    if (last := last_operation(statistic.column)) is None or last.op == "coalesce":
        return None
    [seen] = known.ask([replace(statistic, column=last.inner)])
    return replace(seen, low=last.of(seen.low), high=last.of(seen.high))
