"""Writes Delta and Iceberg tables that are given by a path and are in no catalog."""

from __future__ import annotations

import os
import re
from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import dataclass

from pyspark.sql import DataFrameWriter, SparkSession

from prepspark.errors import PrepError
from prepspark.expr.literals import backticked
from prepspark.jobs.config.schema import Config
from prepspark.jobs.session_settings import overridden
from prepspark.jobs.write import earlier_outputs
from prepspark.jobs.write.batch import Batch
from prepspark.jobs.write.catalog import CatalogTable, Entry
from prepspark.jobs.write.destination import Written, short_hash
from prepspark.jobs.write.tables import Write
from prepspark.jobs.write.transactional.notes import Note
from prepspark.jobs.write.transactional.tables import Earlier, TransactionalTables
from prepspark.storage.commit import RECORDS
from prepspark.storage.locate import locate_to_read
from prepspark.storage.ownership import output_of, require_own
from prepspark.storage.place import Place

_DELTA_LOG = "_delta_log"
_NO_DELTA_TABLE = re.compile(r"PATH_NOT_FOUND|DELTA_(PATH_DOES_NOT|TABLE_NOT_FOUND|MISSING_DELTA)")


@dataclass(frozen=True)
class _DeltaFolder(CatalogTable):
    """A Delta table at a path. The catalog cannot tell if it exists, so `entry` tries a read."""

    path: str

    def __str__(self) -> str:
        return f"The table at {self.path}"

    def entry(self) -> Entry | None:
        try:
            self.session.read.format("delta").load(self.path).schema  # noqa: B018
        except Exception as error:
            if _NO_DELTA_TABLE.search(str(error)):
                return None
            raise
        return self._delta_entry()

    def save(self, writer: DataFrameWriter) -> None:
        writer.save(self.path)


class PathTables(TransactionalTables):
    def __init__(
        self,
        session: SparkSession,
        config: Config,
        job: str,
        parts: Sequence[str],
        stack: ExitStack,
    ) -> None:
        assert config.output is not None
        kind = str(config.output.format)
        self._home = locate_to_read(str(config.output.path), session)
        # Check for the format's package first, because a catalog's error would be unclear.
        _require_format(session, kind)
        tables: dict[str, CatalogTable] = {}
        for part in parts:
            folder = self._home / part
            if kind == "delta":
                # Under Spark Connect a path may still be relative, which Delta's SQL refuses.
                path = folder.uri if ":" in folder.uri else os.path.abspath(folder.uri)
                tables[part] = _DeltaFolder(session, f"delta.{backticked(path)}", path)
                continue
            # Iceberg needs a catalog, so register the parent folder as a Hadoop catalog.
            name = f"prepspark_{short_hash(folder.parent.uri)}"
            key = f"spark.sql.catalog.{name}"
            settings = {
                key: "org.apache.iceberg.spark.SparkCatalog",
                f"{key}.type": "hadoop",
                f"{key}.warehouse": folder.parent.uri,
                f"{key}.cache-enabled": "false",
            }
            stack.enter_context(overridden(session, settings))
            tables[part] = CatalogTable(session, f"{name}.{backticked(folder.name)}")
        super().__init__(session, config, job, tables, kind)

    def places(self) -> list[Place]:
        return [self._home]

    def check(self) -> None:
        own = {RECORDS, *(("data", "metadata") if self.kind == "iceberg" else ())}
        if len(self.parts) > 1:  # a table's VACUUM would delete train and test tables inside it
            require_own(
                self._home, output_of(self.job), "one table" if _is_table(self._home) else None
            )
        for part, table in self.tables.items():
            folder = self._home / part
            if table.entry() is None and not self._is_begun(part):
                require_own(folder, output_of(self.job), None, sorted({*folder.children()} - own))
        super().check()

    def _is_begun(self, part: str) -> bool:
        """Whether a Delta log folder exists. A failed first write leaves one, but no table."""
        return self.kind == "delta" and bool((self._home / part / _DELTA_LOG).kind())

    def write_part(self, batch: Batch, write: Write, note: Note, earlier: Earlier) -> Written:
        part = next(part for part, table in self.tables.items() if table is write.table)
        if write.entry is None and self._is_begun(part):
            # After a failed first write, Delta 4 can create the table only by an append. Append no
            # rows, since another job may have created the table by now.
            writer = write.frame.limit(0).write.format("delta").mode("append")
            writer = writer.options(**self.format.properties(self.settings.options))
            write.table.save(writer.partitionBy(*write.keys) if write.keys else writer)
            write = self.planned(batch, part)
        return super().write_part(batch, write, note, earlier)

    def owner_of(self, entry: Entry) -> str | None:
        return super().owner_of(entry) or earlier_outputs.owner(self._home / RECORDS)


def _is_table(folder: Place) -> bool:
    return any((folder / name).children() for name in (_DELTA_LOG, "metadata"))


def _require_format(session: SparkSession, kind: str) -> None:
    try:
        session.read.format(kind).load().schema  # noqa: B018
    except Exception as error:
        if "DATA_SOURCE_NOT_FOUND" in str(error):
            raise PrepError(
                f"output.format: Spark has no {kind}. Add its package with --packages."
            ) from None
