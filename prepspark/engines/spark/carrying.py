"""Takes columns through `mapInArrow` unchanged, even those of a type that it refuses."""

from __future__ import annotations

from collections.abc import Callable, Sequence

from pyspark.sql import DataFrame, functions
from pyspark.sql import types as spark_types
from pyspark.sql.types import DataType, StructField, StructType

from prepspark.engines.spark.duplex import Batches
from prepspark.storage.sessions import is_connect


def mapped(
    source: DataFrame, task: Callable[[Batches], Batches], fields: Sequence[StructField]
) -> DataFrame:
    """`source.mapInArrow(task, fields)`, for fields of any name. Refused types have stand-ins."""
    sent = source.schema.fields
    source = _cast(source, sent, [_stand_in(field.dataType) for field in sent])
    returned = [
        StructField(f"_o{at}", _stand_in(field.dataType), field.nullable, field.metadata)
        for at, field in enumerate(fields)
    ]
    result = source.mapInArrow(task, StructType(returned))
    result = _cast(result, returned, [field.dataType for field in fields])
    if is_connect(result):
        result = _with_plain_text(result, result.schema.fields)
    return result.toDF(*(field.name for field in fields))


def _with_plain_text(frame: DataFrame, fields: Sequence[StructField]) -> DataFrame:
    """Connect spells out the collation of a task's text, and Spark 3.5 cannot read that in a file.

    Spark skips a cast from text to text, so this goes by way of bytes.
    """
    return frame.select(
        *(
            functions.col(x.name).cast("binary").cast("string").alias(x.name, metadata=x.metadata)
            if x.dataType == spark_types.StringType()
            else x.name
            for x in fields
        )
    )


def _cast(frame: DataFrame, fields: Sequence[StructField], dtypes: list[DataType]) -> DataFrame:
    if dtypes == [field.dataType for field in fields]:
        return frame
    return frame.select(
        *(
            x.name
            if x.dataType == dtype
            else functions.col(x.name).cast(dtype).alias(x.name, metadata=x.metadata)
            for x, dtype in zip(fields, dtypes, strict=True)
        )
    )


def _stand_in(dtype: DataType) -> DataType:
    """A type that `mapInArrow` takes, and that Spark casts to and back with no loss."""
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
