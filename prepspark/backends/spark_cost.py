"""Judges whether expressions are too costly as Spark SQL, so that Arrow must evaluate them.

Spark parses and analyses every operation and constant, and compiles them for each stage. Each node
gives its own `planning_cost`. A lookup's is found here, since it depends on whether the SQL back
end writes its table as a literal or joins it.
"""

from __future__ import annotations

from collections.abc import Iterable

from prepspark.backends.sql import LARGEST_LITERAL
from prepspark.expr.lookup import Position, Take
from prepspark.expr.nodes import MOST_PLANNING_COST, Expr, walk

_CONSTANTS_PER_OPERATION = 100
_OPERATIONS_PER_LOOKUP = 20


def is_heavy(exprs: Iterable[Expr]) -> bool:
    return sum(map(_cost, walk(exprs))) > MOST_PLANNING_COST


def _cost(node: Expr) -> float:
    if isinstance(node, Position):
        return _OPERATIONS_PER_LOOKUP + _table_cost(len(node.keys))
    if isinstance(node, Take):
        return 1 + _table_cost(len(node.values))
    return node.planning_cost


def _table_cost(length: int) -> float:
    """A table that is too long for a literal is joined, which keeps its values out of the plan."""
    return min(length, LARGEST_LITERAL) / _CONSTANTS_PER_OPERATION
