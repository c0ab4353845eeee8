"""Nodes that only Spark SQL can write, in terms of simpler ones that give the same values."""

from __future__ import annotations

import numpy as np
import pyarrow as pa

from prepspark.expr import linear, normal, ops, powers
from prepspark.expr.basic import Apply
from prepspark.expr.curves import Interpolation, Polynomial
from prepspark.expr.lookup import Take
from prepspark.expr.nodes import Expr
from prepspark.expr.types import DOUBLE


class WeightedSum(Expr):
    """One output of a matrix product. As one node it takes one column, and not one a term."""

    def __init__(self, values: tuple[Expr, ...], weights: list[float]) -> None:
        super().__init__(DOUBLE, values, weights)
        self.weights = weights


def rewritten(node: Expr) -> Expr | None:
    """What to write in a node's place, if it has no form of its own."""
    match node:
        case linear.Element(args=[linear.MatrixProduct() as product]):
            return ops.finite(WeightedSum(product.args, product.weights[:, node.index].tolist()))
        case Interpolation():
            return _interpolated(node.args[0], *node.points)
        case normal.NormalQuantile():
            return _normal_quantile(node.args[0])
        case powers.TwoBranches(args=[value]):
            below, above = _branch(value, node.below), _branch(value, node.above)
            return ops.choose(ops.less(value, node.joint), below, above)
    return None


def _interpolated(value: Expr, xs: np.ndarray, ys: np.ndarray) -> Expr:
    value = ops.clip(value, xs[0], xs[-1])
    piece = ops.bucket(value, xs[1:].tolist())
    # A level piece after the last point lets that point be read like any other.
    x, y, width, rise = (
        Take(piece, pa.array(table))
        for table in (xs, ys, np.append(np.diff(xs), 1), np.append(np.diff(ys), 0))
    )
    return ops.add(y, ops.multiply(ops.divide(ops.subtract(value, x), width), rise))


def _branch(value: Expr, branch: powers.Branch) -> Expr:
    offset = ops.divide(ops.subtract(value, branch.origin), branch.width)
    # Not `ops.log1p`: an infinite logarithm can still give a finite result.
    curve = ops.expm1(ops.multiply(Apply("log1p", DOUBLE, offset), branch.power))
    return ops.add(ops.multiply(curve, branch.height), branch.level)


def _normal_quantile(share: Expr) -> Expr:
    share = ops.clip(share, normal.LEAST_SHARE, 1 - normal.LEAST_SHARE)
    offset = ops.subtract(share, 0.5)
    near = ops.subtract(0.180625, ops.square(offset))
    far = ops.subtract(
        ops.sqrt(ops.absolute(ops.ln(ops.least(share, ops.subtract(1, share))))), 1.6
    )
    centre = ops.multiply(Polynomial(near, normal.CENTRE_ABOVE), offset)
    tail = ops.multiply(Polynomial(far, normal.TAIL_ABOVE), Apply("sign", DOUBLE, offset))
    return ops.choose(
        ops.less(0.425, ops.absolute(offset)),
        ops.divide(tail, Polynomial(far, normal.TAIL_BELOW)),
        ops.divide(centre, Polynomial(near, normal.CENTRE_BELOW)),
    )
