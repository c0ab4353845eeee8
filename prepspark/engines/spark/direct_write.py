"""The direct write: each task transforms its rows in Arrow, and writes Parquet with pyarrow.

That is faster than Spark's writer, which handles one cell at a time. Each task attempt gives its
files unique names, and reports them to the driver. Only reported files are committed, so a failed
or speculative attempt adds no rows. If tasks cannot reach the store, each report also holds the
file's bytes, and Spark stores them.
"""

from __future__ import annotations

import datetime
import itertools
import json
import uuid
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from prepspark.backends.arrow import Chunk, chunk_of, regrouped, rows_per_chunk
from prepspark.backends.matrix import Layout
from prepspark.engines.base import Outputs
from prepspark.engines.spark import direct
from prepspark.engines.spark.duplex import Batches
from prepspark.engines.spark.stores import NeedsSpark, Store
from prepspark.engines.spark.transform import for_spark, vectors
from prepspark.expr import types
from prepspark.expr.basic import Indicator
from prepspark.expr.nodes import Expr

REPORTS = "folder string, name string, rows long, content binary, refusal string"
_REPORTS = pa.schema(
    {
        "folder": pa.string(),
        "name": pa.string(),
        "rows": pa.int64(),
        "content": pa.binary(),
        "refusal": pa.string(),
    }
)
# Spark reads its schema from this footer key, including a vector's type and its slot names.
_SPARK_SCHEMA = "org.apache.spark.sql.parquet.row.metadata"
_ESCAPED = {x: f"%{x:02X}" for x in [*range(1, 32), *b"\"#%'*/:=?\\\x7f{[]^"]}
_NO_VALUE = "__HIVE_DEFAULT_PARTITION__"
# The suffix of an uncommitted file. Without it, DuckDB and Polars would read the file as output.
STAGED = ".staged"
# Before version 17, pyarrow cannot put Spark's schema in the footer without adding Arrow's.
_CAN_OMIT_ARROW_TYPES = pa.cpp_version_info.major >= 17

_BYTES_PER_ROW_GROUP = 128 * 2**20  # in memory, and for all of a task's partitions together
_BYTES_PER_FILE = 512 * 2**20
# A file that is returned for Spark to store is smaller, because the JVM holds a few copies of it.
_BYTES_PER_RETURNED_FILE = 64 * 2**20
_MIXED = "the rows of many partitions are mixed, and Spark can sort them"
_MOST_OPEN_FILES = 32
_MOST_PARTITIONS_PER_CHUNK = 256
_BYTES_PER_DICTIONARY = 2**16


class WrittenFile(NamedTuple):
    folder: str  # the partition's folder as Spark names it, such as "day=2027-01-01"
    name: str
    rows: int
    content: bytes | None = None  # None if the task has stored the file itself


@dataclass(frozen=True)
class Sink:
    """What to write, where and how."""

    store: Store | None  # None if Spark stores the files
    folder: str
    outputs: Outputs
    rows: Expr | None
    vector: tuple[str, Layout] | None
    partition_by: Sequence[str]
    spark_schema: Mapping[str, Any]  # as JSON, without the partition columns
    compression: str
    as_int96: bool  # whether timestamps are written as INT96, which is Spark's default
    # Whether the footer gets Arrow's schema too. Spark writes none, and some readers obey one.
    notes_arrow_types: bool = False

    @property
    def exprs(self) -> list[Expr]:
        features = self.vector[1].exprs if self.vector else []
        return [*(expr for _, expr in self.outputs), *features, *filter(None, [self.rows])]

    def path_of(self, partition: str, name: str) -> str:
        return "/".join(filter(None, [self.folder, partition, name + STAGED]))

    def open(self, partition: str, name: str) -> pa.NativeFile:
        """Creates partition folders but never the sink's own, so a late task cannot recreate it."""
        if self.store is None:
            return pa.BufferOutputStream()
        names = partition.split("/") if partition and not self.store.s3 else []
        for depth in range(1, len(names) + 1):
            self.store.system.create_dir("/".join([self.folder, *names[:depth]]), recursive=False)
        return self.store.system.open_output_stream(self.path_of(partition, name), None)


def write(task_input: Batches, reader: direct.Reader, sink: Sink) -> Batches:
    """Runs in a task, and reports each file that it wrote, or why Spark must write instead."""
    exprs = sink.exprs
    rows = rows_per_chunk(len(reader.columns) + len(exprs) // 8, exprs)
    try:
        with _Files(sink) as files:
            for table in regrouped(reader.batches(task_input, rows), rows):
                if (chunk := chunk_of(table, reader.columns).where(sink.rows)).length:
                    for folder, part in _by_partition(chunk, sink):
                        files.add(folder, part)
                        yield from files.reports()
            yield from files.finish()
    except NeedsSpark as reason:
        yield _report(refusal=str(reason))
    except OSError as error:
        yield _report(refusal=f"a task cannot write with pyarrow: {str(error)[:200]}")


def _report(**fields: Any) -> pa.RecordBatch:
    return pa.RecordBatch.from_pylist([fields], _REPORTS)


def accepted(reports: Sequence[Mapping[str, Any]]) -> list[WrittenFile]:
    """Returns the files that the tasks reported. Raises NeedsSpark if any task refused."""
    if refusals := [report["refusal"] for report in reports if report.get("refusal")]:
        raise NeedsSpark(refusals[0])
    return [WrittenFile(report["folder"], report["name"], report["rows"]) for report in reports]


def _by_partition(chunk: Chunk, sink: Sink) -> Iterator[tuple[str, pa.Table]]:
    table, exprs = _prepared(chunk, sink), dict(sink.outputs)
    folders, codes = [""], np.zeros(chunk.length, np.intp)
    for name in sink.partition_by:
        values = chunk.array(exprs[name]).dictionary_encode(null_encoding="encode")
        names = _folder_names(name, values.dictionary)
        codes = codes * len(names) + values.indices.to_numpy()
        pairs = pa.array(codes).dictionary_encode()
        codes = pairs.indices.to_numpy().astype(np.intp)
        split = (divmod(pair, len(names)) for pair in pairs.dictionary.to_pylist())
        folders = [f"{folders[outer]}/{names[inner]}".lstrip("/") for outer, inner in split]
    if len(folders) == 1:
        yield folders[0], table
        return
    runs = np.count_nonzero(np.diff(codes)) + 1
    if len(folders) > _MOST_PARTITIONS_PER_CHUNK and runs > 2 * len(folders):
        raise NeedsSpark(_MIXED)
    order = np.argsort(codes.astype(np.min_scalar_type(len(folders))), kind="stable")
    for folder, rows in zip(folders, np.split(order, np.cumsum(np.bincount(codes))), strict=False):
        yield folder, table.take(rows)


def _folder_names(name: str, values: pa.Array) -> list[str]:
    direct.require_since(values, direct.EARLIEST_TIME)
    texts = values.cast(types.STRING).to_pylist()
    is_date = values.type == types.DATE
    if any(x is not None and (not x or "\0" in x or (is_date and len(x) > 10)) for x in texts):
        raise NeedsSpark(f"{name!r} has a value whose folder only Spark can name")
    return [f"{name.translate(_ESCAPED)}={(x or _NO_VALUE).translate(_ESCAPED)}" for x in texts]


def _prepared(chunk: Chunk, sink: Sink) -> pa.Table:
    # Some readers misread a timestamp before 1970 that pyarrow has written as INT96.
    earliest = datetime.datetime(1970, 1, 1) if sink.as_int96 else direct.EARLIEST_TIME
    arrays, fields = [], []
    for name, expr in sink.outputs:
        if name not in sink.partition_by:
            direct.require_since(values := chunk.array(expr), earliest)
            arrays.append(for_spark(_as_others_read(values, sink)))
            fields.append(pa.field(name, arrays[-1].type, not isinstance(expr, Indicator)))
    if sink.vector:
        arrays.append(vectors(chunk, sink.vector[1]))
        fields.append(pa.field(sink.vector[0], arrays[-1].type))
    return pa.Table.from_arrays(arrays, schema=pa.schema(fields))


def _as_others_read(values: pa.Array, sink: Sink) -> pa.Array:
    """Casts timestamps to nanoseconds with no zone, as Arrow's readers see Spark's INT96.

    Only an old pyarrow needs this. It always puts Arrow's schema in the footer, and readers would
    then see a different type than in the files that Spark wrote.
    """
    is_noted_anyway = not (_CAN_OMIT_ARROW_TYPES or sink.notes_arrow_types)
    if not (is_noted_anyway and sink.as_int96 and values.type == types.INSTANT):
        return values
    try:
        return values.cast(pa.timestamp("ns"))
    except pa.ArrowInvalid:
        raise NeedsSpark("there is a time after 2262") from None


class _File:
    def __init__(
        self, sink: Sink, folder: str, name: str, schema: pa.Schema, stack: ExitStack
    ) -> None:
        self.name, self.rows = name, 0
        self.stream = sink.open(folder, name)
        stack.callback(self.abandon)
        version = pa.cpp_version_info.major
        # A 0/1 flag gets no min/max statistics, because nearly every row group holds both values.
        measured = [x.name for x in schema if x.type != types.FLAG and not x.type.num_fields]
        metadata = {_SPARK_SCHEMA: json.dumps(sink.spark_schema)}
        omits_arrow_types = _CAN_OMIT_ARROW_TYPES and not sink.notes_arrow_types
        self.writer = pq.ParquetWriter(
            self.stream,
            schema.with_metadata(metadata),
            store_schema=not omits_arrow_types,
            compression=sink.compression,
            write_statistics=measured,
            dictionary_pagesize_limit=_BYTES_PER_DICTIONARY,
            use_deprecated_int96_timestamps=sink.as_int96,
            **({"write_page_checksum": True} if direct.CHECKS else {}),
            **({"store_decimal_as_integer": True} if version >= 17 else {}),
        )
        if omits_arrow_types:
            self.writer.add_key_value_metadata(metadata)

    def close(self) -> bytes | None:
        """Closes the file, and returns its bytes if it was written to memory."""
        self.writer.close()
        is_held = isinstance(self.stream, pa.BufferOutputStream) and not self.stream.closed
        content = self.stream.getvalue().to_pybytes() if is_held else None
        self.stream.close()
        return content

    def abandon(self) -> None:
        with suppress(OSError, AttributeError):
            self.close()


class _Files(ExitStack):
    """A task's output files. When buffered rows pass a limit, the largest partition is flushed."""

    def __init__(self, sink: Sink) -> None:
        from pyspark import TaskContext

        super().__init__()
        context = TaskContext.get()
        self._sink, self._task = sink, context.partitionId() if context else 0
        self._attempt = uuid.uuid4()
        self._waiting: defaultdict[str, list[pa.Table]] = defaultdict(list)
        self._sizes: defaultdict[str, int] = defaultdict(int)
        self._open: dict[str, _File] = {}
        self._evicted: set[str] = set()
        self._unreported: list[WrittenFile] = []
        self._serials = itertools.count()
        self._most_bytes = _BYTES_PER_ROW_GROUP if sink.store else _BYTES_PER_RETURNED_FILE

    def add(self, folder: str, table: pa.Table) -> None:
        self._waiting[folder].append(table)
        self._sizes[folder] += table.get_total_buffer_size()
        while sum(self._sizes.values()) > self._most_bytes:
            self._flush(max(self._sizes, key=self._sizes.__getitem__))

    def reports(self) -> Batches:
        """Yields a report for each file that has been closed since the last call."""
        while self._unreported:
            yield _report(**self._unreported.pop(0)._asdict())

    def finish(self) -> Batches:
        for folder in [*self._open, *self._waiting]:
            if folder in self._waiting:
                self._flush(folder, is_last=True)
            if folder in self._open:
                self._close(folder)
            yield from self.reports()

    def _flush(self, folder: str, is_last: bool = False) -> None:
        table = pa.concat_tables(self._waiting.pop(folder))
        is_small = self._sizes.pop(folder) * _MOST_OPEN_FILES < self._most_bytes
        if not is_last and (folder in self._evicted or (is_small and not self._sink.store)):
            raise NeedsSpark(_MIXED)
        file = self._open.pop(folder, None) or self._new_file(folder, table.schema)
        self._open[folder] = file  # reinserted, so the least recently written file comes first
        file.writer.write_table(table, row_group_size=table.num_rows)
        file.rows += table.num_rows
        if file.stream.tell() > _BYTES_PER_FILE or not self._sink.store:
            self._close(folder)
        elif len(self._open) > _MOST_OPEN_FILES:
            self._evicted.add(oldest := next(iter(self._open)))
            self._close(oldest)

    def _new_file(self, folder: str, schema: pa.Schema) -> _File:
        serial, codec = next(self._serials), self._sink.compression
        ending = {"none": "", "gzip": ".gz"}.get(codec, f".{codec}")
        name = f"part-{self._task:05}-{self._attempt}-c{serial:03}{ending}.parquet"
        return _File(self._sink, folder, name, schema, self)

    def _close(self, folder: str) -> None:
        file = self._open.pop(folder)
        self._unreported.append(WrittenFile(folder, file.name, file.rows, file.close()))
