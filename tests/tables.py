"""Moves test tables into each engine and back, and compares them."""

import math

import pandas as pd
import pyarrow as pa
import pytest

from prepspark.expr import types

NAN = float("nan")


def to_spark(spark, table):
    """An Arrow table, or a dict of lists, as a DataFrame with the same types."""
    from pyspark.sql.pandas.types import from_arrow_schema

    table = pa.table(table)
    schema = from_arrow_schema(table.schema, prefer_timestamp_ntz=True)
    return spark.createDataFrame(list(zip(*table.to_pydict().values(), strict=True)), schema)


def to_pandas(table):
    integers = {pa.int64(): pd.Int64Dtype(), pa.int32(): pd.Int32Dtype()}
    integers |= {pa.int16(): pd.Int16Dtype(), pa.int8(): pd.Int8Dtype()}
    return pa.table(table).to_pandas(types_mapper=integers.get)


def columns(frame, order=None):
    """Any engine's table as a dict of lists, with None for missing."""
    if isinstance(frame, pa.Table):
        data = frame.to_pydict()
    elif isinstance(frame, pd.DataFrame):
        data = {name: values.astype(object).tolist() for name, values in frame.items()}
    else:
        rows = frame.collect()
        data = {name: [row[at] for row in rows] for at, name in enumerate(frame.columns)}
    data = {name: [plain(value) for value in values] for name, values in data.items()}
    if order is None:
        return data
    places = sorted(range(len(data[order])), key=data[order].__getitem__)
    return {name: [values[at] for at in places] for name, values in data.items()}


def plain(value):
    if hasattr(value, "toArray") or (hasattr(value, "__len__") and hasattr(value, "tolist")):
        value = (value.toArray() if hasattr(value, "toArray") else value).tolist()
    if isinstance(value, list):
        return [plain(each) for each in value]
    is_missing = (
        value is pd.NA or value is pd.NaT or (isinstance(value, float) and math.isnan(value))
    )
    return None if is_missing else value


def assert_close(actual, expected, tolerance=1e-9):
    assert list(actual) == list(expected)
    for name, values in expected.items():
        near = [pytest.approx(x, tolerance, 1e-12) if isinstance(x, float) else x for x in values]
        assert actual[name] == near, name


class Engine:
    def __init__(self, name, spark=None):
        self.name, self._spark = name, spark

    def __call__(self, table):
        if isinstance(table, pd.DataFrame):
            table = pa.Table.from_pandas(table, preserve_index=False)
        if self.name == "spark":
            return to_spark(self._spark, table)
        return pa.table(table) if self.name == "arrow" else to_pandas(table)


def type_names(frame):
    from prepspark.engines import frame_of

    return {name: types.sql_name(dtype) for name, dtype in frame_of(frame).schema.items()}
