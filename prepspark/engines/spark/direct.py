"""The direct path: Spark's Python tasks read the input into Arrow themselves.

That skips the JVM's row-by-row copy into Arrow, which is most of the cost of a pass. Wherever the
result might differ from Spark's own, the direct path raises NeedsSpark, and Spark reads the input.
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

# The option that makes pyarrow verify the checksums of Parquet pages, in versions that have it.
CHECKS = {"page_checksum_verification": True} if pa.cpp_version_info.major >= 15 else {}
# Spark may rebase an earlier date or timestamp between the Julian and Gregorian calendars,
# depending on its settings and on what wrote the file.
EARLIEST_DAY, EARLIEST_TIME = datetime.date(1582, 10, 15), datetime.datetime(1900, 1, 2)
_DECLINED = "Spark must read this input: "


@dataclass(frozen=True, kw_only=True)
class DirectSource:
    """A DataFrame that only filters and selects from columns that tasks can read themselves."""

    columns: Mapping[str, Expr | str]  # each column's expression, or why only Spark can compute it
    filters: Sequence[Expr] = ()  # conditions on the raw columns, as the files hold them
    rows: Expr | None = None  # one more condition, in terms of `columns`

    def reader(self, columns: Sequence[Column], parallelism: int) -> Reader:
        raise NotImplementedError

    def task_input(self, session: SparkSession, parallelism: int) -> DataFrame:
        """The DataFrame that tells each task what to read, such as task numbers or lines."""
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
    """Reads some columns of a source, inside a task. Strings may come dictionary-encoded."""

    description: str  # what it reads, for the log, such as "the Parquet files"
    known_rows = 0  # a lower bound on the number of rows, before any filter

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
        """Reads the `raw_columns`, about `rows` rows at a time."""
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
    """Casts values to the type that Spark reads them as. Strings keep their dictionary."""
    if dtype == types.STRING and pa.types.is_dictionary(values.type):
        return pa.DictionaryArray.from_arrays(
            values.indices.cast(types.CODE), values.dictionary.cast(dtype), safe=False
        )
    values = types.cast(values, dtype)
    require_since(values, EARLIEST_TIME)
    return values


def require_since(values: pa.Array, time: datetime.datetime) -> None:
    """Raises NeedsSpark for a date before `EARLIEST_DAY`, or an instant before `time`."""
    earliest = {types.DATE: EARLIEST_DAY, types.INSTANT: time}.get(values.type)
    if earliest and types.count_true(pc.less(values, pa.scalar(earliest, values.type))):
        raise NeedsSpark(f"there is a date or a time before {earliest:%Y-%m-%d}")


def fold(task_input: Batches, scan: Scan, reader: Reader) -> Batches:
    return or_declined(scan.fold(reader.batches(task_input, scan.rows_per_chunk)))


def or_declined(pieces: Iterator[Partial]) -> Batches:
    """Serializes a task's partial results. NeedsSpark becomes one more result, not a failure."""

    def guarded() -> Iterator[Partial]:
        try:
            yield from pieces
        except NeedsSpark as reason:
            yield Partial(spark_tasks.DECLINED, 0, str(reason))

    return spark_tasks.fragments_of(guarded())


def accepted(pieces: Iterable[Partial]) -> list[Partial]:
    """Returns a pass's partial results, or raises the NeedsSpark that one of its tasks sent."""
    pieces = list(pieces)
    for piece in pieces:
        if piece.request == spark_tasks.DECLINED:
            raise NeedsSpark(piece.state)
    return pieces


@contextmanager
def failing_if_declined() -> Iterator[None]:
    """Turns NeedsSpark into a task failure, which alone stops Spark's writer from committing."""
    try:
        yield
    except NeedsSpark as reason:
        raise PrepError(f"{_DECLINED}{reason}") from None


def reason_for(error: Exception) -> str | None:
    """The reason from `failing_if_declined` if that failed the Spark job, and otherwise None."""
    message = str(unwrap(error))
    return message.removeprefix(_DECLINED) if message.startswith(_DECLINED) else None
