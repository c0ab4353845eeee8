"""The Spark engine. It uses only what both classic Spark and Spark Connect have."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from functools import cached_property
from typing import Any

import pyarrow as pa
from pyspark.sql import DataFrame

from prepspark.backends.matrix import Layout
from prepspark.backends.spark_select import select
from prepspark.engines.base import Frame, Outputs
from prepspark.engines.spark import tasks as spark_tasks
from prepspark.engines.spark.names import Identifiers
from prepspark.engines.spark.packing import Packing
from prepspark.engines.spark.shipping import shipped
from prepspark.errors import PrepError, unwrap
from prepspark.expr import types
from prepspark.expr.nodes import Column, Expr, columns_of
from prepspark.stats.scan import Partial, Scan

# Names for more slots than this would weigh on every plan that holds the column.
MOST_NAMED_SLOTS = 10_000
_COLLATED = re.compile(r"\w+(\(\d+\))? collate ")


class SparkFrame(Frame):
    def __init__(self, frame: DataFrame) -> None:
        self.frame = frame
        fields = frame.schema.fields
        declared = {field.name: field.dataType.simpleString() for field in fields}
        dtypes = [types.from_sql_name(declared[field.name]) for field in fields]
        super().__init__([field.name for field in fields], dtypes)
        self._identifiers = Identifiers(list(declared), "c")
        self._stored = dict(zip(declared, self._identifiers.sql, strict=True))
        # Categories differ by their bytes, as on every other engine, whatever the collation.
        self._read = {
            name: f"collate({sql}, 'UTF8_BINARY')" if _COLLATED.match(declared[name]) else sql
            for name, sql in self._stored.items()
        }

    @cached_property
    def _plain(self) -> DataFrame:
        return self._identifiers.applied(self.frame)

    @cached_property
    def _context(self) -> Any:
        """The SparkContext, where the session has one and lets it be used."""
        try:
            context = self.frame.sparkSession.sparkContext
            context.getLocalProperty("spark.job.description")
        except Exception:
            return None
        return context

    @cached_property
    def parallelism(self) -> int:  # type: ignore[override]
        return self._context.defaultParallelism if self._context else 16

    def gather(self, scan: Scan, label: str) -> Iterable[Partial]:
        if self.frame.isStreaming:
            raise PrepError("A stream cannot be fitted. Fit on a table, then transform the stream.")
        packing = Packing(scan.columns)
        rows = self._plain.selectExpr(*packing.sql(self._read) or ["true AS c"])
        return self.reduced(rows, shipped(spark_tasks.fold, packing, scan), scan, label)

    def reduced(self, source: DataFrame, fold: Any, scan: Scan, label: str) -> Iterator[Partial]:
        """Fold `source` into pieces, and merge those on the cluster through one shuffle."""
        finished = (
            source.mapInArrow(fold, spark_tasks.FRAGMENTS)
            .repartition("request", "shard")
            .sortWithinPartitions("request", "shard", "task", "serial")
            .mapInArrow(shipped(spark_tasks.reduce, scan), spark_tasks.FRAGMENTS)
        )
        with self._labelled(label):
            try:
                fragments = finished.collect()
            except Exception as error:
                if (ours := unwrap(error)) is None:
                    raise
                raise ours from None
        return spark_tasks.pieces_of(fragments)

    @contextmanager
    def _labelled(self, label: str) -> Iterator[None]:
        if self._context is None:
            yield
            return
        earlier = self._context.getLocalProperty("spark.job.description")
        self._context.setJobDescription(f"prepspark {label}")
        try:
            yield
        finally:
            self._context.setJobDescription(earlier)

    def project(self, outputs: Outputs, rows: Expr | None) -> DataFrame:
        aliases = Identifiers([name for name, _ in outputs], "o")
        return aliases.restored(self._select(aliases.sql, outputs, rows))

    def _select(
        self, aliases: list[str], outputs: Outputs, rows: Expr | None, leading: Sequence[str] = ()
    ) -> DataFrame:
        # A column that only passes through keeps its collation.
        results = {
            alias: self._stored[expr.name] if isinstance(expr, Column) else expr
            for alias, (_, expr) in zip(aliases, outputs, strict=True)
        }
        return select(self._plain, self._read, results, rows, leading)

    def vector(
        self, outputs: Outputs, rows: Expr | None, name: str, layout: Layout, slots: pa.Array
    ) -> DataFrame:
        from pyspark.ml.linalg import VectorUDT
        from pyspark.sql.types import StructField, StructType

        # SQL cannot make a sparse vector, so a Python task computes it from the raw columns.
        packing = Packing(columns_of(layout.exprs))
        packs = packing.sql(self._read)
        source = self._select([f"_o{at}" for at in range(len(outputs))], outputs, rows, packs)
        attributes: dict[str, Any] = {"num_attrs": layout.size}
        if layout.size <= MOST_NAMED_SLOTS:
            named = [{"idx": at, "name": slot} for at, slot in enumerate(slots.to_pylist())]
            attributes["attrs"] = {"numeric": named}
        fields = source.schema.fields[len(packs) :]
        fields.append(StructField("vector", VectorUDT(), metadata={"ml_attr": attributes}))
        task = shipped(spark_tasks.add_vector, packing, layout)
        return source.mapInArrow(task, StructType(fields)).toDF(*(n for n, _ in outputs), name)

    def has_values(self, name: str) -> bool:
        if self.frame.isStreaming:
            return True
        column = self._stored[name]
        missing = f"isnan({column})" if pa.types.is_floating(self.schema[name]) else "false"
        return not self._plain.where(f"{column} IS NOT NULL AND NOT {missing}").isEmpty()
