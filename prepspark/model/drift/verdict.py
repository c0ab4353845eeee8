"""Whether one column has drifted, and what changed, in words."""

from __future__ import annotations

import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from prepspark.errors import listed
from prepspark.model.drift import broken
from prepspark.model.drift.column_baselines import CategoryBaseline, ColumnBaseline, NumberBaseline
from prepspark.model.drift.limits import psi_terms
from prepspark.model.drift.words import number_label, percent, shortened

# A bin that should hold this many rows is empty by chance twice in a billion batches.
_SURE_ROWS = 20

OUT_OF_RANGE, MISSING_VALUES, STUCK = "out of range", "missing values", "stuck"
DISTRIBUTION, UNKNOWN_CATEGORIES = "distribution", "unknown categories"


@dataclass(frozen=True)
class Unknown:
    """The rows whose category an encoder has not seen."""

    column: str  # as the encoder knows it, which may be a formula's name
    share: float = 0.0  # beyond `pooled_share`
    limit: float = math.inf
    pooled_share: float = 0.0
    commonest: Mapping[str, float] = field(default_factory=dict)


class Row(NamedTuple):
    value: str
    expected: float
    seen: float
    unknown: bool


@dataclass(frozen=True, eq=False)
class ColumnDrift:
    measured: broken.Measured
    median: float | None
    limit: float
    unknown: Unknown
    is_loosened: bool
    has_own_limit: bool

    @property
    def baseline(self) -> ColumnBaseline:
        return self.measured.baseline

    @property
    def is_private(self) -> bool:
        return self.measured.is_private

    @property
    def seen(self) -> np.ndarray:
        """The batch's share in each bin."""
        return self.measured.counts / self.measured.rows

    @property
    def psi(self) -> float:
        return float(psi_terms(self.baseline.shares, self.seen).sum())

    @property
    def severity(self) -> tuple[bool, float]:
        """Sorts the columns from the least drifted to the most."""
        ratios = (self.psi, self.limit), (self.unknown.share, self.unknown.limit)
        return bool(self.changes), max(value / max(limit, 1e-9) for value, limit in ratios)

    def table(self) -> list[Row]:
        """The bins that hold any row, and then the commonest unknown values."""
        shares = zip(self._labels, self.baseline.shares.tolist(), self.seen.tolist(), strict=True)
        rows = [Row(*each, False) for each in shares if max(each[1:]) > 1e-12]
        # The model does not know how common each pooled value was.
        expected = math.nan if self.unknown.pooled_share else 0.0
        return rows + [Row(x, expected, seen, True) for x, seen in self.unknown.commonest.items()]

    @cached_property
    def _labels(self) -> list[str]:
        return self.baseline.labels(self.is_private)

    @cached_property
    def rules(self) -> dict[str, str]:
        """Each rule that the column breaks, with a sentence to follow the column's name."""
        column, renamed = self.measured, self._renamed()
        found = {OUT_OF_RANGE: broken.far_outside(column)}
        # Without `by`, only the user can know that a column is often patchy or constant.
        if self.baseline.usual_psi is not None or not self.has_own_limit:
            found |= {MISSING_VALUES: broken.too_many_missing(column), STUCK: broken.stuck(column)}
        if self._has_emptied() and not found.get(MISSING_VALUES):
            found[MISSING_VALUES] = broken.missing_words(column)
        # A new name is said once, though it moves the index too.
        if self.psi > self.limit and not (renamed and self._worst_bin() in renamed):
            words = ", and ".join(self._moves())
            found[DISTRIBUTION] = f"{words} (PSI {self.psi:.3g}, limit {self.limit:.3g})"
        if renamed or self.unknown.share > self.unknown.limit:
            found[UNKNOWN_CATEGORIES] = self._unknown_words([self._labels[at] for at in renamed])
        return {rule: words for rule, words in found.items() if words}

    @property
    def changes(self) -> list[str]:
        """The rules' sentences. Missing values are told once, though they move the index too."""
        is_told = self.rules.get(DISTRIBUTION, "").startswith(broken.missing_words(self.measured))
        return [x for rule, x in self.rules.items() if not (is_told and rule == MISSING_VALUES)]

    def _worst_bin(self) -> int:
        """The category, or else the missing values, that moved the index the most."""
        terms = psi_terms(self.baseline.shares, self.seen)
        terms[-2] = -1  # all the other categories
        return int(np.argmax(terms))

    def _has_emptied(self) -> bool:
        """Whether all its values are gone. If most were missing anyway, the index barely moves."""
        is_due = self._is_due(1 - self.baseline.shares[-1], self.baseline.is_filled)
        return bool(self.seen[-1] == 1 and is_due)

    def _renamed(self) -> list[int]:
        """The categories that are gone, where about as many rows have an unknown one.

        A small category's new name stays within both limits.
        """
        if not isinstance(self.baseline, CategoryBaseline) or self.is_private:
            return []
        excess = self.unknown.share - self.baseline.usual_unknown
        is_due = self._is_due(self.baseline.shares, self.baseline.regular)
        is_gone = is_due & (self.seen == 0) & (self.baseline.shares <= 2 * excess)
        return np.flatnonzero(is_gone[:-2]).tolist()

    def _is_due(self, share: Any, regular: bool | list[bool] | None) -> Any:
        """Whether rows with this training share cannot be absent, by chance or on a usual day."""
        is_regular = np.array(True if regular is None else regular)
        return (share * self.measured.rows >= _SURE_ROWS) & is_regular & (not self.is_loosened)

    def _moves(self) -> Iterator[str]:
        expected, seen = self.baseline.shares, self.seen
        is_missing = psi_terms(expected, seen)[-1] >= self.psi / 4
        has_shape = len(seen) > 2 and seen[:-1].any() and expected[:-1].any()
        if is_missing or not has_shape:
            yield broken.missing_words(self.measured)
        if not has_shape:
            return
        # Among the rows that have a value, so that missing ones do not seem to move the others.
        expected, seen = expected[:-1] / expected[:-1].sum(), seen[:-1] / seen[:-1].sum()
        if not is_missing or psi_terms(expected, seen).sum() > self.limit:
            yield self._shape(expected, seen)

    def _shape(self, expected: np.ndarray, seen: np.ndarray) -> str:
        def told(what: str, before: float, now: float) -> str:
            return f"is {what} in {percent(now)} of its values; it was {percent(before)}"

        baseline = self.baseline
        if self.is_private or not isinstance(baseline, (CategoryBaseline, NumberBaseline)):
            moved = percent(np.abs(seen - expected).sum() / 2)
            return f"has changed in at least {moved} of its values, which are not shown"
        if isinstance(baseline, CategoryBaseline):
            at = int(np.argmax(psi_terms(expected, seen)[:-1]))
            if np.abs(seen - expected)[at] < np.abs(seen - expected)[-1] / 2:
                return told("none of the usual categories", expected[-1], seen[-1])
            return told(repr(shortened(self._labels[at])), expected[at], seen[at])
        gains = np.cumsum(seen - expected)[:-1]  # of the values below each edge
        edge = int(np.argmax(np.abs(gains)))
        is_upwards = bool(gains[edge] < 0)
        side = slice(edge + 1, None) if is_upwards else slice(edge + 1)
        words = told(baseline.beyond(edge, is_upwards), expected[side].sum(), seen[side].sum())
        if self.median is None or baseline.median is None:
            return words
        before, now = number_label(baseline.median), number_label(self.median)
        return words if before == now else f"{words}. Its median went from about {before} to {now}"

    def _unknown_words(self, renamed: list[str]) -> str:
        unknown = self.unknown
        words = f"no longer has {listed(map(shortened, renamed), 3)}, and " if renamed else ""
        what = "has" if unknown.column == self.baseline.name else f"gives {unknown.column!r}"
        share = percent(unknown.share + unknown.pooled_share)
        words += f"{what} an unknown category in {share} of the rows"
        if unknown.share > unknown.limit:
            words += f" (limit {percent(unknown.limit + unknown.pooled_share)})"
        values = [f"{shortened(x)!r} {percent(share)}" for x, share in unknown.commonest.items()]
        return f"{words}: {', '.join(values[:3])}" if values else words
