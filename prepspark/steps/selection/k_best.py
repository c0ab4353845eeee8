"""Keeps the features that score best against the target, each judged by itself."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import get_args

import numpy as np

from prepspark.columns.selectors import Selector, categorical
from prepspark.columns.table import FEATURE, Field, Table
from prepspark.errors import PrepError
from prepspark.expr import types
from prepspark.options import changed_options, integer, one_of, option, real
from prepspark.stats.base import Ask, NotYet
from prepspark.steps import target as targets
from prepspark.steps.base import later_option
from prepspark.steps.checks import require_kinds
from prepspark.steps.learned import Learned
from prepspark.steps.registry import register
from prepspark.steps.selection.base import Selection, rounded
from prepspark.steps.selection.scoring import Score, scores_of

# A score below this is the rounding error of a score of 0.
_NO_SIGNAL = 1e-15


@register("select_k_best")
@dataclass(frozen=True, repr=False)
class SelectKBest(Selection):
    """Keep the `k` features that score best against the target.

    A row whose target is missing is left out. The F-tests and chi-square judge each feature on
    the rows that have it. If those are under 30, and under half of the table, it has no score and
    ranks last. Of features with equal scores, the later one is kept.

    Parameters
    ----------
    columns : str, list of str or Selector, optional
        By default, the features that are numbers or codes. With "mutual_info", strings and
        booleans too.
    k : int, default 10
        How many to keep.
    score : {"f_classif", "f_regression", "chi2", "mutual_info"}, optional
        By default "f_classif" for classes, and "f_regression" for an amount. Classes are text,
        booleans, codes such as `LabelEncoder` gives, pandas' `category`, or any two values.
        "mutual_info" cuts a number of more than 20 values into 20 quantile bins, and counts
        missing as a value.
    percentile : float, optional
        In place of `k`: keep this percentage of the features, as scikit-learn's `SelectPercentile`
        does. Of features with equal scores, the earlier one is then kept.

    Examples
    --------
    >>> frame = pd.DataFrame({"a": [1, 2, 8, 9], "b": [5, 1, 4, 3], "y": ["n", "n", "p", "p"]})
    >>> prep.Pipeline([prep.SelectKBest(k=1)], target="y").fit(frame).feature_names
    ['a']
    """

    k: int = option(10, integer(1))
    score: Score | None = option(None, one_of(*get_args(Score)))
    percentile: float | None = later_option(None, real(0, 100, strict=True))

    accepts = types.CATEGORIES
    summary_columns = ("score", "kept")
    needs_roles = ("target",)

    def check_options(self) -> None:
        if self.percentile is not None and "k" in changed_options(self):
            raise PrepError("give k or percentile, and not both.")

    @property
    def _most_kept(self) -> int | None:
        return self.k if self.percentile is None else None

    def _selector(self) -> Selector:
        if self.columns is None and self.score == "mutual_info":
            return self.default_columns | categorical()
        return super()._selector()

    def select(self, table: Table) -> list[Field]:
        targets.required_target(table)
        fields = [field for field in super().select(table) if field.role == FEATURE]
        if self.score != "mutual_info":
            require_kinds(fields, types.NUMBERS)
        return fields

    def learn(self, fields: Sequence[Field], table: Table, ask: Ask) -> Learned:
        target = targets.required_target(table)
        _, scored = NotYet.together(
            lambda: self._check_target(target, ask),
            lambda: scores_of(fields, target, self.score, ask),
        )
        values = np.array([scored[field.name] for field in fields])
        values[values < _NO_SIGNAL] = 0
        if self.percentile is None:
            reasons = _reasons_by_rank(values, self.k)
        else:
            reasons = _reasons_by_percentile(values, self.percentile)
        found = zip(fields, values, reasons, strict=True)
        return Learned({field.name: {"score": x, "reason": why} for field, x, why in found})

    def _check_target(self, target: Field, ask: Ask) -> None:
        targets.require_enough_to_score(target, ask)
        classes = targets.classes_of(target, ask)
        if classes is not None and len(classes) < 2:
            raise PrepError(
                f"the target {target.name!r} has only one value, so no feature can follow it. "
                "Fit on rows whose targets differ."
            )
        has_classes = not targets.is_amount(target) and (classes is None or len(classes) > 2)
        if self.score == "f_regression" and has_classes:
            raise PrepError(
                f"the target {target.name!r} is no amount: it has more than two classes. "
                "Use score='f_classif'."
            )


def _reasons_by_rank(scores: np.ndarray, k: int) -> list[str | None]:
    """Why each feature is dropped, or None if it is kept."""
    reasons: list[str | None] = [None] * len(scores)
    ranking = np.argsort(rounded(np.nan_to_num(scores, nan=-1, posinf=np.inf)), kind="stable")
    for at in ranking[:-k]:
        reasons[at] = f"its score {scores[at]:.4g} is not among the best {k}"
        if np.isnan(scores[at]):
            reasons[at] = "it is constant, or has too few values to score"
    return reasons


def _reasons_by_percentile(scores: np.ndarray, percentile: float) -> list[str | None]:
    scores = rounded(np.nan_to_num(scores, nan=-1, posinf=1e300))
    threshold = np.percentile(scores, 100 - percentile)
    kept = scores > threshold
    # Of the features on the threshold, the first ones fill the places that remain.
    room = int(len(scores) * percentile / 100) - kept.sum()
    kept[np.flatnonzero(scores == threshold)[:room]] = True
    return [None if each else f"its score is not among the best {percentile:g}%" for each in kept]
