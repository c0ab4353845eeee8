"""Rules that get a statistic from others, so that it needs no pass of its own.

A rule asks for what it needs before it looks at any constant. So for a step whose predecessors
are not fitted yet, the statistics of the raw columns are fetched ahead.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

from prepspark.fitting.rules import columns, comoments, crosstabs
from prepspark.fitting.rules.base import Known
from prepspark.stats.base import Statistic
from prepspark.stats.comoments import CoMoments
from prepspark.stats.counts import Counts
from prepspark.stats.crosstab import Crosstab
from prepspark.stats.moments import Moments
from prepspark.stats.quantile_grid import QuantileGrid
from prepspark.stats.quantiles import Quantiles

_RULES: dict[type, Sequence[Callable[[Any, Known], Any]]] = {
    Counts: (columns.from_counts, columns.counts_after_fill),
    Moments: (columns.moments_of_one_hot, columns.moments_after, columns.from_counts),
    Quantiles: (columns.quantiles_after, columns.from_counts),
    QuantileGrid: (columns.quantiles_after,),
    Crosstab: (crosstabs.fewer_numbers, crosstabs.crosstab_after, crosstabs.crosstab_of_codes),
    CoMoments: (comoments.submatrix, comoments.comoments_after),
}


def deduce(statistic: Statistic, known: Known) -> Any:
    """The statistic's value if a rule gives it, or else None."""
    for rule in _RULES.get(type(statistic), ()):
        if (value := rule(statistic, known)) is not None:
            return value
    return None
