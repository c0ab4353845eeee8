"""Values and names as Spark SQL text. Nothing else writes a user's value into SQL."""

from __future__ import annotations

import json
import re
from typing import Any

import pyarrow as pa

from prepspark.errors import MARK_END, MARK_START
from prepspark.expr.types import DOUBLE, STRING, sql_name

_PLAIN = re.compile(r'[\w ,.:=<>+/"{}\[\]-]*', re.ASCII)


def string(value: str) -> str:
    # Hex is immune to quotes, to `${x}` substitution and to the session's escaping rules.
    if _PLAIN.fullmatch(value):
        return f"'{value}'"
    return f"CAST(X'{value.encode().hex()}' AS STRING)"


def backticked(name: str) -> str:
    """A name in quotes. Spark still substitutes `${x}` in it, where it parses a statement."""
    return "`{}`".format(name.replace("`", "``"))


def scalar(value: Any, dtype: pa.DataType) -> str:
    if value is None:
        return f"CAST(NULL AS {sql_name(dtype)})"
    if dtype == STRING:
        return string(value)
    if dtype == DOUBLE and value and abs(value) < float("inf"):
        return f"({value!r}D)"
    return f"CAST({string(str(value))} AS {sql_name(dtype)})"


def refusal(before: str, value: str, after: str) -> str:
    """SQL that fails with a message around `value`, which is SQL. `errors.unwrap` finds it."""
    parts = string(f"{MARK_START}{before}'"), f"string({value})", string(f"'{after}{MARK_END}")
    return f"raise_error(concat({', '.join(parts)}))"


def to_json(values: pa.Array) -> str:
    """Pack an array into one string: Spark parses that far faster than one literal a value."""
    return compact_json(python_list(values.cast(STRING)))


def compact_json(values: list[Any]) -> str:
    return json.dumps(values, separators=(",", ":"), ensure_ascii=False)


def from_json(sql: str, dtype: pa.DataType) -> str:
    """SQL that unpacks what `to_json` packed."""
    return f"CAST({parsed_array(sql, 'string')} AS ARRAY<{sql_name(dtype)}>)"


def parsed_array(sql: str, element: str) -> str:
    # By default, text past one of the parser's limits would silently give null.
    return f"from_json({sql}, 'array<{element}>', map('mode', 'FAILFAST'))"


def python_list(values: pa.Array) -> list[Any]:
    # By way of NumPy is several times faster, but would turn null numbers into NaN.
    if values.type == STRING or (values.type == DOUBLE and not values.null_count):
        return values.to_numpy(zero_copy_only=False).tolist()
    return values.to_pylist()
