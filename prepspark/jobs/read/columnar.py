"""Loads Parquet or ORC files whose schemas Spark cannot merge, or whose types it lacks."""

from __future__ import annotations

import pickle
import re
from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import NamedTuple
from urllib.parse import unquote, urlparse

import pyarrow as pa
import pyarrow.parquet as pq
from pyspark.sql import DataFrame, SparkSession
from pyspark.sql.types import StructField, StructType

from prepspark.engines.spark.shipping import Batches, shipped
from prepspark.errors import PrepError
from prepspark.jobs.failures import analysed
from prepspark.jobs.session_settings import overridden
from prepspark.storage.place import literal_path

_NANOS_AS_LONG = {"spark.sql.legacy.parquet.nanosAsLong": "true"}
_LACKS_TYPE = "Illegal Parquet type|UNSUPPORTED_TIME_TYPE|PARQUET_TYPE_NOT"
_LONGEST_FOOTER = 2**25
NANOS, ZONED_NANOS = "nanoseconds", "nanoseconds with a zone"


class FileGroup(NamedTuple):
    """Files that have one schema."""

    frame: DataFrame
    types: list[str]  # each column's Spark type, or NANOS, ZONED_NANOS or "void" (only nulls)


def needs_groups(error: Exception) -> bool:
    """Whether `load_groups` may fix the error. Its class varies by Spark, so match its text."""
    return bool(re.search(f"CANNOT_MERGE|{_LACKS_TYPE}", str(error)))


def load_groups(
    listing: DataFrame, kind: str, options: Mapping[str, str], folders: Sequence[StructField]
) -> list[FileGroup]:
    """Groups the files of `listing` by schema, and loads each group as one DataFrame."""
    session, uris = listing.sparkSession, sorted(listing.inputFiles())
    schemas = _by_schema(session, uris, kind, options)
    if folders:
        base = re.split(f"/{re.escape(folders[0].name)}=", unquote(uris[0]), flags=re.I)[0]
        options = {"basepath": base, **options}
    taken, groups = {field.name.casefold() for field in folders}, []
    for schema, files in schemas.items():
        reader = session.read.format(kind).options(**{**options, "mergeschema": "false"})
        try:
            with overridden(session, _NANOS_AS_LONG):
                fields = reader.load(files[0]).schema.fields
        except Exception as error:
            if not re.search(_LACKS_TYPE, str(error)):
                raise
            columns = ", ".join(f"{x.name} ({x.type})" for x in schema if _is_unusual(x.type))
            raise PrepError(
                f"Spark cannot read a type in {files[0]}. Write the file with these "
                f"columns as text or numbers: {columns}."
            ) from None
        fields = [field for field in fields if field.name.casefold() not in taken]
        frame = analysed(reader.schema(StructType([*fields, *folders])).load(files))
        own = {
            field.name: _own_type(field.type)
            for field in schema
            if field.name.casefold() not in taken
        }
        groups.append(FileGroup(frame, [own.get(name) or dtype for name, dtype in frame.dtypes]))
    return groups


def _own_type(dtype: pa.DataType) -> str | None:
    if pa.types.is_timestamp(dtype) and dtype.unit == "ns":
        return ZONED_NANOS if dtype.tz else NANOS
    return "void" if pa.types.is_null(dtype) else None


def _is_unusual(dtype: pa.DataType) -> bool:
    return not re.fullmatch(r"u?int\d+|float|double|bool|(large_)?string|timestamp.*", str(dtype))


def _by_schema(
    session: SparkSession, uris: Sequence[str], kind: str, options: Mapping[str, str]
) -> dict[pa.Schema, list[str]]:
    """Groups files by their footers' schemas. Spark must fetch each remote file whole for it."""
    files = session.read.format("binaryFile").options(**options)
    is_mounted = all(uri.startswith("file:") for uri in uris)
    end = "NULL" if is_mounted else f"substring(content, -least(length, {_LONGEST_FOOTER}))"
    ends = files.load([literal_path(unquote(uri)) for uri in uris]).selectExpr(
        "_metadata.file_path", f"binary({end})"
    )
    groups = defaultdict(list)
    for row in sorted(
        ends.mapInArrow(shipped(_schemas_task, kind), "uri string, schema binary").collect()
    ):
        groups[bytes(row.schema)].append(literal_path(unquote(row.uri)))
    return {pickle.loads(schema): paths for schema, paths in groups.items()}


def _schemas_task(batches: Batches, kind: str) -> Batches:
    for batch in batches:
        schemas = []
        for uri, end in zip(*batch.columns, strict=True):
            path = unquote(urlparse(uri.as_py()).path)
            source = pa.BufferReader(end.as_buffer()) if end.is_valid else path
            schemas.append(pickle.dumps(_schema_of(source, kind).remove_metadata()))
        yield pa.RecordBatch.from_arrays(
            [batch[0], pa.array(schemas, pa.binary())], ["uri", "schema"]
        )


def _schema_of(source: str | pa.BufferReader, kind: str) -> pa.Schema:
    if kind == "orc":
        from pyarrow import orc

        return orc.ORCFile(source).schema
    # This gives the time unit that the file stores, though pandas' metadata may name another.
    return pq.read_metadata(source).schema.to_arrow_schema()
