from __future__ import annotations

import typing
from dataclasses import dataclass
from typing import get_args

from prepspark.columns.table import Table
from prepspark.expr import ops
from prepspark.expr.nodes import Literal
from prepspark.options import one_of, option
from prepspark.steps.base import ColumnStep
from prepspark.steps.learned import Learned
from prepspark.steps.registry import register

Norm = typing.Literal["l2", "l1", "max"]


@register("normalizer")
@dataclass(frozen=True, repr=False)
class Normalizer(ColumnStep):
    """Scale each row to unit norm across `columns`, skipping nulls. A row of zeros stays so.

    Parameters
    ----------
    columns : str, list of str or Selector, optional
        By default, `numeric()`.
    norm : {"l2", "l1", "max"}, default "l2"
        How a row's length is measured.
    suffix : str, optional
        Keep each column, and add the result as `<column><suffix>`.

    Examples
    --------
    >>> df = pd.DataFrame({"a": [3], "b": [4]})
    >>> prep.Normalizer().fit_transform(df)
         a    b
    0  0.6  0.8
    """

    norm: Norm = option("l2", one_of(*get_args(Norm)))

    def apply(self, table: Table, learned: Learned) -> Table:
        fields = table.get(learned.columns)
        values = [ops.coalesce(ops.number(field.expr), Literal(0)) for field in fields]
        if self.norm == "l2":
            norm = ops.sqrt(ops.total([ops.square(x) for x in values]))
        else:
            sizes = [ops.absolute(x) for x in values]
            norm = ops.total(sizes) if self.norm == "l1" else ops.balanced(ops.greatest, sizes)
        divisor = ops.choose(ops.equal(norm, 0), Literal(1), norm)
        return table.replacing(
            {f.name: [self.output(f, ops.divide(f.expr, divisor))] for f in fields}
        )
