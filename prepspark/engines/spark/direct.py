"""Direct read: Spark hands out parts of Parquet files, and each task reads them with pyarrow.

That skips the JVM's row-by-row copy into Arrow, which is most of the cost of a pass. It is only
another source of batches. Whatever it cannot read just as Spark would, Spark reads.
"""

from __future__ import annotations

import logging
import math
import os
from collections.abc import Iterable, Iterator, Sequence
from typing import TYPE_CHECKING, NamedTuple
from urllib.parse import unquote, urlparse

import pyarrow as pa
import pyarrow.parquet as pq

from prepspark.backends.arrow import BYTES_PER_CHUNK
from prepspark.engines.spark import tasks as spark_tasks
from prepspark.engines.spark.duplex import Batches
from prepspark.engines.spark.frame import SparkFrame
from prepspark.engines.spark.shipping import shipped
from prepspark.errors import PrepError
from prepspark.expr import types
from prepspark.expr.nodes import Column
from prepspark.stats.scan import Partial, Scan

if TYPE_CHECKING:
    from pyspark.sql import DataFrame

log = logging.getLogger("prepspark")

_BYTES_PER_TASK = 512 * 2**20
_LEAST_BYTES_PER_TASK = 2**20
_LEAST_PROBED_BYTES = 1_024
_PROBED_ROWS = 32
CHECKS = {"page_checksum_verification": True} if pa.cpp_version_info.major >= 15 else {}


class _Span(NamedTuple):
    """The row groups whose middle rows lie in a share of a file."""

    path: str
    size: int
    start: float
    end: float


class _Unreadable(Exception):
    pass


class ParquetFrame(SparkFrame):
    """A DataFrame that its maker knows to be a bare scan of Parquet files."""

    def __init__(self, frame: DataFrame) -> None:
        super().__init__(frame)
        self._direct = True

    def gather(self, scan: Scan, label: str) -> Iterable[Partial]:
        if self._direct:
            try:
                pieces = self._gather_directly(scan, label)
            except _Unreadable as reason:
                log.info("Reading through Spark: %s.", reason)
                self._direct = False
            else:
                log.info("Read the Parquet files directly.")
                return pieces
        return super().gather(scan, label)

    def _gather_directly(self, scan: Scan, label: str) -> list[Partial]:
        tasks = _tasks(sorted(self.frame.inputFiles()), self.parallelism)
        _open(tasks[0][0], scan.columns).close()  # most refusals need no Spark job
        numbers = self.frame.sparkSession.range(len(tasks), numPartitions=len(tasks))
        pieces = list(self.reduced(numbers, shipped(_fold, scan, tasks), scan, label))
        for piece in pieces:
            if piece.request == spark_tasks.DECLINED:
                raise _Unreadable(piece.state)
        return pieces


def _tasks(uris: Sequence[str], parallelism: int) -> list[list[_Span]]:
    """Cut the files, end to end, into equal shares. No footer is read for this."""
    if not uris or any(urlparse(uri).scheme != "file" for uri in uris):
        raise _Unreadable("the files are not on a mounted file system")
    try:
        sizes = {path: os.path.getsize(path) for path in (unquote(urlparse(u).path) for u in uris)}
    except OSError:
        raise _Unreadable("this process cannot open the files") from None
    sizes = {path: size for path, size in sizes.items() if size}  # Spark skips an empty file too
    if not (total := sum(sizes.values())):
        raise _Unreadable("the files are empty")
    count = parallelism * math.ceil(total / _BYTES_PER_TASK / parallelism)
    count = max(min(count, total // _LEAST_BYTES_PER_TASK), 1)
    share = total // count + 1
    tasks: list[list[_Span]] = [[] for _ in range(count)]
    offset = 0
    for path, size in sizes.items():
        for task in range(offset // share, (offset + size - 1) // share + 1):
            start = task * share - offset
            tasks[task].append(_Span(path, size, start / size, (start + share) / size))
        offset += size
    return tasks


def _open(span: _Span, columns: Sequence[Column]) -> pq.ParquetFile:
    try:
        if os.path.getsize(span.path) != span.size:
            raise _Unreadable("an executor sees other files than the driver does")
        file = pq.ParquetFile(span.path, buffer_size=2**16, pre_buffer=False, **CHECKS)
    except (OSError, pa.ArrowException):
        raise _Unreadable("pyarrow cannot open a file") from None
    stored = {field.name: field.type for field in file.schema_arrow}
    for column in columns:
        dtype = stored.get(column.name, types.OPAQUE)
        is_plain = types.kind(column.type) in ("number", "boolean", "string")
        if (
            not is_plain
            or pa.types.is_decimal(column.type)
            or types.from_arrow(dtype) != column.type
        ):
            raise _Unreadable(f"{column.name!r} is not a plain column of one type in every file")
        if column.name.partition(".")[0] in stored.keys() - {column.name}:
            raise _Unreadable(f"{column.name!r} could be taken for a nested field")
        if f"/{column.name.lower()}=" in unquote(span.path).lower():
            raise _Unreadable(f"{column.name!r} is a partition column")
    return file


def _read(span: _Span, scan: Scan) -> Iterator[pa.RecordBatch]:
    names = [column.name for column in scan.columns]
    try:
        with _open(span, scan.columns) as file:
            for group in _groups_in(span, file.metadata):
                rows = min(scan.rows_per_chunk, _most_rows(file, group, scan.columns))
                for batch in file.iter_batches(rows, [group], names, False):
                    arrays = [*map(batch.column, names), pa.nulls(batch.num_rows)]
                    yield pa.RecordBatch.from_arrays(arrays, [*names, ""])
    except OSError as error:
        # Spark's reader may not check, so it must not be given the file instead.
        if "checksum" in str(error):
            raise PrepError(
                f"{span.path} is damaged: a page does not match its checksum. Replace the file."
            ) from None
        raise


def _groups_in(span: _Span, metadata: pq.FileMetaData) -> Iterator[int]:
    before = 0
    for group in range(metadata.num_row_groups):
        rows = metadata.row_group(group).num_rows
        if rows and span.start <= (before + rows / 2) / metadata.num_rows < span.end:
            yield group
        before += rows


def _most_rows(file: pq.ParquetFile, group: int, columns: Sequence[Column]) -> int:
    """How many rows of a group hold a chunk's worth of text."""
    texts = {column.name for column in columns if column.type == types.STRING}
    metadata = file.metadata.row_group(group)
    stored = map(metadata.column, range(metadata.num_columns if texts else 0))
    sizes = {
        c.path_in_schema: c.total_uncompressed_size for c in stored if c.path_in_schema in texts
    }
    row_bytes = sum(sizes.values()) / metadata.num_rows
    # The stored size counts a repeated value once, so the first rows are measured too.
    if large := [name for name, size in sizes.items() if size > _LEAST_PROBED_BYTES]:
        first = next(file.iter_batches(_PROBED_ROWS, [group], large, False))
        row_bytes = max(row_bytes, first.nbytes / first.num_rows)
    return max(int(BYTES_PER_CHUNK / max(row_bytes, 1)), 1)


def _fold(numbers: Batches, scan: Scan, tasks: Sequence[Sequence[_Span]]) -> Batches:
    spans = [span for batch in numbers for at in batch[0].to_pylist() for span in tasks[at]]

    def pieces() -> Iterator[Partial]:
        try:
            yield from scan.fold(batch for span in spans for batch in _read(span, scan))
        except (_Unreadable, OSError, pa.ArrowInvalid) as reason:
            yield Partial(spark_tasks.DECLINED, 0, str(reason))

    return spark_tasks.fragments_of(pieces())
