"""How far ordinary training batches stray from the others. It takes one pass of its own."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa

from prepspark.columns.table import Table
from prepspark.errors import PrepError, suggestion
from prepspark.expr import ops, types
from prepspark.expr.hashes import QuickHash
from prepspark.expr.nodes import Expr, Literal
from prepspark.expr.text import GroupKey, text
from prepspark.fitting.gatherer import Gatherer
from prepspark.model.drift.bins import Bins
from prepspark.model.drift.columns import Encoded
from prepspark.model.drift.limits import psi_by_chance, psi_terms, share_by_chance
from prepspark.stats.base import Ask, NotYet
from prepspark.stats.batches import BatchHistograms, ByBatch
from prepspark.stats.grouped import Grouped
from prepspark.stats.moments import Moments

_LEAST_ROWS = 20
# One batch in this many may be a fault in the training data, and not something to allow for.
_ONE_FREAK_IN = 50
_REGULAR_SHARE = 0.95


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
    baseline: Mapping[str, Mapping[str, Any]],
    encoders: Mapping[str, Sequence[Encoded]],
    tables: Sequence[Table],
    batch: Expr,
    gatherer: Gatherer,
) -> dict[str, dict[str, Any]]:
    """What to add to each column's entry in the baseline."""
    ask = gatherer.asker()

    def counts(name: str) -> list[Any]:
        bins, raw = Bins(name, baseline[name]), tables[0].plain[name].expr
        return NotYet.together(
            lambda: ask([ByBatch(bins.index(raw, tables, raw.type), len(bins.shares), batch)])[0],
            lambda: NotYet.for_each(partial(_unknown_rows, batch, ask), encoders[name]),
        )

    seen = gatherer.run(lambda: NotYet.for_each(counts, baseline))
    return {
        name: _usual(histograms, unknown, encoders[name])
        for name, (histograms, unknown) in zip(baseline, seen, strict=True)
    }


def _unknown_rows(batch: Expr, ask: Ask, encoded: Encoded) -> tuple[np.ndarray, np.ndarray]:
    """Batches, and counts of their rows that would be unknown to a fit on the other batches."""
    if encoded.pooled_share:  # a category that only one batch has is nearly always in the pool
        bin = ops.only_where(encoded.is_unknown, ops.flag(ops.negate(encoded.is_unknown)))
        [seen] = ask([ByBatch(bin, 2, batch)])
        return seen.batches, seen.counts[:-1, 0]
    value = encoded.field.expr
    batches = Moments(ops.only_where(ops.is_present(value), ops.number(batch)))
    key = ops.coalesce(text(value), Literal("", types.STRING))
    [spans] = ask([Grouped(key, (batches,))])[0].parts
    is_in_one_batch = (spans.count > 0) & (spans.minimum == spans.maximum)
    return spans.minimum[is_in_one_batch], spans.count[is_in_one_batch]


def _usual(
    seen: BatchHistograms,
    unknown: Sequence[tuple[np.ndarray, np.ndarray]],
    encoders: Sequence[Encoded],
) -> dict[str, Any]:
    total, sizes = seen.counts.sum(axis=0), seen.counts[:-1].sum(axis=1)
    trained = int(total.sum())
    entry: dict[str, Any] = {"shares": pa.array(total / trained)}
    is_telling = (sizes >= _LEAST_ROWS) & (trained - sizes >= _LEAST_ROWS)
    if not is_telling.any():
        return entry
    counts, rows = seen.counts[:-1][is_telling], sizes[is_telling]

    # Each batch is set against the others, as a later batch will be set against them all.
    others = (total - counts) / (trained - rows)[:, None]
    psi = psi_terms(others, counts / rows[:, None]).sum(axis=1)
    grid = np.unique(
        np.geomspace(rows.min(), rows.max(), int(np.log2(rows.max() / rows.min())) + 2)
    )
    chance = [psi_by_chance(total / trained, size, trained) for size in grid]
    entry["usual_psi"] = _worst_ordinary(psi - np.interp(np.log(rows), np.log(grid), chance))
    entry["regular"] = ((counts > 0).mean(axis=0) >= _REGULAR_SHARE).tolist()
    entry["is_filled"] = bool((counts[:, -1] < rows).mean() >= _REGULAR_SHARE)

    entry["usual_unknown"] = 0.0
    for (batches, found), encoded in zip(unknown, encoders, strict=True):
        places = np.searchsorted(seen.batches, batches)
        shares = np.bincount(places, found, len(seen.counts))[:-1][is_telling] / rows
        mean = float(np.average(shares, weights=rows))
        usual = max(_worst_ordinary(shares - share_by_chance(mean, rows)), mean)
        entry["usual_unknown"] = max(entry["usual_unknown"], usual - encoded.pooled_share)
    return entry


def _worst_ordinary(values: np.ndarray) -> float:
    """The largest value, but no more than twice the largest that cannot be a freak."""
    descending = np.sort(values.clip(0))[::-1]
    return float(min(descending[0], 2 * descending[round(len(values) / _ONE_FREAK_IN)]))
