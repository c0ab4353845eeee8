"""How far ordinary training batches stray from the others. It takes one pass of its own."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from prepspark.columns.table import Table
from prepspark.errors import PrepError, suggestion
from prepspark.expr import ops, types
from prepspark.expr.hashes import QuickHash
from prepspark.expr.nodes import Expr, Literal
from prepspark.expr.text import GroupKey, text
from prepspark.fitting.gatherer import Gatherer
from prepspark.model.drift.column_baselines import ColumnBaseline, NumberBaseline
from prepspark.model.drift.columns import Encoded
from prepspark.model.drift.limits import psi_by_chance, psi_terms, share_by_chance
from prepspark.model.drift.ranges import ONE_FREAK_IN, grid_around
from prepspark.stats.base import Ask, NotYet
from prepspark.stats.batches import BatchHistograms, ByBatch
from prepspark.stats.extents import ExtentValues
from prepspark.stats.grouped import Grouped
from prepspark.stats.moments import Moments

_ENOUGH_ROWS = 20
_REGULAR_SHARE = 0.95
# A batch that may be a freak counts as at most this many times the next worst. The index grows
# about as the square of a shift, so it gets more room than a share.
_FREAK_SHARE, _FREAK_PSI = 1.5, 2
_HARDLY_ANY = 0.01
# The narrowest of fewer batches says little about the next one.
_LEAST_BATCHES_FOR_SPAN = 20


class _Unknowns(NamedTuple):
    """The training rows whose category a fit on the other batches would not have known."""

    already: Any  # for each batch, the rows that this fit does not know either; or 0
    batches: np.ndarray  # for each category that only one batch has, that batch
    rows: np.ndarray  # and its rows
    borderline_rows: float  # of categories that would be too rare without any one of their batches


def batch_of(raw: Table, by: Sequence[str]) -> Expr:
    """A hash of the columns that tell one training batch from another."""
    for name in by:
        if name not in raw.plain:
            raise PrepError(
                f"The drift `by` column {name!r} is not in the table. {suggestion(name, raw.plain)}"
            )
        if raw.plain[name].kind not in types.HASHABLE:
            raise PrepError(
                f"The drift `by` column {name!r} holds no plain values. Name one such as the day."
            )
    return QuickHash(GroupKey([field.expr for field in raw.get(by)]), 2**31)


def usual_drift(
    baseline: Mapping[str, ColumnBaseline],
    encoders: Mapping[str, Sequence[Encoded]],
    tables: Sequence[Table],
    batch: Expr,
    gatherer: Gatherer,
) -> dict[str, ColumnBaseline]:
    """Each column's baseline, with what its batches did. They tell nothing if all are too small."""
    ask = gatherer.asker()

    def measure(name: str) -> list[Any]:
        column, raw = baseline[name], tables[0].plain[name].expr
        bins = ByBatch(column.index(raw, tables, raw.type), len(column.shares), batch)
        return NotYet.together(
            lambda: ask([bins])[0],
            lambda: column.extent(raw, ask, batch),
            lambda: NotYet.for_each(partial(_unknowns, batch, ask), encoders[name]),
        )

    measured = gatherer.run(lambda: NotYet.for_each(measure, baseline))
    return {
        name: _with_usual(baseline[name], histograms, extents, unknowns, encoders[name])
        for name, (histograms, extents, unknowns) in zip(baseline, measured, strict=True)
    }


def _unknowns(batch: Expr, ask: Ask, encoded: Encoded) -> _Unknowns:
    known, by_batch = encoded.field.expr, []
    if encoded.pooled_share or encoded.is_listed:  # any other encoder knows every training row
        is_known = ops.negate(encoded.is_unknown)
        known, by_batch = ops.only_where(is_known, known), [ByBatch(ops.flag(is_known), 2, batch)]
    batches = Moments(ops.only_where(ops.is_present(known), ops.number(batch)))
    key = ops.coalesce(text(known), Literal("", types.STRING))
    by_category, *histograms = ask([Grouped(key, (batches,)), *by_batch])
    unknown = histograms[0].counts[:, 0] if histograms else 0
    [spans] = by_category.parts
    is_in_one_batch = spans.minimum == spans.maximum
    is_borderline = ~is_in_one_batch & (spans.count <= encoded.least_rows)
    if encoded.is_listed:  # no batch is needed for it to know a category
        is_in_one_batch = is_borderline = np.zeros(len(spans.count), bool)
    in_one_batch = spans.minimum[is_in_one_batch], spans.count[is_in_one_batch]
    return _Unknowns(unknown, *in_one_batch, spans.count[is_borderline].sum())


def _with_usual(
    column: ColumnBaseline,
    seen: BatchHistograms,
    extents: ExtentValues | None,
    unknowns: Sequence[_Unknowns],
    encoders: Sequence[Encoded],
) -> ColumnBaseline:
    total, sizes = seen.counts.sum(axis=0), seen.counts[:-1].sum(axis=1)
    trained = int(total.sum())
    column = replace(column, shares=total / trained)
    telling = _telling(sizes, trained)
    if not len(telling):
        return column
    counts, rows = seen.counts[telling], sizes[telling]
    if extents is not None:
        column = _with_usual_extents(column, counts, extents.take(telling))

    usual_unknown = 0.0
    for unknown, encoded in zip(unknowns, encoders, strict=True):
        places = np.searchsorted(seen.batches, unknown.batches)
        found = np.bincount(places, unknown.rows, len(seen.counts)) + unknown.already
        usual = _usual_share(found[telling], rows) + float(unknown.borderline_rows) / trained
        usual_unknown = max(usual_unknown, usual - encoded.pooled_share)
    return replace(
        column,
        usual_psi=_usual_psi(counts, total),
        regular=((counts > 0).mean(axis=0) >= _REGULAR_SHARE).tolist(),
        is_filled=bool((counts[:, -1] < rows).mean() >= _REGULAR_SHARE),
        usual_missing=_usual_share(counts[:, -1], rows),
        usual_unknown=usual_unknown,
    )


def _telling(sizes: np.ndarray, trained: int) -> np.ndarray:
    """The batches to learn from. A small one is a stray, unless small ones are the rule."""
    ascending = np.sort(sizes)
    typical = ascending[np.searchsorted(ascending.cumsum(), sizes.sum() / 2)]  # of the middle row
    least = np.clip(typical / 2, 2, _ENOUGH_ROWS)
    return np.flatnonzero((sizes >= least) & (trained - sizes >= least))


def _usual_psi(counts: np.ndarray, total: np.ndarray) -> float:
    """Each batch is set against the others, as a later batch will be set against them all."""
    rows, trained = counts.sum(axis=1), int(total.sum())
    others = (total - counts) / (trained - rows)[:, None]
    psi = psi_terms(others, counts / rows[:, None]).sum(axis=1)
    grid = np.unique(
        np.geomspace(rows.min(), rows.max(), int(np.log2(rows.max() / rows.min())) + 2)
    )
    chance = [psi_by_chance(total / trained, size, trained) for size in grid]
    return _worst_ordinary(psi - np.interp(np.log(rows), np.log(grid), chance), _FREAK_PSI)


def _with_usual_extents(
    column: ColumnBaseline, counts: np.ndarray, extents: ExtentValues
) -> ColumnBaseline:
    """Adds what the rules on a range and on a stuck column need."""
    values = counts[:, :-1].sum(axis=1)
    if isinstance(column, NumberBaseline) and column.bounds and values.any():
        far = extents.below + extents.above
        column = replace(column, usual_far=_usual_share(far[values > 0], values[values > 0]))
    counts, spans, values = (each[values > 1] for each in (counts, extents.span, values))
    if isinstance(column, NumberBaseline) and len(spans) >= _LEAST_BATCHES_FOR_SPAN:
        least = np.sort(spans)[round(len(spans) / ONE_FREAK_IN)]
        least = max(spans.min(), least / 2)
        if 0 < least < np.inf:
            is_private = column.median is None
            least = float(grid_around(least)[0] if is_private else least)
            column = replace(column, least_span=least, usual_values=int(np.median(values)))
    return replace(column, may_stick=_may_stick(counts[:, :-1], spans == 0))


def _may_stick(counts: np.ndarray, is_stuck: np.ndarray) -> list[bool]:
    """For each bin, whether it is ordinary for a batch to be stuck on a value in it.

    Rainfall is often stuck on 0 and on nothing else. The month may be stuck on any value.
    """
    stuck_in = (counts[is_stuck] > 0).sum(axis=0)
    hardly_any = _HARDLY_ANY * len(counts)
    seldom_varies = np.count_nonzero(~is_stuck) <= (1 - _REGULAR_SHARE) * len(counts)
    if seldom_varies or stuck_in.sum() - stuck_in.max() > hardly_any:
        return [True] * len(stuck_in)
    return (stuck_in > hardly_any).tolist()


def _usual_share(found: np.ndarray, rows: np.ndarray) -> float:
    """The worst ordinary batch's share of some rows, less what chance explains."""
    mean = float(found.sum() / rows.sum())
    return max(_worst_ordinary(found / rows - share_by_chance(mean, rows), _FREAK_SHARE), mean)


def _worst_ordinary(values: np.ndarray, times: float) -> float:
    """The largest value, but no more than `times` the largest that cannot be a freak."""
    descending = np.sort(values.clip(0))[::-1]
    return float(min(descending[0], times * descending[round(len(values) / ONE_FREAK_IN)]))
