"""Checks Spark's listing of the input, and types and prunes its partition columns."""

from __future__ import annotations

import re
from collections.abc import Collection
from contextlib import suppress
from urllib.parse import unquote

from pyspark.errors import AnalysisException, ParseException
from pyspark.sql import DataFrame, SparkSession
from pyspark.sql.types import DataType, StringType, StructField, TimestampNTZType

from prepspark.errors import PrepError
from prepspark.jobs.config.settings import Input
from prepspark.jobs.failures import analysed
from prepspark.jobs.sql.clock import pinned
from prepspark.jobs.write.catalog import CatalogTable
from prepspark.storage.commit import RECORDS
from prepspark.storage.java_names import narrow_encoding, require_readable
from prepspark.storage.locate import fits, is_glob, locate_to_compare, matching
from prepspark.storage.place import Place, StorageError

# Partition values that survive Spark's type inference. It would turn 00501 into 501, for example.
_EXACT = re.compile(r"0|-?[1-9]\d*|-?(0|[1-9]\d{0,6})\.(0|\d{0,7}[1-9])|\d{4}-\d\d-\d\d|__HIVE.*")
_HIDDEN = re.compile(r"(^|/)(\.|_[^/=]*(/|$))")  # Spark lists no such file or folder


def check_listing(session: SparkSession, settings: Input) -> None:
    """Refuse an input of which Spark would miss some files, or read some that hold no rows."""
    is_narrow, path = narrow_encoding(session), settings.path
    if is_narrow and settings.table and (entry := CatalogTable(session, settings.table).entry()):
        path = entry.details.get("Location")
    if not path or not (is_narrow or is_glob(path)):
        return
    wanted = settings.lower_case_options().get("pathglobfilter", "*")
    with suppress(StorageError):  # Spark's own read will say what is wrong
        for place in (each.parent for each in matching(locate_to_compare(path, session) / "any")):
            is_among_records = RECORDS in (place.name, place.parent.name)
            if not (is_among_records or (is_narrow and place.path.startswith("/"))):
                continue
            files = [file for file in _listed_by_spark(place) if fits(file.name, wanted)]
            if is_among_records and files:
                raise PrepError(
                    f"input.path also matches {files[0]}, which Spark would read as rows. Give the "
                    f"output's folder itself, or a pattern that leaves {RECORDS} out."
                )
            require_readable(session, (file.path for file in files))


def _listed_by_spark(place: Place) -> list[Place]:
    if place.kind() == "file":
        return [] if _HIDDEN.search(place.name) else [place]
    return [place / file for file in place.files() if not _HIDDEN.search(file)]


def folder_fields(listing: DataFrame, settings: Input, texts: Collection[str]) -> list[StructField]:
    """The partition columns' types. In `listing`, they follow a single data column."""
    guessed = listing.schema.fields[1:]
    files = [unquote(uri) for uri in listing.inputFiles()] if guessed else []
    # A column in `input.types` is read as text, so that a later cast can check each value.
    as_text = {name.casefold() for name in (*texts, *settings.types)}

    def type_of(field: StructField) -> DataType:
        if field.name.casefold() in as_text:
            return StringType()
        if field.dataType.simpleString() == "timestamp":
            return TimestampNTZType()
        values = re.findall(f"/{re.escape(field.name)}=([^/]*)/", "\n".join(files), re.IGNORECASE)
        return field.dataType if all(map(_EXACT.fullmatch, set(values))) else StringType()

    return [StructField(field.name, type_of(field)) for field in guessed]


def pruned(lines: DataFrame, settings: Input) -> DataFrame:
    """Prunes partitions with `input.where`, if that filter uses only partition columns."""
    retyped = [name for name, dtype in settings.types.items() if dtype != "string"]
    folders = lines.drop(lines.columns[0], *settings.derive, *retyped)
    # The filter runs again later, so it must not be random. Spark refuses max() of one that is.
    if settings.where and can_evaluate(folders, f"max({settings.where})"):
        return lines.where(pinned(settings.where, settings, folders.columns))
    return lines


def can_evaluate(frame: DataFrame, sql: str) -> bool:
    """Whether `sql` resolves on the frame. It selects, as a filter also sees dropped columns."""
    try:
        analysed(frame.selectExpr(sql))
    except (AnalysisException, ParseException):
        return False
    return True
