"""What a model remembers of one raw column: its bins, and what is usual for a batch."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields
from itertools import pairwise
from typing import Any

import numpy as np
import pyarrow as pa

from prepspark.columns.table import Table
from prepspark.expr import ops, types
from prepspark.expr.hashes import QuickHash
from prepspark.expr.lookup import Position, Take
from prepspark.expr.nodes import Expr, Literal
from prepspark.expr.text import label_of
from prepspark.model.drift.words import number_label
from prepspark.model.precision import differs_in_precision
from prepspark.stats.base import Ask
from prepspark.stats.extents import Extents, ExtentValues
from prepspark.stats.sampled import BUCKETS, SAMPLE_SIZE

SHARED_BINS = 8
MISSING, OTHER = "(missing)", "(other)"


@dataclass(frozen=True, eq=False, kw_only=True)
class ColumnBaseline:
    """The base of the baselines. By itself it has one bin for every value, which suits a date.

    A model saves the fields under these names. A rule is skipped if one of its figures is None, as
    those of the rules on broken data are in a model of format 1 or 2.
    """

    name: str
    shares: np.ndarray  # of the training rows in each bin; the last bin is for missing values
    usual_unknown: float = 0.0  # the share of unknown categories to expect
    usual_missing: float | None = None
    top_share: float | None = None  # of the values, that the commonest one has

    # What a fit with `by` learned from its batches.
    usual_psi: float | None = None
    regular: list[bool] | None = None  # for each bin, whether nearly every batch has rows in it
    is_filled: bool | None = None  # whether nearly every batch has values
    may_stick: list[bool] | None = None  # for each bin, whether ordinary batches are stuck in it

    def rows(self, trained: int) -> int:
        """How many of the training rows the shares rest on. The pass for `by` counts them all."""
        return min(trained, SAMPLE_SIZE) if self.usual_psi is None else trained

    def index(self, arrived: Expr, tables: Sequence[Table], fitted: pa.DataType) -> Expr:
        """Each row's bin, or null. `tables` are the batch's, before each step."""
        value = tables[0].plain[self.name].expr
        return ops.only_where(ops.is_present(value), Literal(0, types.CODE))

    def extent(self, raw: Expr, ask: Ask, batch: Expr | None = None) -> ExtentValues | None:
        """How far the values reach, if the baseline has the figures to judge that by."""
        return None if self.top_share is None else ask([self._extents(raw, batch)])[0]

    def _extents(self, raw: Expr, batch: Expr | None) -> Extents:
        return Extents(ops.clean(raw), (-np.inf, np.inf), batch)

    def labels(self, is_private: bool) -> list[str]:
        """What each bin holds. A private column's bins are only numbered."""
        return self._numbered("group")

    def _numbered(self, kind: str) -> list[str]:
        count = len(self.shares) - 1
        numbered = [f"({kind} {at + 1})" for at in range(count)]
        return [*(numbered if count > 1 else ["(present)"]), MISSING]


@dataclass(frozen=True, eq=False, kw_only=True)
class HashedBaseline(ColumnBaseline):
    """For a column whose values the model does not hold. Its bins are groups of hash buckets."""

    buckets: np.ndarray  # the commonest, which each have a bin of their own

    def index(self, arrived: Expr, tables: Sequence[Table], fitted: pa.DataType) -> Expr:
        bins = pa.array(bins_of_buckets(self.buckets), types.CODE)
        return Take(QuickHash(tables[0].plain[self.name].expr, BUCKETS), bins)


@dataclass(frozen=True, eq=False, kw_only=True)
class CategoryBaseline(ColumnBaseline):
    """It has a bin for each of the commonest categories, and one for all the others."""

    values: pa.Array
    # The step's position and the column that are binned, if earlier steps changed the raw column.
    encoded_as: Sequence[Any] | None = None

    def rows(self, trained: int) -> int:
        return trained

    def index(self, arrived: Expr, tables: Sequence[Table], fitted: pa.DataType) -> Expr:
        value = tables[0].plain[self.name].expr
        if self.encoded_as is not None:
            step, name = self.encoded_as
            value = as_encoded(value, tables[step].plain[name].expr)
        rest = ops.only_where(ops.is_present(value), Literal(len(self.values), types.CODE))
        return ops.coalesce(Position(value, self.values), rest)

    def labels(self, is_private: bool) -> list[str]:
        if is_private and len(self.values):
            return self._numbered("group")
        return [*map(label_of, self.values.to_pylist()), OTHER, MISSING]


@dataclass(frozen=True, eq=False, kw_only=True)
class NumberBaseline(ColumnBaseline):
    """Its bins are ranges, each of which holds its lower edge."""

    edges: np.ndarray
    median: float | None = None  # a private column has none
    bounds: list[float] | None = None  # a value outside them is far outside the training range
    usual_far: float | None = None  # the share of such values to expect

    # What a fit with `by` learned from its batches.
    least_span: float | None = None  # between the extremes of an ordinary batch
    usual_values: int | None = None  # how many values a batch has

    def index(self, arrived: Expr, tables: Sequence[Table], fitted: pa.DataType) -> Expr:
        if not differs_in_precision(fitted, arrived.type):
            return ops.bucket(arrived, self.edges.tolist())
        with np.errstate(over="ignore"):
            floats = self.edges.astype(np.float32).astype(float)
        moved = np.where(_is_on_value(self.edges), floats, np.nextafter(floats, np.inf))
        return ops.bucket(ops.as_float(arrived), sorted(moved))

    def _extents(self, raw: Expr, batch: Expr | None) -> Extents:
        low, high = self.bounds or (-np.inf, np.inf)
        return Extents(ops.number(raw), (low, high), batch)

    def labels(self, is_private: bool) -> list[str]:
        if is_private or not len(self.edges):
            return self._numbered("range")
        ends, digits = [None, *self._ends(), None], self._digits()
        return [*(_range(low, high, digits) for low, high in pairwise(ends)), MISSING]

    def beyond(self, edge: int, is_upwards: bool) -> str:
        """What the values on one side of an edge are, in words."""
        value, is_on_value = self._ends()[edge]
        sides = ("below", "at least") if is_on_value else ("at most", "above")
        return f"{sides[is_upwards]} {number_label(value, self._digits())}"

    def _digits(self) -> int:
        """Enough to tell the edges apart, as those of a latitude need."""
        values = {value for value, _ in self._ends()}
        enough = (
            x for x in range(4, 17) if len({number_label(v, x) for v in values}) == len(values)
        )
        return next(enough, 17)

    def _ends(self) -> list[tuple[float, bool]]:
        """The training value at each edge, and whether the bin after it holds that value."""
        is_on_value = _is_on_value(self.edges)
        values = np.where(is_on_value, self.edges, np.nextafter(self.edges, -np.inf))
        return list(zip(values.tolist(), is_on_value.tolist(), strict=True))


# A saved baseline names no class. Each class has one field that no other has.
_CLASSES = {"edges": NumberBaseline, "values": CategoryBaseline, "buckets": HashedBaseline}


def saved_baseline(baseline: Mapping[str, ColumnBaseline]) -> dict[str, dict[str, Any]]:
    """For each column, the fields that are not None, with its arrays as Arrow's."""

    def saved(column: ColumnBaseline) -> dict[str, Any]:
        held = {f.name: getattr(column, f.name) for f in fields(column) if f.name != "name"}
        arrays = {key: pa.array(x) for key, x in held.items() if isinstance(x, np.ndarray)}
        return {key: x for key, x in held.items() if x is not None} | arrays

    return {name: saved(column) for name, column in baseline.items()}


def loaded_baseline(saved: Mapping[str, Mapping[str, Any]]) -> dict[str, ColumnBaseline]:
    """What `saved_baseline` wrote."""

    def loaded(name: str, held: Mapping[str, Any]) -> ColumnBaseline:
        cls = next((_CLASSES[key] for key in held if key in _CLASSES), ColumnBaseline)
        numeric = held.keys() & {"shares", "edges", "buckets"}
        arrays = {key: held[key].to_numpy(zero_copy_only=False) for key in numeric}
        return cls(name=name, **{**held, **arrays})

    return {name: loaded(name, held) for name, held in saved.items()}


def _is_on_value(edges: np.ndarray) -> np.ndarray:
    """An edge is just above a training value, or on one that has a bin of its own."""
    return np.isin(np.nextafter(edges, np.inf), edges)


def _range(low: tuple[float, bool] | None, high: tuple[float, bool] | None, digits: int) -> str:
    if low and low[1]:
        return number_label(low[0], digits)
    parts = [f"above {number_label(low[0], digits)}"] if low else []
    parts += [f"{'below' if high[1] else 'up to'} {number_label(high[0], digits)}"] if high else []
    return ", ".join(parts)


def as_encoded(raw: Expr, encoded: Expr) -> Expr:
    """What an encoder sees of a raw value. A missing one stays so, even if a step fills it."""
    return ops.only_where(ops.is_present(raw), encoded)


def bins_of_buckets(common: np.ndarray) -> np.ndarray:
    """Each hash bucket's bin. The `common` ones have their own, and the others share a few."""
    bins = len(common) + np.arange(BUCKETS) % SHARED_BINS
    bins[common] = np.arange(len(common))
    return bins
