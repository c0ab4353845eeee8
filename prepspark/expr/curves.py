"""Functions of one number that are given by a table of constants."""

from __future__ import annotations

from bisect import bisect_right
from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np
import pyarrow as pa

from prepspark.expr import literals, ops
from prepspark.expr.linear import doubles_sql
from prepspark.expr.lookup import Take
from prepspark.expr.nodes import MOST_PLANNING_COST, Constant, Expr, digest
from prepspark.expr.types import DOUBLE


class Interpolation(Expr):
    """Straight lines through two or more points whose `xs` rise, and level beyond the ends."""

    repeats_args = True
    finite = True
    # Spark interprets the search for every row, so Arrow takes over past 32 curves.
    planning_cost = MOST_PLANNING_COST / 32

    def __init__(self, value: Expr, xs: np.ndarray, ys: np.ndarray) -> None:
        self.points = np.array([xs, ys], float)
        super().__init__(DOUBLE, [ops.number(value)], digest(pa.array(self.points.ravel())))

    @property
    def jumps(self) -> np.ndarray:
        """Where the curve is a step: each point that has the nearest doubles as its neighbours."""
        xs = self.points[0]
        touches_next = np.nextafter(xs[:-1], np.inf) == xs[1:]
        return xs[1:-1][touches_next[:-1] & touches_next[1:]]

    def sql(self, *args: str) -> str:
        [x] = args
        # A binary search as a loop, so that the plan's size does not grow with the points.
        strides, segments = [0], self.points.shape[1] - 1
        while segments > 1:
            strides.insert(-1, segments // 2)
            segments -= segments // 2
        share = f"({x} - _p[0][_i]) / (_p[0][_i + 1] - _p[0][_i])"
        search = (
            f"aggregate(array({', '.join(map(str, strides[:-1] or strides))}), 0, "
            f"(_i, _s) -> IF(_p[0][_i + _s] <= {x}, _i + _s, _i), "
            f"_i -> _p[1][_i] + {share} * (_p[1][_i + 1] - _p[1][_i]))"
        )
        low, high, first, last = (
            literals.scalar(end, DOUBLE) for end in self.points[:, [0, -1]].ravel().tolist()
        )
        inside = f"transform(array({doubles_sql(self.points)}), _p -> {search})[0]"
        return f"IF({x} <= {low}, {first}, IF({x} >= {high}, {last}, {inside}))"

    def arrow(self, *args: Any) -> pa.Array:
        xs, ys, widths, rises = self._pieces()
        values = args[0].to_numpy(zero_copy_only=False).clip(xs[0], xs[-1])
        at = np.searchsorted(xs[1:], values, "right")
        return pa.array(ys[at] + (values - xs[at]) / widths[at] * rises[at], from_pandas=True)

    def python(self, constant: Constant, *args: str) -> str:
        return f"{constant(self._of_number)}({args[0]})"

    def simplified(self) -> Expr:
        xs = self.points[0]
        value = ops.clip(self.args[0], xs[0], xs[-1])
        piece = ops.bucket(value, xs[1:].tolist())
        x, y, width, rise = (Take(piece, pa.array(table)) for table in self._pieces())
        return ops.add(y, ops.multiply(ops.divide(ops.subtract(value, x), width), rise))

    def _pieces(self) -> tuple[np.ndarray, ...]:
        """Each line's starting x and y, its width and its rise."""
        xs, ys = self.points
        # A level piece after the last point lets that point be read like any other.
        return xs, ys, np.append(np.diff(xs), 1), np.append(np.diff(ys), 0)

    @cached_property
    def _lists(self) -> list[list[float]]:
        return self.points.tolist()

    def _of_number(self, x: float) -> float:
        xs, ys = self._lists
        at = bisect_right(xs, x) - 1
        if not 0 <= at < len(xs) - 1:
            return ys[max(at, 0)]
        return ys[at] + (x - xs[at]) / (xs[at + 1] - xs[at]) * (ys[at + 1] - ys[at])


class Polynomial(Expr):
    """By Horner's rule, highest power first. The value must be too small to overflow it."""

    repeats_args = True
    finite = True

    def __init__(self, value: Expr, coefficients: Sequence[float]) -> None:
        self.coefficients = [float(each) for each in coefficients]
        super().__init__(DOUBLE, [ops.number(value)], self.coefficients)

    def sql(self, *args: str) -> str:
        return horner_sql(args[0], self.coefficients)

    def arrow(self, *args: Any) -> pa.Array:
        values = args[0].to_numpy(zero_copy_only=False)
        return pa.array(np.polyval(self.coefficients, values), from_pandas=True)

    def python(self, constant: Constant, *args: str) -> str:
        return _horner(args[0], [constant(each) for each in self.coefficients])

    @property
    def planning_cost(self) -> float:
        return len(self.coefficients)


def horner_sql(value: str, coefficients: Sequence[float]) -> str:
    return _horner(value, [literals.scalar(each, DOUBLE) for each in coefficients])


def _horner(value: str, coefficients: Sequence[str]) -> str:
    text = coefficients[0]
    for coefficient in coefficients[1:]:
        text = f"({text} * {value} + {coefficient})"
    return text
