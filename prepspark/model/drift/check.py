"""Measures a batch against a model's baseline, in one pass."""

from __future__ import annotations

import logging
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from prepspark.columns.table import FEATURE
from prepspark.engines import frame_of
from prepspark.errors import PrepError, listed, suggestion
from prepspark.expr import ops, types
from prepspark.expr.text import label_of
from prepspark.fitting.gatherer import Gatherer
from prepspark.model.binding import bind
from prepspark.model.drift.broken import Measured
from prepspark.model.drift.column_baselines import NumberBaseline
from prepspark.model.drift.columns import Encoded, encoded_columns, used_features
from prepspark.model.drift.limits import Limits
from prepspark.model.drift.result import Drift
from prepspark.model.drift.verdict import ColumnDrift, Unknown
from prepspark.model.privacy import private_columns
from prepspark.model.state import Fitted
from prepspark.stats.base import Ask, NotYet, RowCount
from prepspark.stats.counts import Counts
from prepspark.stats.sampled import SampledNumbers

log = logging.getLogger("prepspark")

_MOST_UNKNOWN_VALUES = 10


def check(fitted: Fitted, batch: Any, limits: Limits) -> Drift:
    frame = frame_of(batch, fitted.schema)
    names = _chosen(fitted, limits)
    bound = bind(fitted, frame.schema, frame.has_values, training=False)
    if absent := [name for name in names if name not in bound.found]:
        raise PrepError(f"drift.columns: the batch has no column {listed(absent)}.")
    inputs, tables = bound.inputs(), bound.tables()
    encoders, private = encoded_columns(fitted.steps, tables), private_columns(fitted.tables)
    gatherer = Gatherer(frame, "drift check")
    ask = gatherer.asker()

    def measure(name: str) -> ColumnDrift:
        baseline, is_private = fitted.baseline[name], name in private
        has_median = isinstance(baseline, NumberBaseline) and baseline.median is not None
        shows_median, usual = has_median and not is_private, baseline.usual_unknown
        [rows, found], extent, sampled, unknown = NotYet.together(
            lambda: ask(
                [RowCount(), Counts(baseline.index(inputs[name], tables, fitted.schema[name]))]
            ),
            lambda: baseline.extent(tables[0].plain[name].expr, ask),
            lambda: ask([SampledNumbers(ops.number(inputs[name]))] if shows_median else []),
            lambda: NotYet.for_each(
                lambda encoded: _unknown(encoded, usual, private, limits, ask), encoders[name]
            ),
        )
        counts = np.append(np.zeros(len(baseline.shares) - 1), found.missing)
        counts[found.values.to_numpy()] = found.counts
        usual_psi, trained = baseline.usual_psi or 0.0, baseline.rows(fitted.rows or rows)
        return ColumnDrift(
            Measured(baseline, counts, extent, trained, is_private),
            median=sampled[0].median if sampled else None,
            limit=limits.on_psi(name, usual_psi, baseline.shares, rows, trained),
            unknown=max(unknown, key=lambda each: each.share - each.limit, default=Unknown(name)),
            is_loosened=limits.is_loosened(name),
            has_own_limit=limits.has_own_limit(name),
        )

    [rows], columns = gatherer.run(
        lambda: NotYet.together(lambda: ask([RowCount()]), lambda: NotYet.for_each(measure, names))
    )
    return Drift(rows, dict(zip(names, columns, strict=True)))


def _chosen(fitted: Fitted, limits: Limits) -> list[str]:
    if not fitted.baseline:
        raise PrepError(
            "This model has no drift baseline: its fit made no pass over the data, was given "
            "baseline=False, or was made in Python by prepspark 0.1. Fit it again, with drift_by "
            "or with the fit job if its steps need no pass."
        )
    raw = fitted.tables[0]
    features = [f.name for f in raw.fields if f.role == FEATURE and f.kind in types.HASHABLE]
    named: Mapping[str, tuple[Sequence[str], Sequence[str]]] = {
        "columns": (limits.columns, features),
        "limits": (list(limits.limits or ()), features),
        "exclude": (limits.exclude, list(fitted.schema)),
    }
    for setting, (names, known) in named.items():
        for name in (name for name in names if name not in known):
            raise PrepError(
                f"drift.{setting}: {name!r} is not a feature of the training data that can be "
                f"checked. {suggestion(name, fitted.baseline)}"
            )
    for name in limits.columns:
        if name not in fitted.baseline:
            log.warning("The model drops %r, so it has no baseline to check that against.", name)
    wanted = set(limits.columns or (field.name for field in used_features(raw, fitted.output)))
    return [name for name in fitted.baseline if name in wanted and name not in limits.exclude]


def _unknown(
    encoded: Encoded, usual: float, private: set[str], limits: Limits, ask: Ask
) -> Unknown:
    field, pooled = encoded.field, encoded.pooled_share
    is_private = not private.isdisjoint([field.name, *field.sources])
    value = encoded.is_unknown if is_private else ops.clean(field.expr)
    unknown = Counts(ops.only_where(encoded.is_unknown, value), approximate=True)
    rows, seen = ask([RowCount(), unknown])
    top = seen.take(seen.commonest(_MOST_UNKNOWN_VALUES))
    shares = dict(zip(map(label_of, top.values.to_pylist()), top.counts / rows, strict=True))
    return Unknown(
        field.name,
        share=max(seen.count / rows - pooled, 0.0),
        limit=limits.on_unknown(usual, pooled, rows),
        pooled_share=pooled,
        commonest={} if is_private else shares,
    )
