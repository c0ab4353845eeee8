"""Matches a number in the type that it was fitted in.

A float's 0.1 is not a double's. That is too little to matter to a scaler, but a lookup, a group, a
hash or the edge of a bin would take them for two values.
"""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence

import numpy as np
import pyarrow as pa

from prepspark.columns.table import expr_of
from prepspark.expr import literals, ops, types
from prepspark.expr.basic import Bucket
from prepspark.expr.hashes import QuickHash
from prepspark.expr.lookup import Position, Take
from prepspark.expr.nodes import Column, Expr, columns_of, walk
from prepspark.expr.text import GroupKey, Text, group_labels, number_of
from prepspark.model.state import Fitted


def _nodes(fitted: Fitted) -> list[Expr]:
    return walk(map(expr_of, fitted.output.entries))


def matched_columns(fitted: Fitted) -> set[str]:
    """The input columns whose values are compared exactly with learned ones."""
    exact = (node for node in _nodes(fitted) if isinstance(node, (Text, Bucket)))
    return {column.name for column in columns_of(exact)}


def differs_in_precision(fitted: pa.DataType, arrived: pa.DataType) -> bool:
    are_fractions = _is_fraction(fitted) and _is_fraction(arrived)
    return are_fractions and (fitted == types.FLOAT) != (arrived == types.FLOAT)


def as_fitted(fitted: Fitted, inputs: Mapping[str, Expr]) -> dict[str, Expr]:
    """A stand-in for each of the model's `inputs` that needs one."""
    schema = fitted.schema
    changed = [name for name, x in inputs.items() if differs_in_precision(schema[name], x.type)]
    if not changed:
        return {}
    matched, nodes = matched_columns(fitted), _nodes(fitted)
    return {
        name: ops.as_float(inputs[name])
        if schema[name] == types.FLOAT
        else _widened(inputs[name], Column(name, schema[name]), nodes)
        for name in changed
        if name in matched
    }


def _widened(value: Expr, fitted: Column, nodes: Sequence[Expr]) -> Expr:
    """A float as the learned double that rounds to it, if just one does."""
    doubles = np.unique(np.fromiter(_learned_numbers(fitted, nodes), float))
    with np.errstate(over="ignore"):
        floats = doubles.astype(np.float32)
    floats, firsts, counts = np.unique(floats, return_index=True, return_counts=True)
    position = Position(value, pa.array(floats[counts == 1]))
    learned = Take(position, pa.array(doubles[firsts[counts == 1]]))
    # A hash has learned no values, so the best guess is the decimal that the float was written as.
    is_hashed = fitted in columns_of(node for node in nodes if isinstance(node, QuickHash))
    return ops.coalesce(learned, ops.as_written(value) if is_hashed else ops.number(value))


def _learned_numbers(column: Column, nodes: Sequence[Expr]) -> Iterator[float]:
    for node in nodes:
        if isinstance(node, Bucket) and column in columns_of([node]):
            yield from node.edges
        elif isinstance(node, Position):
            [key] = node.args
            for at, part in enumerate(key.args if isinstance(key, GroupKey) else [key]):
                if _spells_a_fraction(part) and column in columns_of([part]):
                    texts = literals.python_list(node.keys)
                    if isinstance(key, GroupKey):
                        texts = [group_labels(text, len(key.args))[at] for text in texts]
                    yield from map(number_of, filter(None, texts))


def _spells_a_fraction(node: Expr) -> bool:
    return isinstance(node, Text) and _is_fraction(node.args[0].type)


def _is_fraction(dtype: pa.DataType) -> bool:
    return pa.types.is_floating(dtype) or pa.types.is_decimal(dtype)
