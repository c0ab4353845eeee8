"""The plain-Python back end: compiles expressions into a function that transforms one row.

The generated source holds only numbered variables. Column names and learned values are passed to it
as constants, so no user's text is ever run as code.
"""

from __future__ import annotations

import datetime
import numbers
from collections.abc import Callable, Mapping, Sequence
from decimal import Decimal
from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa

from prepspark.errors import PrepError
from prepspark.expr import types
from prepspark.expr.basic import Indicator
from prepspark.expr.nodes import Column, Expr, Literal, walk
from prepspark.expr.operations.doubles import PYTHON_GLOBALS

RowFunction = Callable[[Mapping[str, Any]], dict[str, Any]]

_CLASSES: dict[str, Any] = {
    "number": (numbers.Real, Decimal),
    "boolean": bool,
    "string": str,
    "date": datetime.date,
    "timestamp": datetime.datetime,
}


def compile_row(outputs: Sequence[tuple[str, Expr]]) -> RowFunction:
    """A function from a row to its named outputs. It raises KeyError for an absent column."""
    namespace: dict[str, Any] = PYTHON_GLOBALS | {"datetime": datetime}

    def constant(value: Any) -> str:
        name = f"k{len(namespace)}"
        namespace[name] = value
        return name

    # One-hot columns start as zeros, and the row's code picks the one to set.
    hot: dict[Expr, dict[int, str]] = {}
    computed = []
    for name, expr in outputs:
        if isinstance(expr, Indicator):
            hot.setdefault(expr.args[0], {})[expr.slot] = name
        else:
            computed.append((name, expr))

    lines = [f"out = {constant(dict.fromkeys((name for name, _ in outputs), 0))}.copy()"]
    variables: dict[Expr, str] = {}
    for node in walk([*hot, *(expr for _, expr in computed if not isinstance(expr, Column))]):
        variable = variables[node] = f"v{len(variables)}"
        args = [variables[arg] for arg in node.args]
        if isinstance(node, Literal):
            variables[node] = node.python(constant)
        elif isinstance(node, Column):
            lines.append(f"{variable} = row[{constant(node.name)}]")
            if node.type == types.DOUBLE:  # Python would compute exactly on a large int
                lines.append(
                    f"if type({variable}) is int and abs({variable}) < 1e308:"
                    f" {variable} = float({variable})"
                )
            lines.append(
                f"if not ({_is_usual(node.type).format(variable)}):"
                f" {variable} = {constant(partial(_checked, node))}({variable})"
            )
        else:
            source = node.python(constant, *args)
            nulls = [f"{variables[arg]} is None" for arg in node.args if arg.nullable]
            if nulls and node.null_in_null_out:
                source = f"None if {' or '.join(nulls)} else {source}"
            lines.append(f"{variable} = {source}")
    for name, expr in computed:
        source = f"row[{constant(expr.name)}]" if isinstance(expr, Column) else variables[expr]
        lines.append(f"out[{constant(name)}] = {source}")
    for code, names in hot.items():
        lines.append(f"name = {constant(names.get)}({variables[code]})")
        lines.append("if name is not None: out[name] = 1")
    exec("def transform(row):\n    " + "\n    ".join([*lines, "return out"]), namespace)
    return namespace["transform"]


def _is_usual(dtype: pa.DataType) -> str:
    """Source code for a quick test that a value already has the right Python type."""
    if dtype == types.DOUBLE:
        return "type({0}) is float and {0} == {0} or {0} is None"
    return {
        "number": "type({0}) is int or type({0}) is float and {0} == {0}",
        "string": "type({0}) is str",
        "boolean": "type({0}) is bool",
        "date": "type({0}) is datetime.date",
        "timestamp": "type({0}) is datetime.datetime",
    }.get(types.kind(dtype), "False")


def _checked(column: Column, value: Any) -> Any:
    """The value as plain Python, None if it is missing, or an error if its type is wrong."""
    if isinstance(value, np.datetime64) and types.kind(column.type) == "timestamp":
        value = value.astype("datetime64[us]")  # in nanoseconds, its item would be an int
    if isinstance(value, np.generic):
        value = value.item()
    # pandas' NA and NaT are recognised by their class names, so that pandas is never imported.
    if value is None or type(value).__name__ in ("NAType", "NaTType"):
        return None
    if isinstance(value, (float, Decimal)) and value != value:
        return None
    kind = types.kind(column.type)
    impostor = {"number": bool, "date": datetime.datetime}.get(kind, ())
    if not isinstance(value, _CLASSES.get(kind, object)) or isinstance(value, impostor):
        raise PrepError(
            f"Column {column.name!r} was {types.sql_name(column.type)} at fit, but this row has "
            f"the {type(value).__name__} {value!r}. Convert the value first."
        )
    if column.type == types.DOUBLE:
        try:
            return float(value)
        except OverflowError:
            raise PrepError(
                f"Column {column.name!r} holds a number too large for a double."
            ) from None
    # Convert a pandas Timestamp, which has nanoseconds and its own daylight saving rules.
    return value.to_pydatetime(warn=False) if hasattr(value, "to_pydatetime") else value
