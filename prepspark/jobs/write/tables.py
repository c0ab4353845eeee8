"""The checks that all table outputs share: which job owns a table, and whether the rows fit."""

from __future__ import annotations

from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from functools import cache
from typing import NamedTuple

from pyspark.sql import DataFrame, SparkSession

from prepspark.errors import PrepError
from prepspark.jobs.config.schema import Config
from prepspark.jobs.write.batch import Batch
from prepspark.jobs.write.catalog import JOB, MODELS, CatalogTable, Entry, encoded
from prepspark.jobs.write.destination import Destination, Models
from prepspark.jobs.write.partitions import (
    Partition,
    condition_for,
    name_of,
    sizes_of,
    with_null_for_empty,
)
from prepspark.jobs.write.table_columns import Changes, changes_to, fitted_to
from prepspark.storage.locate import locate_to_compare, locate_to_read
from prepspark.storage.ownership import output_of, require_own
from prepspark.storage.place import Place


class Write(NamedTuple):
    """The plan for writing one part of a batch to its table."""

    table: CatalogTable
    entry: Entry | None  # None if the table is yet to be made
    frame: DataFrame
    keys: Sequence[str]  # the columns of output.partition_by
    partitions: Collection[Partition]  # the partitions to overwrite, if there are `keys`
    changes: Changes | None  # any schema change, which is allowed only if no old row stays
    models: Models  # the models of each partition after the write


class Tables(Destination):
    """One table, or `<name>_train` and `<name>_test`. Table properties name the job and models."""

    def __init__(
        self,
        session: SparkSession,
        config: Config,
        job: str,
        tables: dict[str, CatalogTable],
        kind: str,
    ) -> None:
        super().__init__(session, config, job, list(tables))
        self.tables, self.kind = tables, kind
        self._input_sizes: dict[Partition, int] | None = None

    def places(self) -> list[Place]:
        entries = filter(None, (table.entry() for table in self.tables.values()))
        locations = filter(None, (entry.details.get("Location") for entry in entries))
        return [locate_to_compare(location, self.session) for location in locations]

    def check(self) -> None:
        for table in self.tables.values():
            if entry := table.entry():
                self.check_entry(table, entry)

    def check_entry(self, table: CatalogTable, entry: Entry) -> None:
        if entry.details.get("Type") == "VIEW":
            require_own(table, output_of(self.job), "a view")
        # Any job may take an empty table, so users can create one with its location and grants.
        owner = self.owner_of(entry)
        if (owner != self.job or self.settings.mode == "error") and not table.rows().isEmpty():
            if not self.is_retry(entry):
                self.refuse_existing(table)
            require_own(table, output_of(self.job), output_of(owner) if owner else "other rows")
        if owner is None and entry.details.get("Partition Provider") == "Catalog":
            # A table also looks empty if its folder has partitions that the catalog does not list.
            folder = locate_to_read(entry.details["Location"], self.session)
            require_own(folder, output_of(self.job), None, [x for x in folder.files() if "=" in x])
        if self.settings.format not in (None, entry.provider, self.kind):
            raise PrepError(
                f"{table} is stored as {entry.provider}, and output.format is "
                f"{self.settings.format}. Remove output.format, or write a new table."
            )

    def owner_of(self, entry: Entry) -> str | None:
        return entry.properties.get(JOB)

    def is_retry(self, entry: Entry) -> bool:
        """Whether the table's rows come from a killed run of the same config."""
        return False

    def require_partitioning(self, table: CatalogTable, entry: Entry, batch: Batch) -> None:
        if not same_names(entry.partitioning, batch.partition_by):
            raise PrepError(
                f"{table} is partitioned by {entry.partitioning}, and output.partition_by is "
                f"{list(batch.partition_by)}. Make them agree, or write a new table."
            )

    def null_for_empty(self, entry: Entry | None, keys: Sequence[str]) -> Sequence[str]:
        """The columns in which the table stores an empty string as null."""
        return entry.partitioning if entry else keys

    def plan(self, batch: Batch) -> dict[str, Write]:
        """Plans each part's write, and refuses any that is unsafe. Nothing is written yet."""
        writes = {part: self.planned(batch, part) for part in self.parts}
        if not self.settings.shrink:
            self._refuse_shrinking(writes.values(), batch.partition_by)
        return writes

    def planned(self, batch: Batch, part: str) -> Write:
        table, keys = self.tables[part], batch.partition_by
        is_append = self.settings.mode == "append"
        if entry := table.entry():
            self.check_entry(table, entry)
            if keys or not is_append:
                self.require_partitioning(table, entry, batch)
        frame = with_null_for_empty(batch.frames[part], self.null_for_empty(entry, keys))
        replaces = bool(keys and entry and self.settings.mode == "overwrite")
        partitions = set(self._sizes_of_input(batch, entry) if replaces else ())

        @cache
        def staying() -> set[Partition]:
            if entry is None or not (replaces or is_append):
                return set()
            return set(sizes_of(table.rows(), keys)) - partitions

        models = self.models_after(
            table,
            recorded_models(entry),
            batch.fingerprint,
            lambda: [name_of(partition, keys) for partition in staying()],
            lambda: [name_of(partition, keys) for partition in sizes_of(frame, keys)],
        )
        if entry is None:
            return Write(table, entry, frame, keys, partitions, None, models)
        rows = table.rows()
        changes = changes_to(rows, frame)
        # Keep the schema of a table that someone else made. Only a vector's metadata may change.
        if self.owner_of(entry) != self.job:
            self.refuse_columns(
                f"the table {table.name}", changes._replace(other_slots=[]).differing
            )
        if changes.differing and staying():
            self.refuse_columns(f"the table {table.name}", changes.differing)
        wanted = changes if changes.differing else None
        return Write(table, entry, fitted_to(rows, frame), keys, partitions, wanted, models)

    def _sizes_of_input(self, batch: Batch, entry: Entry | None) -> dict[Partition, int]:
        if self._input_sizes is None:
            keys = batch.partition_by
            stored = self.null_for_empty(entry, keys)
            rows = with_null_for_empty(batch.inputs.partition_columns(), stored)
            self._input_sizes = sizes_of(rows, keys)
            batch.inputs.passes += 1
        return self._input_sizes

    def _refuse_shrinking(self, writes: Collection[Write], keys: Sequence[str]) -> None:
        old = Counter[Partition]()
        for write in (write for write in writes if write.partitions):
            rows = write.table.rows()
            old.update(sizes_of(rows.where(condition_for(write.partitions, keys, rows)), keys))
        both = (old, self._input_sizes or {})
        named = ({name_of(x, keys): rows for x, rows in sizes.items()} for sizes in both)
        self.refuse_shrinking(self.settings.name, *named)

    def marks(self, models: Models) -> dict[str, str]:
        return {JOB: self.job, MODELS: encoded(models)}

    def marks_during(self, write: Write) -> dict[str, str]:
        """Properties that hold both before and after a write, as they cannot commit with it."""
        both = {x for each in recorded_models(write.entry).values() for x in each}
        both.update(*write.models.values())
        return self.marks(write.models if self.settings.mixed_models else {"": sorted(both)})

    def mark(self, table: CatalogTable, known: Mapping[str, str], marks: Mapping[str, str]) -> None:
        """Sets only changed properties, since in Delta that fails every concurrent write."""
        table.set_properties(
            {key: value for key, value in marks.items() if known.get(key) != value}
        )


def same_names(first: Sequence[str], second: Sequence[str]) -> bool:
    return [name.lower() for name in first] == [name.lower() for name in second]


def recorded_models(entry: Entry | None) -> Models:
    if entry is None or MODELS not in entry.properties:
        return {}
    return entry.decoded(MODELS, {"": ["unknown"]})
