"""Arithmetic, comparison and choice.

Conditions are never null: a comparison with a missing value is false. No result is NaN, which
engines compare and sort differently: what is undefined is null.
"""

from __future__ import annotations

import math
from bisect import bisect_right
from collections.abc import Callable, Sequence
from ctypes import c_float
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from prepspark.expr import types
from prepspark.expr.nodes import Column, Constant, Expr, Literal
from prepspark.expr.types import BOOLEAN, CODE, DOUBLE, FLAG


class Op(NamedTuple):
    sql: str
    arrow: Callable[..., Any]
    python: str
    null_in_null_out: bool = True
    repeats_args: bool = False


def _nan_to_null(values: pa.Array) -> pa.Array:
    is_nan = pc.is_nan(values)
    return pc.if_else(is_nan, None, values) if types.count_true(is_nan) else values


def _finite(values: pa.Array) -> pa.Array:
    is_finite = pc.is_finite(values)
    return pc.if_else(is_finite, values, None) if pc.all(is_finite).as_py() is False else values


def _by_numpy(function: np.ufunc) -> Callable[[pa.Array], pa.Array]:
    def apply(values: pa.Array) -> pa.Array:
        with np.errstate(all="ignore"):
            results = function(values.to_numpy(zero_copy_only=False))
        return pa.array(results, mask=~np.isfinite(results))

    return apply


def _power(base: float, exponent: float) -> float:
    try:
        return math.pow(base, exponent)
    except (OverflowError, ValueError):
        return math.nan


def _as_float(values: pa.Array) -> pa.Array:
    return values.cast(types.FLOAT, safe=False).cast(DOUBLE)


def _seven_digits(values: pa.Array) -> pa.Array:
    encoded = values.dictionary_encode()
    rounded = [float(format(value, ".6e")) for value in encoded.dictionary.to_pylist()]
    return pa.array(rounded, DOUBLE).take(encoded.indices)


def _comparison(symbol: str, compare: Callable[..., Any]) -> Op:
    return Op(
        f"coalesce({{0}} {symbol} {{1}}, false)",
        lambda left, right: compare(left, right).fill_null(False),
        f"{{0}} is not None and {{1}} is not None and {{0}} {symbol} {{1}}",
        null_in_null_out=False,
    )


_OPS = {
    "nan_to_null": Op("nanvl({0}, NULL)", _nan_to_null, "{0}"),
    "defined": Op("nanvl({0}, NULL)", _nan_to_null, "{0} if {0} == {0} else None"),
    "as_float": Op("double(float({0}))", _as_float, "c_float({0}).value"),
    "seven_digits": Op(
        "try_cast(format_string('%.6e', {0}) AS double)", _seven_digits, "float(format({0}, '.6e'))"
    ),
    "add": Op("({0} + {1})", pc.add, "{0} + {1}"),
    "subtract": Op("({0} - {1})", pc.subtract, "{0} - {1}"),
    "multiply": Op("({0} * {1})", pc.multiply, "{0} * {1}"),
    "divide": Op("({0} / {1})", pc.divide, "{0} / {1}"),
    "abs": Op("abs({0})", pc.abs, "abs({0})"),
    "square": Op("power({0}, 2D)", lambda values: pc.multiply(values, values), "{0} * {0}"),
    "sqrt": Op("sqrt({0})", pc.sqrt, "sqrt({0})"),
    "finite": Op(
        "IF(abs({0}) <= 1.7976931348623157e308D, {0}, NULL)",
        _finite,
        "{0} if isfinite({0}) else None",
        repeats_args=True,
    ),
    "exp": Op("exp({0})", _by_numpy(np.exp), "exp({0}) if {0} <= 709.782712893384 else inf"),
    "expm1": Op(
        "expm1({0})", _by_numpy(np.expm1), "expm1({0}) if {0} <= 709.782712893384 else inf"
    ),
    "ln": Op("ln({0})", _by_numpy(np.log), "log({0}) if {0} > 0 else inf"),
    "log1p": Op("log1p({0})", _by_numpy(np.log1p), "log1p({0}) if {0} > -1 else inf"),
    "power": Op("power({0}, {1})", pc.power, "power({0}, {1})"),
    "round": Op("rint({0})", pc.round, "round({0}, 0)"),
    "greatest": Op("greatest({0}, {1})", pc.max_element_wise, "max({0}, {1})"),
    "less": _comparison("<", pc.less),
    "equal": _comparison("==", pc.equal),
    "both": Op("({0} AND {1})", pc.and_, "{0} and {1}"),
    "not": Op("(NOT {0})", pc.invert, "not {0}"),
    "is_null": Op("({0} IS NULL)", pc.is_null, "{0} is None", False),
    "choose": Op("IF({0}, {1}, {2})", pc.if_else, "{1} if {0} else {2}", False),
    "coalesce": Op("coalesce({0}, {1})", pc.coalesce, "{1} if {0} is None else {0}", False),
}
PYTHON_GLOBALS = {
    "c_float": c_float,
    "power": _power,
    **{
        name: getattr(math, name)
        for name in ("exp", "expm1", "inf", "isfinite", "log", "log1p", "sqrt")
    },
}


class Apply(Expr):
    """One of the operations in `_OPS`."""

    needs_arrays = False

    def __init__(
        self, op: str, dtype: pa.DataType, *args: Expr, nullable: bool | None = None
    ) -> None:
        super().__init__(dtype, args, op)
        self.op = op
        self.null_in_null_out = _OPS[op].null_in_null_out
        self.repeats_args = _OPS[op].repeats_args
        self.finite = op == "coalesce" and all(arg.finite for arg in args)
        if nullable is not None:
            self.nullable = nullable

    def sql(self, *args: str) -> str:
        return _OPS[self.op].sql.format(*args)

    def arrow(self, *args: Any) -> Any:
        return _OPS[self.op].arrow(*args)

    def python(self, constant: Constant, *args: str) -> str:
        return _OPS[self.op].python.format(*args)


class Cast(Expr):
    """A number or a boolean as a double, or as a small integer."""

    def __init__(self, value: Expr, dtype: pa.DataType) -> None:
        super().__init__(dtype, [value])

    def sql(self, *args: str) -> str:
        return f"CAST({args[0]} AS {types.sql_name(self.type)})"

    def arrow(self, *args: Any) -> pa.Array:
        return types.cast(args[0], self.type)

    def python(self, constant: Constant, *args: str) -> str:
        return f"{'float' if self.type == DOUBLE else 'int'}({args[0]})"


class Indicator(Expr):
    """1 where a code, which is never null, equals `slot`; else 0. One one-hot column."""

    def __init__(self, code: Expr, slot: int) -> None:
        super().__init__(FLAG, [code], slot)
        self.slot = slot

    def sql(self, *args: str) -> str:
        return f"CAST({args[0]} = {self.slot} AS tinyint)"

    def arrow(self, *args: Any) -> pa.Array:
        return pa.array((args[0].to_numpy() == self.slot).view(np.int8))

    def python(self, constant: Constant, *args: str) -> str:
        return f"1 if {args[0]} == {self.slot} else 0"


class Bucket(Expr):
    """How many of the ascending `edges` a number has reached."""

    repeats_args = True

    def __init__(self, value: Expr, edges: Sequence[float]) -> None:
        self.edges = [float(edge) for edge in edges]
        super().__init__(CODE, [_number_or_nan(value)], self.edges)

    def sql(self, *args: str) -> str:
        def search(low: int, high: int) -> str:
            if low == len(self.edges):  # null and NaN are below no edge, so they come here too
                return f"IF({args[0]} <= {Literal(math.inf).sql()}, {low}, NULL)"
            if low == high:
                return str(low)
            middle = (low + high) // 2
            test = f"{args[0]} < {Literal(self.edges[middle]).sql()}"
            return f"IF({test}, {search(low, middle)}, {search(middle + 1, high)})"

        return search(0, len(self.edges))

    def arrow(self, *args: Any) -> pa.Array:
        values = args[0].to_numpy(zero_copy_only=False)
        buckets = np.searchsorted(self.edges, values, side="right").astype(np.int32)
        return pa.array(buckets, mask=np.isnan(values))

    def python(self, constant: Constant, *args: str) -> str:
        return f"{constant(bisect_right)}({constant(self.edges)}, {args[0]})"


def clean(value: Expr) -> Expr:
    """The value, with NaN as null. Only an input column can hold NaN."""
    if isinstance(value, Column) and pa.types.is_floating(value.type):
        return Apply("nan_to_null", DOUBLE, value if value.type == DOUBLE else Cast(value, DOUBLE))
    return value


def number(value: Expr | float) -> Expr:
    """The value as a double, null where it is missing."""
    if not isinstance(value, Expr):
        return Literal(value)
    value = clean(value)
    return value if value.type == DOUBLE else Cast(value, DOUBLE)


def _number_or_nan(value: Expr) -> Expr:
    """For a node that takes NaN for missing anyway, so an input need not be cleaned first."""
    return value if isinstance(value, Column) and value.type == DOUBLE else number(value)


def _arithmetic(op: str, neutral: float) -> Callable[[Expr, Expr | float], Expr]:
    def build(left: Expr, right: Expr | float) -> Expr:
        right = number(right)
        if isinstance(right, Literal) and right.value == neutral:
            return number(left)
        # NaN comes of two infinities, or of one times zero. No step divides by zero.
        if right.finite and (op != "multiply" or getattr(right, "value", 0) != 0):
            return Apply(op, DOUBLE, number(left), right)
        result = Apply(op, DOUBLE, _number_or_nan(left), right)
        return Apply("defined", DOUBLE, result, nullable=True)

    return build


add = _arithmetic("add", 0)
subtract = _arithmetic("subtract", 0)
multiply = _arithmetic("multiply", 1)
divide = _arithmetic("divide", 1)


def total(sizes: Sequence[Expr]) -> Expr:
    """The sum of doubles that are never negative, so that it needs no test for NaN."""
    return balanced(lambda left, right: Apply("add", DOUBLE, left, right), sizes)


def holds_floats(value: Expr) -> bool:
    """Whether a value is a float, though cleaning or filling it may have made it a double."""
    while isinstance(value, Cast) or getattr(value, "op", None) in ("nan_to_null", "coalesce"):
        value = value.args[0]
    return value.type == types.FLOAT


def as_float(value: Expr) -> Expr:
    """A number rounded to the nearest float, as a double."""
    return Apply("as_float", DOUBLE, number(value))


def as_written(value: Expr) -> Expr:
    """A float as the double of the decimal of up to seven digits that rounds to it, if any does."""
    decimal = Apply("seven_digits", DOUBLE, number(value))
    return choose(equal(as_float(decimal), value), decimal, number(value))


def absolute(value: Expr) -> Expr:
    return Apply("abs", DOUBLE, number(value))


def square(value: Expr) -> Expr:
    return Apply("square", DOUBLE, number(value))


def sqrt(value: Expr) -> Expr:
    return Apply("sqrt", DOUBLE, number(value))


def _finite_result(op: str, *args: Expr | float) -> Expr:
    return Apply("finite", DOUBLE, Apply(op, DOUBLE, *map(number, args)), nullable=True)


def exp(value: Expr | float) -> Expr:
    """e to the power of a number; missing where that overflows."""
    return _finite_result("exp", value)


def expm1(value: Expr | float) -> Expr:
    """exp(value) - 1, accurate near zero; missing where that overflows."""
    return _finite_result("expm1", value)


def ln(value: Expr | float) -> Expr:
    """The natural logarithm; missing unless the number is finite and above 0."""
    return _finite_result("ln", value)


def log1p(value: Expr | float) -> Expr:
    """ln(1 + value), accurate near zero; missing unless the number is finite and above -1."""
    return _finite_result("log1p", value)


def power(base: Expr | float, exponent: Expr | float) -> Expr:
    """`base` to a finite power; missing where that overflows or is no real number."""
    exponent = number(exponent)
    if not exponent.finite:  # Java and C disagree on 1 to an infinite power.
        exponent = Apply("finite", DOUBLE, exponent, nullable=True)
    return _finite_result("power", base, exponent)


def greatest(left: Expr, right: Expr) -> Expr:
    """The larger of two numbers, neither of them missing."""
    return Apply("greatest", DOUBLE, left, right)


def less(left: Expr | float, right: Expr | float) -> Expr:
    return Apply("less", BOOLEAN, number(left), number(right), nullable=False)


def equal(left: Expr, right: Expr | float) -> Expr:
    return Apply("equal", BOOLEAN, number(left), number(right), nullable=False)


def both(left: Expr, right: Expr) -> Expr:
    return Apply("both", BOOLEAN, left, right)


def negate(condition: Expr) -> Expr:
    return Apply("not", BOOLEAN, condition)


def is_missing(value: Expr) -> Expr:
    return Apply("is_null", BOOLEAN, clean(value), nullable=False)


def is_present(value: Expr) -> Expr:
    return negate(is_missing(value))


def flag(condition: Expr) -> Expr:
    return Cast(condition, FLAG)


def choose(condition: Expr, then: Expr, otherwise: Expr) -> Expr:
    nullable = then.nullable or otherwise.nullable
    return Apply("choose", then.type, condition, then, otherwise, nullable=nullable)


def only_where(condition: Expr, value: Expr) -> Expr:
    return choose(condition, value, Literal(None, value.type))


def coalesce(value: Expr, fallback: Expr) -> Expr:
    if not value.nullable:
        return value
    return Apply("coalesce", value.type, value, fallback, nullable=fallback.nullable)


def clip(value: Expr, low: float, high: float) -> Expr:
    value = number(value)
    capped = choose(less(high, value), Literal(high), value)
    return choose(less(value, low), Literal(low), capped)


def whole(value: Expr) -> Expr:
    """The whole number that a value stands for, allowing for a scaler's rounding; else null."""
    rounded = Apply("round", DOUBLE, number(value))
    return only_where(less(absolute(subtract(value, rounded)), 1e-6), rounded)


def balanced(combine: Callable[[Expr, Expr], Expr], values: Sequence[Expr]) -> Expr:
    """Reduce as a tree of logarithmic depth: a long chain overflows Spark's stack."""
    if len(values) == 1:
        return values[0]
    half = len(values) // 2
    return combine(balanced(combine, values[:half]), balanced(combine, values[half:]))
