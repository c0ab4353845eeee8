"""Judges whether expressions are too much for Spark SQL, so that Arrow must evaluate them.

Spark parses and analyses every operation and constant, and compiles them for each stage. A weight
of 1 stands for one plain operation, which takes it about a millisecond.
"""

from __future__ import annotations

from collections.abc import Iterable

from prepspark.backends.sql import LARGEST_LITERAL
from prepspark.expr.basic import Apply, Bucket, Indicator
from prepspark.expr.curves import Interpolation, Polynomial
from prepspark.expr.linear import MatrixProduct
from prepspark.expr.lookup import Position, Take
from prepspark.expr.nodes import Expr, walk
from prepspark.expr.powers import TwoBranches

# SQL needs no Python on the executors, which is worth some seconds of planning.
_MOST_WEIGHT = 16_000
_CONSTANTS_PER_OPERATION = 100
_OPERATIONS_PER_LOOKUP = 20
_OPERATIONS_PER_POWER = 30
# Spark interprets a loop for every row, so these give way to Arrow long before planning is slow.
_MOST_CURVES = 32
_MOST_PRODUCTS = 4_000


def is_heavy(exprs: Iterable[Expr]) -> bool:
    return sum(map(_weight, walk(exprs))) > _MOST_WEIGHT


def _weight(node: Expr) -> float:
    match node:
        case Interpolation():
            return _MOST_WEIGHT / _MOST_CURVES
        case MatrixProduct():
            return _MOST_WEIGHT / _MOST_PRODUCTS * node.weights.size
        case Position():
            return _OPERATIONS_PER_LOOKUP + _table_weight(len(node.keys))
        case Take():
            return 1 + _table_weight(len(node.values))
        case TwoBranches():
            return _OPERATIONS_PER_POWER
        case Polynomial():
            return len(node.coefficients)
        case Bucket():
            return len(node.edges)
        case Apply(setting=frozenset() as members):
            return len(members)
        case Indicator():  # an output column costs Spark as much when Arrow has computed it
            return 0
    return 1 if node.args else 0


def _table_weight(length: int) -> float:
    """A longer table than fits a literal is joined, which keeps it out of the plan."""
    return min(length, LARGEST_LITERAL) / _CONSTANTS_PER_OPERATION
