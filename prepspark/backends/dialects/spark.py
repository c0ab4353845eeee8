"""The Spark dialect of `to_sql`. It needs no translation, since each node writes Spark SQL."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

import pyarrow as pa

from prepspark.backends.dialects.base import Dialect
from prepspark.backends.sql import Join, Layer
from prepspark.expr import literals, types

# Spark substitutes a variable for `${x}` anywhere in a statement, even in a quoted name. So such a
# name is passed as a string literal, which `literals.string` writes in hex.
_VARIABLE = "${"


class Spark(Dialect):
    name = "spark"

    def identifier(self, name: str) -> str:
        return literals.backticked(name)

    def cast(self, value: str, dtype: pa.DataType) -> str:
        return f"CAST({value} AS {types.sql_name(dtype)})"

    def failure(self, before: str, value: str, after: str) -> str:
        return f"CAST({literals.refusal(before, value, after)} AS boolean)"

    def table(self, parts: Sequence[str]) -> str:
        return _reference(super().table(parts))

    def column(self, name: str) -> str:
        return _reference(super().column(name))

    def layer(self, carried: Sequence[str], layer: Layer, source: str) -> str:
        joined = [name for join in layer.joins for name in list(join.columns)[1:]]
        source = "\n".join([source, *map(_join, layer.joins)])
        return super().layer([*carried, *joined], layer, source)

    def result(self, outputs: Mapping[str, str], source: str) -> str:
        if not any(_VARIABLE in name for name in outputs):
            return super().result(outputs, source)
        fields = ",\n  ".join(f"{literals.string(name)}, {sql}" for name, sql in outputs.items())
        return self.select([f"inline(array(named_struct({fields})))"], source)


def _reference(quoted: str) -> str:
    return f"IDENTIFIER({literals.string(quoted)})" if _VARIABLE in quoted else quoted


def _join(join: Join) -> str:
    key = next(iter(join.columns))
    arrays = ", ".join(
        literals.from_json(literals.string(literals.to_json(values)), values.type)
        for values in join.columns.values()
    )
    rows = f"SELECT inline(arrays_zip({arrays})) AS ({', '.join(join.columns)})"
    table = f"SELECT /*+ BROADCAST({key}s) */ * FROM ({rows}) {key}s"
    return f"LEFT JOIN ({table}) ON {join.value} = {key}"
