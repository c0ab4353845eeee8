"""Passes columns through `mapInArrow` unchanged, even those of a type that it does not support."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

from pyspark.sql import Column, DataFrame, functions
from pyspark.sql import types as spark_types
from pyspark.sql.types import DataType, StructField, StructType

from prepspark.engines.spark.duplex import Batches
from prepspark.storage.sessions import is_connect


def mapped(
    source: DataFrame, task: Callable[[Batches], Batches], fields: Sequence[StructField]
) -> DataFrame:
    """`source.mapInArrow(task, fields)`, for fields of any name and any type."""
    sent = source.schema.fields
    source = _cast(source, sent, [_stand_in(field.dataType) for field in sent])
    returned = [
        StructField(f"_o{at}", _stand_in(field.dataType), field.nullable, field.metadata)
        for at, field in enumerate(fields)
    ]
    result = source.mapInArrow(task, StructType(returned))
    result = _cast(result, returned, [field.dataType for field in fields])
    if is_connect(result):
        # Spark Connect gives a task's strings an explicit collation, and Spark 3.5 cannot read a
        # file that names one. Spark drops a cast from string to string, so this goes via binary.
        found, text = result.schema.fields, spark_types.StringType()
        dtypes = ["string" if x.dataType == text else x.dataType for x in found]
        result = _cast(result, found, dtypes, via="binary")
    return result.toDF(*(field.name for field in fields))


def _cast(
    frame: DataFrame, fields: Sequence[StructField], dtypes: list[Any], via: str | None = None
) -> DataFrame:
    """Casts each column that does not have its type in `dtypes` yet, and keeps its metadata."""
    if dtypes == [field.dataType for field in fields]:
        return frame

    def cast(field: StructField, dtype: DataType | str) -> Column:
        column = functions.col(field.name).cast(via) if via else functions.col(field.name)
        return column.cast(dtype).alias(field.name, metadata=field.metadata)

    pairs = zip(fields, dtypes, strict=True)
    return frame.select(*(x.name if x.dataType == dtype else cast(x, dtype) for x, dtype in pairs))


def _stand_in(dtype: DataType) -> DataType:
    """A type that `mapInArrow` supports, and that Spark casts to and back without loss."""
    match dtype:
        case spark_types.YearMonthIntervalType():
            return spark_types.IntegerType()
        case spark_types.ArrayType():
            return spark_types.ArrayType(_stand_in(dtype.elementType), dtype.containsNull)
        case spark_types.MapType():
            key, value = _stand_in(dtype.keyType), _stand_in(dtype.valueType)
            return spark_types.MapType(key, value, dtype.valueContainsNull)
        case StructType():
            repeats = len(set(dtype.names)) < len(dtype.names)
            parts = [
                StructField(
                    str(at) if repeats else x.name, _stand_in(x.dataType), x.nullable, x.metadata
                )
                for at, x in enumerate(dtype.fields)
            ]
            return StructType(parts)
    # Spark 3.5 has no class for a calendar interval.
    return spark_types.StringType() if dtype.simpleString() == "interval" else dtype
