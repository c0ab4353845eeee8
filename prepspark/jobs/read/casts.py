"""Builds SQL casts that fail on a value which Spark's cast would change or turn into null.

No cast depends on the session's time zone. Adding or removing a time zone always assumes UTC.
"""

from __future__ import annotations

import re
from collections.abc import Sequence
from decimal import Decimal
from typing import Any

from prepspark.errors import PrepError
from prepspark.expr import literals, types
from prepspark.jobs.read.excerpts import refusal_sql

_NUMBER = r"(?i)^\s*[+-]?((\d+\.?\d*|\.\d+)(e[+-]?\d+)?|inf|infinity|nan)\s*$"
_DATE = r"^\s*\d{4}-\d\d?-\d\d?"
_CLOCK = r"[T ]\d\d?:\d\d(:\d\d(\.\d{1,6}0*)?)?"


def sql_type(session: Any, name: str, dtype: str) -> str:
    """Spark's own spelling of a type that a user wrote."""
    from pyspark.sql.functions import lit

    try:
        return session.range(0).select(lit(None).cast(dtype)).schema[0].dataType.simpleString()
    except Exception:
        raise PrepError(
            f"input.types: {dtype!r}, given for {name!r}, is not a Spark SQL type. Use one such "
            "as string, int, bigint, double, boolean, date or decimal(10,2)."
        ) from None


def is_number(dtype: str) -> bool:
    return types.kind(types.from_sql_name(dtype)) == "number"


def or_refusal(converted: str, value: str, name: str, dtype: str, is_private: bool) -> str:
    """SQL that returns `converted`, or raises an error if that is null and `value` is not."""
    remedy = ". Mend the value, list it in input.null_values, or set input.types."
    error = refusal_sql(
        f"Column {name!r} is read as {dtype}, but holds ", value, remedy, is_private
    )
    return f"coalesce({converted}, IF({value} IS NULL, NULL, {error}))"


def exact_cast(name: str, value: str, source: str, target: str, is_private: bool = False) -> str:
    """SQL that casts a column, and fails on a value that would not be the same afterwards."""
    if source == target:
        return value
    if source in ("float", "double"):
        value = f"nanvl({value}, CAST(NULL AS {source}))"
    return or_refusal(converted(value, source, target), value, name, target, is_private)


def converted(value: str, source: str, target: str) -> str:
    """SQL that casts, and gives null for a value that would not be the same afterwards."""
    cast = f"try_cast({value} AS {target})"
    if source in (target, "void") or "map<" in source:  # maps cannot be compared
        return cast
    if source == "string":
        return _parsed(value, target)
    if source == "timestamp" and not is_number(target):
        clock = wall_clock(f"unix_micros({value})")
        clock = converted(clock, "timestamp_ntz", target)
        return f"concat({clock}, 'Z')" if target == "string" else clock
    if target == "timestamp" and not is_number(source):
        return f"try_cast(concat(CAST({value} AS timestamp_ntz), 'Z') AS timestamp)"
    if target == "string":
        return cast
    is_same = f"try_cast({cast} AS {source}) = {value}"
    if (source, target) == ("double", "float"):  # accept 0.1, which prints the same as a float
        is_same += f" OR double(string({cast})) = {value}"
    return f"IF({is_same}, {cast}, NULL)"


def wall_clock(micros: str) -> str:
    """SQL for the TIMESTAMP_NTZ that is `micros` microseconds after the Unix epoch."""
    return f"(TIMESTAMP_NTZ '1970-01-01 00:00:00' + {micros} * INTERVAL '0.000001' SECOND)"


def _parsed(text: str, target: str) -> str:
    def fits(pattern: str) -> str:
        return f"{text} RLIKE {literals.string(pattern)}"

    cast = f"try_cast({text} AS {target})"
    if target.endswith("int"):  # accept "12.0" as 12
        return f"try_cast(regexp_replace({text}, '[.]0* *$', '') AS {target})"
    if target == "double":
        whole = f"try_cast({text} AS decimal(38,0))"
        back = f"coalesce(try_cast({cast} AS bigint), try_cast({cast} AS decimal(38,0)))"
        is_rounded = f"{fits('^ *[+-]?[0-9]+ *$')} AND {whole} != {back}"
        overflows = f"abs({cast}) = double('inf') AND {fits('[0-9]')}"
        return f"IF({fits(_NUMBER)} AND ({is_rounded} OR {overflows}) IS NOT TRUE, {cast}, NULL)"
    if target == "float":
        return converted(_parsed(text, "double"), "double", target)
    if target.startswith("decimal"):
        return f"IF(double({cast}) = try_cast({text} AS double), {cast}, NULL)"
    clock = f"IF({fits(rf'{_DATE}({_CLOCK})? *$')}, try_cast({text} AS timestamp_ntz), NULL)"
    if target == "timestamp":
        # Spark parses a time zone only after seconds, so add ":00" to a time that has none.
        minutes = literals.string(r"([T ]\d\d?:\d\d)(?!:)")
        full = f"regexp_replace({text}, {minutes}, {literals.string('$1:00')})"
        zoned = f"IF({fits(rf'{_DATE}{_CLOCK} ?[A-Z+-]')}, try_cast({full} AS timestamp), NULL)"
        return f"coalesce({zoned}, {converted(clock, 'timestamp_ntz', target)})"
    return (
        converted(clock, "timestamp_ntz", target) if target in ("date", "timestamp_ntz") else cast
    )


def without(value: str, dtype: str, null_values: Sequence[str]) -> str:
    """SQL that replaces `null_values` with null. It skips those that `dtype` cannot hold."""
    if is_number(dtype):
        null_values = [text for text in null_values if re.match(_NUMBER, text)]
        if dtype not in ("float", "double"):
            scale = getattr(types.from_sql_name(dtype), "scale", 0)
            numbers = [Decimal(text).normalize() for text in null_values]
            plain = [f"{number:f}" for number in numbers if abs(number.adjusted()) < 38]
            null_values = [text for text in plain if len(text.partition(".")[2]) <= scale]
    elif dtype in ("date", "timestamp_ntz"):
        null_values = [text for text in null_values if re.match(_DATE, text)]
    elif dtype != "string":
        return value
    listed = ", ".join(f"try_cast({literals.string(text)} AS {dtype})" for text in null_values)
    return f"IF({value} IN ({listed}), NULL, {value})" if listed else value
