"""Reads a table's metadata from Spark's catalog, and changes it with ALTER TABLE."""

from __future__ import annotations

import json
import os
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from itertools import takewhile
from typing import Any
from urllib.parse import unquote

from pyspark.sql import DataFrameWriter

# The table properties that prepspark sets.
JOB, MODELS, RECORDS_AT = "prepspark.job", "prepspark.models", "prepspark.records"
PARTITION_BY = "prepspark.partition_by"
SESSION_CATALOGS = ("spark_catalog", "hive_metastore")


def encoded(value: object) -> str:
    """JSON for a table property, escaped so that Spark does not redact it.

    Spark redacts values with words such as "url" or "secret". Hex fingerprints stay readable.
    """

    def escaped(found: re.Match[str]) -> str:
        return f"\\u{ord(found[1]):04x}" if found[1] else found[0]

    return re.sub(r"\\.|true|false|null|([g-zG-Z])", escaped, json.dumps(value, sort_keys=True))


def decoded(text: str, default: Any) -> Any:
    """Parses what `encoded` wrote. Returns `default` for other text, such as a redacted value."""
    try:
        return json.loads(text)
    except ValueError:
        return default


def _quoted(text: str) -> str:
    """A string literal for DDL, which rejects the expressions that `literals.string` may give."""
    # Every character is escaped, so that neither a quote nor `${x}` has a meaning.
    return "'{}'".format(re.sub("(....)", r"\\u\1", text.encode("utf-16-be").hex()))


def properties_sql(properties: Mapping[str, str]) -> str:
    return ", ".join(f"{_quoted(key)} = {_quoted(value)}" for key, value in properties.items())


@dataclass(frozen=True)
class Entry:
    details: Mapping[str, str]  # such as Provider and Location
    partitioning: list[str]  # columns, or functions of them such as days(time)
    properties: Mapping[str, str]
    clustering: Sequence[str] = ()

    @property
    def provider(self) -> str:
        return self.details.get("Provider", "").lower()

    def decoded(self, key: str, default: Any = None) -> Any:
        return decoded(self.properties.get(key, ""), default)


@dataclass(frozen=True)
class CatalogTable:
    session: Any
    name: str  # safe to put in SQL, because the config has checked that it is only a table name

    def __str__(self) -> str:
        return f"The table {self.name}"

    def entry(self) -> Entry | None:
        """The table's metadata, or None. It is never cached, as another job may change it."""
        if not self.session.catalog.tableExists(self.name):
            return None
        details, partitioning = self._described()
        if details.get("Provider", "").lower() == "delta":  # Delta needs no refresh
            return self._delta_entry()
        if "DATABRICKS_RUNTIME_VERSION" not in os.environ:  # serverless compute refuses a refresh
            self.session.catalog.refreshTable(self.name)
            details, partitioning = self._described()
        return Entry(details, partitioning, self.properties())

    def _described(self) -> tuple[dict[str, str], list[str]]:
        rows = [row[:2] for row in self.sql("DESCRIBE EXTENDED")]

        def section(title: str) -> list[Any]:
            start = next((at + 1 for at, row in enumerate(rows) if row[0] == title), len(rows))
            return list(takewhile(lambda row: row[0], rows[start:]))

        # Partitions by a function, such as days(time), are listed under another title.
        partitioning = [name for name, _ in section("# Partition Information")[1:]]
        partitioning += [function for _, function in section("# Partitioning") if function]
        return dict(section("# Detailed Table Information")), partitioning

    def _delta_entry(self) -> Entry:
        detail = self.sql("DESCRIBE DETAIL")[0].asDict()
        # Users set the protocol as table properties, but Delta lists it apart from them.
        protocol = {f"delta.{x}": str(detail[x]) for x in ("minReaderVersion", "minWriterVersion")}
        protocol |= {f"delta.feature.{x}": "supported" for x in detail.get("tableFeatures") or ()}
        return Entry(
            {"Provider": "delta", "Location": unquote(detail["location"] or "")},
            list(detail["partitionColumns"]),
            protocol | detail["properties"],
            detail.get("clusteringColumns") or (),
        )

    def properties(self) -> dict[str, str]:
        return {row[0]: row[1] for row in self.sql("SHOW TBLPROPERTIES")}

    def catalog(self) -> str:
        """The name of the table's catalog. Raises an error if its schema does not exist."""
        namespace = self.name.rpartition(".")[0]
        if not namespace:
            return self.session.catalog.currentCatalog()
        described = {
            row[0]: row[1] for row in self.session.sql(f"DESC NAMESPACE {namespace}").collect()
        }
        return described["Catalog Name"]

    def rows(self) -> Any:
        return self.session.table(self.name)

    def save(self, writer: DataFrameWriter) -> None:
        writer.saveAsTable(self.name)

    def alter(self, change: str) -> None:
        self.sql("ALTER TABLE", change)

    def set_properties(self, properties: Mapping[str, str]) -> None:
        if properties:
            self.alter(f"SET TBLPROPERTIES ({properties_sql(properties)})")

    def unset_properties(self, keys: Iterable[str]) -> None:
        if quoted := ", ".join(map(_quoted, keys)):
            self.alter(f"UNSET TBLPROPERTIES IF EXISTS ({quoted})")

    def sql(self, before: str, after: str = "") -> list[Any]:
        """Run a statement that has the table's name between these two parts."""
        return self.session.sql(f"{before} {self.name} {after}").collect()
