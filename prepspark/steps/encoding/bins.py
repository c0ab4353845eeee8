from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Literal, get_args

import numpy as np
import pyarrow as pa

from prepspark.columns.table import Block, Entry, Field, Table
from prepspark.errors import listed
from prepspark.expr import nodes, ops, types
from prepspark.expr.nodes import Expr
from prepspark.options import ascending, boolean, integer, one_of, option, per_column, real
from prepspark.stats.base import Ask, NotYet, Statistic
from prepspark.stats.moments import Moments
from prepspark.stats.quantiles import Quantiles
from prepspark.steps import sklearn_checks
from prepspark.steps.base import ColumnStep, later_option
from prepspark.steps.checks import for_columns, require_values
from prepspark.steps.learned import SPREAD, Learned, Values
from prepspark.steps.registry import register
from prepspark.steps.rounding import engine_error

Strategy = Literal["quantile", "uniform"]


@register("k_bins_discretizer")
@dataclass(frozen=True, repr=False)
class KBinsDiscretizer(ColumnStep):
    """Replace each number with the number of its bin.

    A bin holds its lower edge, and the end bins take what lies beyond them. Equal learned
    edges are merged, with a warning, but a column that varies keeps at least two bins.

    Parameters
    ----------
    columns : str, list of str or Selector, optional
        By default, `numeric()`.
    n_bins : int, default 5
        How many bins to learn.
    strategy : {"quantile", "uniform"}, default "quantile"
        Bins with equal numbers of rows, or of equal width.
    edges : list of float or dict, optional
        Edges to use instead, the two ends included: for all the columns, or for each.
    relative_error : float, optional
        Accept quantiles that are off by this share of the rows, which can save a pass. By
        default they are exact.
    one_hot : bool, default False
        Give a 0 or 1 column for each bin, `<column>_0` and so on, even for a bin with no rows.
    min_width : float, optional
        For "quantile": merge each bin that is no wider than this, as scikit-learn does at 1e-8. A
        column that is nearly all one value can then have one bin.
    subsample : int, optional
        Refuse a table of more rows than this, from which scikit-learn would draw a sample. The
        step itself always learns from every row.
    allow_float32 : bool, default True
        For "uniform": False refuses columns whose edges scikit-learn would round to float32.
    suffix : str, optional
        Keep each column, and add the result as `<column><suffix>`.

    Examples
    --------
    >>> df = pd.DataFrame({"x": [1, 2, 3, 99]})
    >>> prep.KBinsDiscretizer(n_bins=2).fit_transform(df)["x"].tolist()
    [0, 0, 1, 1]
    """

    n_bins: int = option(5, integer(2, 1_000))
    strategy: Strategy = option("quantile", one_of(*get_args(Strategy)))
    edges: Sequence[float] | Mapping[str, Sequence[float]] | None = option(
        None, per_column(ascending(real()))
    )
    relative_error: float | None = option(None, real(0, 1))
    one_hot: bool = later_option(False, boolean)
    min_width: float | None = later_option(None, real(0))
    subsample: int | None = later_option(None, integer(1, 2**62))
    allow_float32: bool = later_option(True, boolean)

    summary_columns = ("edges",)
    gives_codes = True

    def learn(self, fields: Sequence[Field], table: Table, ask: Ask) -> Learned:
        if self.strategy == "uniform" and not self.allow_float32:
            sklearn_checks.refuse_float32(fields)
        given = for_columns(self.edges, fields, "edges")
        edges = {field.name: each for field, each in zip(fields, given, strict=True)}
        unlisted = [field for field in fields if edges[field.name] is None]
        _, stats = NotYet.together(
            lambda: sklearn_checks.refuse_sampling(self.subsample, ask),
            lambda: ask([self._needs(field) for field in unlisted]),
        )
        require_values(unlisted, stats)
        pairs = zip(unlisted, stats, strict=True)
        found = NotYet.together(*(partial(self._edges, *pair, ask) for pair in pairs))
        edges |= {field.name: each for field, each in zip(unlisted, found, strict=True)}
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

    def _edges(self, field: Field, stats: Any, ask: Ask) -> np.ndarray:
        if self.strategy == "uniform":
            edges = np.unique(np.linspace(stats.minimum[0], stats.maximum[0], self.n_bins + 1))
        elif self.min_width is None:
            edges = merged_edges(field.expr, stats.quantiles[0], ask)
        else:
            quantiles = stats.quantiles[0]
            edges = quantiles[np.ediff1d(quantiles, to_begin=np.inf) > self.min_width]
        return edges if len(edges) > 1 else np.array([-np.inf, np.inf])

    def outputs(self, field: Field, values: Values) -> list[Entry]:
        edges = values["edges"].to_numpy()
        inner = edges[1:-1]
        if field.expr.is_approximate and np.isfinite(inner).any():
            # An edge is often a tied value, which must reach it on every engine.
            inner = inner - np.where(np.isfinite(inner), engine_error(edges)[1:-1], 0)
        code = ops.bucket(field.expr, inner.tolist())
        if not self.one_hot:
            return [self.output(field, code)]
        count = len(edges) - 1
        code = ops.coalesce(code, nodes.Literal(count, types.CODE))  # a missing value is in no bin
        names = pa.array([f"{field.name}_{at}" for at in range(count)], types.STRING)
        return [Block(self.output(field, code), names, np.arange(count))]

    def preview(self, fields: Sequence[Field], table: Table) -> Table:
        return replace(super().preview(fields, table), is_guess=table.is_guess or self.one_hot)


def merged_edges(value: Expr, quantiles: np.ndarray, ask: Ask) -> np.ndarray:
    """A number's distinct quantiles, as the edges of its bins.

    If nearly all the rows have the least or the greatest value, that would leave one bin. Such a
    value gets a bin of its own instead.
    """
    edges = np.unique(quantiles)
    is_only_rounding = np.ptp(edges) < engine_error(edges).min()
    if len(edges) != 2 or is_only_rounding:
        return edges
    low, high = edges
    if quantiles[-2] == high:
        return np.array([low, high, high])
    [above] = ask([Moments(ops.only_where(ops.less(low, value), ops.number(value)))])
    return np.array([low, min(above.minimum[0], high), high])
