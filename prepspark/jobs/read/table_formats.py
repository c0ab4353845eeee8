"""Refuses an input in mid-commit, or a Delta, Hudi or Iceberg table read as plain files."""

from __future__ import annotations

from contextlib import suppress
from typing import Any

from prepspark.errors import PrepError
from prepspark.jobs.config.settings import Input
from prepspark.jobs.write.catalog import RECORDS_AT, CatalogTable, decoded
from prepspark.storage.commit import Commits
from prepspark.storage.locate import is_glob, locate_to_read, matching
from prepspark.storage.place import Place, StorageError

# The metadata folder that identifies each table format, and the suffix of a file in that folder.
_MARKS = {
    "delta": ("_delta_log", ""),
    "hudi": (".hoodie", ""),
    "iceberg": ("metadata", ".metadata.json"),
}
_MOST_TABLES = 20


def check_input(session: Any, settings: Input) -> None:
    """Checks the input's parent folders too, since it may be a partition or file of a table."""
    for folder in _folders_around(session, settings):
        # A user may have no right to the folders above the input.
        with suppress(StorageError):
            if Commits(folder, session).unfinished():
                raise PrepError(
                    f"{folder} is being replaced, or the job that was replacing it was stopped. "
                    "Wait for that job, or run it again to finish its commit."
                )
            if settings.path and settings.file_format in ("parquet", "orc", "avro"):
                _refuse_table_format(folder)


def _folders_around(session: Any, settings: Input) -> list[Place]:
    if settings.table:
        records = CatalogTable(session, settings.table).properties().get(RECORDS_AT)
        uri = records and decoded(records, records)  # version 0.2 stored the URI as plain text
        return [locate_to_read(uri, session)] if uri else []
    if not settings.path:
        return []
    pattern = locate_to_read(settings.path, session)
    matches = [each.parent for each in matching(pattern / "inside")]
    # Check a glob's matches only if they are few. Many matches are files or partitions, not tables.
    places = matches if len(matches) <= _MOST_TABLES else []
    above = [each for place in [*matches, pattern] for each in place.parents]
    return [each for each in dict.fromkeys([*places, *above]) if not is_glob(each.path)]


def _refuse_table_format(folder: Place) -> None:
    for kind, (name, ending) in _MARKS.items():
        if any(file.endswith(ending) for file in (folder / name).children()):
            raise PrepError(
                f"{folder} is a table in the {kind} format. Its plain files include rows that were "
                f"deleted or replaced. Set input.format to {kind} and input.path to that folder, "
                "or name it in input.table; choose partitions with input.where."
            )
