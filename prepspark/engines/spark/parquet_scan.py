"""The direct path for Parquet: each task reads its share of the row groups with pyarrow."""

from __future__ import annotations

import math
import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
from pyspark.sql import DataFrame, SparkSession

from prepspark.backends.arrow import BYTES_PER_CHUNK, Chunk
from prepspark.engines.spark import checksums
from prepspark.engines.spark.direct import CHECKS, DirectSource, Reader, as_in_spark, repeated
from prepspark.engines.spark.duplex import Batches
from prepspark.engines.spark.stores import NeedsSpark, Store
from prepspark.errors import PrepError
from prepspark.expr import types
from prepspark.expr.nodes import Column

_BYTES_PER_TASK = 512 * 2**20
_LEAST_BYTES_PER_TASK = 2**20
_LEAST_PROBED_BYTES = 1_024
_PROBED_ROWS = 32
_LEAST_BUFFER, _MOST_FETCHED = 2**16, 256 * 2**20
# A string column that averages at most this many bytes a row is mostly dictionary-encoded.
_MOST_BYTES_PER_INDEX = 16

# Returns a reader of the open file that keeps the named columns dictionary-encoded.
_View = Callable[[Sequence[str]], pq.ParquetFile]


class File(NamedTuple):
    path: str
    size: int
    partition: Mapping[str, pa.Scalar]  # the value of each partition column

    @property
    def system(self) -> str:
        """The start of the path that identifies its file system, such as "s3a://bucket"."""
        return re.split(r"(?<!/)/(?!/)", self.path, maxsplit=1)[0]


@dataclass(frozen=True)
class ParquetSource(DirectSource):
    """Parquet files. `columns` and `filters` may use both stored and partition columns."""

    files: Sequence[File]
    stored: Mapping[str, pa.DataType]  # each column's Arrow type, with the fields of nested ones
    field_ids: Mapping[str, int] = field(default_factory=dict)  # as in `Listing`


@dataclass(frozen=True, kw_only=True)
class ParquetScan(ParquetSource):
    """Files that tasks open themselves."""

    store: Store

    def reader(self, columns: Sequence[Column], parallelism: int) -> StoreReader:
        return StoreReader(self, columns, parallelism)

    def task_input(self, session: SparkSession, parallelism: int) -> DataFrame:
        """One row for each task, which holds the task's number."""
        count = _task_count(self.files, parallelism)
        return session.range(count, numPartitions=count)


class Span(NamedTuple):
    """A part of a file, from the fraction `start` of its rows to the fraction `end`.

    A row group belongs to the span that holds its middle row. So the driver can divide the files
    among tasks without reading their footers.
    """

    file: File
    start: float
    end: float
    content: pa.Buffer | None = None  # the whole file, if Spark has fetched it


def _task_count(files: Sequence[File], parallelism: int) -> int:
    total = sum(file.size for file in files)
    count = parallelism * math.ceil(total / _BYTES_PER_TASK / parallelism)
    return max(min(count, total // _LEAST_BYTES_PER_TASK), 1)


def _shares(files: Sequence[File], count: int) -> list[list[Span]]:
    """Lays the files end to end, and gives each of `count` tasks an equal range of the bytes."""
    share = sum(file.size for file in files) // count + 1
    tasks: list[list[Span]] = [[] for _ in range(count)]
    offset = 0
    for file in files:
        for task in range(offset // share, (offset + file.size - 1) // share + 1):
            start = task * share - offset
            tasks[task].append(Span(file, start / file.size, (start + share) / file.size))
        offset += file.size
    return tasks


class ParquetReader(Reader):
    """Decodes the files. A subclass says how their bytes reach a task."""

    is_remote = False

    def __init__(self, source: ParquetSource, columns: Sequence[Column]) -> None:
        super().__init__(source, columns)
        names = (x.name for x in self.raw_columns if x.name not in source.files[0].partition)
        self.stored = {name: source.stored[name] for name in names}
        self._field_ids = source.field_ids

    def spans(self, task_input: Batches) -> Iterator[Span]:
        raise NotImplementedError

    def open(self, span: Span) -> pa.NativeFile:
        raise NotImplementedError

    def checked(self, source: pa.NativeFile, file: File) -> pa.NativeFile:
        """Wraps the open file in any checksum test that Spark's reader would make."""
        return source

    def raw_chunks(self, task_input: Batches, rows: int) -> Iterator[Chunk]:
        return self._chunks_in(self.spans(task_input), rows)

    def _chunks_in(self, spans: Iterable[Span], rows: int) -> Iterator[Chunk]:
        for span in spans:
            for batch in self._stored_batches(span, rows):
                given = {x: self._values(x.name, batch, span.file) for x in self.raw_columns}
                yield Chunk(given, batch.num_rows)

    def _values(self, name: str, batch: pa.RecordBatch, file: File) -> pa.Array:
        if name in file.partition:
            return repeated(file.partition[name], batch.num_rows)
        return as_in_spark(batch.column(name), self.stored[name])

    def _stored_batches(self, span: Span, most_rows: int) -> Batches:
        texts = [name for name, dtype in self.stored.items() if dtype == types.STRING]
        large = [name for name, dtype in self.stored.items() if not pa.types.is_primitive(dtype)]
        with self.opened(span) as (metadata, view):
            flat = [name for name in large if not self.stored[name].num_fields]
            file, probe = view(_repeating(metadata, texts)), view(flat)
            for group in _groups_in(span, metadata):
                rows = metadata.row_group(group).num_rows
                batches = math.ceil(rows / min(most_rows, _most_rows(probe, group, large)))
                yield from file.iter_batches(
                    math.ceil(rows / batches), [group], list(self.stored), False
                )

    @contextmanager
    def opened(self, span: Span) -> Iterator[tuple[pq.FileMetaData, _View]]:
        file = span.file
        options: Any = {"coerce_int96_timestamp_unit": "us", **CHECKS}
        try:
            with self.open(span) as stored:
                if stored.size() != file.size:
                    raise NeedsSpark("a file is not the one that Spark listed")
                source = self.checked(stored, file)
                metadata = pq.read_metadata(source)
                options |= {"metadata": metadata, **self._buffering(metadata)}
                plain = pq.ParquetFile(source, **options)
                self._check_columns(plain)

                def view(names: Sequence[str]) -> pq.ParquetFile:
                    return (
                        pq.ParquetFile(source, **options, read_dictionary=names) if names else plain
                    )

                yield metadata, view
        except (OSError, pa.ArrowException) as error:
            # A damaged file must not fall back to Spark, whose reader may not notice the damage.
            if checksums.FAILED in str(error):
                raise PrepError(
                    f"{file.path} is damaged: it does not match its checksum. Replace the file."
                ) from None
            raise NeedsSpark(f"pyarrow cannot read {file.path}") from None

    def _buffering(self, metadata: pq.FileMetaData) -> dict[str, Any]:
        """pyarrow's options to fetch remote row groups whole, or to stream them if any is large."""
        if not self.is_remote:
            return {"pre_buffer": False, "buffer_size": _LEAST_BUFFER}
        groups = map(metadata.row_group, range(metadata.num_row_groups))
        fits = all(group.total_byte_size <= _MOST_FETCHED for group in groups)
        per_column = BYTES_PER_CHUNK // max(len(self.stored), 1)
        return {"pre_buffer": fits, "buffer_size": max(per_column, _LEAST_BUFFER)}

    def _check_columns(self, file: pq.ParquetFile) -> None:
        schema = file.schema_arrow
        found = dict(zip(schema.names, schema.types, strict=True))
        if len({name.lower() for name in found}) < len(schema):
            raise NeedsSpark("two columns of a file have names that differ at most by case")
        if types.INSTANT in self.stored.values():
            leaves = map(file.schema.column, range(len(file.schema)))
            found |= {x.path: types.INSTANT for x in leaves if x.physical_type == "INT96"}
        for name, dtype in self.stored.items():
            if name not in found or not _is_same(found[name], dtype):
                raise NeedsSpark(f"{name!r} is not a column of one type in every file")
            if "." in name and name.partition(".")[0] in found:
                raise NeedsSpark(f"{name!r} could be taken for a nested field")
            if self._field_ids and _id_of(schema.field(name)) != self._field_ids.get(name):
                raise NeedsSpark(f"{name!r} has another field id in a file")


class StoreReader(ParquetReader):
    description = "the Parquet files"

    def __init__(self, scan: ParquetScan, columns: Sequence[Column], parallelism: int) -> None:
        super().__init__(scan, columns)
        self._tasks = _shares(scan.files, _task_count(scan.files, parallelism))
        self._store, self.is_remote = scan.store, bool(scan.store.s3)
        # Opening the first file on the driver finds most refusals before a Spark job starts.
        with self.opened(self._tasks[0][0]) as (metadata, _):
            self.known_rows = metadata.num_rows

    def spans(self, task_input: Batches) -> Iterator[Span]:
        for task in [at for batch in task_input for at in batch[0].to_pylist()]:
            yield from self._tasks[task]

    def all_batches(self, rows: int) -> Batches:
        """As `batches`, but of every row in every file."""
        spans = (span for task in self._tasks for span in task)
        return self._selected(self._chunks_in(spans, rows))

    def open(self, span: Span) -> pa.NativeFile:
        return self._store.system.open_input_file(span.file.path)

    def checked(self, source: pa.NativeFile, file: File) -> pa.NativeFile:
        return source if self.is_remote else checksums.checked(source, file.path)


def _id_of(column: pa.Field) -> int:
    return int((column.metadata or {}).get(b"PARQUET:field_id", -1))


def _is_same(found: pa.DataType, wanted: pa.DataType) -> bool:
    if pa.types.is_list(wanted):
        is_list = pa.types.is_list(found) or pa.types.is_large_list(found)
        return is_list and _is_same(found.value_type, wanted.value_type)
    if pa.types.is_struct(wanted):
        alike = pa.types.is_struct(found) and [x.name for x in found] == [x.name for x in wanted]
        return alike and all(_is_same(x.type, y.type) for x, y in zip(found, wanted, strict=True))
    if wanted == pa.binary():
        return found in (pa.binary(), pa.large_binary())
    return types.from_arrow(found) == wanted and getattr(found, "unit", "") != "ns"


def _repeating(metadata: pq.FileMetaData, texts: Sequence[str]) -> list[str]:
    """The text columns that are quicker to read as dictionaries, judged by the first row group."""
    if not (texts and metadata.num_row_groups):
        return []
    group = metadata.row_group(0)
    return [
        column.path_in_schema
        for column in map(group.column, range(group.num_columns))
        if column.path_in_schema in texts
        and any("DICTIONARY" in encoding for encoding in column.encodings)
        and column.total_uncompressed_size <= _MOST_BYTES_PER_INDEX * group.num_rows
    ]


def _groups_in(span: Span, metadata: pq.FileMetaData) -> Iterator[int]:
    before = 0
    for group in range(metadata.num_row_groups):
        rows = metadata.row_group(group).num_rows
        if rows and span.start <= (before + rows / 2) / metadata.num_rows < span.end:
            yield group
        before += rows


def _most_rows(file: pq.ParquetFile, group: int, names: Sequence[str]) -> int:
    """Estimates how many rows of these variable-length columns fit in `BYTES_PER_CHUNK`."""
    metadata, sizes = file.metadata.row_group(group), dict.fromkeys(names, 0)
    for leaf in map(metadata.column, range(metadata.num_columns if names else 0)):
        path = leaf.path_in_schema
        if (name := path if path in sizes else path.partition(".")[0]) in sizes:
            sizes[name] += leaf.total_uncompressed_size
    row_bytes = sum(sizes.values()) / metadata.num_rows
    # The footer counts a repeated value only once, so the first rows are also read and measured.
    if large := [name for name, size in sizes.items() if size > _LEAST_PROBED_BYTES]:
        first = next(file.iter_batches(_PROBED_ROWS, [group], large, False))
        row_bytes = max(row_bytes, sum(map(_bytes_per_row, first.columns)))
    return max(int(BYTES_PER_CHUNK / max(row_bytes, 1)), 1)


def _bytes_per_row(first: pa.Array) -> float:
    """The mean size of the values, or a dictionary's longest, since any later row may use that."""
    if pa.types.is_dictionary(first.type):
        return pc.max(pc.binary_length(first.dictionary)).as_py() or 0
    return first.nbytes / len(first)
