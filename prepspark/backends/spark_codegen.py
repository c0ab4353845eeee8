"""Keeps Spark's generated methods small enough to be compiled.

Whole-stage code generation puts a scan and the operators after it in one method. The JIT never
compiles a method past 8,000 bytes, which then runs 5 to 10 times slower. An operator that holds an
expression with no generated code stays out of that method, and Spark splits its code up.
"""

from __future__ import annotations

import re
from collections.abc import Iterable

_NO_CODE = "(size(map_filter(map(0, 0), (k, v) -> true)) = 1)"

# Upper estimates, from the sizes that `explain("codegen")` reports.
_LARGEST_METHOD = 7_200
BYTES_PER_COLUMN = 56
_BYTES_PER_OPERATION = 36
_BYTES_PER_CONCAT = 70
BYTES_PER_JOIN = 600
_MOST_FUSED_COLUMNS = 100

_TEXT = re.compile(r"'[^']*'")
# A call, an index or an operator.
_OPERATION = re.compile(r"\w\(|[)\]]\[| (?:[-+*/%<>=!&]+|AND|IS) ")


def room(columns: int) -> int:
    """The bytes that are left in a method that reads and writes so many columns."""
    return _LARGEST_METHOD - BYTES_PER_COLUMN * min(columns, _MOST_FUSED_COLUMNS)


def code_bytes(sql: Iterable[str]) -> int:
    code = _TEXT.sub("", " ".join(sql))
    operations = len(_OPERATION.findall(code))
    return _BYTES_PER_OPERATION * operations + _BYTES_PER_CONCAT * code.count("concat(")


def unfused_value(sql: str) -> str:
    return f"IF({_NO_CODE}, {sql}, NULL)"


def unfused_condition(sql: str) -> str:
    # Spark would take an AND or an IF apart, and move the parts to different filters.
    return f"({sql}) = {_NO_CODE}"
