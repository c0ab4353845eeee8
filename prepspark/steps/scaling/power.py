"""The Yeo-Johnson and Box-Cox transforms, and their inverses."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, Literal

from prepspark.columns.table import Field, Table
from prepspark.errors import PrepError, listed
from prepspark.expr import nodes, ops, types
from prepspark.expr.lookup import Required
from prepspark.expr.nodes import Expr
from prepspark.options import boolean, one_of, option
from prepspark.stats.base import Ask, NotYet
from prepspark.stats.moments import Moments, MomentValues
from prepspark.stats.power import BestPower, Span
from prepspark.steps.base import ColumnStep
from prepspark.steps.checks import require_values
from prepspark.steps.learned import SPREAD, Learned, Values
from prepspark.steps.registry import register
from prepspark.steps.rounding import deviation, without_noise

_REMEDY = "Use method='yeo-johnson', which takes any number."
# In place of a power of 0, this gives the logarithm to the last bit, by the formula for any power.
_NEARLY_ZERO = 2.0**-70


@register("power_transformer")
@dataclass(frozen=True, repr=False)
class PowerTransformer(ColumnStep):
    """Raise each column to the power, lambda, that makes it most nearly normal.

    Parameters
    ----------
    columns : str, list of str or Selector, optional
        By default, the numeric features.
    method : {"yeo-johnson", "box-cox"}, default "yeo-johnson"
        Box-Cox takes only numbers above 0. Any other is an error, in a fit or a transform.
    standardize : bool, default True
        Give the result a mean of 0 and a variance of 1.
    suffix : str, optional
        Keep each column, and add the result as `<column><suffix>`.

    Examples
    --------
    >>> model = prep.PowerTransformer(method="box-cox").fit(pd.DataFrame({"x": [1, 10, 100]}))
    >>> model.steps[0].summary()["lambda"].tolist()
    [0.0]
    >>> round(model.transform_row({"x": 1000})["x"], 3)
    2.449
    """

    method: Literal["yeo-johnson", "box-cox"] = option(
        "yeo-johnson", one_of("yeo-johnson", "box-cox")
    )
    standardize: bool = option(True, boolean)

    summary_columns = ("lambda",)

    def learn(self, fields: Sequence[Field], table: Table, ask: Ask) -> Learned:
        moments = ask([Moments(ops.number(field.expr)) for field in fields])
        require_values(fields, moments)
        pairs = list(zip(fields, moments, strict=True))
        if self.method == "box-cox" and (wrong := [f.name for f, m in pairs if m.minimum <= 0]):
            raise PrepError(
                f"Box-Cox needs numbers above 0, and {listed(wrong)} has others. {_REMEDY}"
            )
        learned = NotYet.together(*(partial(self._learn_one, *pair, ask) for pair in pairs))
        return Learned({f.name: values for f, values in zip(fields, learned, strict=True)})

    def _learn_one(self, field: Field, moments: MomentValues, ask: Ask) -> Values:
        span = Span(float(moments.minimum[0]), float(moments.maximum[0]), self.method == "box-cox")
        spread = float(deviation(moments)[0])
        values = {"lambda": 1.0, "origin": float(span.is_box_cox), "mean": 0.0, "scale": 1.0}
        if span.is_box_cox and math.isinf(span.high / span.low):
            raise PrepError(f"the range of {field.name!r} is too wide for Box-Cox. {_REMEDY}")
        if spread:
            [values["lambda"]] = ask([BestPower(ops.number(field.expr), span)])
        if self.standardize:
            # Standardizing cancels the choice of origin, and this one keeps the most digits.
            values["origin"] = span.origin if spread else values["origin"]
            [result] = ask([Moments(self._powered(field.expr, values))])
            values |= {"mean": result.mean[0], "scale": deviation(result)[0] or 1.0}
        return values | {SPREAD: spread}

    def apply(self, table: Table, learned: Learned) -> Table:
        outputs = {}
        for field in table.get(learned.columns):
            values = learned.columns[field.name]
            result = self._powered(field.expr, values)
            result = ops.divide(ops.subtract(result, values["mean"]), values["scale"])
            if self.method == "box-cox" and table.checks_values:
                result = self._of_positive(result, field, table.rows)
            outputs[field.name] = [self.output(field, result)]
        return table.replacing(outputs)

    def _of_positive(self, result: Expr, field: Field, rows: Expr | None) -> Expr:
        value = ops.number(field.expr)
        is_wrong = ops.both(
            ops.negate(ops.less(0, value)), rows or nodes.Literal(True, types.BOOLEAN)
        )
        start = f"{self._name}: Box-Cox needs numbers above 0, and {field.name!r} has "
        return Required(result, value, is_wrong, (start, f". {_REMEDY}"))

    def _powered(self, value: Expr, values: Values) -> Expr:
        if self.method == "box-cox":
            return _raised(ops.ln(ops.divide(value, values["origin"])), values["lambda"])
        return _yeo_johnson(ops.number(value), values["lambda"], values["origin"])

    def undo(self, value: Expr, values: Values) -> Expr:
        value = ops.add(ops.multiply(value, values["scale"]), values["mean"])
        if self.method == "box-cox":
            return ops.multiply(ops.exp(_lowered(value, values["lambda"])), values["origin"])
        return _from_yeo_johnson(value, values["lambda"], values["origin"])

    def identity(self, learned: Learned) -> Any:
        return {
            name: [
                values["lambda"],
                without_noise(values["origin"], values[SPREAD]),
                without_noise([values["mean"], values["scale"]], values["scale"]),
            ]
            for name, values in learned.columns.items()
        }


def _raised(log: Expr, power: float) -> Expr:
    """(x ** power - 1) / power, from the logarithm of x."""
    power = power or _NEARLY_ZERO
    return ops.divide(ops.expm1(ops.multiply(log, power)), power)


def _lowered(value: Expr, power: float) -> Expr:
    """The inverse of `_raised`."""
    power = power or _NEARLY_ZERO
    return ops.divide(ops.log1p(ops.multiply(value, power)), power)


def _negated(value: Expr) -> Expr:
    return ops.multiply(value, -1)


def _at_zero(power: float, origin: float) -> tuple[float, float]:
    """The transform's value at 0, and its slope there."""
    power = power or _NEARLY_ZERO
    exponent = -power * math.log1p(origin)
    return math.expm1(exponent) / power, math.exp(exponent)


def _yeo_johnson(value: Expr, power: float, origin: float) -> Expr:
    """The transform, shifted to be 0 at `origin` and divided by (1 + origin) ** power."""
    if origin < 0:
        return _negated(_yeo_johnson(_negated(value), 2 - power, -origin))
    if power == 1:
        return ops.divide(ops.subtract(value, origin), 1 + origin)
    level, slope = _at_zero(power, origin)
    # Each row takes the constants of its side of 0, so that one logarithm serves both sides.
    either = partial(ops.choose, ops.less(value, 0))
    above, below = power or _NEARLY_ZERO, 2 - power or _NEARLY_ZERO
    log = ops.log1p(either(_negated(value), ops.divide(ops.subtract(value, origin), 1 + origin)))
    growth = ops.expm1(ops.multiply(log, either(nodes.Literal(below), nodes.Literal(above))))
    return either(ops.add(ops.multiply(growth, -slope / below), level), ops.divide(growth, above))


def _from_yeo_johnson(value: Expr, power: float, origin: float) -> Expr:
    if origin < 0:
        return _negated(_from_yeo_johnson(_negated(value), 2 - power, -origin))
    if power == 1:
        return ops.add(ops.multiply(value, 1 + origin), origin)
    level, slope = _at_zero(power, origin)
    above = ops.add(ops.multiply(ops.expm1(_lowered(value, power)), 1 + origin), origin)
    below = ops.expm1(_lowered(ops.divide(ops.subtract(value, level), -slope), 2 - power))
    return ops.choose(ops.less(value, level), _negated(below), above)
