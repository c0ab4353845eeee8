"""The direct path for a store that tasks cannot reach: Spark fetches files, pyarrow decodes them.

Spark's `binaryFile` source uses the session's own connector and credentials, so it works on any
store. It loads each file whole into memory, so it is used only if the files are of moderate size
and many of their columns are needed.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import pyarrow as pa
from py4j.protocol import Py4JError
from pyspark.errors import PySparkException
from pyspark.sql import DataFrame, SparkSession

from prepspark.engines.spark.context import usable_context
from prepspark.engines.spark.duplex import Batches
from prepspark.engines.spark.parquet_scan import File, ParquetReader, ParquetSource, Span
from prepspark.engines.spark.stores import FasterInSpark, NeedsSpark, spark_setting
from prepspark.expr.nodes import Column
from prepspark.storage.place import literal_path

_MEGABYTE = 2**20
# A file's size is limited because the JVM holds a few copies of it, and the Python worker one.
_HEAP_PER_BYTE, _LARGEST_FILE, _LARGEST_IN_UNKNOWN_HEAP = 8, 256 * _MEGABYTE, 64 * _MEGABYTE
# Above this many paths, Spark lists them with one task each. Small files do not repay that cost.
_MOST_SMALL_FILES = 32
_LEAST_SHARE_OF_COLUMNS = 0.25
_BYTES_PER_TASK = "spark.sql.files.maxPartitionBytes"


@dataclass(frozen=True, kw_only=True)
class FetchedScan(ParquetSource):
    width: int  # how many columns the files have

    def reader(self, columns: Sequence[Column], parallelism: int) -> FetchedReader:
        reader = FetchedReader(self, columns)
        if len(reader.stored) < _LEAST_SHARE_OF_COLUMNS * self.width:
            raise FasterInSpark("few of the columns are needed, and Spark can fetch those alone")
        return reader

    def task_input(self, session: SparkSession, parallelism: int) -> DataFrame:
        """Each file's URI and bytes."""
        reader = session.read.format("binaryFile").option("recursiveFileLookup", "true")
        with suppress(Py4JError, PySparkException):
            files = reader.load([literal_path(file.path) for file in self.files])
            if len(files.inputFiles()) == len(self.files):  # Spark skips names that start with _
                return files.select("path", "content")
        raise NeedsSpark("Spark cannot fetch the files by their paths")


class FetchedReader(ParquetReader):
    description = "the Parquet files' bytes"

    def __init__(self, scan: FetchedScan, columns: Sequence[Column]) -> None:
        super().__init__(scan, columns)
        self._files = {file.path: file for file in scan.files}

    def spans(self, task_input: Batches) -> Iterator[Span]:
        for batch in task_input:
            for uri, content in zip(batch[0].to_pylist(), batch[1], strict=True):
                if uri not in self._files:
                    raise NeedsSpark("a file is not the one that Spark listed")
                yield Span(self._files[uri], 0, 1, content.as_buffer())

    def open(self, span: Span) -> pa.NativeFile:
        return pa.BufferReader(span.content)


def require_fetchable(session: Any, files: Sequence[File]) -> None:
    sizes, most = [file.size for file in files], _largest_file(session)
    if max(sizes) > most:
        raise NeedsSpark(f"a file is over {most // _MEGABYTE} MB, too large to fetch whole")
    if len(files) > max(_MOST_SMALL_FILES, sum(sizes) / _MEGABYTE):
        raise NeedsSpark("the files are many and small")
    # Spark 3.5 sends all of a task's files in one batch.
    if _bytes_in(spark_setting(session, _BYTES_PER_TASK)) > _LARGEST_FILE:
        raise NeedsSpark(f"{_BYTES_PER_TASK} is over {_LARGEST_FILE // _MEGABYTE} MB")


def _bytes_in(size: str) -> int:
    """Parses a size in a Spark setting, such as 134217728b, 128m or 1gb."""
    number = size.strip().rstrip("kmgtpb")
    unit = size.strip().removeprefix(number)[:1] or "b"
    return int(number) * 1024 ** "bkmgtp".index(unit)


def _largest_file(session: Any) -> int:
    """The largest file that fits an executor's heap when every core is fetching one."""
    if (usable := usable_context(session)) is None:
        return _LARGEST_IN_UNKNOWN_HEAP
    context = usable._jsc.sc()
    if context.isLocal():
        heap = session._jvm.java.lang.Runtime.getRuntime().maxMemory()
        cores = context.defaultParallelism()
    else:
        heap = context.executorMemory() * _MEGABYTE
        executors = max(context.getExecutorMemoryStatus().size() - 1, 1)
        cores = int(session.conf.get("spark.executor.cores", "0"))
        cores = cores or max(context.defaultParallelism() // executors, 1)
    return min(heap // cores // _HEAP_PER_BYTE, _LARGEST_FILE)
