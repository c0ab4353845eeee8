"""The SQL for operations that DuckDB and PostgreSQL write alike, but unlike Spark."""

from __future__ import annotations

import math
import zlib
from collections.abc import Callable

from prepspark.expr.basic import Apply
from prepspark.expr.operations.doubles import LARGEST_EXPONENT

# How a dialect writes an operation: a `str.format` template, which gets the SQL of the arguments
# and then of the setting, or a function that gets the node and then the same.
Form = str | Callable[..., str]


def double(value: float) -> str:
    # In quotes, since DuckDB would read a bare number as a decimal and round it twice.
    return f"'{float(value)!r}'::float8"


INFINITY = double(math.inf)
# CRC-32's initial value, which also inverts the result, and its usual table for each byte.
CRC_START = 2**32 - 1
CRC_TABLE = [zlib.crc32(bytes([byte]), CRC_START) ^ CRC_START for byte in range(256)]
SPACES = "".join(filter(str.isspace, map(chr, range(0x3001))))


def bytewise(value: str) -> str:
    """Make text compare by its bytes, as in Spark, whatever the database's collation."""
    return f'({value} COLLATE "C")'


def _where(condition: str, value: str) -> str:
    return f"CASE WHEN {condition} THEN {value} END"


def _to_long(function: str) -> str:
    return _where(f"abs({{0}}) < {double(2.0**63)}", f"{function}({{0}})::bigint")


def checked_longs(wide: str) -> dict[str, Form]:
    """Arithmetic on longs that gives null on overflow. It runs in a `wide` type to detect that."""
    forms: dict[str, Form] = {"remainder_of_longs": f"({{0}}::{wide} % {{1}})::bigint"}
    for name, symbol in (("add", "+"), ("subtract", "-"), ("multiply", "*")):
        result = f"({{0}}::{wide} {symbol} {{1}})"
        fits = f"{result} BETWEEN {-(2**63)} AND {2**63 - 1}"
        forms[f"{name}_longs"] = _where(fits, f"{result}::bigint")
    return forms


def _substr(node: Apply, value: str, position: str, length: str) -> str:
    start = (
        f"CASE WHEN {position} < 0 THEN length({value}) + {position}::bigint"
        f" ELSE greatest({position}::bigint - 1, 0) END"
    )
    first = f"least(greatest({start}, 0), length({value}))"
    count = f"least(greatest({start} + {length} - {first}, 0), length({value}))"
    present = f"{position} IS NOT NULL AND {length} IS NOT NULL"
    return _where(present, f"substr({value}, {first}::int + 1, {count}::int)")


_NOT_NAN = f"nullif({{0}}, {double(math.nan)})"
_IN_UTC = "timezone('UTC', {0})"
# When the clocks go back, a local time occurs twice. Spark takes the first, which has the UTC
# offset of the day before.
_EARLIER = "(timezone({1}, {0} - INTERVAL '24 hours') + INTERVAL '24 hours')"
_FIELDS = {name: name for name in ("year", "quarter", "month", "day", "hour", "minute")}
_FIELDS |= {"dayofyear": "doy", "weekofyear": "week"}

# These databases raise an error outside a function's domain, where Spark gives null or NaN. So the
# forms test the argument first.
SHARED_FORMS: dict[str, Form] = {
    "nan_to_null": _NOT_NAN,
    "defined": _NOT_NAN,
    "as_float": (
        f"CASE WHEN abs({{0}}) >= {double(2.0**128 - 2.0**103)} THEN {{0}} * {INFINITY}"
        f" WHEN abs({{0}}) <= {double(2.0**-150)} THEN {{0}} * 0 ELSE {{0}}::float4::float8 END"
    ),
    "negative": "-{0}",
    "sign": "sign({0})::float8",
    "sqrt": _where("{0} >= 0", "sqrt({0})"),
    **{name: _where("{0} > 0", f"{name}({{0}})") for name in ("ln", "log10")},
    **{name: _where(f"abs({{0}}) < {INFINITY}", f"{name}({{0}})") for name in ("sin", "cos")},
    # Neither database has log1p or expm1. In Kahan's formulas the rounding of 1 + x cancels out.
    "log1p": (
        "CASE WHEN 1 + {0} = 1 THEN {0} WHEN 1 + {0} = {0} AND {0} > 0 THEN ln({0}) WHEN {0} > -1"
        " THEN ln(1 + {0}) * ({0} / (1 + {0} - 1)) END"
    ),
    "expm1": (
        "CASE WHEN {0} < -40 THEN -1"
        f" WHEN {{0}} > {double(LARGEST_EXPONENT)} THEN NULL"
        " WHEN abs({0}) > 1 THEN exp({0}) - 1 WHEN exp({0}) = 1 THEN {0}"
        " ELSE (exp({0}) - 1) * ({0} / ln(exp({0}))) END"
    ),
    **{name: _to_long("trunc") for name in ("truncate", "long_of_double")},
    **{name: _to_long(name) for name in ("floor", "ceil")},
    "is_in": "{0} IN ({1})",
    "like": "{0} LIKE {1} ESCAPE chr(92)",
    "trim": "trim({0}, ' ')",
    "single_spaced": f"trim(regexp_replace({{0}}, '[{SPACES}]+', ' ', 'g'), ' ')",
    "substr": _substr,
    "concat": "{0} || {1}",
    "to_instant": (
        f"CASE WHEN timezone({{1}}, {_EARLIER}) = {{0}} THEN {_EARLIER}"
        " ELSE timezone({1}, {0}) END"
    ),
    "shifted": "timezone('UTC', timezone({1}, {0}))",
    "without_zone": _IN_UTC,
    "midnight": "{0}::timestamp",
    "utc_date": f"{_IN_UTC}::date",
    **{f"utc_{name}": f"extract({name} FROM {_IN_UTC})::int" for name in ("hour", "minute")},
    **{name: f"extract({field} FROM {{0}})::int" for name, field in _FIELDS.items()},
    "weekday": "extract(isodow FROM {0})::int - 1",
    "dayofweek": "extract(dow FROM {0})::int + 1",
    "datediff": "({0} - {1})::int",
}
