"""Lists the files that a scan in Spark's plan reads, for plain Parquet, Delta and Iceberg."""

from __future__ import annotations

import json
import re
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

from prepspark.engines.spark.catalyst import class_of, items, plain_type, scalar_of, texts
from prepspark.engines.spark.parquet_scan import File
from prepspark.engines.spark.stores import NeedsSpark

NOT_PARQUET = "the rows do not come straight from Parquet files"
# Delta adds this column to a scan, and filters by it, where a file may have deleted rows.
DELETED = "__delta_internal_is_row_deleted"

_PLAIN_INDEXES = ("datasources.InMemoryFileIndex", "datasources.CatalogFileIndex")
_DELTA = (
    "org.apache.spark.sql.delta.DeltaParquetFileFormat",
    "org.apache.spark.sql.delta.stats.PreparedDeltaFileIndex",
)
# These reader options only affect the listing, so Spark has already applied them.
LISTING_OPTIONS = {
    *("path", "paths", "basepath", "mergeschema", "recursivefilelookup", "pathglobfilter"),
    *("modifiedbefore", "modifiedafter", "versionasof", "timestampasof"),
}
# Each of these Delta features leaves the files' values alone, or is checked for where it matters.
_DELTA_FEATURES = {
    *("columnMapping", "deletionVectors", "timestampNtz", "typeWidening", "typeWidening-preview"),
    *("v2Checkpoint", "vacuumProtocolCheck"),
}
_STATUS = re.compile(r"FileStatus\{path=(.*); isDirectory=false; length=(\d+);", re.DOTALL)


class Listing(NamedTuple):
    files: list[File]  # each path is a URI
    width: int  # how many columns the table has, whether the scan reads them or not
    field_ids: Mapping[str, int]  # empty unless columns are matched by field id, as in Iceberg


def listing_of(session: Any, scan: Any) -> Listing:
    """The scan's files, after Spark's partition pruning and data skipping."""
    if class_of(scan) == "datasources.v2.BatchScanExec":
        return _iceberg(session, scan)
    if class_of(scan) != "FileSourceScanExec":
        raise NeedsSpark(NOT_PARQUET)
    relation = scan.relation()
    form, index = class_of(relation.fileFormat()), class_of(relation.location())
    if (form, index) == _DELTA:
        _require_plain_delta(scan)
    elif form != "datasources.parquet.ParquetFileFormat" or index not in _PLAIN_INDEXES:
        raise NeedsSpark(NOT_PARQUET)
    _require_listing_options(relation.options())
    return Listing(list(_indexed_files(scan)), relation.dataSchema().size(), {})


def _require_listing_options(options: Any) -> None:
    if others := set(map(str.lower, texts(options.keys()))) - LISTING_OPTIONS:
        raise NeedsSpark(f"only Spark follows the option {min(others)}")


def _indexed_files(scan: Any) -> Iterator[File]:
    index, schema = scan.relation().location(), scan.relation().partitionSchema()
    keys = {x["name"]: plain_type(x["type"]) for x in json.loads(schema.json())["fields"]}
    for folder in items(index.listFiles(scan.partitionFilters(), scan.dataFilters())):
        row = folder.values()
        values = enumerate(texts(row.toSeq(schema)) if keys else ())
        known = [None if text == "null" and row.isNullAt(at) else text for at, text in values]
        partition = dict(zip(keys, map(scalar_of, known, keys.values()), strict=True))
        # Parsing each FileStatus's text saves several calls to the JVM for every file. Some file
        # systems leave the path and the size out of that text, and are asked file by file.
        for at, found in enumerate(map(_STATUS.search, texts(folder.files()))):
            if found and int(found[2]):
                yield File(found[1], int(found[2]), partition)
            else:
                status = folder.files().apply(at)
                yield File(status.getPath().toString(), status.getLen(), partition)


def _require_plain_delta(scan: Any) -> None:
    """Raises NeedsSpark unless the files hold exactly the table's rows, under its column names."""
    form, index = scan.relation().fileFormat(), scan.relation().location()
    # A catalog may have given the table credentials of its own.
    _require_listing_options(index.deltaLog().options())
    features = set(texts(form.protocol().readerFeatureNames()))
    if unknown := features - _DELTA_FEATURES:
        raise NeedsSpark(f"only Spark follows Delta's feature {min(unknown)}")
    if form.columnMappingMode().name() != "none":
        raise NeedsSpark("only Spark follows Delta's column mapping")
    if "deletionVectors" in features:
        files = items(index.matchingFiles(scan.partitionFilters(), scan.dataFilters()))
        if any(file.deletionVector() is not None for file in files):
            raise NeedsSpark("a file has deleted rows")


def _iceberg(session: Any, scan: Any) -> Listing:
    if class_of(scan.scan()) != "org.apache.iceberg.spark.source.SparkBatchQueryScan":
        raise NeedsSpark(NOT_PARQUET)
    if not (partitions := items(scan.inputPartitions())):
        return Listing([], 0, {})
    as_list, first = session._jvm.java.util.ArrayList, partitions[0]
    tasks = [task for each in partitions for task in as_list(each.taskGroup().tasks())]
    files = _iceberg_files(tasks)
    if not all(file.path.startswith("file:") for file in files):
        _require_sessions_identity(session, first.table().io())
        files = _qualified(session, files)
    schema = first.expectedSchema() if session.version.startswith("3.") else first.projection()
    described = json.loads(session._jvm.org.apache.iceberg.SchemaParser.toJson(schema))
    ids = {field["name"]: field["id"] for field in described["fields"]}
    return Listing(files, first.table().schema().columns().size(), ids)


def _iceberg_files(tasks: list[Any]) -> list[File]:
    """Each of Iceberg's scan tasks is a byte range of a file. Together they cover whole files."""
    sizes, ranges = {}, set()
    for task in tasks:
        is_of_file = class_of(task).startswith("org.apache.iceberg.BaseFileScanTask")
        if not is_of_file or (file := task.file()).format().name() != "PARQUET":
            raise NeedsSpark(NOT_PARQUET)
        if not task.deletes().isEmpty():
            raise NeedsSpark("a file has deleted rows")
        sizes[location := file.location()] = file.fileSizeInBytes()
        ranges.add((location, task.start()))
    if len(ranges) < len(tasks):
        raise NeedsSpark("the table lists a file twice")
    return [File(location, size, {}) for location, size in sizes.items()]


def _qualified(session: Any, files: list[File]) -> list[File]:
    """Adds Hadoop's default scheme and host to any of Iceberg's locations that omit them."""
    settings = session._jsparkSession.sessionState().newHadoopConf()
    as_path = session._jvm.org.apache.hadoop.fs.Path
    examples = {file.system: file.path for file in files}
    systems = {name: as_path(path).getFileSystem(settings) for name, path in examples.items()}
    uris = (systems[file.system].makeQualified(as_path(file.path)).toString() for file in files)
    return [file._replace(path=uri) for file, uri in zip(files, uris, strict=True)]


def _require_sessions_identity(session: Any, file_io: Any) -> None:
    """Raises NeedsSpark if a catalog may use other credentials or settings than the session's."""
    if (name := class_of(file_io)) != "org.apache.iceberg.hadoop.HadoopFileIO":
        raise NeedsSpark(f"Iceberg reads the files through {name.rpartition('.')[2]}")
    for setting in texts(session._jsparkSession.conf().getAll().keys()):
        if re.match(r"spark\.sql\.catalog\.[^.]+\.hadoop\.", setting):
            raise NeedsSpark(f"only Iceberg follows {setting}")
