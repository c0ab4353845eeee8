"""A matrix times a vector of numbers, as one node however large the matrix is.

Every engine adds the terms in the same order, so all give the same bits: one by one within each
block of terms, and then block by block. One long chain would overflow Spark's stack. BLAS is not
used, because its order and its rounding depend on the processor and on a row's place in its batch.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from functools import cache
from typing import Any

import numpy as np
import pyarrow as pa

from prepspark.expr import literals, ops
from prepspark.expr.nodes import MOST_PLANNING_COST, Constant, Expr, digest
from prepspark.expr.types import DOUBLE

_TERMS_PER_BLOCK = 32
_CELLS_IN_CACHE = 2**15
_LEAST_ROWS_AT_ONCE = 256
# Spark interprets the loop for every row, so Arrow takes over long before planning is slow.
_MOST_WEIGHTS_IN_SQL = 4_000


def linear_map(values: Sequence[Expr], weights: np.ndarray) -> list[Expr]:
    """`values @ weights`, which is missing where any value is, or where it overflows."""
    product = MatrixProduct(values, weights)
    return [Element(product, index) for index in range(weights.shape[1])]


def doubles_sql(matrix: np.ndarray) -> str:
    """A matrix of finite numbers as an array of arrays, in one string that Spark parses once."""
    packed = literals.string(literals.compact_json(matrix.tolist()))
    return literals.parsed_array(packed, "array<double>")


class MatrixProduct(Expr):
    """All the outputs of a linear map. In Arrow its value is a NumPy array, [output, row]."""

    repeats_args = True

    def __init__(self, values: Sequence[Expr], weights: np.ndarray) -> None:
        self.weights = np.ascontiguousarray(weights, float)
        identity = digest(pa.array(self.weights.ravel()))
        super().__init__(pa.list_(DOUBLE), [ops.number(value) for value in values], identity)

    def sql(self, *args: str) -> str:
        # A loop over the outputs keeps the plan's size to that of the inputs.
        terms = [f"{arg} * _w[{at}]" for at, arg in enumerate(args)]
        total = " + ".join(f"({' + '.join(terms[block])})" for block in blocks(len(terms)))
        products = f"transform({doubles_sql(self.weights.T)}, _w -> {total})"
        # Spark would move an argument that is written only once into the loop.
        return f"IF(exists(array({', '.join(args)}), _x -> _x IS NULL), NULL, {products})"

    def arrow(self, *args: Any) -> np.ndarray:
        columns = [arg.to_numpy(zero_copy_only=False) for arg in args]
        result = np.empty((self.weights.shape[1], len(columns[0])))
        step = max(_CELLS_IN_CACHE // max(len(result), _TERMS_PER_BLOCK), _LEAST_ROWS_AT_ONCE)
        for start in range(0, result.shape[1], step):
            rows = slice(start, start + step)
            result[:, rows] = _product(self.weights, np.array([each[rows] for each in columns]))
        return result

    def python(self, constant: Constant, *args: str) -> str:
        return f"{constant(self._of_row)}([{', '.join(args)}])"

    @property
    def planning_cost(self) -> float:
        return MOST_PLANNING_COST / _MOST_WEIGHTS_IN_SQL * self.weights.size

    def _of_row(self, values: list[float]) -> list[float]:
        return _product(self.weights, np.array(values)[:, None])[:, 0].tolist()


class Element(Expr):
    """One output of a `MatrixProduct`."""

    finite = True
    repeats_args = True

    def __init__(self, product: MatrixProduct, index: int) -> None:
        super().__init__(DOUBLE, [product], index)
        self.product, self.index, self.nullable = product, index, True

    def sql(self, *args: str) -> str:
        value = f"{args[0]}[{self.index}]"
        return f"IF(abs({value}) < {literals.scalar(math.inf, DOUBLE)}, {value}, NULL)"

    def arrow(self, *args: Any) -> pa.Array:
        values = args[0][self.index]
        is_finite = np.isfinite(values)
        return pa.array(values, mask=None if is_finite.all() else ~is_finite)

    def python(self, constant: Constant, *args: str) -> str:
        value = f"{args[0]}[{self.index}]"
        return f"{value} if {constant(math.isfinite)}({value}) else None"

    def simplified(self) -> Expr:
        weights = self.product.weights[:, self.index].tolist()
        return ops.finite(WeightedSum(self.product.args, weights))


class WeightedSum(Expr):
    """An `Element` for the other SQL dialects. As one node, it needs no column for each term."""

    def __init__(self, values: Sequence[Expr], weights: list[float]) -> None:
        super().__init__(DOUBLE, values, weights)
        self.weights = weights


def blocks(terms: int) -> list[slice]:
    return [slice(at, at + _TERMS_PER_BLOCK) for at in range(0, terms, _TERMS_PER_BLOCK)]


def _product(weights: np.ndarray, values: np.ndarray) -> np.ndarray:
    """[output, row], from weights [term, output] and values [term, row]."""
    # With one output and one row, `einsum` takes a dot product, which adds in another order.
    is_dot = weights.shape[1] == values.shape[1] == 1
    multiply = _by_einsum if _einsum_adds_in_order() and not is_dot else _term_by_term
    first, *others = blocks(len(weights))
    with np.errstate(all="ignore"):
        total = multiply(weights[first], values[first])
        for block in others:
            total += multiply(weights[block], values[block])
    return total


def _term_by_term(weights: np.ndarray, values: np.ndarray) -> np.ndarray:
    total = weights[0, :, None] * values[0]
    for weight, value in zip(weights[1:], values[1:], strict=True):
        total += weight[:, None] * value
    return total


def _by_einsum(weights: np.ndarray, values: np.ndarray) -> np.ndarray:
    return np.einsum("to,tr->or", weights, values)


@cache
def _einsum_adds_in_order() -> bool:
    """`einsum` is several times faster, but some builds of it fuse a product with its sum."""
    numbers = np.sin(np.arange(_TERMS_PER_BLOCK * 67.0)).reshape(_TERMS_PER_BLOCK, -1)
    wide, narrow = numbers, numbers[:, :1].copy()
    pairs = [(wide, wide), (wide, narrow), (narrow, wide)]
    return all(np.array_equal(_by_einsum(*pair), _term_by_term(*pair)) for pair in pairs)
