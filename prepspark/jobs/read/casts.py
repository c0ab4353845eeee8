"""Casts that refuse a value, where Spark's would turn it into null."""

from __future__ import annotations

from typing import Any

from prepspark.errors import MARK_END, MARK_START, PrepError
from prepspark.expr import literals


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


def raising(before: str, value: str, after: str) -> str:
    """SQL that fails with a message around a text `value`."""
    parts = (literals.string(MARK_START + before), value, literals.string(after + MARK_END))
    return f"raise_error(concat({', '.join(parts)}))"


def strict_cast(name: str, value: str, dtype: str, readied: str | None = None) -> str:
    """SQL that casts `value`, or its `readied` form, and fails on what does not fit."""
    error = raising(
        f"Column {name!r} is read as {dtype}, but holds '",
        f"CAST({value} AS string)",
        "'. Mend the value, list it in input.null_values, or set the type in input.types.",
    )
    return f"coalesce(try_cast({readied or value} AS {dtype}), IF({value} IS NULL, NULL, {error}))"


def without(value: str, null_values: Any) -> str:
    if not null_values:
        return value
    return f"IF({value} IN ({', '.join(map(literals.string, null_values))}), NULL, {value})"
