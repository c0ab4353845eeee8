"""Formulas: Spark SQL text is parsed into a tree, and a tree is built into an expression."""

from __future__ import annotations

from collections.abc import Mapping

from prepspark.errors import PrepError, suggestion
from prepspark.expr.formulas.build import build
from prepspark.expr.formulas.names import CaseInsensitive
from prepspark.expr.formulas.parser import parse
from prepspark.expr.formulas.tree import names_in
from prepspark.expr.nodes import Expr


def expression_of(sql: str, columns: Mapping[str, Expr], time_zone: str = "UTC") -> Expr:
    """The expression that a formula's text stands for, or a PrepError if it is no formula.

    A condition is null where SQL's would be. It differs from Spark's own evaluation as any formula
    does: NaN and overflows are null, and decimals and floats are computed as doubles.
    """
    tree = parse(sql)
    named, read = CaseInsensitive(columns), {}
    for name in names_in(tree):
        if (value := named.get(name)) is None:
            raise PrepError(f"no column {name!r}. {suggestion(name, columns)}")
        read[name] = value
    return build(tree, read, {name: value.type for name, value in read.items()}, time_zone)
