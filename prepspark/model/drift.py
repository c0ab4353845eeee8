"""Compares a batch with the training data: population stability index, and unknown categories."""

from __future__ import annotations

import logging
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from prepspark.columns.names import matched
from prepspark.columns.table import FEATURE, expr_of
from prepspark.engines import frame_of
from prepspark.errors import PrepError, listed, suggestion
from prepspark.expr import ops, types
from prepspark.expr.hashes import QuickHash
from prepspark.expr.lookup import Position
from prepspark.expr.nodes import Column, Expr, Literal, columns_of
from prepspark.fitting.gatherer import Gatherer
from prepspark.model.baseline import BUCKETS, KINDS, baseline, by_bucket
from prepspark.model.binding import bind
from prepspark.model.model import Model
from prepspark.model.precision import as_fitted, differs_in_precision
from prepspark.stats.base import Statistic
from prepspark.stats.counts import Counts, CountValues
from prepspark.stats.moments import Moments

log = logging.getLogger("prepspark")

__all__ = ["Drift", "baseline", "measure"]

_LEAST_SHARE = 1e-4


class Drift(NamedTuple):
    psi: float
    unknown_share: float


def measure(model: Model, batch: Any, columns: Sequence[str] = ()) -> dict[str, Drift]:
    """In one pass, for `columns` or else for every raw feature that the model's outputs use."""
    fitted, frame = model.fitted, frame_of(batch)
    if not fitted.baseline:
        raise PrepError(
            "This model has no drift baseline, which only the fit job stores. Fit it with that "
            "job, or remove `drift` from the config."
        )
    used = {column.name for column in columns_of(map(expr_of, fitted.output.features))}
    features = [f.name for f in fitted.tables[0].fields if f.role == FEATURE and f.kind in KINDS]
    for name in columns:
        if name not in features:
            raise PrepError(
                f"drift.columns: {name!r} is not a number, string or boolean feature of the "
                f"training data. {suggestion(name, fitted.baseline)}"
            )
        if name not in fitted.baseline:
            log.warning("The model drops %r, so it has no baseline to check that against.", name)
    bind(fitted, frame.schema, frame.has_values, training=False)  # for its errors
    names = [name for name in fitted.baseline if name in (columns or used)]
    found = matched(fitted.schema, frame.schema)
    if absent := [name for name in names if name not in found]:
        raise PrepError(f"drift.columns: the batch has no column {listed(absent)}.")

    inputs: dict[str, Expr] = {}
    for name, dtype in fitted.schema.items():
        fits = name in found and types.kind(frame.schema[found[name]]) == types.kind(dtype)
        inputs[name] = (
            Column(found[name], frame.schema[found[name]]) if fits else Literal(None, dtype)
        )
    matching = inputs | as_fitted(fitted, inputs)
    unknowns = [each for each in _unknowns(model, matching) if each[0] in names]
    wanted: list[Statistic] = []
    for name in names:
        bins = fitted.baseline[name]
        if "edges" in bins:
            wanted.append(Counts(_number_bin(inputs[name], fitted.schema[name], bins["edges"])))
        else:
            wanted.append(Counts(_category_bin(matching[name], bins)))
    wanted += [Moments(ops.number(condition)) for _, condition, _ in unknowns]
    gatherer = Gatherer(frame, "drift check")
    seen = gatherer.run(lambda: gatherer.asker()(wanted))

    drifts = {
        name: Drift(_psi(fitted.baseline[name], counts), 0.0)
        for name, counts in zip(names, seen, strict=False)
    }
    for (name, _, usual), share in zip(unknowns, seen[len(names) :], strict=True):
        worst = max(drifts[name].unknown_share, float(share.mean[0]) - usual)
        drifts[name] = drifts[name]._replace(unknown_share=worst)
    return drifts


def _unknowns(model: Model, inputs: Mapping[str, Expr]) -> list[tuple[str, Expr, float]]:
    """For each encoded column: its source, where it is unknown, and the share that is usual."""
    found = []
    tables = model.fitted.replay(inputs, training=False, checks_values=False)
    for step, table in zip(model.steps, tables, strict=False):
        for field in table.get(step.columns):
            if unseen := step.step.unseen(field, step.learned.columns[field.name]):
                found += [(source, *unseen) for source in field.sources]
    return found


def _number_bin(value: Expr, fitted: pa.DataType, saved: pa.Array) -> Expr:
    edges = saved.to_numpy()
    if not differs_in_precision(fitted, value.type):
        return ops.Bucket(value, edges)
    # Compare as floats. An edge is just above a training value, or on one that has its own bin.
    is_on_value = np.isin(np.nextafter(edges, np.inf), edges)
    with np.errstate(over="ignore"):
        floats = edges.astype(np.float32).astype(float)
    moved = np.where(is_on_value, floats, np.nextafter(floats, np.inf))
    return ops.Bucket(ops.as_float(value), sorted(moved))


def _category_bin(value: Expr, bins: Mapping[str, pa.Array]) -> Expr:
    if "buckets" in bins:
        return QuickHash(value, BUCKETS)
    rest = ops.only_where(ops.is_present(value), Literal(len(bins["values"]), types.CODE))
    return ops.coalesce(Position(value, bins["values"]), rest)


def _psi(bins: Mapping[str, pa.Array], seen: CountValues) -> float:
    expected = bins["shares"].to_numpy()
    counts = np.zeros(len(expected))
    counts[-1] = seen.missing
    if "buckets" in bins:
        counts[:-1] = by_bucket(seen, bins["buckets"])
    else:
        counts[seen.values.to_numpy()] = seen.counts
    actual = np.maximum(counts / counts.sum(), _LEAST_SHARE)
    expected = np.maximum(expected, _LEAST_SHARE)
    return float(((actual - expected) * np.log(actual / expected)).sum())
