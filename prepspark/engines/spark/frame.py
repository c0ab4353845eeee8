"""A Spark DataFrame as a `Frame`, on classic Spark or Spark Connect."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from contextlib import AbstractContextManager, suppress
from dataclasses import replace
from functools import cached_property, partial

import pyarrow as pa
from pyspark.sql import DataFrame, Row, Window, functions

from prepspark.backends.matrix import Layout
from prepspark.engines.base import Frame, Outputs
from prepspark.engines.spark import context, nested, plans, redrawn
from prepspark.engines.spark.direct import DirectInput, DirectSource, Reader
from prepspark.engines.spark.names import SqlColumns
from prepspark.engines.spark.passes import Passes
from prepspark.engines.spark.projection import Projection
from prepspark.engines.spark.stores import NeedsSpark
from prepspark.errors import PrepError
from prepspark.expr import ops, types
from prepspark.expr.nodes import Column, Expr
from prepspark.stats.base import RowCount
from prepspark.stats.scan import Partial, Request, Scan


class SparkFrame(Frame):
    """Hands fitting to `Passes`, and transforming to `Projection`.

    The direct path normally finds the files in Spark's query plan. A caller that knows more than
    the plan shows, such as a job's CSV reader, gives its own `find_source`.
    """

    def __init__(
        self, frame: DataFrame, find_source: Callable[[], DirectSource] | None = None
    ) -> None:
        self.frame, self._find_source = frame, find_source or partial(plans.scan_of, frame)
        fields = frame.schema.fields
        sql_types = {field.name: field.dataType.simpleString() for field in fields}
        dtypes = [types.from_sql_name(sql_types[field.name]) for field in fields]
        super().__init__([field.name for field in fields], dtypes)
        self.sql_columns = SqlColumns(frame, sql_types)

    @cached_property
    def _direct(self) -> DirectInput:
        return DirectInput(self.frame.sparkSession, self._find_source, self.parallelism)

    @cached_property
    def _passes(self) -> Passes:
        return Passes(self.sql_columns, self._direct)

    @cached_property
    def parallelism(self) -> int:  # type: ignore[override]
        usable = context.usable_context(self.frame.sparkSession)
        return usable.defaultParallelism if usable else 16

    @cached_property
    def is_stream(self) -> bool:  # type: ignore[override]
        return self.frame.isStreaming

    def gather(self, scan: Scan, label: str) -> Iterable[Partial]:
        if self.is_stream:
            raise PrepError("A stream cannot be fitted. Fit on a table, then transform the stream.")
        return self._passes.gather(scan, label)

    def project(self, outputs: Outputs, rows: Expr | None) -> DataFrame:
        return Projection(self, outputs, rows).frame

    def vector(
        self, outputs: Outputs, rows: Expr | None, name: str, layout: Layout, slots: pa.Array
    ) -> DataFrame:
        return Projection(self, outputs, rows, (name, layout, slots)).frame

    def require_direct(self) -> None:
        """Raises NeedsSpark if the direct path cannot read this DataFrame at all."""
        _ = self._direct.source

    def reader(self, columns: Sequence[Column]) -> Reader:
        """A reader of these columns for the direct path. Raises NeedsSpark if there is none."""
        return self._direct.reader(columns)

    @property
    def task_input(self) -> DataFrame:
        """The DataFrame on which to run the tasks that use a `reader`."""
        return self._direct.task_input

    def running(self, label: str) -> AbstractContextManager[None]:
        return context.running(self.frame.sparkSession, label)

    def collected(self, results: DataFrame, label: str) -> list[Row]:
        with self.running(label):
            return results.collect()

    def is_empty(self) -> bool:
        """Runs no Spark job if the rows are unfiltered and the reader already knows of some."""
        with suppress(NeedsSpark):
            source = self._direct.source
            if not (source.filters or source.rows) and self.reader([]).known_rows:
                return False
        return self.frame.isEmpty()

    def count(self, rows: Expr) -> int:
        """How many rows meet a condition."""
        return self.counts([rows])[0]

    def counts(self, conditions: Sequence[Expr | None]) -> list[int]:
        """How many rows meet each condition, in one pass. None counts every row."""
        scan = Scan([Request(RowCount(), rows) for rows in conditions])
        found = scan.combine(self.gather(scan, "count"))
        return [found.get(request, 0) for request in scan.requests]

    def where(self, rows: Expr, names: Iterable[str]) -> SparkFrame:
        """Selects these columns, and keeps the rows that meet the condition `rows`."""

        def find_source() -> DirectSource:
            # The condition's SQL may be too complex for `catalyst.py` to translate back, so the
            # direct path is given the original expression.
            source = self._direct.source
            return replace(source, rows=ops.both(source.rows, rows) if source.rows else rows)

        return SparkFrame(self.project(self.unchanged(names), rows), find_source)

    def has_values(self, name: str) -> bool:
        if self.is_stream:
            return True
        frame, column = self.sql_columns.frame, self.sql_columns.sql[name]
        missing = f"isnan({column})" if pa.types.is_floating(self.schema[name]) else "false"
        return not frame.where(f"{column} IS NOT NULL AND NOT {missing}").isEmpty()

    def is_redrawn(self, names: Iterable[str]) -> bool:
        columns = self.sql_columns
        return redrawn.is_redrawn(columns.frame.select(*(columns.sql[name] for name in names)))

    def with_digest(self, name: str) -> tuple[Frame, Expr]:
        digest, dtype = self._new_column(types.STRING), self.frame.schema[name].dataType
        columns = self.sql_columns
        widened = nested.with_digest(columns.frame, digest.name, columns.sql[name], dtype)
        return SparkFrame(widened.toDF(*self.schema, digest.name)), digest

    def with_copy_numbers(self, key: Expr) -> tuple[Frame, Expr]:
        number = self._new_column(types.CODE)
        keyed = SparkFrame(self.project([*self.unchanged(self.schema), (number.name, key)], None))
        column, sql = keyed.sql_columns.sql[number.name], self.sql_columns.uncollated
        # Rows with the same key can still differ, such as by null against NaN. Sorting by the
        # columns gives each of them the same number every time Spark computes the window.
        others = [sql[name] for name, dtype in self.schema.items() if dtype != types.OPAQUE]
        copies = Window.partitionBy(column).orderBy(*map(functions.expr, others))
        numbered = keyed.sql_columns.frame.withColumn(
            column.strip("`"), functions.row_number().over(copies) - 1
        )
        return SparkFrame(numbered.toDF(*keyed.schema)), number
