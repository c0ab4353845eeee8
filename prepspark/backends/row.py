"""The plain-Python back end: compiles expressions into one function of a mapping.

The generated source holds only numbered variables. Names and values reach it as constants.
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
from prepspark.expr.nodes import Column, Expr, Literal, walk
from prepspark.expr.ops import PYTHON_GLOBALS, Indicator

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
    namespace: dict[str, Any] = dict(PYTHON_GLOBALS)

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
    """A quick test for the values that need no further look."""
    return {
        "number": "type({0}) is int or type({0}) is float and {0} == {0}",
        "string": "type({0}) is str",
        "boolean": "type({0}) is bool",
    }.get(types.kind(dtype), "False")


def _checked(column: Column, value: Any) -> Any:
    """The value as plain Python, None if it is missing, or an error if its type is wrong."""
    if isinstance(value, np.generic):
        value = value.item()
    # pandas' NA and NaT are told by name, so that serving a row never imports pandas.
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
    return value
