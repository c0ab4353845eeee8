"""Computes in Spark SQL the digests of nested values that `expr/nested.py` defines."""

from __future__ import annotations

from collections.abc import Sequence

from pyspark.sql import DataFrame, functions
from pyspark.sql.types import ArrayType, BinaryType, DataType, MapType, StructType, UserDefinedType

from prepspark.expr import literals, types
from prepspark.expr.nodes import Column
from prepspark.expr.text import Text


def with_digest(frame: DataFrame, name: str, value: str, dtype: DataType) -> DataFrame:
    """Adds a column `name` with the digest of the column `value`. Both must be safe in SQL."""
    if isinstance(dtype, UserDefinedType):  # such as a vector, which is stored as a struct
        frame = frame.withColumn(name, functions.unwrap_udt(functions.col(value)))
        value, dtype = name, dtype.sqlType()
    return frame.withColumn(name, functions.expr(f"md5({_spelled(value, dtype)})"))


def _spelled(value: str, dtype: DataType, depth: int = 0) -> str:
    if isinstance(dtype, MapType):
        entry = StructType().add("key", dtype.keyType).add("value", dtype.valueType)
        return _spelled(f"map_entries({value})", ArrayType(entry), depth)
    if isinstance(dtype, ArrayType):
        each = f"_item{depth}"
        texts = f"transform({value}, {each} -> {_spelled(each, dtype.elementType, depth + 1)})"
        return f"array_join(transform({texts}, {each} -> {_item(each)}), '')"
    if isinstance(dtype, StructType) and _can_name(dtype.names):
        items = [
            _item(_spelled(f"{value}.{literals.backticked(name)}", dtype[name].dataType, depth))
            for name in sorted(dtype.names)
        ]
        return f"IF({value} IS NULL, NULL, concat({', '.join([*items, repr('')])}))"
    if isinstance(dtype, BinaryType):
        return f"md5({value})"
    plain = types.from_sql_name(dtype.simpleString())
    if plain in (types.FLOAT, types.DOUBLE):
        value, plain = f"nanvl(double({value}), double(NULL))", types.DOUBLE
    if plain == types.STRING:  # the cast to binary drops any collation
        return f"string(binary({value}))"
    return Text(Column(value, plain)).sql(value)


def _can_name(fields: Sequence[str]) -> bool:
    """Whether SQL can name every field of a struct. If not, the whole struct is cast to text."""
    distinct = {name.lower() for name in fields if name and "${" not in name}
    return len(distinct) == len(fields)


def _item(text: str) -> str:
    return f"coalesce(concat(string(length({text})), ':', {text}), '-')"
