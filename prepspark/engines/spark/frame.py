"""The Spark engine. It uses only what both classic Spark and Spark Connect have."""

from __future__ import annotations

import logging
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace
from functools import cached_property, partial
from typing import Any

import pyarrow as pa
from pyspark.sql import DataFrame, Row, Window, functions
from pyspark.sql.types import StructField

from prepspark.backends.matrix import Layout
from prepspark.backends.spark_cost import is_heavy
from prepspark.backends.spark_select import select
from prepspark.engines.base import Frame, Outputs
from prepspark.engines.spark import carrying, direct, nested, parquet_bands, plans, redrawn
from prepspark.engines.spark import tasks as spark_tasks
from prepspark.engines.spark.catalyst import JSON_NAMES
from prepspark.engines.spark.context import usable_context
from prepspark.engines.spark.direct import DirectSource
from prepspark.engines.spark.names import Identifiers
from prepspark.engines.spark.packing import Packing
from prepspark.engines.spark.shipping import shipped
from prepspark.engines.spark.stores import FasterInSpark, NeedsSpark
from prepspark.engines.spark.transform import Transform
from prepspark.errors import PrepError, unwrap
from prepspark.expr import ops, types
from prepspark.expr.nodes import Column, Expr
from prepspark.stats import by_column
from prepspark.stats.base import RowCount
from prepspark.stats.scan import Partial, Request, Scan

log = logging.getLogger("prepspark")

# Names for more slots than this would weigh on every plan that holds the column.
MOST_NAMED_SLOTS = 10_000
_COLLATED = re.compile(r"\w+(\(\d+\))? collate ")


class SparkFrame(Frame):
    """`find_source` is for a maker who knows more of the frame's rows than its plan shows."""

    def __init__(
        self, frame: DataFrame, find_source: Callable[[], DirectSource] | None = None
    ) -> None:
        self.frame, self._find_source = frame, find_source or partial(plans.scan_of, frame)
        self._passes_are_direct = True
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
        return usable_context(self.frame.sparkSession)

    @cached_property
    def parallelism(self) -> int:  # type: ignore[override]
        return self._context.defaultParallelism if self._context else 16

    @cached_property
    def is_stream(self) -> bool:  # type: ignore[override]
        return self.frame.isStreaming

    def gather(self, scan: Scan, label: str) -> Iterable[Partial]:
        if self.is_stream:
            raise PrepError("A stream cannot be fitted. Fit on a table, then transform the stream.")
        if self._passes_are_direct:
            try:
                return self._gather_directly(scan, label)
            except NeedsSpark as reason:
                log.info("Reading through Spark: %s.", reason)
                self._passes_are_direct = isinstance(reason, FasterInSpark)
        packing = Packing(scan.columns)
        rows = self._plain.selectExpr(*packing.sql(self._read) or ["true AS c"])
        return self._reduced(rows, shipped(spark_tasks.fold, packing, scan), scan, label)

    def _gather_directly(self, scan: Scan, label: str) -> list[Partial]:
        reader = self.reader(scan.columns)
        if bands := parquet_bands.bands_of(scan, self._source, reader):
            pieces = by_column.joined(scan, direct.accepted(self._gathered_in_bands(bands, label)))
        else:
            fold = shipped(direct.fold, scan, reader)
            pieces = direct.accepted(self._reduced(self.task_input, fold, scan, label))
        log.info("Read %s directly.", reader.description)
        return pieces

    def _gathered_in_bands(self, bands: Sequence[by_column.Band], label: str) -> Iterator[Partial]:
        tasks = min(len(bands), self.parallelism)
        numbers = self.frame.sparkSession.range(len(bands), numPartitions=tasks)
        gather = shipped(parquet_bands.gather, bands, self._source)
        fragments = numbers.mapInArrow(gather, spark_tasks.FRAGMENTS)
        return spark_tasks.pieces_of(self.collected(fragments, label))

    @cached_property
    def _found(self) -> DirectSource | NeedsSpark:
        """A refusal is kept too, since to reach it may take a listing of all the files."""
        try:
            return self._find_source()
        except NeedsSpark as reason:
            return reason

    @property
    def _source(self) -> DirectSource:
        if isinstance(self._found, NeedsSpark):
            raise self._found
        return self._found

    def require_direct(self) -> None:
        """Raises NeedsSpark if tasks can read no column of these rows themselves."""
        _ = self._source

    def reader(self, columns: Sequence[Column]) -> direct.Reader:
        """What tasks need to read these columns themselves. Raises NeedsSpark if they cannot."""
        return self._source.reader(columns, self.parallelism)

    @cached_property
    def task_input(self) -> DataFrame:
        """What Spark must hand to the tasks of a `reader`."""
        return self._source.task_input(self.frame.sparkSession, self.parallelism)

    def is_empty(self) -> bool:
        """A file's footer can often tell, which takes no Spark job."""
        with suppress(NeedsSpark):
            if not (self._source.filters or self._source.rows) and self.reader([]).known_rows:
                return False
        return self.frame.isEmpty()

    def count(self, rows: Expr) -> int:
        """How many rows meet a condition."""
        return self.counts([rows])[0]

    def counts(self, conditions: Sequence[Expr | None]) -> list[int]:
        """How many rows meet each condition, in one pass. All rows meet None."""
        scan = Scan([Request(RowCount(), rows) for rows in conditions])
        found = scan.combine(self.gather(scan, "count"))
        return [found.get(request, 0) for request in scan.requests]

    def where(self, rows: Expr, names: Iterable[str]) -> SparkFrame:
        """These columns, of the rows for which a condition holds."""

        def find_source() -> DirectSource:
            # Spark's plan of the condition could not be read back, so it stays an expression.
            earlier = self._source.rows
            return replace(self._source, rows=ops.both(earlier, rows) if earlier else rows)

        return SparkFrame(self.project(self.unchanged(names), rows), find_source)

    def is_redrawn(self, names: Iterable[str]) -> bool:
        return redrawn.is_redrawn(self._plain.select(*(self._stored[name] for name in names)))

    def with_digest(self, name: str) -> tuple[Frame, Expr]:
        digest, dtype = self._new_column(types.STRING), self.frame.schema[name].dataType
        widened = nested.with_digest(self._plain, digest.name, self._stored[name], dtype)
        return SparkFrame(widened.toDF(*self.schema, digest.name)), digest

    def with_copy_numbers(self, key: Expr) -> tuple[Frame, Expr]:
        number = self._new_column(types.CODE)
        keyed = SparkFrame(self.project([*self.unchanged(self.schema), (number.name, key)], None))
        column = keyed._stored[number.name]
        # Rows with one key may still differ, as null does from NaN. Each must keep its number.
        others = [self._read[x] for x, dtype in self.schema.items() if dtype != types.OPAQUE]
        copies = Window.partitionBy(column).orderBy(*map(functions.expr, others))
        numbered = keyed._plain.withColumn(
            column.strip("`"), functions.row_number().over(copies) - 1
        )
        return SparkFrame(numbered.toDF(*keyed.schema)), number

    def _reduced(self, source: DataFrame, fold: Any, scan: Scan, label: str) -> Iterator[Partial]:
        """Fold `source` into pieces, and merge those on the cluster through one shuffle."""
        finished = (
            source.mapInArrow(fold, spark_tasks.FRAGMENTS)
            .repartition("request", "shard")
            .sortWithinPartitions("request", "shard", "task", "serial")
            .mapInArrow(shipped(spark_tasks.reduce, scan), spark_tasks.FRAGMENTS)
        )
        return spark_tasks.pieces_of(self.collected(finished, label))

    def collected(self, results: DataFrame, label: str) -> list[Row]:
        """What some tasks return, or the PrepError that one of them raised."""
        with self.running(label):
            return results.collect()

    @contextmanager
    def running(self, label: str) -> Iterator[None]:
        """Names the Spark jobs that run meanwhile, and raises a task's PrepError as it was."""
        with self._labelled(label):
            try:
                yield
            except Exception as error:
                if (ours := unwrap(error)) is None:
                    raise
                raise ours from None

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
        if is_heavy([*(expr for _, expr in outputs), *filter(None, [rows])]):
            return self._in_arrow(Transform(outputs, rows), self.fields_of(outputs))
        aliases = Identifiers([name for name, _ in outputs], "o")
        # A column that only passes through keeps its collation.
        results = {
            alias: self._stored[expr.name] if isinstance(expr, Column) else expr
            for alias, (_, expr) in zip(aliases.sql, outputs, strict=True)
        }
        return aliases.restored(select(self._plain, self._read, results, rows))

    def vector(
        self, outputs: Outputs, rows: Expr | None, name: str, layout: Layout, slots: pa.Array
    ) -> DataFrame:
        # SQL cannot make a sparse vector.
        fields = [*self.fields_of(outputs), vector_field(name, layout, slots)]
        return self._in_arrow(Transform(outputs, rows, layout), fields)

    def _in_arrow(self, transform: Transform, fields: list[StructField]) -> DataFrame:
        """Python tasks compute the `fields` from the raw columns."""
        carried = (f"{self._stored[x.name]} AS _o{at}" for at, x in enumerate(transform.carried))
        sent = [*transform.packing.sql(self._read), *carried]
        source = self._plain.selectExpr(*sent or ["true AS c"])
        return carrying.mapped(source, shipped(transform.apply), fields)

    def fields_of(self, outputs: Outputs) -> list[StructField]:
        """Spark's description of each output, without a plan. Any that is computed may be null."""
        given = {field.name: field for field in self.frame.schema}

        def field_of(name: str, expr: Expr) -> StructField:
            if isinstance(expr, Column):
                source = given[expr.name]
                return StructField(name, source.dataType, source.nullable, source.metadata)
            dtype = types.sql_name(expr.type)
            described = {"name": name, "type": JSON_NAMES.get(dtype, dtype), "metadata": {}}
            return StructField.fromJson(described | {"nullable": True})

        return [field_of(*output) for output in outputs]

    def has_values(self, name: str) -> bool:
        if self.is_stream:
            return True
        column = self._stored[name]
        missing = f"isnan({column})" if pa.types.is_floating(self.schema[name]) else "false"
        return not self._plain.where(f"{column} IS NOT NULL AND NOT {missing}").isEmpty()


def vector_field(name: str, layout: Layout, slots: pa.Array) -> StructField:
    from pyspark.ml.linalg import VectorUDT

    attributes: dict[str, Any] = {"num_attrs": layout.size}
    if layout.size <= MOST_NAMED_SLOTS:
        named = [{"idx": at, "name": slot} for at, slot in enumerate(slots.to_pylist())]
        attributes["attrs"] = {"numeric": named}
    return StructField(name, VectorUDT(), metadata={"ml_attr": attributes})
