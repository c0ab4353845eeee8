"""Steps that choose features by Pearson's r."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass

import numpy as np

from prepspark.columns.table import Field, Table
from prepspark.errors import PrepError, listed
from prepspark.expr import ops, types
from prepspark.expr.nodes import Expr
from prepspark.options import integer, option, real
from prepspark.stats.base import Ask, NotYet
from prepspark.stats.comoments import MOST_CORRELATED, CoMoments
from prepspark.stats.moments import Moments
from prepspark.steps import target as targets
from prepspark.steps.checks import require_finite
from prepspark.steps.learned import Learned, Values
from prepspark.steps.registry import register
from prepspark.steps.selection.base import EMPTY, Selection, rounded


def _strength(correlations: np.ndarray) -> np.ndarray:
    """abs(r), rounded, with 0 for NaN and for what is only rounding error around 0."""
    strength = np.nan_to_num(np.abs(correlations))
    return rounded(np.where(strength < 1e-12, 0, strength))


def _correlations(
    fields: Sequence[Field], others: Sequence[Expr], target: Field | None, ask: Ask
) -> tuple[np.ndarray, list[bool]]:
    """r of each field with each of `others`, and which fields are empty."""
    values = tuple(ops.number(field.expr) for field in fields)
    checked = [*fields, target] if target and target.kind in types.NUMBERS else fields
    # A square matrix costs half as much, so the target joins both sides of one.
    left = tuple(others) if len(others) > 1 else values
    pairs, *stats = ask(
        [CoMoments(left, tuple(others)), *(Moments(ops.number(f.expr)) for f in checked)]
    )
    require_finite(checked, stats)
    return pairs.correlation()[: len(fields)], [not each.count[0] for each in stats[: len(fields)]]


@register("correlation_selector")
@dataclass(frozen=True, repr=False)
class CorrelationSelector(Selection):
    """Keep the features that correlate most with the target, by the size of Pearson's r.

    Parameters
    ----------
    columns : str, list of str or Selector, optional
        By default, every feature that is a number or a code.
    threshold : float, optional
        Keep those whose abs(r) is above this.
    k : int, optional
        Keep at most this many. Give `threshold`, `k` or both.

    Examples
    --------
    >>> df = pd.DataFrame({"a": [1, 2, 4], "b": [2, 4, 7], "c": [5, 5, 5], "y": [1, 2, 3]})
    >>> prep.Pipeline([prep.CorrelationSelector(k=1)], target="y").fit(df).feature_names
    ['b']
    """

    threshold: float | None = option(None, real(0, 1))
    k: int | None = option(None, integer(1))

    summary_columns = ("correlation", "kept")
    needs_roles = ("target",)

    @property
    def _most_kept(self) -> int | None:
        return self.k

    def check_options(self) -> None:
        if self.threshold is None and self.k is None:
            raise PrepError("give a threshold for abs(r), or the number k of features to keep.")

    def select(self, table: Table) -> list[Field]:
        targets.required_target(table)
        return super().select(table)

    def learn(self, fields: Sequence[Field], table: Table, ask: Ask) -> Learned:
        target = targets.required_target(table)
        outcome = targets.as_number(target, ask)
        if outcome is None:
            raise PrepError(
                f"the target {target.name!r} has more than two classes, so nothing correlates "
                "with it. Use a numeric or two-valued target, or VarianceThreshold."
            )
        _, (matrix, empty) = NotYet.together(
            lambda: targets.classes_of(target, ask),  # refuses a target with no values
            lambda: _correlations(fields, [outcome], target, ask),
        )
        correlations, strength = matrix[:, 0], _strength(matrix[:, 0])
        ranking = sorted(range(len(fields)), key=lambda at: (-strength[at], fields[at].name))
        best = set([at for at in ranking if not math.isnan(correlations[at])][: self.k])
        columns = {}
        for at, field in enumerate(fields):
            reason = None
            if math.isnan(correlations[at]):
                reason = EMPTY if empty[at] else "it or the target is constant"
            elif self.threshold is not None and strength[at] <= rounded(self.threshold):
                reason = f"abs(r) {strength[at]:.4g} is not above {self.threshold:g}"
            elif at not in best:
                reason = f"abs(r) {strength[at]:.4g} is not among the best {self.k}"
            columns[field.name] = {"correlation": float(correlations[at]), "reason": reason}
        return Learned(columns)


@register("drop_correlated")
@dataclass(frozen=True, repr=False)
class DropCorrelated(Selection):
    """Of features that correlate with each other, keep the one that best follows the target.

    Without a numeric or two-valued target, keep the first by name.

    Parameters
    ----------
    columns : str, list of str or Selector, optional
        By default, every feature that is a number or a code.
    threshold : float, default 0.9
        Two features count as alike if their abs(r) is above this.

    Examples
    --------
    >>> df = pd.DataFrame({"a": [1, 2, 4], "b": [2, 4, 7], "c": [5, 5, 5], "y": [1, 2, 3]})
    >>> prep.Pipeline([prep.DropCorrelated()], target="y").fit(df).feature_names
    ['b', 'c']
    """

    threshold: float = option(0.9, real(0, 1))

    summary_columns = ("kept", "correlated_with")

    def learn(self, fields: Sequence[Field], table: Table, ask: Ask) -> Learned:
        return self._judge_beside(fields, table, ask, ())

    def _judge_beside(
        self, fields: Sequence[Field], table: Table, ask: Ask, settled: Collection[str]
    ) -> Learned:
        if len(fields) > MOST_CORRELATED:
            sources = Counter(x for field in fields for x in field.sources).most_common(5)
            raise PrepError(
                f"{len(fields):,} columns are more than the {MOST_CORRELATED:,} that one "
                f"correlation matrix may have; most come from {listed(dict(sources))}. "
                "Narrow `columns`, set max_categories, or put VarianceThreshold first."
            )
        target = table.target if table.target and table.target.kind in types.CATEGORIES else None
        outcome = targets.as_number(target, ask) if target else None
        others = [ops.number(field.expr) for field in fields] + ([outcome] if outcome else [])
        matrix, empty = _correlations(fields, others, target, ask)
        priority = _strength(matrix[:, -1]) if outcome else np.zeros(len(fields))

        priority[[field.name in settled for field in fields]] = np.inf

        columns: dict[str, Values] = {field.name: {} for field in fields}
        kept: list[int] = []
        for at in sorted(range(len(fields)), key=lambda at: (-priority[at], fields[at].name)):
            # Rounding is slow, so it is spared what cannot reach the threshold.
            near = np.compress(np.abs(matrix[at, kept]) > self.threshold - 1e-9, kept).astype(int)
            strength = _strength(matrix[at, near])
            twin, reason = None, EMPTY if empty[at] else None
            if len(near) and strength.max() > rounded(self.threshold):
                twin = fields[near[strength.argmax()]].name
                reason = f"abs(r) with {twin!r} is {strength.max():.4g}"
            if not reason or fields[at].name in settled:
                kept.append(at)
            columns[fields[at].name] = {"correlated_with": twin, "reason": reason}
        return Learned(columns)
