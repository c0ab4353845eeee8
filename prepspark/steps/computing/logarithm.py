from __future__ import annotations

from dataclasses import dataclass

from prepspark.columns.table import Field
from prepspark.expr import ops
from prepspark.expr.nodes import Expr
from prepspark.steps.base import ColumnStep
from prepspark.steps.learned import Values
from prepspark.steps.registry import register


@register("log1p")
@dataclass(frozen=True, repr=False)
class Log1p(ColumnStep):
    """Take ln(1 + x), which draws in a long tail. It is missing for -1 and below.

    On the target, `inverse_transform` turns predictions back into the target's units.

    Parameters
    ----------
    columns : str, list of str or Selector, optional
        By default `numeric()`.
    suffix : str, optional
        Keep each column as it is, and add the result after it as `<column><suffix>`.

    Examples
    --------
    >>> prices = pd.DataFrame({"price": [0, 99, 9_999]})
    >>> prep.Log1p().fit_transform(prices)["price"].round(2).tolist()
    [0.0, 4.61, 9.21]
    """

    def outputs(self, field: Field, values: Values) -> list[Field]:
        return [self.output(field, ops.log1p(field.expr))]

    def undo(self, value: Expr, values: Values) -> Expr:
        return ops.expm1(value)
