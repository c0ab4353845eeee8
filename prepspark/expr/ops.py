"""Builders of expressions: arithmetic, comparison and choice.

Each takes expressions or plain numbers, and works on every engine. Conditions are never null: a
comparison with a missing value is false. No result is NaN, which engines compare and sort
differently: what is undefined is missing.
"""

from __future__ import annotations

import numbers
from collections.abc import Callable, Sequence
from decimal import Decimal
from typing import Any

import numpy as np
import pyarrow as pa

from prepspark.errors import PrepError
from prepspark.expr import types
from prepspark.expr.basic import Apply, Bucket, Cast, op_of
from prepspark.expr.nodes import Column, Expr, Literal
from prepspark.expr.types import BOOLEAN, DOUBLE, FLAG, STRING

__all__ = [
    "absolute",
    "add",
    "both",
    "choose",
    "clip",
    "coalesce",
    "cos",
    "divide",
    "either",
    "equal",
    "exp",
    "expm1",
    "flag",
    "greatest",
    "is_missing",
    "is_present",
    "least",
    "less",
    "ln",
    "log1p",
    "multiply",
    "negate",
    "number",
    "only_where",
    "power",
    "sin",
    "sqrt",
    "square",
    "subtract",
]


def clean(value: Expr) -> Expr:
    """The value, with NaN as null. Only an input column can hold NaN."""
    if isinstance(value, Column) and pa.types.is_floating(value.type):
        return Apply("nan_to_null", DOUBLE, value if value.type == DOUBLE else Cast(value, DOUBLE))
    return value


def number(value: Expr | float | None) -> Expr:
    """A number or a boolean as a double, null where it is missing."""
    if value is None or isinstance(value, (numbers.Real, Decimal, np.bool_)):
        return Literal(None if value != value else value)
    if not isinstance(value, Expr):
        raise PrepError(f"expected a number or an expression, such as field.expr, not {value!r}.")
    if types.kind(value.type) not in (*types.NUMBERS, "void"):
        what = f"the column {value.name!r}" if isinstance(value, Column) else "this one"
        raise PrepError(
            f"arithmetic needs a number, and {what} is {types.sql_name(value.type)}. Encode it "
            "first, or leave it out of the step."
        )
    value = clean(value)
    return value if value.type == DOUBLE else Cast(value, DOUBLE)


def _number_or_nan(value: Expr | float) -> Expr:
    """For a node that takes NaN for missing anyway, so an input need not be cleaned first."""
    return value if isinstance(value, Column) and value.type == DOUBLE else number(value)


def _defined(value: Expr) -> Expr:
    return Apply("defined", DOUBLE, value, nullable=True)


def finite(value: Expr) -> Expr:
    """A double, null where it is infinite or NaN."""
    return value if value.finite else Apply("finite", DOUBLE, value, nullable=True)


def _arithmetic(op: str, neutral: float, left: Expr | float, right: Expr | float) -> Expr:
    right = number(right)
    if isinstance(right, Literal) and right.value == neutral:
        return number(left)
    # NaN comes of two infinities, or of one times zero.
    if right.finite and (op != "multiply" or getattr(right, "value", 0) != 0):
        return Apply(op, DOUBLE, number(left), right)
    return _defined(Apply(op, DOUBLE, _number_or_nan(left), right))


def add(left: Expr | float, right: Expr | float) -> Expr:
    """The sum of two numbers."""
    return _arithmetic("add", 0, left, right)


def subtract(left: Expr | float, right: Expr | float) -> Expr:
    """`left` less `right`."""
    return _arithmetic("subtract", 0, left, right)


def multiply(left: Expr | float, right: Expr | float) -> Expr:
    """The product of two numbers."""
    return _arithmetic("multiply", 1, left, right)


def divide(left: Expr | float, right: Expr | float) -> Expr:
    """`left` divided by `right`; missing where that is zero."""
    return _arithmetic("divide", 1, left, nonzero(number(right)))


def nonzero(value: Expr) -> Expr:
    """A number, null where it is zero."""
    if _is_never_zero(value):
        return value
    return only_where(Apply("!=", BOOLEAN, value, Literal(0, value.type)), value)


def _is_never_zero(value: Expr) -> bool:
    if op_of(value) == "coalesce":
        return all(map(_is_never_zero, value.args))
    if op_of(value) == "choose":
        condition, then, otherwise = value.args
        return _is_never_zero(then) and condition == equal(otherwise, 0)
    if isinstance(value, Literal):
        return value.value != 0
    learned = getattr(value, "values", None)  # all that a lookup can give
    return learned is not None and bool(learned.to_numpy(zero_copy_only=False).all())


def total(sizes: Sequence[Expr]) -> Expr:
    """The sum of doubles that are never negative, so that it needs no test for NaN."""
    return balanced(lambda left, right: Apply("add", DOUBLE, left, right), sizes)


def holds_floats(value: Expr) -> bool:
    """Whether a value is a float, though cleaning or filling it may have made it a double."""
    while isinstance(value, Cast) or op_of(value) in ("nan_to_null", "coalesce", "choose"):
        value = value.args[-1 if op_of(value) == "choose" else 0]
    return value.type == types.FLOAT


def as_float(value: Expr) -> Expr:
    """A number rounded to the nearest float, as a double."""
    return Apply("as_float", DOUBLE, number(value))


def as_written(value: Expr) -> Expr:
    """A float as the double of the decimal of up to seven digits that rounds to it, if any does."""
    decimal = Apply("seven_digits", DOUBLE, number(value))
    return choose(equal(as_float(decimal), value), decimal, number(value))


def absolute(value: Expr | float) -> Expr:
    """A number without its sign."""
    return Apply("abs", DOUBLE, number(value))


def square(value: Expr | float) -> Expr:
    """A number times itself."""
    return Apply("square", DOUBLE, number(value))


def sqrt(value: Expr | float) -> Expr:
    """The square root; missing for a negative number."""
    value = number(value)
    root = Apply("sqrt", DOUBLE, value)
    return root if _is_never_negative(value) else _defined(root)


def _is_never_negative(value: Expr) -> bool:
    if op_of(value) == "add":
        return all(map(_is_never_negative, value.args))
    return op_of(value) in ("abs", "square")


def _finite_result(op: str, *args: Expr | float) -> Expr:
    return finite(Apply(op, DOUBLE, *map(number, args)))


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
    # Java and C disagree on 1 to an infinite power.
    return _finite_result("power", base, finite(number(exponent)))


def sin(radians: Expr | float) -> Expr:
    """The sine of an angle."""
    return _defined(Apply("sin", DOUBLE, number(radians)))


def cos(radians: Expr | float) -> Expr:
    """The cosine of an angle."""
    return _defined(Apply("cos", DOUBLE, number(radians)))


def _of_either(op: str, left: Expr, right: Expr) -> Expr:
    return Apply(op, left.type, left, right, nullable=left.nullable and right.nullable)


def greatest(left: Expr | float, right: Expr | float) -> Expr:
    """The larger of two numbers, or the one that is present."""
    return _of_either("greatest", number(left), number(right))


def least(left: Expr | float, right: Expr | float) -> Expr:
    """The smaller of two numbers, or the one that is present."""
    return _of_either("least", number(left), number(right))


def less(left: Expr | float, right: Expr | float) -> Expr:
    """Whether `left` is a smaller number than `right`."""
    return Apply("less", BOOLEAN, number(left), number(right), nullable=False)


def equal(left: Expr | float | str, right: Expr | float | str) -> Expr:
    """Whether two numbers, or two texts, are equal."""
    pair = _alike(left, right)
    if types.kind(pair[0].type) in (*types.NUMBERS, "void"):
        pair = number(pair[0]), number(pair[1])
    return Apply("equal", BOOLEAN, *pair, nullable=False)


def _condition(value: Expr) -> Expr:
    """A boolean, false where it is missing."""
    if not isinstance(value, Expr) or value.type != BOOLEAN:
        raise PrepError(
            "expected a condition: a boolean column, or what `ops.less` and the like give."
        )
    return coalesce(value, Literal(False, BOOLEAN))


def both(left: Expr, right: Expr) -> Expr:
    """Whether two conditions hold."""
    return Apply("both", BOOLEAN, _condition(left), _condition(right))


def either(left: Expr, right: Expr) -> Expr:
    """Whether at least one of two conditions holds."""
    return Apply("or", BOOLEAN, _condition(left), _condition(right))


def negate(condition: Expr) -> Expr:
    """Whether a condition does not hold."""
    return Apply("not", BOOLEAN, _condition(condition))


def is_missing(value: Expr) -> Expr:
    """Whether a value of any type is null or NaN."""
    return Apply("is_null", BOOLEAN, clean(value), nullable=False)


def is_present(value: Expr) -> Expr:
    """Whether a value of any type is neither null nor NaN."""
    return negate(is_missing(value))


def flag(condition: Expr) -> Expr:
    """1 where a condition holds, and else 0."""
    return Cast(_condition(condition), FLAG)


def _alike(left: Any, right: Any) -> tuple[Expr, Expr]:
    """Two values in one type. Numbers of different types become doubles, and None takes any."""
    first, second = (_expression(value) for value in (left, right))
    if left is None or first.type == types.VOID:
        first = Literal(None, second.type)
    elif right is None or second.type == types.VOID:
        second = Literal(None, first.type)
    if first.type == second.type:
        return first, second
    if not {types.kind(first.type), types.kind(second.type)} <= types.NUMBERS:
        names = " and ".join(types.sql_name(value.type) for value in (first, second))
        raise PrepError(f"expected two values of one kind, not {names}.")
    return number(first), number(second)


def _expression(value: Any) -> Expr:
    if isinstance(value, (str, bool)):
        return Literal(value, STRING if isinstance(value, str) else BOOLEAN)
    return clean(value) if isinstance(value, Expr) else number(value)


def choose(
    condition: Expr, then: Expr | float | str | None, otherwise: Expr | float | str | None
) -> Expr:
    """`then` where a condition holds, and else `otherwise`."""
    _condition(condition)  # only to check it: every form takes a null for false
    then, otherwise = _alike(then, otherwise)
    nullable = then.nullable or otherwise.nullable
    return Apply("choose", then.type, condition, then, otherwise, nullable=nullable)


def only_where(condition: Expr, value: Expr | float | str) -> Expr:
    """The value where a condition holds, and else missing."""
    return choose(condition, value, None)


def coalesce(value: Expr, fallback: Expr | float | str) -> Expr:
    """The value where it is present, and else `fallback`."""
    value, fallback = _alike(value, fallback)
    is_idle = isinstance(fallback, Literal) and fallback.known and fallback.value is None
    return value if is_idle or not value.nullable else _of_either("coalesce", value, fallback)


def clip(value: Expr | float, low: Expr | float, high: Expr | float) -> Expr:
    """A number, moved to `low` if it is below that, or to `high` if it is above."""
    value = number(value)
    return choose(less(value, low), low, choose(less(high, value), high, value))


def whole(value: Expr) -> Expr:
    """The whole number that a value stands for, allowing for a scaler's rounding; else null."""
    rounded = Apply("round", DOUBLE, number(value))
    return only_where(less(absolute(subtract(value, rounded)), 1e-6), rounded)


def bucket(value: Expr, edges: Sequence[float]) -> Expr:
    """How many of the ascending `edges` a number has reached."""
    return Bucket(_number_or_nan(value), edges)


def balanced(combine: Callable[[Expr, Expr], Expr], values: Sequence[Expr]) -> Expr:
    """Reduce as a tree of logarithmic depth: a long chain overflows Spark's stack."""
    if len(values) == 1:
        return values[0]
    half = len(values) // 2
    return combine(balanced(combine, values[:half]), balanced(combine, values[half:]))
