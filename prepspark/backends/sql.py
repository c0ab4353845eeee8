"""The Spark SQL back end: writes a graph of expressions as SQL, in layers of nested SELECTs.

A node that is used more than once becomes a temporary column of an earlier layer, so Spark parses
and computes it only once. A lookup that is too large for a literal becomes a join.
"""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np
import pyarrow as pa

from prepspark.backends.sql_lookup import LONGEST_MAP, position_sql
from prepspark.expr.basic import Apply, Cast
from prepspark.expr.lookup import Position, Take
from prepspark.expr.nodes import Column, Expr, Literal, walk
from prepspark.expr.operations import OPERATIONS

# A lookup with more keys is joined. Every task deserialises a literal, while a joined table is sent
# to each executor once.
LARGEST_LITERAL = 20_000
# Spark pushes a filter down by inlining each temporary column that it reads, which can double the
# filter's size at each layer. It never inlines a nondeterministic column, so this wrapper, which
# changes no value, stops it.
_FILTER_STOP = "IF(spark_partition_id() >= 0, {}, NULL)"
_MOST_COPIED_NODES = 300


@dataclass
class Join:
    """A left join with a lookup table, whose first column is matched with the SQL `value`."""

    value: str
    columns: dict[str, pa.Array]


@dataclass
class Layer:
    joins: list[Join] = field(default_factory=list)
    temporaries: dict[str, str] = field(default_factory=dict)


@dataclass
class Query:
    layers: list[Layer]
    results: list[str]


def render(roots: Sequence[Expr], names: Mapping[str, str], for_spark: bool = True) -> Query:
    """SQL for `roots`. `names` gives each input column's SQL. Temporaries' names start with _."""
    order = walk(roots)
    uses = Counter(roots)
    for node in order:
        for arg in node.args:
            uses[arg] += 2 if _repeats_args(node) else 1

    layers: defaultdict[int, Layer] = defaultdict(Layer)
    joins: dict[Expr, Join] = {}
    sql: dict[Expr, str] = {}
    depth: dict[Expr, int] = {}  # how many layers must come before a node's text
    size: dict[Expr, int] = {}  # how many nodes a filter on it would copy
    for index, node in enumerate(order):
        size[node] = 1 + (2 if _repeats_args(node) else 1) * sum(size[arg] for arg in node.args)
        args = [sql[arg] for arg in node.args]
        depth[node] = max((depth[arg] for arg in node.args), default=0)
        name = f"_t{index}"
        if isinstance(node, Column):
            sql[node] = names[node.name]
        elif isinstance(node, Position) and len(node.keys) > LARGEST_LITERAL:
            indices = pa.array(np.arange(len(node.keys), dtype=np.int32))
            joins[node] = Join(args[0], {f"_k{index}": node.keys, name: indices})
            layers[depth[node]].joins.append(joins[node])
            sql[node] = name
            depth[node] += 1
        elif isinstance(node, Take) and node.args[0] in joins:
            joins[node.args[0]].columns[name] = node.values
            sql[node] = name
        elif uses[node] > 1 and not _is_cheap(node):
            text = _sql_of(node, args)
            if for_spark and size[node] > max(_MOST_COPIED_NODES, 4 * len(order)):
                text, size[node] = _FILTER_STOP.format(text), 1
            layers[depth[node]].temporaries[name] = text
            sql[node] = name
            depth[node] += 1
        else:
            sql[node] = _sql_of(node, args)
    return Query([layers[at] for at in sorted(layers)], [sql[root] for root in roots])


def _repeats_args(node: Expr) -> bool:
    return len(node.keys) > LONGEST_MAP if isinstance(node, Position) else node.repeats_args


def _sql_of(node: Expr, args: Sequence[str]) -> str:
    return position_sql(node.keys, *args) if isinstance(node, Position) else node.sql(*args)


def _is_cheap(node: Expr) -> bool:
    if isinstance(node, Cast) or (isinstance(node, Apply) and OPERATIONS[node.op].is_cheap):
        return _is_cheap(node.args[0]) and not pa.types.is_decimal(node.args[0].type)
    return isinstance(node, (Column, Literal))
