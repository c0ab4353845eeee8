"""Builds the DataFrame of a transform's outputs, with Spark SQL or with Python tasks."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

import pyarrow as pa
from pyspark.sql import DataFrame
from pyspark.sql.types import StructField, StructType

from prepspark.backends.matrix import Layout
from prepspark.backends.spark_cost import is_heavy
from prepspark.backends.spark_select import select
from prepspark.engines.base import Outputs
from prepspark.engines.spark import carrying
from prepspark.engines.spark.catalyst import JSON_NAMES
from prepspark.engines.spark.names import Identifiers
from prepspark.engines.spark.shipping import shipped
from prepspark.engines.spark.stores import NeedsSpark
from prepspark.engines.spark.transform import Transform
from prepspark.expr import types
from prepspark.expr.nodes import Column, Expr

if TYPE_CHECKING:
    from prepspark.engines.spark.frame import SparkFrame

# A longer vector gets no slot names, because its metadata would slow every plan that holds it.
_MOST_NAMED_SLOTS = 10_000


@dataclass(frozen=True)
class Projection:
    """The `outputs` of those rows of `source` that meet the condition `rows`.

    Spark plans nothing until `frame` is read, so a direct write does not pay for the planning.
    """

    source: SparkFrame
    outputs: Outputs
    rows: Expr | None
    vector: tuple[str, Layout, pa.Array] | None = None  # its column's name, layout and slot names

    @cached_property
    def frame(self) -> DataFrame:
        exprs = [*(expr for _, expr in self.outputs), *filter(None, [self.rows])]
        # SQL cannot build a sparse vector, and Spark is too slow to plan a very large model.
        return self._in_arrow() if self.vector or is_heavy(exprs) else self._in_sql()

    def _in_sql(self) -> DataFrame:
        columns = self.source.sql_columns
        aliases = Identifiers([name for name, _ in self.outputs], "o")
        # A column that only passes through keeps its collation.
        results = {
            alias: columns.sql[expr.name] if isinstance(expr, Column) else expr
            for alias, (_, expr) in zip(aliases.sql, self.outputs, strict=True)
        }
        return aliases.restored(select(columns.frame, columns.uncollated, results, self.rows))

    def _in_arrow(self) -> DataFrame:
        columns, transform = self.source.sql_columns, self._transform
        carried = (f"{columns.sql[x.name]} AS _o{at}" for at, x in enumerate(transform.carried))
        sent = columns.selected([*transform.packing.sql(columns.uncollated), *carried])
        return carrying.mapped(sent, shipped(transform.apply), self._fields)

    def read_directly(self) -> DataFrame:
        """The same rows as `frame`, from Python tasks that also read the input themselves.

        Raises NeedsSpark if the driver can tell that they cannot. If only a task finds that out,
        the Spark job fails with an error that `direct.reason_for` recognizes.
        """
        transform = self._transform
        if any(column.type == types.OPAQUE for column in transform.carried):
            raise NeedsSpark("a nested column passes through to a table")
        reader = self.source.reader([*transform.packing.columns, *transform.carried])
        task = shipped(transform.read_and_apply, reader)
        return carrying.mapped(self.source.task_input, task, self._fields)

    @cached_property
    def schema(self) -> StructType:
        """The schema of `frame` with every column nullable, as Spark reads it back from files."""
        return StructType([StructField(x.name, x.dataType, True, x.metadata) for x in self._fields])

    @cached_property
    def _transform(self) -> Transform:
        return Transform(self.outputs, self.rows, self.vector[1] if self.vector else None)

    @cached_property
    def _fields(self) -> list[StructField]:
        given = {field.name: field for field in self.source.frame.schema}

        def field_of(name: str, expr: Expr) -> StructField:
            if isinstance(expr, Column):
                source = given[expr.name]
                return StructField(name, source.dataType, source.nullable, source.metadata)
            dtype = types.sql_name(expr.type)
            described = {"name": name, "type": JSON_NAMES.get(dtype, dtype), "metadata": {}}
            return StructField.fromJson(described | {"nullable": True})

        fields = [field_of(*output) for output in self.outputs]
        return [*fields, _vector_field(*self.vector)] if self.vector else fields


def _vector_field(name: str, layout: Layout, slots: pa.Array) -> StructField:
    from pyspark.ml.linalg import VectorUDT

    attributes: dict[str, Any] = {"num_attrs": layout.size}
    if layout.size <= _MOST_NAMED_SLOTS:
        named = [{"idx": at, "name": slot} for at, slot in enumerate(slots.to_pylist())]
        attributes["attrs"] = {"numeric": named}
    return StructField(name, VectorUDT(), metadata={"ml_attr": attributes})
