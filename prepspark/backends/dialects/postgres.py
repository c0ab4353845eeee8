"""The PostgreSQL dialect of `to_sql`.

PostgreSQL raises an error when a double overflows, or underflows to zero, where Spark gives
infinity or zero. So each arithmetic form first tests for those cases, with arithmetic that can do
neither.

PostgreSQL also evaluates constant subexpressions while it plans, even in a CASE branch that no row
takes. Any argument may be a constant, so a subexpression of one argument must either be unable to
fail, or come after a test of that argument alone.
"""

from __future__ import annotations

import math
import operator
import struct
from bisect import bisect_left
from collections.abc import Callable, Sequence
from typing import ClassVar

import pyarrow as pa

from prepspark.backends.dialects.base import Unsupported
from prepspark.backends.dialects.forms import (
    CRC_START,
    CRC_TABLE,
    INFINITY,
    SHARED_FORMS,
    Form,
    checked_longs,
    double,
)
from prepspark.backends.dialects.ported import Ported
from prepspark.backends.sql import Layer
from prepspark.expr.basic import Apply, Bucket
from prepspark.expr.nodes import Expr, Literal
from prepspark.expr.operations.doubles import LARGEST_EXPONENT

_LONGEST_NAME = 63
_MOST_COLUMNS = 1_664
_HARMLESS = 2.0**970  # adding less than this to any double cannot overflow
_BITS = "('x' || encode(float8send({0}), 'hex'))::bit(64)::bigint"


def _two_to(power: float) -> str:
    return double(2.0**power)


def _fixed(value: Expr) -> float | None:
    """The value of a constant that is finite and not zero."""
    return value.value if isinstance(value, Literal) and value.finite and value.value else None


def _sum(symbol: str) -> Form:
    def form(node: Apply, a: str, b: str) -> str:
        plain = f"{a} {symbol} {b}"
        if any(isinstance(x, Literal) and abs(x.value or 0) < _HARMLESS for x in node.args):
            return plain
        # Test each argument alone. If one is a tiny constant, the planner then drops the later
        # branches, in which halving it would underflow.
        is_harmless = " OR ".join(f"abs({x}) < {double(_HARMLESS)}" for x in (a, b))
        half = f"({a} / 2 {symbol} {b} / 2)"
        return (
            f"CASE WHEN {is_harmless} THEN {plain}"
            f" WHEN abs({half}) < {_two_to(1023)} THEN {plain} ELSE {half} * {INFINITY} END"
        )

    return form


def _least_where(holds: Callable[[float], bool]) -> str:
    """The least positive double that meets a condition, which all larger ones must meet too."""

    def of_bits(bits: int) -> float:
        return struct.unpack("d", struct.pack("q", bits))[0]

    return double(of_bits(bisect_left(range(2047 << 52), True, key=lambda n: holds(of_bits(n)))))


def _scaled(value: str, symbol: str, constant: float) -> str:
    """Multiply or divide by a constant. The limit at which that would fail is computed here."""
    apply = operator.mul if symbol == "*" else operator.truediv
    if abs(apply(1, constant)) > 1:
        limit = _least_where(lambda x: math.isinf(apply(x, constant)))
        test, factor = f">= {limit}", math.inf
    else:
        limit = _least_where(lambda x: apply(x, constant) != 0)
        test, factor = f"< {limit}", 0
    return (
        f"CASE WHEN abs({value}) {test} THEN {value} * {double(math.copysign(factor, constant))}"
        f" ELSE {value} {symbol} {double(constant)} END"
    )


def _multiply(node: Apply, a: str, b: str = "") -> str:
    if b and (constant := _fixed(node.args[1])):
        return _scaled(a, "*", constant)
    b = b or a
    large = (f"(greatest(abs({x}), 1) * {_two_to(-512)})" for x in (a, b))
    small = (f"(least(abs({x}), 1) * {_two_to(540)})" for x in (a, b))
    return (
        f"CASE WHEN {' * '.join(large)} >= 1 THEN sign({a}) * sign({b}) * {INFINITY}"
        f" WHEN least(abs({a}), abs({b}), 1) > {_two_to(-500)} THEN {a} * {b}"
        f" WHEN {' * '.join(small)} > 32 OR {a} = 0 OR {b} = 0 THEN {a} * {b}"
        f" ELSE {a} * 0 * {b} END"
    )


def _divide(node: Apply, a: str, b: str) -> str:
    if constant := _fixed(node.args[1]):
        return _scaled(a, "/", constant)
    top = f"greatest(abs({a}), {_two_to(-60)})"
    over = f"{top} * {_two_to(-512)} >= least(abs({b}), 1) * {_two_to(512)}"
    under = f"least(abs({a}), 1) * {_two_to(537)} <= greatest(abs({b}), 1) * {_two_to(-538)}"
    return (
        f"CASE WHEN {b} = 0 THEN NULL WHEN {over} THEN sign({a}) * {INFINITY} / {b}"
        f" WHEN {under} THEN {a} * 0 / {b} ELSE {a} / {b} END"
    )


def _remainder(node: Apply, a: str, b: str) -> str:
    """PostgreSQL has no % for doubles, so this computes it exactly in the type numeric.

    Each double is first taken apart into a whole number and a power of two.
    """

    def parts(value: str) -> tuple[str, str]:
        bits = _BITS.format(f"abs({value})")
        whole = f"(({bits} & {2**52 - 1}) + (least({bits} >> 52, 1) << 52))"
        return whole, f"(greatest({bits} >> 52, 1) - 1075)"

    (top, top_power), (bottom, power) = parts(a), parts(b)
    rest = f"mod({top} * power(2::numeric, {top_power} - {power}), {bottom})::float8"
    return (
        f"CASE WHEN abs({a}) < abs({b}) THEN {a} WHEN abs({a}) < {INFINITY} AND {b} <> 0"
        f" THEN sign({a}) * {rest} * power(2::float8, {power}) END"
    )


def _power(node: Apply, a: str, b: str) -> str:
    logarithm = f"ln(nullif(abs({a}), 0)) * greatest(least({b}, 1e30), -1e30)"
    root = f"power(abs({a}), {b} / 2)"
    return (
        f"CASE WHEN {a} IS NULL OR {b} IS NULL THEN NULL WHEN {b} = 0 THEN 1"
        f" WHEN {a} = 0 THEN CASE WHEN {b} > 0 THEN 0 END"
        f" WHEN abs({a}) = {INFINITY} THEN CASE WHEN {b} < 0 THEN 0 END"
        f" WHEN {a} < 0 AND {b} <> trunc({b}) THEN NULL WHEN abs({b}) < 1e-30 THEN 1"
        f" WHEN {logarithm} > 1000 THEN NULL WHEN {logarithm} < -1000 THEN 0"
        f" WHEN {root} >= {_two_to(512)} THEN NULL WHEN {root} <= {_two_to(-537.5)} THEN 0"
        f" ELSE power({a}, {b}) END"
    )


def _zoned(form: str) -> Form:
    def checked(node: Apply, value: str, zone: str) -> str:
        # PostgreSQL would take CET or EET for a fixed offset, with no daylight saving time.
        if "/" not in (name := node.setting.value) and name != "UTC":  # type: ignore[union-attr]
            raise Unsupported(f"it may misread the time zone {name!r}. Use one like Europe/Paris.")
        return form.format(value, zone)

    return checked


_BYTES = "convert_to({0}, 'UTF8')"
_CRC = (
    f"(WITH RECURSIVE _crc(_at, _sum) AS (SELECT 0, {CRC_START} UNION ALL SELECT _at + 1,"
    f" ('{{{{{str(CRC_TABLE)[1:-1]}}}}}'::bigint[])[((_sum # get_byte({_BYTES}, _at)) & 255) + 1]"
    f" # (_sum >> 8) FROM _crc WHERE _at < length({_BYTES}))"
    f" SELECT _sum # {CRC_START} FROM _crc WHERE _at = length({_BYTES}))"
)


class Postgres(Ported):
    name = "postgres"
    type_of = "pg_typeof({})::text"
    ignores_case = False
    forms: ClassVar[dict[str, Form]] = {
        **SHARED_FORMS,
        **checked_longs("numeric"),
        "add": _sum("+"),
        "subtract": _sum("-"),
        **dict.fromkeys(("multiply", "square"), _multiply),
        **dict.fromkeys(("divide", "try_divide"), _divide),
        "remainder": _remainder,
        "power": _power,
        "exp": (
            f"CASE WHEN {{0}} < {double(-745.1332191019411)} THEN 0"
            f" WHEN {{0}} <= {double(LARGEST_EXPONENT)} THEN exp({{0}}) END"
        ),
        "round_half_up": "round({0}::text::numeric, {1})::float8",
        # Only ICU changes case by Unicode's full rules.
        **{x: f'{x}({{0}} COLLATE "und-x-icu") COLLATE "C"' for x in ("lower", "upper")},
        "split_part": "split_part({0}, {1}, {2})",
        **{name: _zoned(str(SHARED_FORMS[name])) for name in ("shifted", "to_instant")},
        "bits": _BITS,
        "micros": "(extract(epoch FROM {0}) * 1000000)::bigint",
        "date_text": "to_char({0}::timestamp, 'YYYY-MM-DD')",
        "crc32": _CRC,
    }

    def string(self, value: str) -> str:
        # In an E'...' string, a backslash does not depend on `standard_conforming_strings`.
        quoted = super().string(value)
        return "E" + quoted.replace("\\", "\\\\") if "\\" in value else quoted

    def identifier(self, name: str) -> str:
        if len(name.encode()) > _LONGEST_NAME:
            raise Unsupported(
                f"the name {name!r} has more than {_LONGEST_NAME} bytes, and would be cut. "
                "Shorten the column's name or its category.",
                name,
            )
        return super().identifier(name)

    def select(self, items: Sequence[str], source: str) -> str:
        if len(items) > _MOST_COLUMNS:
            raise Unsupported(
                f"it needs {len(items):,} columns at once, and the limit is {_MOST_COLUMNS:,}. "
                "Select fewer features, or set max_categories."
            )
        return super().select(items, source)

    def layer(self, carried: Sequence[str], layer: Layer, source: str) -> str:
        # OFFSET 0 keeps the planner from inlining each column into every place that reads it.
        return f"{super().layer(carried, layer, source)} OFFSET 0"

    def error(self, message: str) -> str:
        # Plain SQL cannot raise an error, but a cast that fails quotes its text in its own error.
        return f"({message})::boolean"

    def position(self, keys: list[str], value: str) -> str:
        # PostgreSQL finds a jsonb object's key by binary search, and compares bytes as Spark does.
        return (
            f"({self.json({key: at for at, key in enumerate(keys)})}::jsonb ->> {value}::text)::int"
        )

    def take(self, values: list[str | None], dtype: pa.DataType, index: str) -> str:
        return self.cast(f"({self.json(values)}::jsonb ->> {index})", dtype)

    def sql_of(self, node: Expr, *args: str) -> str:
        if isinstance(node, Bucket):
            edges = f"'{{{', '.join(map(repr, node.edges))}}}'::float8[]"
            return f"width_bucket(nullif({args[0]}, {double(math.nan)}), {edges})"
        return super().sql_of(node, *args)
