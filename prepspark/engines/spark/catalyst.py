"""Translates the simple expressions in Spark's query plan into ones that Arrow can evaluate.

Catalyst, Spark's optimizer, has already folded their constants and made their casts explicit. The
translation follows SQL's rules, unlike a step's expressions: a condition may be null, and NaN is
greater than every other number. Any other expression raises NeedsSpark.
"""

from __future__ import annotations

import json
from collections.abc import Callable, Mapping
from decimal import Decimal
from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from prepspark.engines.spark import java_math
from prepspark.engines.spark.stores import NeedsSpark
from prepspark.expr import ops, types
from prepspark.expr.basic import Apply
from prepspark.expr.nodes import Expr, Literal, digest
from prepspark.expr.types import BOOLEAN, DATE, DOUBLE, INSTANT, WALL_CLOCK

_PACKAGE = "org.apache.spark.sql.catalyst.expressions."
# Catalyst's classes, and the operation in `expr/operations/` that computes each.
_OPERATIONS = {
    "And": "and",
    "Or": "or",
    "Not": "not",
    "IsNull": "is_null",
    "If": "choose",
    "Sqrt": "sqrt",
    "Year": "year",
    "Quarter": "quarter",
    "Month": "month",
    "DayOfMonth": "day",
    "DayOfWeek": "dayofweek",
    "DateDiff": "datediff",
}
_COMPARISONS = {
    "EqualTo": "=",
    "LessThan": "<",
    "LessThanOrEqual": "<=",
    "GreaterThan": ">",
    "GreaterThanOrEqual": ">=",
}
# The operation for doubles, and Arrow's function for integers, which raises on overflow.
_ARITHMETIC = {
    "Add": ("add", "add_checked"),
    "Subtract": ("subtract", "subtract_checked"),
    "Multiply": ("multiply", "multiply_checked"),
    "UnaryMinus": ("negative", "negate_checked"),
    "Abs": ("abs", "abs_checked"),
}
_TEXT_TESTS = {"StartsWith": "starts_with", "EndsWith": "ends_with", "Contains": "match_substring"}
# The SQL types that have a different name in a schema's JSON.
JSON_NAMES = {"tinyint": "byte", "smallint": "short", "int": "integer", "bigint": "long"}
_SQL_NAMES = {name: sql for sql, name in JSON_NAMES.items()}


class Kernel(Expr):
    """Calls a function of `pyarrow.compute` by name. Only the Arrow back end can evaluate it."""

    def __init__(self, name: str, dtype: pa.DataType, *args: Expr, **options: Any) -> None:
        shown = {key: digest(x) if isinstance(x, pa.Array) else x for key, x in options.items()}
        super().__init__(dtype, args, name, shown)
        self.name, self.options = name, options
        self.nullable = True

    def arrow(self, *args: Any) -> pa.Array:
        return types.cast(getattr(pc, self.name)(*args, **self.options), self.type)


class Computed(Expr):
    """Calls a Python function on Arrow arrays. The result has the first argument's type."""

    def __init__(self, function: Callable[..., pa.Array], *args: Expr, **options: Any) -> None:
        super().__init__(args[0].type, args, function.__name__, options)
        self.function, self.options = function, options
        self.nullable = True

    def arrow(self, *args: Any) -> pa.Array:
        return self.function(*args, **self.options)


def _logarithm(values: pa.Array, plus_one: bool) -> pa.Array:
    """As in Spark, a value outside the logarithm's domain gives null, and NaN gives NaN."""
    function, bound = (java_math.log1p, -1) if plus_one else (java_math.log, 0)
    numbers = values.fill_null(bound).to_numpy()
    with np.errstate(all="ignore"):
        return pa.array(function(numbers), mask=numbers <= bound)


def _quotient(left: pa.Array, right: pa.Array, fails_on_zero: bool) -> pa.Array:
    is_zero = pc.equal(right, 0)
    if fails_on_zero and types.count_true(is_zero):
        raise NeedsSpark("only Spark can tell whether a division by zero is an error")
    return pc.divide(left, pc.if_else(is_zero, None, right))


def _whole(*args: pa.Array, kernel: str) -> pa.Array:
    try:
        return pc.call_function(kernel, args)
    except pa.ArrowInvalid:
        raise NeedsSpark("only Spark computes a whole number that overflows") from None


def class_of(java: Any) -> str:
    """A Java object's full class name, without the package prefix of Spark's physical plans."""
    return java.getClass().getName().removeprefix("org.apache.spark.sql.execution.")


def items(sequence: Any) -> list[Any]:
    """A Scala sequence as a list."""
    return [sequence.apply(at) for at in range(sequence.size())]


def texts(sequence: Any) -> list[str]:
    """The text of each item of a Scala sequence, in one call to the JVM."""
    size = sequence.size()
    parts = sequence.mkString("\0").split("\0") if size else []
    if len(parts) != size:
        raise NeedsSpark("a name or a value holds the character NUL")
    return parts


def scalar_of(text: str | None, dtype: pa.DataType) -> pa.Scalar:
    """Parses a Catalyst value. A date is days since 1970, and a timestamp is microseconds."""
    if text is None or dtype == types.STRING:
        return pa.scalar(text, dtype)
    if dtype == BOOLEAN:
        return pa.scalar(text.lower() == "true")
    parse: Any = Decimal if pa.types.is_decimal(dtype) else int
    return pa.scalar(float(text) if pa.types.is_floating(dtype) else parse(text), dtype)


def plain_type(name: object) -> pa.DataType:
    """The Arrow type for a type in a schema's JSON. A collated or nested one raises NeedsSpark."""
    dtype = types.from_sql_name(_SQL_NAMES.get(str(name), str(name)))
    if dtype in (types.OPAQUE, types.VOID) or (dtype == types.STRING and name != "string"):
        raise NeedsSpark(f"only Spark computes with the type {name}")
    return dtype


def translated(node: Any, columns: Mapping[str, Expr | str]) -> Expr:
    """Translates a Catalyst expression.

    `columns` maps each attribute, as Spark prints it ("price#12"), to its expression or to the
    reason why only Spark can compute it.
    """
    kind = node.getClass().getName().removeprefix(_PACKAGE)
    if kind == "Alias":
        return translated(node.child(), columns)
    dtype = plain_type(json.loads(node.dataType().json()))
    if kind == "AttributeReference":
        found = columns.get(node.toString(), "a column is not among those of the files")
        if isinstance(found, str):
            raise NeedsSpark(found)
        return found
    if kind == "Literal":
        return Literal(_value(node.value(), dtype).as_py(), dtype)
    args = [translated(child, columns) for child in items(node.children())]
    if not args or (result := _applied(kind, node, args, dtype)) is None:
        raise NeedsSpark(f"only Spark computes {node.prettyName()}")
    return result


def _value(value: Any, dtype: pa.DataType) -> pa.Scalar:
    return scalar_of(None if value is None else str(value), dtype)


def _applied(kind: str, node: Any, args: list[Expr], dtype: pa.DataType) -> Expr | None:
    first, last = args[0], args[-1]
    if kind in _OPERATIONS:
        return Apply(_OPERATIONS[kind], dtype, *args)
    if kind == "IsNotNull":
        return Kernel("is_valid", BOOLEAN, first)
    if kind == "Coalesce":
        return ops.balanced(partial(Apply, "coalesce", dtype), args)
    if kind in _ARITHMETIC and dtype == DOUBLE:
        return Apply(_ARITHMETIC[kind][0], dtype, *args)
    if kind in _ARITHMETIC and pa.types.is_integer(dtype):
        return Computed(_whole, *args, kernel=_ARITHMETIC[kind][1])
    if kind == "Divide" and dtype == DOUBLE:
        return Computed(_quotient, *args, fails_on_zero=node.failOnError())
    if kind in ("Log", "Log1p"):
        return Computed(_logarithm, first, plus_one=kind == "Log1p")
    if kind == "Logarithm":  # the base comes first
        of_base, of_value = (Computed(_logarithm, each, plus_one=False) for each in args)
        return Kernel("divide", DOUBLE, of_value, of_base)
    if kind == "IsNaN":
        return Apply("coalesce", BOOLEAN, Kernel("is_nan", BOOLEAN, first), Literal(False, BOOLEAN))
    if kind == "CaseWhen":  # the arguments are pairs of WHEN and THEN, and an optional ELSE
        value = last if len(args) % 2 else Literal(None, dtype)
        for condition, result in reversed(list(zip(args[::2], args[1::2], strict=False))):
            value = Apply("choose", dtype, condition, result, value)
        return value
    if kind in _COMPARISONS:
        return _compared(_COMPARISONS[kind], first, last)
    if kind == "EqualNullSafe":
        both = Apply("and", BOOLEAN, *(Apply("is_null", BOOLEAN, x) for x in args))
        return Apply("coalesce", BOOLEAN, _compared("=", first, last), both)
    if kind == "In" and len(args) > 1:
        matches = [_compared("=", first, each) for each in args[1:]]
        return ops.balanced(partial(Apply, "or", BOOLEAN), matches)
    if kind == "InSet" and (first.type == types.STRING or pa.types.is_integer(first.type)):
        return _among(first, node.hset())
    if kind in _TEXT_TESTS and isinstance(last, Literal) and last.value:
        return Kernel(_TEXT_TESTS[kind], BOOLEAN, first, pattern=last.value)
    if kind == "Cast" and _casts_alike(first.type, dtype, node):
        return Kernel("cast", dtype, first, target_type=dtype, safe=False)
    return None


def _compared(op: str, left: Expr, right: Expr) -> Expr:
    compared = Apply(op, BOOLEAN, left, right)
    if not pa.types.is_floating(left.type):
        return compared
    # In Spark, NaN equals itself and is greater than any number. So if either side is NaN, the
    # result is that of comparing is_nan(left) with is_nan(right).
    nans = [Kernel("is_nan", BOOLEAN, each) for each in (left, right)]
    ranked = Apply(op, BOOLEAN, *map(ops.flag, nans))
    return Kernel("if_else", BOOLEAN, Kernel("or_", BOOLEAN, *nans), ranked, compared)


def _among(value: Expr, members: Any) -> Expr | None:
    if members.contains(None):
        return None
    # The operation "is_in" would rebuild this array for each chunk, and the set can be large.
    listed = pa.array(texts(members), types.STRING).cast(value.type)
    found = Kernel("is_in", BOOLEAN, value, value_set=listed)
    return ops.only_where(Kernel("is_valid", BOOLEAN, value), found)


def _casts_alike(source: pa.DataType, target: pa.DataType, node: Any) -> bool:
    """Whether Arrow's cast gives the same values as Spark's."""
    if pa.types.is_integer(source):
        is_wider = pa.types.is_integer(target) and target.bit_width >= source.bit_width
        return is_wider or target in (DOUBLE, types.STRING)
    if (source, target) == (INSTANT, DATE):
        return node.timeZoneId().get() in ("UTC", "Etc/UTC", "GMT", "Z")
    return (source, target) in ((types.FLOAT, DOUBLE), (WALL_CLOCK, DATE))
