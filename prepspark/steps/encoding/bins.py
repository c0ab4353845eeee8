from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa

from prepspark.columns.table import Field, Table
from prepspark.errors import listed
from prepspark.expr import ops
from prepspark.options import ascending, integer, one_of, option, per_column, real
from prepspark.stats.base import Ask, Statistic
from prepspark.stats.moments import Moments
from prepspark.stats.quantiles import Quantiles
from prepspark.steps.base import ColumnStep
from prepspark.steps.checks import for_columns, require_values
from prepspark.steps.learned import SPREAD, Learned, Values
from prepspark.steps.registry import register


@register("k_bins_discretizer")
@dataclass(frozen=True, repr=False)
class KBinsDiscretizer(ColumnStep):
    """Replace each number with the number of its bin. The end bins take what lies beyond them.

    A bin holds its lower edge. `edges` includes the two ends; equal learned edges are merged.
    """

    n_bins: int = option(5, integer(2, 1_000))
    strategy: str = option("quantile", one_of("quantile", "uniform"))
    edges: Any = option(None, per_column(ascending(real())))
    relative_error: float | None = option(None, real(0, 1))

    summary_columns = ("edges",)
    gives_codes = True

    def learn(self, fields: Sequence[Field], table: Table, ask: Ask) -> Learned:
        given = for_columns(self.edges, fields, "edges")
        edges = {field.name: each for field, each in zip(fields, given, strict=True)}
        unlisted = [field for field in fields if edges[field.name] is None]
        seen = ask([self._needs(field) for field in unlisted])
        require_values(unlisted, seen)
        edges |= {f.name: self._edges(each) for f, each in zip(unlisted, seen, strict=True)}
        columns = {name: {"edges": pa.array(each, "double")} for name, each in edges.items()}
        for field in unlisted:
            columns[field.name][SPREAD] = float(np.ptp(edges[field.name]))
        return Learned(columns)

    def caution(self, learned: Learned) -> str | None:
        given = self.edges if isinstance(self.edges, Mapping) else ()
        bins = {name: len(values["edges"]) - 1 for name, values in learned.columns.items()}
        few = [name for name, count in bins.items() if count < self.n_bins and name not in given]
        if not few or isinstance(self.edges, tuple):
            return None
        return (
            f"tied values leave fewer than {self.n_bins} bins in {listed(few)}; {few[0]!r} has "
            f"{bins[few[0]]}. Lower n_bins, give `edges`, or try strategy='uniform'."
        )

    def _needs(self, field: Field) -> Statistic:
        if self.strategy == "uniform":
            return Moments(ops.number(field.expr))
        levels = tuple((np.linspace(0, 100, self.n_bins + 1) / 100).tolist())
        return Quantiles(
            ops.number(field.expr), levels, "averaged_inverted_cdf", self.relative_error
        )

    def _edges(self, seen: Any) -> np.ndarray:
        if self.strategy == "uniform":
            edges = np.unique(np.linspace(seen.minimum[0], seen.maximum[0], self.n_bins + 1))
        else:
            edges = np.unique(seen.quantiles[0])
        return edges if len(edges) > 1 else np.array([-np.inf, np.inf])

    def outputs(self, field: Field, values: Values) -> list[Field]:
        inner = values["edges"].to_pylist()[1:-1]
        return [self.output(field, ops.Bucket(field.expr, inner))]
