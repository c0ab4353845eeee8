"""What a model remembers of its training data, for the drift check."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
import pyarrow as pa

from prepspark.backends.arrow import Chunk
from prepspark.columns.table import FEATURE, Field, Table, expr_of
from prepspark.expr import ops
from prepspark.expr.hashes import QuickHash
from prepspark.expr.lookup import Position
from prepspark.expr.nodes import Column, Expr, Pending, columns_of, walk
from prepspark.stats.base import Ask, NotYet, RowCount, Statistic
from prepspark.stats.bins import Bins
from prepspark.stats.counts import Counts, CountValues

_DECILES = tuple(level / 10 for level in range(1, 10))
_TOP_VALUES = 20
KINDS = ("number", "string", "boolean")
# Enough hash buckets to tell common values apart, and far too few to tell what a value was.
BUCKETS = 4_096
_LEAST_ROWS_IN_OWN_BIN = 5
_SHARED_BINS = 8


def baseline(raw: Table, prepared: Table, ask: Ask) -> dict[str, Any]:
    """The bins of each raw feature that the model uses, and their shares. The last is for missing.

    A column may be hashed or dropped for privacy, so the bins name no category that the model does
    not hold anyway.
    """
    nodes = walk(map(expr_of, prepared.features))
    hashed = set(columns_of(node for node in nodes if isinstance(node, QuickHash)))
    # While a step has yet to learn its categories, a `Pending` stands in for its lookup.
    lookups = _first_readers(node for node in nodes if isinstance(node, (Position, Pending)))
    used, wanted = set(nodes), {}
    for field in raw.fields:
        if field.role != FEATURE or field.expr not in used or field.kind not in KINDS:
            continue
        summary: Statistic = Counts(field.expr, approximate=True)
        if field.expr in hashed or (field.kind == "string" and field.expr not in lookups):
            summary = Counts(QuickHash(field.expr, BUCKETS))
        elif field.kind == "number":
            summary = Bins(ops.number(field.expr), _DECILES)
        wanted[field] = summary
    rows, *seen = ask([RowCount(), *wanted.values()])

    columns = {}
    for (field, summary), values in zip(wanted.items(), seen, strict=True):
        if isinstance(summary, Bins):
            bins, counts = {"edges": pa.array(values[0])}, values[1]
        elif isinstance(summary.inputs[0], QuickHash):
            common = values.take(values.commonest(_TOP_VALUES))
            bins = {
                "buckets": common.values[
                    : np.count_nonzero(common.counts >= _LEAST_ROWS_IN_OWN_BIN)
                ]
            }
            counts = by_bucket(values, bins["buckets"])
        else:
            top = _held(values.only(values.commonest(_TOP_VALUES)), field, lookups[field.expr])
            bins, counts = {"values": top.values}, np.append(top.counts, top.rest)
        shares = np.append(counts, rows - counts.sum()) / rows
        columns[field.name] = bins | {"shares": pa.array(shares)}
    return columns


def _first_readers(lookups: Iterable[Expr]) -> defaultdict[Expr, list[Expr]]:
    """By column, the lookups of its own values, rather than of what another lookup made of them."""
    readers: defaultdict[Expr, list[Expr]] = defaultdict(list)
    earlier: set[Expr] = set()
    for lookup in lookups:
        below = walk(lookup.args)
        columns = [node for node in below if isinstance(node, Column)]
        if len(columns) == 1 and earlier.isdisjoint(below):
            readers[columns[0]].append(lookup)
        earlier.add(lookup)
    return readers


def _held(seen: CountValues, field: Field, lookups: Sequence[Expr]) -> CountValues:
    """Only the values that one of the model's lookups holds."""
    if field.kind == "boolean":
        return seen
    if not all(lookup.known for lookup in lookups):
        raise NotYet
    chunk = Chunk({field.expr: seen.values}, len(seen.values))
    found = [chunk.array(lookup).is_valid().to_numpy(zero_copy_only=False) for lookup in lookups]
    return seen.only(np.flatnonzero(np.any(found, axis=0)))


def by_bucket(seen: CountValues, common: pa.Array) -> np.ndarray:
    """The rows in each of the `common` hash buckets, and then in a few bins for all the others."""
    bins = len(common) + np.arange(BUCKETS) % _SHARED_BINS
    bins[common.to_numpy()] = np.arange(len(common))
    return np.bincount(bins[seen.values.to_numpy()], seen.counts, len(common) + _SHARED_BINS)
