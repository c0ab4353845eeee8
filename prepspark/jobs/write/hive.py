"""Writes tables in Spark's session catalog. They have no transactions, only a folder of files."""

from __future__ import annotations

import json
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any

from pyspark.sql import DataFrame
from pyspark.sql.types import StructField

from prepspark.errors import PrepError
from prepspark.expr.literals import backticked
from prepspark.jobs.write.batch import Batch
from prepspark.jobs.write.catalog import (
    JOB,
    RECORDS_AT,
    CatalogTable,
    Entry,
    encoded,
    properties_sql,
)
from prepspark.jobs.write.destination import Written
from prepspark.jobs.write.folder import Folder
from prepspark.jobs.write.folder_files import own_files
from prepspark.jobs.write.folder_state import State
from prepspark.jobs.write.staging import Staged
from prepspark.jobs.write.table_columns import changes_to, fields_of, fitted_to
from prepspark.jobs.write.tables import Tables
from prepspark.storage.locate import check_writable, locate
from prepspark.storage.place import Place
from prepspark.storage.single_files import SingleFile


class FolderTables(Tables):
    """Parquet and ORC tables. The job commits to their folders, and then updates the catalog."""

    def _folder(self) -> _TableFolder | None:
        entries = {part: table.entry() for part, table in self.tables.items()}
        locations = {part: entry.details["Location"] for part, entry in entries.items() if entry}
        return _TableFolder(self, locations) if self.parts[0] in locations else None

    def check(self) -> None:
        if folder := self._folder():
            folder.commits.finish()
            check_writable(folder.home, self.session)
        super().check()

    def is_retry(self, entry: Entry) -> bool:
        return bool((folder := self._folder()) and folder.may_be_retry(folder.state()))

    def publish(self, batch: Batch, files: Sequence[SingleFile]) -> dict[str, Written]:
        entries = {part: table.entry() for part, table in self.tables.items()}
        frames = dict(batch.frames)
        for part, table in self.tables.items():
            if entry := entries[part]:
                self.check_entry(table, entry)
                self.require_partitioning(table, entry, batch)
                batch = replace(batch, partition_by=entry.partitioning)
                frames[part] = self._fitted(frames[part], table, entry)
        if not all(entries.values()):
            # Staging needs the table to exist, so first make sure that the rows can be computed.
            # Otherwise a failed job would leave an empty table behind.
            batch.rehearse()
            self.passes += 1
        for part, table in self.tables.items():
            if not entries[part]:
                self._create(table, batch)
        folder = self._folder()
        assert folder is not None
        for part, table in self.tables.items():
            known = entry.properties if (entry := entries[part]) else {}
            self.mark(table, known, {JOB: self.job, RECORDS_AT: encoded(folder.home.uri)})
        written = folder.publish(replace(batch, frames=frames), files)
        self.passes += folder.passes - 1  # a repeated append makes no pass to write
        return written

    def _fitted(self, frame: DataFrame, table: CatalogTable, entry: Entry) -> DataFrame:
        """The frame with the table's types and comments. Refuses changes the table cannot take."""
        rows = table.rows()
        changes = changes_to(rows, frame)
        if self.owner_of(entry) != self.job:
            self.refuse_columns(f"the table {table.name}", changes.differing)
        for key in set(entry.partitioning) & set(changes.retyped):
            # The catalog cannot change a partition column's type, and only a string fits any value.
            if (dtype := fields_of(rows)[key.lower()].dataType.simpleString()) != "string":
                raise PrepError(
                    f"{table} is partitioned by {key!r} as {dtype}, which cannot hold this run's "
                    f"values. Make it {dtype} with input.types or input.derive, or write a new "
                    "table."
                )
        return fitted_to(rows, frame)

    def _create(self, table: CatalogTable, batch: Batch) -> None:
        """Create the table with no files, so a killed job leaves no folder to block a retry."""
        columns = batch.first._jdf.schema().asNullable().toDDL()
        keys = ", ".join(map(backticked, batch.partition_by))
        self.session.sql(
            f"CREATE TABLE IF NOT EXISTS {table.name} ({columns}) USING {self.kind} "
            + (f"PARTITIONED BY ({keys}) " if keys else "")
            + f"TBLPROPERTIES ({properties_sql({JOB: self.job})})"
        )


class _TableFolder(Folder):
    """The folders of the parts' tables, as one output. The first folder keeps the records."""

    def __init__(self, owner: FolderTables, locations: Mapping[str, str]) -> None:
        super().__init__(owner.session, owner.config, owner.job, owner.parts)
        self._owner = owner
        self._roots = {part: locate(path, self.session) for part, path in locations.items()}

    @cached_property
    def home(self) -> Place:
        return self._roots[self.parts[0]]

    @property
    def roots(self) -> Mapping[str, Place]:
        return self._roots

    @property
    def kind(self) -> str:
        return self._owner.kind

    def fixed_folders(self) -> list[Place]:
        return list(self._roots.values())

    def all_files(self, state: State) -> dict[Place, list[str]]:
        roots = self._roots.values()
        return {x: names for root in roots for x, names in own_files(root, self.job).items()}

    def check_contents(self, state: State) -> bool:
        """Ownership was checked in the catalog. Files are checked when they are replaced."""
        return True

    def next_state(self, state: State, batch: Batch, staged: Staged) -> dict[str, Any]:
        table = self._owner.tables[self.parts[0]]
        following = super().next_state({**state, "columns": batch.columns}, batch, staged)
        if (differing := changes_to(table.rows(), batch.first).differing) and self.staying(staged):
            self.refuse_columns(f"the table {table.name}", differing)
        return following | {"schema": batch.first.schema.jsonValue()}

    def announce(self) -> None:
        """Update each table's schema and partitions to match its folder. This is idempotent."""
        session: Any = self.session
        catalog = session._jsparkSession.sharedState().externalCatalog()
        fields = self.state()["schema"]["fields"]
        for table in self._owner.tables.values():
            if (entry := table.entry()) is None:
                continue
            name = entry.details["Database"], entry.details["Table"]
            columns = fields_of(table.rows())
            data = [_for_table(x, columns) for x in fields if x["name"] not in entry.partitioning]
            schema = json.dumps({"type": "struct", "fields": data})
            wanted = session._jvm.org.apache.spark.sql.types.DataType.fromJson(schema)
            if wanted.json() != catalog.getTable(*name).dataSchema().json():
                # SQL cannot drop a column of such a table, and dropping the table deletes its rows.
                catalog.alterTableDataSchema(*name, wanted)
            self.session.catalog.refreshTable(table.name)
            if entry.partitioning:
                self.session.sql(f"MSCK REPAIR TABLE {table.name} SYNC PARTITIONS")


def _for_table(field: dict[str, Any], columns: Mapping[str, StructField]) -> dict[str, Any]:
    """A JSON field with this table's own comment, since train and test may have different ones."""
    metadata, own = dict(field["metadata"]), columns.get(field["name"].lower())
    if own is not None:
        metadata.pop("comment", None)
        metadata |= {key: value for key, value in own.metadata.items() if key == "comment"}
    return field | {"nullable": True, "metadata": metadata}
