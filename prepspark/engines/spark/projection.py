"""Prepared rows, described but not yet planned by Spark, which a direct write never needs."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import pyarrow as pa
from pyspark.sql import DataFrame
from pyspark.sql.types import StructField, StructType

from prepspark.backends.matrix import Layout
from prepspark.engines.base import Outputs
from prepspark.engines.spark import carrying
from prepspark.engines.spark.frame import SparkFrame, vector_field
from prepspark.engines.spark.shipping import shipped
from prepspark.engines.spark.stores import NeedsSpark
from prepspark.engines.spark.transform import Transform
from prepspark.expr import types
from prepspark.expr.nodes import Expr


@dataclass(frozen=True)
class Projection:
    source: SparkFrame
    outputs: Outputs
    rows: Expr | None
    vector: tuple[str, Layout, pa.Array] | None = None  # its name, layout and slots

    @cached_property
    def frame(self) -> DataFrame:
        if self.vector:
            return self.source.vector(self.outputs, self.rows, *self.vector)
        return self.source.project(self.outputs, self.rows)

    def read_directly(self) -> DataFrame:
        """As `frame`, for a vector, which tasks make anyway. Here they read the input too.

        Raises NeedsSpark if they cannot. If only a task finds that out, it fails the Spark job.
        """
        assert self.vector is not None
        transform = Transform(self.outputs, self.rows, self.vector[1])
        if any(column.type == types.OPAQUE for column in transform.carried):
            raise NeedsSpark("a nested column passes through to a table")
        reader = self.source.reader([*transform.packing.columns, *transform.carried])
        fields = [*self.source.fields_of(self.outputs), vector_field(*self.vector)]
        task = shipped(transform.read_and_apply, reader)
        return carrying.mapped(self.source.task_input, task, fields)

    @cached_property
    def schema(self) -> StructType:
        """That of `frame`, except that every column may be null, as when it is read back."""
        fields = [
            StructField(field.name, field.dataType, True, field.metadata)
            for field in self.source.fields_of(self.outputs)
        ]
        return StructType([*fields, *([vector_field(*self.vector)] if self.vector else [])])
