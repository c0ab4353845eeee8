"""Delta and Iceberg tables that are known by their folder, and are in no catalog."""

from __future__ import annotations

import json
from collections.abc import Sequence
from contextlib import ExitStack

from pyspark.sql import SparkSession

from prepspark.errors import PrepError
from prepspark.expr.literals import backticked
from prepspark.jobs.config.schema import Config
from prepspark.jobs.session_settings import overridden
from prepspark.jobs.write.catalog import Entry, Table
from prepspark.jobs.write.destination import short_hash
from prepspark.jobs.write.transactional import TransactionalTables
from prepspark.storage import format_1
from prepspark.storage.commit import RECORDS
from prepspark.storage.locate import locate_to_read
from prepspark.storage.ownership import output_of, require_own
from prepspark.storage.place import Place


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
        # Each format says plainly, here, if its package is missing. A catalog would not.
        _require_format(session, kind)
        tables = {}
        for part in parts:
            folder = self._home / part
            if kind == "delta":
                tables[part] = Table(session, f"delta.{backticked(folder.uri)}")
                continue
            # To Iceberg, any folder is a catalog of the tables in it.
            name = f"prepspark_{short_hash(folder.parent.uri)}"
            key = f"spark.sql.catalog.{name}"
            settings = {
                key: "org.apache.iceberg.spark.SparkCatalog",
                f"{key}.type": "hadoop",
                f"{key}.warehouse": folder.parent.uri,
                f"{key}.cache-enabled": "false",
            }
            stack.enter_context(overridden(session, settings))
            tables[part] = Table(session, f"{name}.{backticked(folder.name)}")
        super().__init__(session, config, job, tables, kind)

    def places(self) -> list[Place]:
        return [self._home]

    def check(self) -> None:
        own = (RECORDS, "_delta_log") if self.kind == "delta" else (RECORDS, "data", "metadata")
        for part, table in self.tables.items():
            if table.entry() is None:
                names = (self._home / part).children()
                require_own(self._home / part, output_of(self.job), None, sorted({*names} - {*own}))
        super().check()

    def owner_of(self, entry: Entry) -> str | None:
        def of_version_0_1() -> str | None:
            return json.loads(format_1.last_record(self._home / RECORDS) or "{}").get("job")

        return super().owner_of(entry) or of_version_0_1()


def _require_format(session: SparkSession, kind: str) -> None:
    try:
        session.read.format(kind).load().schema  # noqa: B018
    except Exception as error:
        if "DATA_SOURCE_NOT_FOUND" in str(error):
            raise PrepError(
                f"output.format: Spark has no {kind}. Add its package with --packages."
            ) from None
