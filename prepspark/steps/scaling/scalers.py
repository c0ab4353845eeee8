"""The four column scalers."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np

from prepspark.columns.table import Field
from prepspark.expr import ops
from prepspark.expr.nodes import Expr
from prepspark.options import ascending, boolean, integer, option, real
from prepspark.stats.base import Statistic
from prepspark.stats.moments import MomentValues
from prepspark.stats.quantiles import Quantiles, QuantileValues
from prepspark.steps.registry import register
from prepspark.steps.rounding import deviation, distance
from prepspark.steps.scaling.affine import Affine


@register("standard_scaler")
@dataclass(frozen=True, repr=False)
class StandardScaler(Affine):
    """Centre each column on its mean, then divide by its standard deviation.

    Parameters
    ----------
    columns : str, list of str or Selector, optional
        By default, `numeric()`.
    with_mean : bool, default True
        Whether to subtract the mean.
    with_std : bool, default True
        Whether to divide. A constant column is divided by 1.
    ddof : int, default 0
        Taken from the number of rows in the variance. MLlib and pandas use 1.
    by : str or list of str, optional
        Learn for each group of these columns. A group that is new gets the overall values.
    suffix : str, optional
        Keep each column, and add the result as `<column><suffix>`.

    Examples
    --------
    >>> df = pd.DataFrame({"x": [10, 30]})
    >>> prep.StandardScaler().fit_transform(df)["x"].tolist()
    [-1.0, 1.0]
    """

    with_mean: bool = option(True, boolean)
    with_std: bool = option(True, boolean)
    ddof: int = option(0, integer(0))

    summary_columns = ("mean", "scale")

    @property
    def _shift(self) -> str | None:
        return "mean" if self.with_mean else None

    def _measure(self, stats: MomentValues) -> dict[str, Any]:
        scale = deviation(stats, self.ddof) if self.with_std else np.ones_like(stats.mean)
        return {"mean": stats.mean, "scale": scale}


@register("min_max_scaler")
@dataclass(frozen=True, repr=False)
class MinMaxScaler(Affine):
    """Map each column's training range onto `feature_range`.

    Parameters
    ----------
    columns : str, list of str or Selector, optional
        By default, `numeric()`.
    feature_range : (float, float), default (0, 1)
        Where the least and the greatest training values go.
    clip : bool, default False
        Hold new values inside that range.
    by : str or list of str, optional
        Learn for each group of these columns. A group that is new gets the overall values.
    suffix : str, optional
        Keep each column, and add the result as `<column><suffix>`.

    Examples
    --------
    >>> df = pd.DataFrame({"x": [10, 15, 30]})
    >>> prep.MinMaxScaler().fit_transform(df)["x"].tolist()
    [0.0, 0.25, 1.0]
    """

    feature_range: tuple[float, float] = option((0.0, 1.0), ascending(real(strict=True), 2))
    clip: bool = option(False, boolean)

    _divisor = "data_range"
    summary_columns = ("data_min", "data_max", "data_range")

    @property
    def _shift(self) -> str | None:
        return "data_min"

    def _measure(self, stats: MomentValues) -> dict[str, Any]:
        low, high = stats.minimum, stats.maximum
        return {"data_min": low, "data_max": high, "data_range": distance(low, high)}

    def _onto_range(self, scaled: Expr) -> Expr:
        low, high = self.feature_range
        value = ops.add(ops.multiply(scaled, high - low), low)
        return ops.clip(value, low, high) if self.clip else value

    def _from_range(self, value: Expr) -> Expr:
        low, high = self.feature_range
        return ops.divide(ops.subtract(value, low), high - low)


@register("max_abs_scaler")
@dataclass(frozen=True, repr=False)
class MaxAbsScaler(Affine):
    """Divide each column by its largest absolute value, so that zeros stay zeros.

    Parameters
    ----------
    columns : str, list of str or Selector, optional
        By default, `numeric()`.
    by : str or list of str, optional
        Learn for each group of these columns. A group that is new gets the overall values.
    suffix : str, optional
        Keep each column, and add the result as `<column><suffix>`.

    Examples
    --------
    >>> df = pd.DataFrame({"x": [0, 1, -4]})
    >>> prep.MaxAbsScaler().fit_transform(df)["x"].tolist()
    [0.0, 0.25, -1.0]
    """

    _divisor = "max_abs"
    summary_columns = ("max_abs",)

    def _measure(self, stats: MomentValues) -> dict[str, Any]:
        return {"max_abs": distance(0, np.maximum(np.abs(stats.minimum), np.abs(stats.maximum)))}


@register("robust_scaler")
@dataclass(frozen=True, repr=False)
class RobustScaler(Affine):
    """Centre each column on its median, then divide by the distance between two percentiles.

    Parameters
    ----------
    columns : str, list of str or Selector, optional
        By default, `numeric()`.
    quantile_range : (float, float), default (25, 75)
        The two percentiles.
    with_centering : bool, default True
        Whether to subtract the median.
    with_scaling : bool, default True
        Whether to divide. A distance of 0 divides by 1.
    by : str or list of str, optional
        Learn for each group of these columns. A group that is new gets the overall values.
    relative_error : float, optional
        Accept quantiles that are off by this share of the rows, which can save a pass. By
        default they are exact.
    suffix : str, optional
        Keep each column, and add the result as `<column><suffix>`.

    Examples
    --------
    >>> df = pd.DataFrame({"x": [1, 2, 9]})
    >>> prep.RobustScaler().fit_transform(df)["x"].tolist()
    [-0.25, 0.0, 1.75]
    """

    quantile_range: tuple[float, float] = option((25.0, 75.0), ascending(real(0, 100), 2))
    with_centering: bool = option(True, boolean)
    with_scaling: bool = option(True, boolean)
    relative_error: float | None = option(None, real(0, 1))

    summary_columns = ("center", "scale")

    @property
    def _shift(self) -> str | None:
        return "center"

    def _needs(self, field: Field, grouped: bool) -> Statistic:
        levels = (self.quantile_range[0] / 100, 0.5, self.quantile_range[1] / 100)
        return Quantiles(ops.number(field.expr), levels, relative_error=self.relative_error)

    def _measure(self, stats: QuantileValues) -> dict[str, Any]:
        low, median, high = stats.quantiles.T
        return {
            "center": median if self.with_centering else np.zeros_like(median),
            "scale": distance(low, high) if self.with_scaling else np.ones_like(median),
        }
