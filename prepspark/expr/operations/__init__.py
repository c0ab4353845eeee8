"""The table of operations. Each row has its Spark SQL, Arrow and Python forms side by side."""

from prepspark.expr.operations import doubles, integers, logic, strings, times
from prepspark.expr.operations.base import Op

OPERATIONS: dict[str, Op] = (
    doubles.OPERATIONS
    | integers.OPERATIONS
    | logic.OPERATIONS
    | strings.OPERATIONS
    | times.OPERATIONS
)
