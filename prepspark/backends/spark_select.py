"""Applies expressions to a Spark DataFrame as native SQL."""

from __future__ import annotations

from collections.abc import Mapping

import pyarrow as pa
from pyspark.sql import DataFrame, SparkSession, functions

from prepspark.backends import spark_codegen as codegen
from prepspark.backends.sql import Join, render
from prepspark.expr import literals
from prepspark.expr.nodes import Expr

_KEYS_PER_ROW = 50_000
_MOST_BROADCAST_BYTES = 256 * 2**20
_BYTES_PER_HASHED_KEY = 64


def select(
    frame: DataFrame,
    names: Mapping[str, str],
    outputs: Mapping[str, Expr | str],
    rows: Expr | None,
) -> DataFrame:
    """Select `outputs` from the rows that meet the condition `rows`, or from all if it is None.

    `names` gives the SQL for each input column. `outputs` maps each alias to an expression, or to
    the identifier of a column that passes through.
    """
    computed = {alias: each for alias, each in outputs.items() if isinstance(each, Expr)}
    query = render([*computed.values(), *([] if rows is None else [rows])], names)
    joins = [join for layer in query.layers for join in layer.joins]
    temporaries = [sql for layer in query.layers for sql in layer.temporaries.values()]
    if rows is not None:  # Spark 3.5 inlines the temporaries into a filter, so they count twice
        temporaries *= 2
    needed = codegen.code_bytes([*temporaries, *query.results, *(join.value for join in joins)])
    room = codegen.room(len(names))
    unfused = needed + codegen.BYTES_PER_JOIN * len(joins) > room
    joined = broadcast_bytes = 0
    for layer in query.layers:
        for join in layer.joins:
            arrays = join.columns.values()
            size = sum(a.nbytes for a in arrays) + _BYTES_PER_HASHED_KEY * max(map(len, arrays))
            fits = broadcast_bytes + size <= _MOST_BROADCAST_BYTES
            broadcast_bytes += size if fits else 0
            joined += 1
            starts_method = joined % (room // codegen.BYTES_PER_JOIN + 1) == 0
            frame = _joined(frame, join, "broadcast" if fits else "merge", starts_method)
        if layer.temporaries:
            frame = frame.selectExpr("*", *_aliased(layer.temporaries, unfused))
    if rows is not None:
        condition = query.results[-1]
        frame = frame.where(codegen.unfused_condition(condition) if unfused else condition)
    rendered = dict(zip(computed, query.results, strict=False))
    results = {alias: rendered.get(alias) or str(each) for alias, each in outputs.items()}
    return frame.selectExpr(*_aliased(results, unfused))


def _aliased(expressions: Mapping[str, str], unfused: bool) -> list[str]:
    """Each expression as `sql AS name`, with some unfused if the method would be too large.

    A later select may prune most of the columns. So one is unfused each time that a method's worth
    of code has gone by: any run of columns that is left is then small, or has an unfused one.
    """
    aliased, room = [], 0
    for name, sql in expressions.items():
        # A bare column is never wrapped, which would lose its metadata and its filter pushdown.
        if unfused and not sql.strip("`").isidentifier():
            room -= codegen.code_bytes([sql]) + codegen.BYTES_PER_COLUMN
            if room < 0:
                sql, room = codegen.unfused_value(sql), codegen.room(0)
        aliased.append(f"{sql} AS {name}")
    return aliased


def _joined(frame: DataFrame, join: Join, strategy: str, starts_method: bool) -> DataFrame:
    value, key = join.value, next(iter(join.columns))
    if starts_method:
        frame = frame.selectExpr("*", f"{codegen.unfused_value(value)} AS {key}v")
        value = f"{key}v"
    # Spark joins faster on a number. The strings are compared with <= and >=, since = would make
    # them a join key too.
    condition = f"xxhash64({value}) = xxhash64({key}) AND {value} <= {key} AND {value} >= {key}"
    table = _table_of(frame.sparkSession, join).hint(strategy)
    return frame.join(table, functions.expr(condition), "left")


def _table_of(session: SparkSession, join: Join) -> DataFrame:
    """A lookup table, sent as a few long strings that Spark itself unpacks."""
    starts = range(0, max(map(len, join.columns.values())), _KEYS_PER_ROW)
    packed = {
        name: [literals.to_json(values[start : start + _KEYS_PER_ROW]) for start in starts]
        for name, values in join.columns.items()
    }
    # Test the client and not the server, since it is the client that converts an Arrow table.
    if hasattr(DataFrame, "toArrow"):
        frame = session.createDataFrame(pa.table(packed))
    else:
        schema = ", ".join(f"{name} string" for name in packed)
        frame = session.createDataFrame(list(zip(*packed.values(), strict=True)), schema)
    arrays = (literals.from_json(name, values.type) for name, values in join.columns.items())
    return frame.selectExpr(f"inline(arrays_zip({', '.join(arrays)}))").toDF(*packed)
