"""Maps each column onto a uniform or a normal distribution, by its quantiles."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
import pyarrow as pa

from prepspark.columns.table import Field, Table
from prepspark.expr import nodes, ops
from prepspark.expr.curves import Interpolation
from prepspark.expr.nodes import Expr
from prepspark.expr.normal import LEAST_TAIL, NormalQuantile, normal_share
from prepspark.options import boolean, integer, one_of, option
from prepspark.stats.base import Ask, NotYet
from prepspark.stats.quantile_grid import QuantileGrid
from prepspark.steps import sklearn_checks
from prepspark.steps.base import ColumnStep, later_option
from prepspark.steps.checks import require_values
from prepspark.steps.learned import Learned, Values
from prepspark.steps.registry import register
from prepspark.steps.rounding import engine_error, without_noise


@register("quantile_transformer")
@dataclass(frozen=True, repr=False)
class QuantileTransformer(ColumnStep):
    """Replace each number with the share of the training values below it.

    The quantiles are exact, and come from all the rows. A value beyond the training range gives
    what the nearer end gives.

    Parameters
    ----------
    columns : str, list of str or Selector, optional
        By default, the numeric features.
    n_quantiles : int, default 1000
        How many quantiles to interpolate between, from 2 to 10,000.
    output_distribution : {"uniform", "normal"}, default "uniform"
        With "normal", give the value that has that share of a standard normal distribution below
        it, from about -5.2 to 5.2.
    quantile_method : {"linear"}, optional
        Find the quantiles as scikit-learn did before 1.10: between the nearest values, and no more
        of them than there are rows. By default they are NumPy's `averaged_inverted_cdf`.
    fixed_margin : bool, default False
        With "normal", a value within 1e-7 of an end of the training range gives what that end
        gives. By default, a column of very small values has no such margin. True keeps it there
        too, as scikit-learn does.
    subsample : int, optional
        Refuse a table of more rows than this, from which scikit-learn would draw a sample. The
        step itself always learns from every row.
    suffix : str, optional
        Keep each column, and add the result as `<column><suffix>`.

    Examples
    --------
    >>> model = prep.QuantileTransformer(n_quantiles=3).fit(pd.DataFrame({"x": [1, 10, 1000]}))
    >>> model.transform_row({"x": 505})
    {'x': 0.75}
    """

    n_quantiles: int = option(1_000, integer(2, 10_000))
    output_distribution: Literal["uniform", "normal"] = option(
        "uniform", one_of("uniform", "normal")
    )
    quantile_method: Literal["linear"] | None = option(None, one_of("linear"))
    fixed_margin: bool = later_option(False, boolean)
    subsample: int | None = later_option(None, integer(1, 2**62))

    summary_columns = ("quantiles",)

    def learn(self, fields: Sequence[Field], table: Table, ask: Ask) -> Learned:
        size, is_linear = self.n_quantiles, self.quantile_method == "linear"
        _, grids = NotYet.together(
            lambda: sklearn_checks.refuse_sampling(self.subsample, ask),
            lambda: ask([QuantileGrid(ops.number(f.expr), size, is_linear) for f in fields]),
        )
        require_values(fields, grids)
        # Rounding could leave a quantile a last bit below the one before it.
        rising = (np.maximum.accumulate(grid.quantiles[0]) for grid in grids)
        columns: dict[str, Values] = {}
        for field, quantiles in zip(fields, rising, strict=True):
            columns[field.name] = {"quantiles": pa.array(quantiles)}
            if self._needs_exact_ends(quantiles):
                columns[field.name]["exact_ends"] = True
        return Learned(columns)

    def _needs_exact_ends(self, quantiles: np.ndarray) -> bool:
        """Whether the values are so small that `_with_ends` would merge a quarter of them."""
        if self.output_distribution == "uniform" or self.fixed_margin:
            return False
        distinct = np.unique(quantiles)
        gaps = np.array([distinct - distinct[0], distinct[-1] - distinct])
        is_merged = (gaps > engine_error(distinct)) & (gaps < LEAST_TAIL)
        return bool(4 * is_merged.any(axis=0).sum() > len(distinct))

    def outputs(self, field: Field, values: Values) -> list[Field]:
        quantiles = values["quantiles"].to_numpy()
        curve = _curve_with_wide_ties if field.expr.is_approximate else _curve
        share: Expr = Interpolation(field.expr, *curve(quantiles))
        if self.output_distribution == "uniform":
            return [self.output(field, share)]
        if not values.get("exact_ends"):
            share = _with_ends(share, field.expr, quantiles[[0, -1]], (0, 1))
        return [self.output(field, NormalQuantile(share))]

    def undo(self, value: Expr, values: Values) -> Expr:
        quantiles = values["quantiles"].to_numpy()
        levels = np.linspace(0, 1, len(quantiles))
        if self.output_distribution == "uniform":
            return Interpolation(value, levels, quantiles)
        share = normal_share(value)
        restored = Interpolation(share, levels, quantiles)
        return _with_ends(restored, share, (0, 1), quantiles[[0, -1]])

    def identity(self, learned: Learned) -> Any:
        return {
            name: _landmarks(values["quantiles"].to_numpy()) + [True] * ("exact_ends" in values)
            for name, values in learned.columns.items()
        }


def _curve(quantiles: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The points to interpolate between. A tied value takes the middle of its levels."""
    levels, tied = np.linspace(0, 1, len(quantiles)), quantiles[1:][np.diff(quantiles) == 0]
    if not len(tied):
        return quantiles, levels
    # The curve jumps at a tie, so it needs a point just before it and one just after.
    xs = np.union1d(quantiles, np.nextafter(tied, [[-np.inf], [np.inf]]))
    first, after = (np.searchsorted(quantiles, xs, side) for side in ("left", "right"))
    low, high = (after - 1).clip(0), first.clip(0, len(quantiles) - 1)
    gaps = quantiles[high] - quantiles[low]
    share = np.where(gaps > 0, (xs - quantiles[low]) / np.where(gaps > 0, gaps, 1), 0.5)
    ys = levels[low] + share * (levels[high] - levels[low])
    return xs, np.where(xs <= quantiles[0], 0, np.where(xs >= quantiles[-1], 1, ys))


def _curve_with_wide_ties(quantiles: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """`_curve`, made level around each tie, for a value that engines compute slightly apart."""
    xs, ys = _curve(quantiles)
    distinct, counts = np.unique(quantiles, return_counts=True)
    tied, error = distinct[counts > 1], engine_error(distinct)[counts > 1]
    # Of ties that are within each other's error, the first stands for all.
    is_apart = (np.diff(tied, prepend=-np.inf) > 4 * error) & (error > 0)
    tied, error = tied[is_apart, None], error[is_apart, None]
    around = (tied + error * [-2, -1, 1, 2]).ravel()
    levels = np.interp((tied + error * [-2, 0, 0, 2]).ravel(), xs, ys)
    # Each tie has four new points, and the old points between those give way.
    is_outside = (np.searchsorted(around, xs) % 4 == 0) & ~np.isin(xs, around)
    xs, ys = np.append(xs[is_outside], around), np.append(ys[is_outside], levels)
    return np.sort(xs), ys[np.argsort(xs)]


def _with_ends(result: Expr, value: Expr, ends: Any, results: Any) -> Expr:
    """As in scikit-learn, a value within `LEAST_TAIL` of an end gives what that end gives."""
    is_low = ops.less(ops.subtract(value, LEAST_TAIL), float(ends[0]))
    is_high = ops.less(float(ends[1]), ops.add(value, LEAST_TAIL))
    low, high = map(nodes.Literal, results)
    return ops.choose(is_low, low, ops.choose(is_high, high, result))


def _landmarks(quantiles: np.ndarray) -> list[float]:
    """The ends, and a weighted sum of where the others lie between them.

    After a scaler, some of so many values would round differently in each fit.
    """
    spread = float(np.ptp(quantiles))
    shape = np.cos(np.arange(len(quantiles))) @ (quantiles - quantiles[0]) / (spread or 1)
    return [*without_noise(quantiles[[0, -1]].tolist(), spread), round(float(shape), 8)]
