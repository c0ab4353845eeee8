"""Counts the rows in an output's files."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any, NamedTuple
from urllib.parse import unquote

import pyarrow as pa
import pyarrow.parquet as pq

from prepspark.engines.spark.stores import Store
from prepspark.storage.place import Place, literal_path

_FOOTERS_AT_ONCE = 16
# A rerun may be replacing a corrupt file, or another job may have just replaced a listed file.
_LENIENT = {"ignoreCorruptFiles": "true", "ignoreMissingFiles": "true"}


class FileFormat(NamedTuple):
    kind: str
    options: Mapping[str, str]
    depth: int  # how many columns the files are partitioned by


def rows_in_footers(store: Store, paths: Iterable[str]) -> list[int]:
    """Each Parquet file's row count, from its footer. An unreadable file counts as 0."""

    def rows_of(path: str) -> int:
        try:
            with store.system.open_input_file(path) as source:
                return pq.read_metadata(source).num_rows
        except (OSError, pa.ArrowInvalid):
            return 0

    with ThreadPoolExecutor(_FOOTERS_AT_ONCE) as pool:
        return list(pool.map(rows_of, paths))


def rows_by_partition(session: Any, folders: Sequence[Place], form: FileFormat) -> Counter[str]:
    """Counts each partition's rows under `folders` with Spark, without reading any column."""
    reader = session.read.format(form.kind).options(**form.options).schema("value string")
    reader = reader.options(recursiveFileLookup="true", multiLine=str(form.kind == "csv"))
    rows = reader.load([literal_path(folder.uri) for folder in folders])
    if not form.depth:
        return Counter({"": rows.count()})
    counts = Counter[str]()
    for file, count in rows.groupBy("_metadata.file_path").count().collect():
        counts[_partition_of(unquote(file), form)] += count
    return counts


def rows_held(session: Any, files: Mapping[Place, list[str]], form: FileFormat) -> Counter[str]:
    """Counts each partition's rows, from the footers for local Parquet and else with Spark."""
    data = [x / name for x, names in files.items() for name in names if name.startswith("part-")]
    if data and not (form.kind == "parquet" and all(file.path.startswith("/") for file in data)):
        lenient = form._replace(options={**form.options, **_LENIENT})
        return rows_by_partition(session, list(dict.fromkeys(x.parent for x in data)), lenient)
    counts, paths = Counter[str](), [file.path for file in data]
    for path, rows in zip(paths, rows_in_footers(Store(), paths), strict=True):
        counts[_partition_of(path, form)] += rows
    return counts


def _partition_of(path: str, form: FileFormat) -> str:
    return "/".join(path.split("/")[-form.depth - 1 : -1])
