from __future__ import annotations

from dataclasses import dataclass

from prepspark.columns.table import Table
from prepspark.expr import ops
from prepspark.expr.nodes import Literal
from prepspark.options import one_of, option
from prepspark.steps.base import ColumnStep
from prepspark.steps.learned import Learned
from prepspark.steps.registry import register


@register("normalizer")
@dataclass(frozen=True, repr=False)
class Normalizer(ColumnStep):
    """Scale each row to unit norm across `columns`, skipping nulls. A row of zeros stays so."""

    norm: str = option("l2", one_of("l2", "l1", "max"))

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
