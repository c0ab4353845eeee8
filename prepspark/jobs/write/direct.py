"""Writes a batch's Parquet files with pyarrow in the tasks, if the result would match Spark's."""

from __future__ import annotations

import logging
from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import Any

import pyarrow as pa
from pyspark.sql.types import StructType

from prepspark.engines.spark import direct_write
from prepspark.engines.spark.direct_write import STAGED, Sink, WrittenFile
from prepspark.engines.spark.projection import Projection
from prepspark.engines.spark.shipping import shipped
from prepspark.engines.spark.stores import NeedsSpark, Store, inner_path, spark_setting, store_of
from prepspark.expr import types
from prepspark.expr.nodes import columns_of
from prepspark.jobs.write import carried
from prepspark.storage.place import Place
from prepspark.storage.sessions import hadoop_settings

log = logging.getLogger("prepspark")

_CODEC, _TIME_FORM = "spark.sql.parquet.compression.codec", "spark.sql.parquet.outputTimestampType"
_CODECS = {x: x for x in ("snappy", "zstd", "gzip", "none")} | {"uncompressed": "none"}
_USUAL_SETTINGS = {
    "spark.sql.files.maxRecordsPerFile": "0",
    "spark.sql.parquet.writeLegacyFormat": "false",
}
# Hadoop settings that only Spark's writer applies: encryption, row group size, file permissions.
_HADOOP_SETTINGS = r"^parquet\.|^fs\.permissions\.umask-mode$"
_USUAL_UMASK = ("fs.permissions.umask-mode", "022")
_CHANGE_DETECTION = "fs.s3a.change.detection.mode"


def sink_for(
    rows: Projection,
    partition_by: Sequence[str],
    options: Mapping[str, str],
    root: Place,
    notes_arrow_types: bool,
) -> Sink:
    """Describes the write for the tasks. Raises NeedsSpark if a setting or type needs Spark."""
    session = rows.source.frame.sparkSession
    rows.source.require_direct()  # the likeliest refusal comes first
    options = {key.lower(): value for key, value in options.items()}
    codec = options.pop("compression", "").lower() or spark_setting(session, _CODEC)
    unusual = [x for x, usual in _USUAL_SETTINGS.items() if spark_setting(session, x) != usual]
    unusual += dict(hadoop_settings(session, _HADOOP_SETTINGS).items() - {_USUAL_UMASK})
    if unusual := [*options, *unusual, *([] if codec in _CODECS else [codec])]:
        raise NeedsSpark(f"only Spark follows {unusual[0]}")

    dtypes = {name: expr.type for name, expr in rows.outputs}
    for name in partition_by:
        dtype = dtypes.get(name, types.OPAQUE)
        if dtype not in (types.STRING, types.DATE, types.BOOLEAN) and not pa.types.is_integer(
            dtype
        ):
            raise NeedsSpark(f"only Spark names the folders for the type of {name!r}")
    schema = StructType([field for field in rows.schema if field.name not in partition_by])
    names = {name.lower() for name in rows.schema.names}
    if not schema or len(names) < len(rows.schema) or types.VOID in dtypes.values():
        raise NeedsSpark("Spark may refuse these columns")
    form = spark_setting(session, _TIME_FORM)
    has_instants = types.INSTANT in dtypes.values()
    as_int96 = has_instants and form == "int96"
    # pyarrow cannot mix INT96 with other timestamps in a file, and tasks write no milliseconds.
    if (as_int96 and types.WALL_CLOCK in dtypes.values()) or (has_instants and "millis" in form):
        raise NeedsSpark(f"{_TIME_FORM} is not TIMESTAMP_MICROS")
    return Sink(
        _store_for(session, root),
        inner_path((root if root.system.is_object_store else _attempts(root)).uri),
        rows.outputs,
        rows.rows,
        rows.vector and rows.vector[:2],
        partition_by,
        schema.jsonValue(),
        _CODECS[codec],
        as_int96,
        notes_arrow_types,
    )


def _store_for(session: Any, root: Place) -> Store | None:
    """The store for tasks to write to, or None if only Spark's connector can store the files."""
    try:
        store = store_of(session, f"file:{root}" if root.path.startswith("/") else root.uri)
        _require_movable(session, store)
    except NeedsSpark as reason:
        log.info("Spark's connector stores the files: %s.", reason)
        return None
    return store


def _require_movable(session: Any, store: Store) -> None:
    """Raises NeedsSpark for an S3 outside AWS, if S3A's change detection is on the server.

    pyarrow uploads in parts, and SeaweedFS refuses the conditional copy that moves such a file.
    """
    if "amazonaws.com" not in store.s3.get("endpoint_override", "amazonaws.com"):
        mode = hadoop_settings(session, f"^{_CHANGE_DETECTION}$").get(_CHANGE_DETECTION, "server")
        if mode.strip().lower() == "server":
            raise NeedsSpark(f"this S3 is not Amazon's, and {_CHANGE_DETECTION} is not none")


def _attempts(root: Place) -> Place:
    """The folder for task attempts. It lies outside `root`, which the commit may move whole."""
    return root.parent / f"{root.name}-attempts"


def write(rows: Projection, sink: Sink, root: Place) -> list[WrittenFile]:
    """Runs the write, and lists only accepted tasks' files. Failed attempts may leave others."""
    reader = rows.source.reader(columns_of(sink.exprs))
    # Tasks never create this folder, so a zombie task cannot bring it back after the cleanup.
    _attempts(root).make_folder()
    task = shipped(direct_write.write, reader, sink)
    reports = rows.source.task_input.mapInArrow(task, direct_write.REPORTS)
    if sink.store is None:
        return carried.store(rows.source, reports, _attempts(root), root)
    return direct_write.accepted([x.asDict() for x in rows.source.collected(reports, "write")])


def arranged(sink: Sink, files: Sequence[WrittenFile], root: Place) -> dict[str, list[str]]:
    """Moves any files left in the attempts folder to `root`, and lists them by partition."""
    folders = defaultdict(list)
    for file in files:
        folders[file.folder].append(file.name)
    if sink.store and not sink.store.s3:
        for folder, names in folders.items():
            (root / folder).make_folder()
            for name in names:
                (_attempts(root) / folder / (name + STAGED)).move(root / folder / (name + STAGED))
    return dict(folders)
