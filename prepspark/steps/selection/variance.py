from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass

from prepspark.columns.table import Field, Table
from prepspark.expr import ops
from prepspark.options import option, real
from prepspark.stats.base import Ask
from prepspark.stats.moments import Moments
from prepspark.steps.checks import require_finite
from prepspark.steps.learned import Learned
from prepspark.steps.registry import register
from prepspark.steps.selection.base import EMPTY, Selection, rounded


@register("variance_threshold")
@dataclass(frozen=True, repr=False)
class VarianceThreshold(Selection):
    """Keep the features whose variance is above `threshold`.

    Parameters
    ----------
    columns : str, list of str or Selector, optional
        By default, every feature that is a number or a code.
    threshold : float, default 0
        By default, only constant columns are dropped.

    Examples
    --------
    >>> df = pd.DataFrame({"a": [1, 2], "b": [5, 5]})
    >>> prep.VarianceThreshold().fit(df).feature_names
    ['a']
    """

    threshold: float = option(0.0, real(0))

    summary_columns = ("variance", "kept")

    def learn(self, fields: Sequence[Field], table: Table, ask: Ask) -> Learned:
        stats = ask([Moments(ops.number(field.expr)) for field in fields])
        require_finite(fields, stats)
        columns = {}
        for field, each in zip(fields, stats, strict=True):
            variance, reason = float(each.variance()[0]), None
            if not each.count[0]:
                variance, reason = math.nan, EMPTY
            elif rounded(variance) <= rounded(self.threshold):
                reason = f"variance {variance:.4g} is not above {self.threshold:g}"
            columns[field.name] = {"variance": variance, "reason": reason}
        return Learned(columns)
