"""Chooses the `Destination` class for an output, by its format and its kind of table."""

from __future__ import annotations

import os
from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import replace

from pyspark.sql import SparkSession

from prepspark.jobs.config.schema import Config
from prepspark.jobs.failures import about
from prepspark.jobs.write.catalog import SESSION_CATALOGS, CatalogTable, Entry
from prepspark.jobs.write.database import AppendOnly, Database
from prepspark.jobs.write.destination import Destination
from prepspark.jobs.write.folder import Folder
from prepspark.jobs.write.hive import FolderTables
from prepspark.jobs.write.inserted import InsertedTables
from prepspark.jobs.write.transactional.paths import PathTables
from prepspark.jobs.write.transactional.tables import TransactionalTables
from prepspark.storage.sessions import is_connect, session_setting


def destination_of(
    session: SparkSession, config: Config, job: str, parts: Sequence[str], stack: ExitStack
) -> Destination | None:
    if (settings := config.output) is None:
        return None
    if settings.format == "jdbc":
        return Database(session, config, job, parts)
    # Hudi's overwrite deletes the whole table, whichever partitions are written.
    if settings.format == "hudi" or not (settings.path or settings.table):
        return AppendOnly(session, config, job, parts)
    if settings.path and settings.format in ("delta", "iceberg"):
        return PathTables(session, config, job, parts, stack)
    if settings.path:
        return Folder(session, config, job, parts)

    tables = {
        x: CatalogTable(session, f"{settings.table}_{x}" if x else str(settings.table))
        for x in parts
    }
    with about("output.table"):
        catalog, entry = tables[parts[0]].catalog(), tables[parts[0]].entry()
    kind = _stored_as(entry) if entry else settings.format or _default_format(session, catalog)
    if kind == "hudi":
        return AppendOnly(
            session, replace(config, output=replace(settings, format=kind)), job, parts
        )
    if catalog not in SESSION_CATALOGS or kind in ("delta", "iceberg"):
        return TransactionalTables(session, config, job, tables, kind)
    is_bucketed = entry is not None and "Num Buckets" in entry.details
    if kind in ("parquet", "orc") and not is_bucketed and not is_connect(session):
        return FolderTables(session, config, job, tables, kind)
    return InsertedTables(session, config, job, tables, kind)


def _stored_as(entry: Entry) -> str:
    """The table's file format. For a table made with Hive DDL, only its SerDe shows that."""
    serde = entry.details.get("Serde Library", "").lower() if entry.provider == "hive" else ""
    return next((kind for kind in ("parquet", "orc") if kind in serde), entry.provider)


def _default_format(session: SparkSession, catalog: str) -> str:
    """The format for a new table, or "" to let the catalog choose."""
    implementation = session_setting(session, f"spark.sql.catalog.{catalog}") or ""
    if catalog not in SESSION_CATALOGS and "iceberg" in implementation:
        return "iceberg"
    if "DATABRICKS_RUNTIME_VERSION" in os.environ:
        return "delta"
    default = session_setting(session, "spark.sql.sources.default") or "delta"
    return default if catalog in SESSION_CATALOGS else ""
