"""The rules that tell broken data from a season.

The index only says that a distribution moved, and a limit that allows for winter allows for -999
too. So these rules are judged apart from it. Each says what it found, to follow the column's name.
"""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from prepspark.model.drift.column_baselines import ColumnBaseline, NumberBaseline
from prepspark.model.drift.limits import far_limit, missing_limit
from prepspark.model.drift.words import number_label, percent
from prepspark.stats.extents import ExtentValues

# A column may rest on a value that so many of its rows have, as rainfall does on 0.
RESTING_SHARE = 0.5
# A batch may be stuck by chance this often.
_CHANCE_OF_STUCK = 1e-4
# A batch is as good as stuck if the narrowest ordinary one is this many times as wide.
_NARROWER = 4


@dataclass(frozen=True, eq=False)
class Measured:
    """One column of a batch, beside its baseline."""

    baseline: ColumnBaseline
    counts: np.ndarray  # the batch's rows in each bin
    extent: ExtentValues | None  # None if the baseline is too old, or the column had no values
    trained: int  # the training rows that the baseline rests on
    is_private: bool

    @property
    def rows(self) -> int:
        return int(self.counts.sum())

    @property
    def values(self) -> int:
        return int(self.counts[:-1].sum())


def far_outside(column: Measured) -> str | None:
    baseline, extent = column.baseline, column.extent
    if not isinstance(baseline, NumberBaseline) or extent is None or not column.values:
        return None
    if baseline.bounds is None or baseline.usual_far is None:
        return None
    share = (extent.below[0] + extent.above[0]) / column.values
    trained_values = column.trained * (1 - baseline.shares[-1])
    if share <= (limit := far_limit(baseline.usual_far, column.values, trained_values)):
        return None
    words = (
        f"is far outside its training range in {percent(share)} of its values "
        f"(limit {percent(limit)})"
    )
    if column.is_private:
        return words
    low, high = baseline.bounds
    # A range such as that of a latitude needs more digits than most.
    digits = 4 + int(np.log10(max(abs(low), abs(high)) / (high - low)).clip(0, 12))
    sides = [("below", low, extent.below[0]), ("above", high, extent.above[0])]
    crossed = (f"{side} {number_label(bound, digits)}" for side, bound, count in sides if count)
    return f"{words}: {' or '.join(crossed)}"


def too_many_missing(column: Measured) -> str | None:
    usual, share = column.baseline.usual_missing, column.counts[-1] / column.rows
    if usual is None:
        return None
    if share <= (limit := missing_limit(usual, column.rows, column.trained)):
        return None
    return f"{missing_words(column)} (limit {percent(limit)})"


def missing_words(column: Measured) -> str:
    before, now = column.baseline.shares[-1], column.counts[-1] / column.rows
    return f"is {percent(now)} missing; it was {percent(before)}"


def stuck(column: Measured) -> str | None:
    baseline, extent = column.baseline, column.extent
    if baseline.top_share is None or extent is None or not column.values:
        return None
    at, shares = int(np.argmax(column.counts[:-1])), baseline.shares
    # The most that this one value can have had of the training values.
    share = min(baseline.top_share, shares[at] / max(1 - shares[-1], 1e-12) + 1 / column.trained)
    may_stick = share >= RESTING_SHARE if baseline.may_stick is None else baseline.may_stick[at]
    if may_stick or share ** (column.values - 1) > _CHANCE_OF_STUCK:
        return None
    span = float(extent.span[0])
    if span == 0:
        is_named = isinstance(baseline, NumberBaseline) and not column.is_private
        value = f", {extent.minimum[0]:,.15g}," if is_named else ""
        return f"is stuck on one value{value} in {column.values:,} rows"
    if not isinstance(baseline, NumberBaseline) or baseline.least_span is None:
        return None
    # Fewer values than usual are rightly closer together.
    is_comparable = 2 * column.values >= (baseline.usual_values or 0)
    if not is_comparable or _NARROWER * span >= baseline.least_span:
        return None
    words = "is almost stuck, or in a larger unit: its values span"
    if column.is_private:
        return f"{words} far less than in any ordinary training batch"
    least = number_label(baseline.least_span)
    return f"{words} {number_label(span)}, and at least {least} in an ordinary training batch"
