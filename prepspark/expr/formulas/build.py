"""A formula's tree as an expression."""

from __future__ import annotations

from collections.abc import Mapping

import pyarrow as pa

from prepspark.errors import PrepError
from prepspark.expr import ops, types
from prepspark.expr.basic import op_of
from prepspark.expr.formulas import values
from prepspark.expr.formulas.tree import CALLS, COLUMN, Tree
from prepspark.expr.nodes import Expr, Literal


def build(
    tree: Tree, columns: Mapping[str, Expr], fitted: Mapping[str, pa.DataType], zone: str
) -> Expr:
    """The expression of a checked tree. `fitted` has the type that each column had at fit."""
    values.require_typed(fitted)
    read = {name: values.of_column(value, fitted[name], zone) for name, value in columns.items()}
    exact = _result(tree, read, zone)

    # pandas makes doubles of integers when one is missing. Those must still count as integers,
    # and only a row that has a true fraction is computed on doubles.
    doubles = {n: x.args[0] for n, x in read.items() if op_of(x) == "long_of_double"}
    if not doubles:
        return exact
    try:
        loose = _result(tree, read | doubles, zone)
    except PrepError:  # such as concat, which takes no fraction
        loose = Literal(None, exact.type)
    are_whole = [
        ops.either(ops.is_missing(value), ops.equal(read[name], value))
        for name, value in doubles.items()
    ]
    return exact if exact == loose else ops.choose(ops.balanced(ops.both, are_whole), exact, loose)


def _result(tree: Tree, columns: Mapping[str, Expr], zone: str) -> Expr:
    value = _value(tree, columns, zone)
    return values.double(value) if value.type == types.VOID else value


def _value(tree: Tree, columns: Mapping[str, Expr], zone: str) -> Expr:
    if not isinstance(tree, list):
        return values.of_constant(tree)
    name, *parts = tree
    if name == COLUMN:
        return columns[parts[0]]
    function, args = CALLS[name], [_value(part, columns, zone) for part in parts]
    try:
        value = function.build(*args, zone=zone) if function.takes_zone else function.build(*args)
    except PrepError as error:
        raise PrepError(f"`{name}` {error}") from None
    return values.folded(value)
