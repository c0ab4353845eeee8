"""A curve that is one power function below a point and another above it, as Yeo-Johnson's is."""

from __future__ import annotations

import math
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from prepspark.expr import literals, ops
from prepspark.expr.basic import Apply
from prepspark.expr.nodes import Constant, Expr
from prepspark.expr.operations.doubles import LARGEST_EXPONENT
from prepspark.expr.types import DOUBLE


class Branch(NamedTuple):
    """level + height * ((1 + (x - origin) / width) ** power - 1), for a power that is not 0."""

    origin: float
    width: float
    power: float
    height: float
    level: float

    def inverse(self) -> Branch:
        return Branch(self.level, self.height, 1 / self.power, self.width, self.origin)

    def mirrored(self) -> Branch:
        """The function -f(-x)."""
        return Branch(-self.origin, -self.width, self.power, -self.height, -self.level)

    def of(self, x: float) -> float:
        offset = (x - self.origin) / self.width
        if offset <= -1 or (exponent := math.log1p(offset) * self.power) > LARGEST_EXPONENT:
            return math.nan
        return math.expm1(exponent) * self.height + self.level

    def of_array(self, x: np.ndarray) -> np.ndarray:
        offsets = (x - self.origin) / self.width
        offsets[offsets <= -1] = np.nan
        return np.expm1(np.log1p(offsets) * self.power) * self.height + self.level

    def sql(self, x: str) -> str:
        origin, width, power, height, level = (literals.scalar(each, DOUBLE) for each in self)
        return f"expm1(log1p(({x} - {origin}) / {width}) * {power}) * {height} + {level}"

    def of_expr(self, x: Expr) -> Expr:
        offset = ops.divide(ops.subtract(x, self.origin), self.width)
        # Not `ops.log1p`: an infinite logarithm can still give a finite result.
        curve = ops.expm1(ops.multiply(Apply("log1p", DOUBLE, offset), self.power))
        return ops.add(ops.multiply(curve, self.height), self.level)


def two_branches(value: Expr, below: Branch, joint: float, above: Branch) -> Expr:
    """The curve's value; missing where that overflows or is no real number."""
    return Apply("finite", DOUBLE, TwoBranches(value, below, joint, above), nullable=True)


class TwoBranches(Expr):
    """One node, so that a row pays for one branch, and Spark plans two layers and not ten."""

    repeats_args = True
    is_approximate = True
    planning_cost = 30

    def __init__(self, value: Expr, below: Branch, joint: float, above: Branch) -> None:
        super().__init__(DOUBLE, [ops.number(value)], below, joint, above)
        self.below, self.joint, self.above = below, joint, above

    def sql(self, *args: str) -> str:
        [x], joint = args, literals.scalar(self.joint, DOUBLE)
        return f"IF({x} < {joint}, {self.below.sql(x)}, {self.above.sql(x)})"

    def arrow(self, *args: Any) -> pa.Array:
        values = args[0].to_numpy(zero_copy_only=False)
        is_below = values < self.joint
        with np.errstate(all="ignore"):
            if not is_below.any():
                return pa.array(self.above.of_array(values))
            results = np.empty(len(values))
            for branch, chosen in ((self.below, is_below), (self.above, ~is_below)):
                rows = np.flatnonzero(chosen)
                results[rows] = branch.of_array(values[rows])
        return pa.array(results)

    def python(self, constant: Constant, *args: str) -> str:
        [x], below, above = args, constant(self.below.of), constant(self.above.of)
        return f"{below}({x}) if {x} < {constant(self.joint)} else {above}({x})"

    def simplified(self) -> Expr:
        [x] = self.args
        return ops.choose(ops.less(x, self.joint), self.below.of_expr(x), self.above.of_expr(x))
