"""Keeps Spark's generated methods small enough for the JVM to compile.

Whole-stage code generation fuses a scan and the operators after it into one Java method. The JIT
never compiles a method of over 8,000 bytes, which then runs 5 to 10 times slower. Spark does not
fuse an operator that has an expression for which it cannot generate code, and splits that
operator's code into small methods instead. So adding such an expression "unfuses" an operator.
"""

from __future__ import annotations

import re
from collections.abc import Iterable

# Always true. Spark generates no code for a function that takes a lambda.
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
    """The bytecode left for expressions in a method that reads and writes so many columns."""
    return _LARGEST_METHOD - BYTES_PER_COLUMN * min(columns, _MOST_FUSED_COLUMNS)


def code_bytes(sql: Iterable[str]) -> int:
    code = _TEXT.sub("", " ".join(sql))
    operations = len(_OPERATION.findall(code))
    return _BYTES_PER_OPERATION * operations + _BYTES_PER_CONCAT * code.count("concat(")


def unfused_value(sql: str) -> str:
    return f"IF({_NO_CODE}, {sql}, NULL)"


def unfused_condition(sql: str) -> str:
    # Not AND or IF: Spark would split those, and move the parts into different filters.
    return f"({sql}) = {_NO_CODE}"
