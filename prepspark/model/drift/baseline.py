"""What a model remembers of its training data, gathered in the passes that its steps make."""

from __future__ import annotations

import math
import warnings
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from prepspark.backends.arrow import Chunk
from prepspark.columns.table import Field, Table, expr_of
from prepspark.errors import listed
from prepspark.expr import ops
from prepspark.expr.hashes import QuickHash
from prepspark.expr.lookup import Position
from prepspark.expr.nodes import Pending, columns_of, walk
from prepspark.fitting.gatherer import Gatherer
from prepspark.model.drift.broken import RESTING_SHARE
from prepspark.model.drift.column_baselines import (
    SHARED_BINS,
    CategoryBaseline,
    ColumnBaseline,
    HashedBaseline,
    NumberBaseline,
    as_encoded,
    bins_of_buckets,
)
from prepspark.model.drift.columns import Encoded, encoded_columns, used_features
from prepspark.model.drift.ranges import bounds_of, grid_around
from prepspark.model.drift.usual import batch_of, usual_drift
from prepspark.model.privacy import hashed_columns, private_columns
from prepspark.model.state import applied
from prepspark.stats.base import NotYet, RowCount, Statistic
from prepspark.stats.counts import Counts, CountValues
from prepspark.stats.moments import Moments
from prepspark.stats.sampled import BUCKETS, Sample, SampledBuckets, SampledNumbers
from prepspark.steps.fitted import FittedStep

_LEAST_TIED_SHARE = 0.04
_TOP_VALUES = 20
_LEAST_ROWS_IN_OWN_BIN = 5
# Past this many, values are rare enough to spread evenly over the hash buckets.
_MOST_HASHED = 30_000
_FRAMES_TO_THE_CALLER = 4  # of `Pipeline.fit`


class BaselineGatherer:
    """Gathers the baseline of one fit."""

    def __init__(self, raw: Table, gatherer: Gatherer, by: Sequence[str] = ()) -> None:
        self._raw, self._gatherer, self._by = raw, gatherer, by
        self._batch = batch_of(raw, by) if by else None
        self._asked: dict[str, Statistic] = {}

    def ask(self, prepared: Table) -> list[Any]:
        """Ask for what the output, or a guess at it, calls for.

        A column keeps the statistic of the first guess, so that a wrong one costs no pass.
        """
        # While a step has yet to learn its categories, a `Pending` stands in for its lookup.
        nodes = walk(map(expr_of, prepared.features))
        looked_up = set(columns_of(x for x in nodes if isinstance(x, (Position, Pending))))
        hashed, fields = hashed_columns(prepared), used_features(self._raw, prepared)
        for field in fields:
            statistic = _statistic(field, field.name in hashed, field.expr in looked_up)
            self._asked.setdefault(field.name, statistic)
        return self._gatherer.asker()([RowCount(), *(self._asked[f.name] for f in fields)])

    def finish(self, steps: Sequence[FittedStep]) -> dict[str, ColumnBaseline]:
        """Each raw column's baseline, once the steps are fitted."""
        tables = applied(steps, self._raw)
        encoders = encoded_columns(steps, tables)
        columns = self._binned(tables, encoders)
        if self._batch is not None:
            columns = usual_drift(columns, encoders, tables, self._batch, self._gatherer)
            if columns and not knows_batches(columns):
                warnings.warn(
                    f"The drift check learns nothing from `by`: {listed(self._by)} makes only one "
                    "batch of the training rows, or batches of one row. Fit on more batches, or "
                    "name a column that makes larger ones, such as the week.",
                    stacklevel=_FRAMES_TO_THE_CALLER,
                )
        for name, column in columns.items():
            if column.usual_psi is None:  # otherwise its batches have shown the usual share
                chances = map(self._chance_of_unknown, encoders[name])
                columns[name] = replace(column, usual_unknown=max(chances, default=0.0))
        return columns

    def _binned(
        self, tables: Sequence[Table], encoders: Mapping[str, list[Encoded]]
    ) -> dict[str, ColumnBaseline]:
        rows, *seen = self._gatherer.run(lambda: self.ask(tables[-1]))
        private, columns = private_columns(tables), {}
        for field, values in zip(used_features(self._raw, tables[-1]), seen, strict=True):
            name, is_private = field.name, field.name in private
            column: ColumnBaseline
            if isinstance(values, Sample):
                column = _of_numbers(name, values, rows, is_private)
                repeats = np.unique(values.values, return_counts=True)[1]
                top_share = _top_share(repeats, len(values.values))
            elif isinstance(values, CountValues):
                shown = [x for x in encoders[name] if x.field.name not in private]
                column = _of_categories(field, values, rows, shown, is_private)
                top_share = _top_share(values.counts, values.count)
            elif isinstance(values, np.ndarray):
                column = _of_buckets(name, values, rows)
                top_share = _top_share(values, values.sum())
            else:
                shares = _shares(np.round(values.mean * rows), rows)
                column = ColumnBaseline(name=name, shares=shares)
                # A date may well be the same in every row, unless `by` shows that it varies.
                top_share = RESTING_SHARE
            missing = float(column.shares[-1])
            columns[name] = replace(column, top_share=top_share, usual_missing=missing)
        return columns

    def _chance_of_unknown(self, encoded: Encoded) -> float:
        """The share of new rows that will be unknown, beyond the pool's.

        By Good and Turing's estimate, it is the share of training rows whose category is unknown,
        or would be but for that very row.
        """
        if encoded.pooled_share and encoded.least_rows == 1:  # the pool has those rows already
            return 0.0
        try:
            [seen] = self._gatherer.asker(encoded.rows)([Counts(ops.clean(encoded.field.expr))])
        except NotYet:  # the encoder did not count them, and this is not worth a pass
            return 0.0
        is_borderline = seen.counts == encoded.least_rows
        is_unknown = encoded.unknown_among(seen.values) if encoded.is_listed else is_borderline
        return float(seen.counts[is_unknown].sum() / (seen.count + seen.missing))


def knows_batches(baseline: Mapping[str, ColumnBaseline]) -> bool:
    """Whether a fit's `by` taught it what ordinary batches do."""
    return any(column.usual_psi is not None for column in baseline.values())


def _statistic(field: Field, is_hashed: bool, is_looked_up: bool) -> Statistic:
    if field.kind in ("date", "timestamp"):
        return Moments(ops.number(ops.is_present(field.expr)))
    if is_hashed or (field.kind == "string" and not is_looked_up):
        return SampledBuckets(ops.clean(field.expr))
    if field.kind == "number":
        return SampledNumbers(ops.number(field.expr))
    return Counts(field.expr, approximate=True)  # free, if an encoder counts them anyway


def _shares(counts: np.ndarray, rows: int) -> np.ndarray:
    """The share of the rows in each bin. Those that `counts` leaves over are missing."""
    return np.append(counts, rows - round(counts.sum())) / rows


def _of_numbers(name: str, seen: Sample, rows: int, is_private: bool) -> NumberBaseline:
    """Deciles, and a bin of its own for each value that many rows share.

    Without that bin, its rows could all change to anything below it, and no bin would tell.
    """
    ordered, size = seen.values, len(seen.values)
    if not size:
        return NumberBaseline(name=name, shares=_shares(np.zeros(1), rows), edges=np.zeros(0))
    ends = ordered[(np.arange(1, 10) * size - 1) // 10]
    run = max(math.ceil(_LEAST_TIED_SHARE * size), 2)
    tied = np.unique(ordered[run - 1 :][ordered[run - 1 :] == ordered[: 1 - run]])
    if is_private:
        edges = grid_around(np.append(ends, tied))
    else:
        # A bin holds its lower edge, so an edge just above a value keeps its ties below.
        edges = np.unique([*tied, *np.nextafter([*tied, *ends], np.inf)])
    counts = np.diff([0, *np.searchsorted(ordered, edges), size])
    bounds = bounds_of(ordered, is_private)
    return NumberBaseline(
        name=name,
        shares=_shares(counts * seen.total / size, rows),
        edges=edges,
        median=None if is_private else seen.median,
        bounds=bounds,
        usual_far=float(((ordered < bounds[0]) | (ordered > bounds[1])).mean()) if bounds else None,
    )


def _top_share(repeats: np.ndarray, values: float) -> float | None:
    """It counts one more of the commonest value, since a few rows can have missed a repeat."""
    return float((repeats.max(initial=0) + 1) / (values + 1)) if values else None


def _of_categories(
    field: Field, seen: CountValues, rows: int, encoders: Sequence[Encoded], is_private: bool
) -> ColumnBaseline:
    """The commonest categories that the model holds anyway, spelled as its encoder sees them."""
    # What an encoder sees may rest on other columns too, as a fill by group does.
    own = [x for x in encoders if columns_of([x.field.expr]) == [field.expr]]
    own = [x for x in own if x.field.kind == "string"]
    if is_private or not (own or field.kind == "boolean"):
        return _of_buckets(field.name, _hashed(field, seen), rows)
    encoded_as = None
    if field.kind == "string":
        encoded = own[0]
        if encoded.field.expr != field.expr:
            encoded_as = [encoded.step, encoded.field.name]
            seen = _commonest(seen, _MOST_HASHED)
            chunk = Chunk({field.expr: seen.values}, len(seen.values))
            cleaned = chunk.array(as_encoded(field.expr, encoded.field.expr))
            seen = CountValues.of(cleaned, seen.counts).with_totals_of([seen])
        seen = _commonest(seen, _TOP_VALUES)
        seen = seen.only(np.flatnonzero(~encoded.unknown_among(seen.values)))
    shares = _shares(np.append(seen.counts, seen.rest), rows)
    return CategoryBaseline(
        name=field.name, shares=shares, values=seen.values, encoded_as=encoded_as
    )


def _commonest(seen: CountValues, most: int) -> CountValues:
    if len(seen.values) > most:  # spares a sort of the values that have no chance
        least = np.partition(seen.counts, -most)[-most]
        seen = seen.only(np.flatnonzero(seen.counts >= least))
    return seen.only(seen.commonest(most))


def _hashed(field: Field, seen: CountValues) -> np.ndarray:
    """The rows in each hash bucket."""
    seen = _commonest(seen, _MOST_HASHED)
    buckets = Chunk({field.expr: seen.values}, len(seen.values)).array(
        QuickHash(field.expr, BUCKETS)
    )
    return np.bincount(buckets.to_numpy(), seen.counts, BUCKETS) + seen.rest / BUCKETS


def _of_buckets(name: str, seen: np.ndarray, rows: int) -> HashedBaseline:
    """`seen` has the rows in each hash bucket."""
    top = np.argsort(-seen, kind="stable")[:_TOP_VALUES]
    common = top[seen[top] >= _LEAST_ROWS_IN_OWN_BIN]
    counts = np.bincount(bins_of_buckets(common), seen, len(common) + SHARED_BINS)
    return HashedBaseline(name=name, shares=_shares(counts, rows), buckets=common)
