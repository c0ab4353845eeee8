"""Catalog tables as a storage, so that they are published as folders are."""

from __future__ import annotations

import re
from typing import Any

from prepspark.errors import PrepError
from prepspark.storage.storage import Storage

TABLE = "table:"
_PART = r"(?:\w+|`[^`$]+`)"


def table_path(name: str) -> str:
    """The path of a table, once it is sure that its name can only be read as a name."""
    if not re.fullmatch(rf"(?:{_PART}\.){{0,2}}\w+", name, re.ASCII):
        raise PrepError(
            f"{name!r} is not a table's name. Write catalog.schema.name, with letters, digits and "
            "_ in the last part."
        )
    return TABLE + name


class Catalog(Storage):
    def __init__(self, session: Any) -> None:
        self._session = session

    def for_spark(self, path: str) -> str:
        return path.removeprefix(TABLE)

    def exists(self, path: str) -> bool:
        return self._session.catalog.tableExists(self.for_spark(path))

    def read(self, path: str) -> bytes:
        return b"".join(row[0] for row in self._session.table(self.for_spark(path)).collect())

    def write(self, path: str, data: bytes) -> None:
        rows = self._session.createDataFrame([(data,)], "data binary")
        rows.coalesce(1).write.saveAsTable(self.for_spark(path))

    def rename(self, source: str, destination: str) -> None:
        old, new = self.for_spark(source), self.for_spark(destination)
        self._session.sql(f"ALTER TABLE {old} RENAME TO {new}")

    def delete(self, path: str) -> None:
        self._session.sql(f"DROP TABLE IF EXISTS {self.for_spark(path)}")

    def work_path(self, target: str, run: str, part: str = "") -> str:
        return f"{target}__prepspark_{run}__{part.replace('/', '_')}"

    def _work(self, target: str) -> list[tuple[str, str]]:
        schema, _, name = self.for_spark(target).rpartition(".")
        rows = self._session.sql(f"SHOW TABLES IN {schema}" if schema else "SHOW TABLES").collect()
        pattern = re.compile(rf"{name}__prepspark_(\w+?)__(\w+)", re.IGNORECASE)
        return [(found[1], found[2]) for row in rows if (found := pattern.fullmatch(row[1]))]

    def runs_at(self, target: str) -> list[str]:
        return sorted({run for run, _ in self._work(target)})

    def delete_work(self, target: str, run: str) -> None:
        for its_run, part in self._work(target):
            if its_run == run:
                self.delete(self.work_path(target, run, part))

    def properties(self, path: str) -> dict[str, str]:
        rows = self._session.sql(f"SHOW TBLPROPERTIES {self.for_spark(path)}").collect()
        return {row[0]: row[1] for row in rows}

    def set_property(self, path: str, key: str, plain_value: str) -> None:
        table = self.for_spark(path)
        self._session.sql(f"ALTER TABLE {table} SET TBLPROPERTIES ('{key}' = '{plain_value}')")

    def provider(self, path: str) -> str:
        rows = self._session.sql(f"DESCRIBE EXTENDED {self.for_spark(path)}").collect()
        return next((row[1].lower() for row in reversed(rows) if row[0] == "Provider"), "")
