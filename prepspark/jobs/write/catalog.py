"""What Spark's catalog says of a table, and the statements that change its entry."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from itertools import takewhile
from typing import Any

from prepspark.expr import literals

JOB, MODELS, RECORDS_AT = "prepspark.job", "prepspark.models", "prepspark.records"
SESSION_CATALOGS = ("spark_catalog", "hive_metastore")


def properties_sql(properties: Mapping[str, str]) -> str:
    return ", ".join(f"{literals.string(k)} = {literals.string(v)}" for k, v in properties.items())


@dataclass(frozen=True)
class Entry:
    details: Mapping[str, str]  # such as Provider and Location
    partitioning: list[str]
    properties: Mapping[str, str]

    @property
    def provider(self) -> str:
        return self.details.get("Provider", "").lower()


@dataclass(frozen=True)
class Table:
    session: Any
    name: str  # SQL that the config's schema has checked to be a name and no more

    def __str__(self) -> str:
        return f"The table {self.name}"

    def entry(self) -> Entry | None:
        """Asked anew each time, since another job may have changed it."""
        if not self.session.catalog.tableExists(self.name):
            return None
        self.session.catalog.refreshTable(self.name)
        rows = [row[:2] for row in self._sql("DESCRIBE EXTENDED")]

        def section(title: str) -> list[Any]:
            start = next((at + 1 for at, row in enumerate(rows) if row[0] == title), len(rows))
            return list(takewhile(lambda row: row[0], rows[start:]))

        # Partitions by a function, such as days(time), are listed under another title.
        partitioning = [name for name, _ in section("# Partition Information")[1:]]
        partitioning += [function for _, function in section("# Partitioning") if function]
        return Entry(dict(section("# Detailed Table Information")), partitioning, self.properties())

    def properties(self) -> dict[str, str]:
        return {row[0]: row[1] for row in self._sql("SHOW TBLPROPERTIES")}

    def catalog(self) -> str:
        """The name of its catalog. A schema that is missing is an error."""
        namespace = self.name.rpartition(".")[0]
        if not namespace:
            return self.session.catalog.currentCatalog()
        described = {
            row[0]: row[1] for row in self.session.sql(f"DESC NAMESPACE {namespace}").collect()
        }
        return described["Catalog Name"]

    def rows(self) -> Any:
        return self.session.table(self.name)

    def alter(self, change: str) -> None:
        self._sql("ALTER TABLE", change)

    def set_properties(self, properties: Mapping[str, str]) -> None:
        if properties:
            self.alter(f"SET TBLPROPERTIES ({properties_sql(properties)})")

    def _sql(self, before: str, after: str = "") -> list[Any]:
        return self.session.sql(f"{before} {self.name} {after}").collect()
