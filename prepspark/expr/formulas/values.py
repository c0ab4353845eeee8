"""A formula's values: how a column becomes one, and how one becomes another type.

A value is a boolean, an integer, a double, a string, a date, a timestamp, or the untyped NULL.
"""

from __future__ import annotations

import re
from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress
from typing import Any

import pyarrow as pa

from prepspark.errors import PrepError, listed
from prepspark.expr import ops, times, types
from prepspark.expr.basic import Apply, Cast, op_of
from prepspark.expr.nodes import Expr, Literal, walk
from prepspark.expr.types import (
    BOOLEAN,
    CODE,
    DATE,
    DOUBLE,
    INSTANT,
    LONG,
    STRING,
    VOID,
    WALL_CLOCK,
)

_ISO = re.compile(r"\d{4}-\d\d-\d\d([ T]\d\d:\d\d(:\d\d(\.\d{1,6})?)?)?", re.ASCII)
_REMEDIES = {
    ("number", "boolean"): " Write CAST(... AS int).",
    ("number", "date"): " For a number of days, use datediff.",
    ("number", "timestamp"): " For a number of days, use datediff.",
    ("boolean", "number"): " Compare it, as in x != 0.",
    ("date", "string"): " Convert the column to dates or timestamps as it is read.",
}


def is_integer(value: Expr) -> bool:
    return pa.types.is_integer(value.type)


def of_constant(value: Any) -> Literal:
    if type(value) is int:
        return Literal(value, CODE if -(2**31) <= value < 2**31 else LONG)
    return Literal(value, {bool: BOOLEAN, float: DOUBLE, str: STRING}.get(type(value), VOID))


def require_typed(columns: Mapping[str, pa.DataType]) -> None:
    if untyped := [name for name, dtype in columns.items() if dtype == VOID]:
        raise PrepError(f"{listed(untyped)} is all null, and so has no type. Cast it to one first.")


def of_column(value: Expr, fitted: pa.DataType, zone: str) -> Expr:
    """A column in the type that it had at fit, at its widest."""
    if types.kind(value.type) != types.kind(fitted):  # a batch in which it is all null
        return value
    if pa.types.is_integer(fitted):
        if is_integer(value):
            return Apply("long", LONG, value)
        return Apply("long_of_double", LONG, ops.number(value), nullable=True)
    if fitted == types.FLOAT and value.type != fitted:
        return ops.as_float(value)
    if types.kind(fitted) == "timestamp":
        return times.as_type(times.of_column(value, zone), fitted, zone)
    return ops.number(value) if types.kind(fitted) == "number" else value


def require(value: Expr, *kinds: str) -> None:
    if (kind := types.kind(value.type)) not in (*kinds, "void"):
        raise PrepError(
            f"needs a {' or a '.join(kinds)}, not {_described(value)}."
            + _REMEDIES.get((kinds[0], kind), "")
        )


def _described(value: Expr) -> str:
    kind = types.kind(value.type)
    return "an array, struct, map or binary" if kind == "other" else f"a {kind}"


def _typed(value: Expr, dtype: pa.DataType) -> Expr:
    require(value, types.kind(dtype))
    return Literal(None, dtype) if value.type == VOID else value


def boolean(value: Expr) -> Expr:
    return _typed(value, BOOLEAN)


def string(value: Expr) -> Expr:
    return _typed(value, STRING)


def double(value: Expr) -> Expr:
    # A column that is only used as a double may as well hold fractions.
    if op_of(value) in ("long", "long_of_double"):
        value = value.args[0]
    return _converted(_typed(value, DOUBLE), DOUBLE)


def long(value: Expr) -> Expr:
    """A number without its fraction, or null if a long cannot hold it."""
    if value.type == DOUBLE:
        return Apply("truncate", LONG, value, nullable=True)
    return _converted(_typed(value, LONG), LONG)


def narrowed(value: Expr, dtype: pa.DataType) -> Expr:
    """A number as an integer of that type, or null if that cannot hold it."""
    if value.type == dtype or dtype == LONG:
        return value if value.type == dtype else long(value)
    value, end = long(value), 2 ** (dtype.bit_width - 1)
    above, below = (
        Apply(op, BOOLEAN, value, Literal(bound, LONG)) for op, bound in ((">=", -end), ("<", end))
    )
    return Cast(ops.only_where(Apply("and", BOOLEAN, above, below), value), dtype)


def _converted(value: Expr, dtype: pa.DataType) -> Expr:
    if value.type == dtype:
        return value
    return Literal(value.value, dtype) if isinstance(value, Literal) else Cast(value, dtype)


def time(value: Expr, dtype: pa.DataType, zone: str) -> Expr:
    """A date, a timestamp or a constant's text, as a date or a timestamp of that type."""
    if value.type == VOID or (isinstance(value, Literal) and value.value is None):
        return Literal(None, dtype)
    if isinstance(value, Literal) and value.type == STRING:
        value = _written_time(value.value)
    require(value, "date", "timestamp")
    return folded(times.as_type(value, dtype, zone))


def _written_time(text: str) -> Literal:
    with suppress(pa.ArrowInvalid, OverflowError):
        if _ISO.fullmatch(text):
            return Literal(pa.scalar(text).cast(WALL_CLOCK).as_py(), WALL_CLOCK)
    raise PrepError(f"cannot read {text!r}. Write a time as '2024-01-31' or '2024-01-31 13:45:00'.")


def alike(values: Sequence[Expr], zone: str) -> list[Expr]:
    """The values in the narrowest type that holds them all."""
    found = {value.type for value in values} - {VOID}
    kinds = {types.kind(dtype) for dtype in found}
    if kinds & types.TIMES:
        dtype = next(dtype for dtype in (INSTANT, WALL_CLOCK, DATE) if dtype in found)
        return [time(value, dtype, zone) for value in values]
    if len(kinds) > 1 or "other" in kinds:
        seen = dict.fromkeys(_described(value) for value in values if value.type != VOID)
        raise PrepError(
            f"needs numbers, strings, booleans or times alike, not {' and '.join(seen)}."
        )
    if DOUBLE in found:
        return [double(value) for value in values]
    dtype = _widest(found)
    return [_converted(value, dtype) for value in values]


def _widest(found: Collection[pa.DataType]) -> pa.DataType:
    return max(found, key=lambda dtype: dtype.bit_width if len(found) > 1 else 0, default=BOOLEAN)


def folded(value: Expr) -> Expr:
    """The value as a literal, if it is computed from nothing else."""

    def array(node: Expr) -> pa.Array:
        if isinstance(node, Literal):
            return pa.repeat(node.arrow(), 1)
        return node.arrow(*map(array, node.args))

    # Text is left alone: it can grow without bound, and loading a model must not compute that.
    if value.args and value.is_constant and all(node.type != STRING for node in walk([value])):
        with suppress(OverflowError):  # a time that Python cannot hold
            return Literal(array(value)[0].as_py(), value.type)
    return value
