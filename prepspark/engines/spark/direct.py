"""Direct read: each of Spark's tasks makes its own Arrow batches, from Parquet files or from text.

That skips the JVM's row-by-row copy into Arrow, which is most of the cost of a pass. It is only
another source of batches. Whatever it cannot read just as Spark would, Spark reads.
"""

from __future__ import annotations

import datetime
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyspark.sql import DataFrame, SparkSession

from prepspark.backends.arrow import Chunk
from prepspark.engines.spark import tasks as spark_tasks
from prepspark.engines.spark.duplex import Batches
from prepspark.engines.spark.stores import NeedsSpark
from prepspark.errors import PrepError, unwrap
from prepspark.expr import types
from prepspark.expr.nodes import Column, Expr, columns_of
from prepspark.stats.scan import Partial, Scan

CHECKS = {"page_checksum_verification": True} if pa.cpp_version_info.major >= 15 else {}
# Spark may shift an earlier day or time to another calendar, by its settings and a file's origin.
EARLIEST_DAY, EARLIEST_TIME = datetime.date(1582, 10, 15), datetime.datetime(1900, 1, 2)
_DECLINED = "Spark must read this input: "


@dataclass(frozen=True, kw_only=True)
class DirectSource:
    """A DataFrame that only filters and selects from columns that tasks can read themselves."""

    columns: Mapping[str, Expr | str]  # for a column that only Spark can compute, the reason
    filters: Sequence[Expr] = ()
    rows: Expr | None = None  # one more condition, in terms of `columns`

    def reader(self, columns: Sequence[Column], parallelism: int) -> Reader:
        raise NotImplementedError

    def task_input(self, session: SparkSession, parallelism: int) -> DataFrame:
        """What Spark must hand to the tasks of a reader."""
        raise NotImplementedError


class DirectInput:
    """Finds a DataFrame's `DirectSource` on first use, which may take a listing of every file."""

    def __init__(
        self, session: SparkSession, find: Callable[[], DirectSource], parallelism: int
    ) -> None:
        self.session, self._find, self.parallelism = session, find, parallelism

    @cached_property
    def _found(self) -> DirectSource | NeedsSpark:
        try:
            return self._find()
        except NeedsSpark as reason:
            return reason

    @property
    def source(self) -> DirectSource:
        """Raises NeedsSpark if the DataFrame has none."""
        if isinstance(self._found, NeedsSpark):
            raise self._found
        return self._found

    def reader(self, columns: Sequence[Column]) -> Reader:
        return self.source.reader(columns, self.parallelism)

    @cached_property
    def task_input(self) -> DataFrame:
        return self.source.task_input(self.session, self.parallelism)


class Reader:
    """Reads some columns of a source, in a task. Text may come as a dictionary and its indices."""

    description: str  # of what it reads, for the log
    known_rows = 0  # how many it is sure to find, before any filter

    def __init__(self, source: DirectSource, columns: Sequence[Column]) -> None:
        self.columns = list(columns)
        self._filters, self._rows = source.filters, source.rows
        self._exprs: dict[Column, Expr] = {}
        for column in [*columns, *columns_of(filter(None, [source.rows]))]:
            if isinstance(expr := source.columns[column.name], str):
                raise NeedsSpark(expr)
            self._exprs[column] = expr
        self.raw_columns = columns_of([*self._exprs.values(), *source.filters])

    def raw_chunks(self, task_input: Batches, rows: int) -> Iterator[Chunk]:
        """The `raw_columns`, of about `rows` rows at a time."""
        raise NotImplementedError

    def batches(self, task_input: Batches, rows: int) -> Batches:
        """The `columns` of this task's rows, in batches of about `rows` rows before filtering."""
        return self._selected(self.raw_chunks(task_input, rows))

    def _selected(self, raw_chunks: Iterable[Chunk]) -> Batches:
        for chunk in raw_chunks:
            for condition in self._filters:
                chunk = chunk.where(condition)
            named = {column: chunk.compact(expr) for column, expr in self._exprs.items()}
            chunk = Chunk(named, chunk.length).where(self._rows)
            if chunk.length:
                # A column of nulls gives the batch its length even if no column is read.
                arrays = [*map(chunk.compact, self.columns), pa.nulls(chunk.length)]
                yield pa.RecordBatch.from_arrays(arrays, [str(at) for at in range(len(arrays))])


def repeated(value: pa.Scalar, rows: int) -> pa.Array:
    if value.type == types.STRING and value.is_valid:
        return pa.DictionaryArray.from_arrays(np.zeros(rows, np.int32), pa.repeat(value, 1))
    return pa.repeat(value, rows)


def as_in_spark(values: pa.Array, dtype: pa.DataType) -> pa.Array:
    if dtype == types.STRING and pa.types.is_dictionary(values.type):
        return pa.DictionaryArray.from_arrays(
            values.indices.cast(types.CODE), values.dictionary.cast(dtype), safe=False
        )
    values = types.cast(values, dtype)
    require_since(values, EARLIEST_TIME)
    return values


def require_since(values: pa.Array, time: datetime.datetime) -> None:
    """Leave to Spark the days of the Julian calendar, and the instants before `time`."""
    earliest = {types.DATE: EARLIEST_DAY, types.INSTANT: time}.get(values.type)
    if earliest and types.count_true(pc.less(values, pa.scalar(earliest, values.type))):
        raise NeedsSpark(f"there is a date or a time before {earliest:%Y-%m-%d}")


def fold(task_input: Batches, scan: Scan, reader: Reader) -> Batches:
    return or_declined(scan.fold(reader.batches(task_input, scan.rows_per_chunk)))


def or_declined(pieces: Iterator[Partial]) -> Batches:
    """What a task sends: its pieces, and the reason if it finds that Spark must do the work."""

    def guarded() -> Iterator[Partial]:
        try:
            yield from pieces
        except NeedsSpark as reason:
            yield Partial(spark_tasks.DECLINED, 0, str(reason))

    return spark_tasks.fragments_of(guarded())


def accepted(pieces: Iterable[Partial]) -> list[Partial]:
    """The pieces of a whole pass. Raises NeedsSpark if a task declined its share."""
    pieces = list(pieces)
    for piece in pieces:
        if piece.request == spark_tasks.DECLINED:
            raise NeedsSpark(piece.state)
    return pieces


@contextmanager
def failing_if_declined() -> Iterator[None]:
    """In a task whose rows go straight to a writer, which only a failure can stop."""
    try:
        yield
    except NeedsSpark as reason:
        raise PrepError(f"{_DECLINED}{reason}") from None


def reason_for(error: Exception) -> str | None:
    """Why a task declined its share, if that is what failed a Spark job."""
    message = str(unwrap(error))
    return message.removeprefix(_DECLINED) if message.startswith(_DECLINED) else None
