"""A database table, and the ledger table that records its appends. Both use Spark's JDBC source."""

from __future__ import annotations

import logging
import re
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

from pyspark.sql import DataFrame

from prepspark.expr import literals
from prepspark.jobs.failures import mendable
from prepspark.jobs.write.counted import Receipt
from prepspark.jobs.write.destination import short_hash

log = logging.getLogger("prepspark")

# Each database has its own words for a table that is not there.
_ABSENT_TABLE = re.compile(
    r"(relation|table|view|object)\b[^\n]*(not exist|n't exist|not found|cannot be found)"
    r"|invalid object name|no such table|unknown table|SQLCODE=-204",
    re.IGNORECASE,
)
_NO_RIGHT = re.compile(r"denied|privilege|permission", re.IGNORECASE)
_ONLY_FOR_THE_OUTPUT = ("createtablecolumntypes", "createtableoptions", "customschema")
# No column name is a reserved word, and the ledger's name fits within PostgreSQL's 63 bytes.
_LEDGER_COLUMNS = ("of_table", "job_config", "batch", "model", "rows_before", "rows_added", "ended")
_LONGEST_STEM, _SUFFIX = 48, "_prepspark"


@dataclass(frozen=True)
class JdbcTable:
    session: Any
    name: str
    options: Mapping[str, str]

    def rows(self) -> DataFrame | None:
        """The table's rows, or None if there is no such table. Any other error is raised."""
        try:
            rows = self._load(self.name)
            rows.schema  # noqa: B018
        except Exception as error:
            if _ABSENT_TABLE.search(str(error)):
                return None
            raise
        return rows

    def count(self) -> int:
        """Count in the database, since Spark would fetch every row to count it."""
        return int(self._load(f"(SELECT COUNT(*) AS n FROM {self.name}) counted").collect()[0][0])

    def append(self, rows: DataFrame) -> None:
        rows.write.format("jdbc").options(**self._options(self.name)).mode("append").save()

    def _load(self, table: str) -> Any:
        return self.session.read.format("jdbc").options(**self._options(table)).load()

    def _options(self, table: str) -> dict[str, str]:
        return {k: v for k, v in self.options.items() if k.lower() != "dbtable"} | {
            "dbtable": table
        }


class Ledger:
    """The receipts of a table's appends, in `<table>_prepspark`. Rows are only ever added to it."""

    def __init__(self, output: JdbcTable) -> None:
        schema, stem, quote = re.fullmatch(r'(.*\.)?(.*?)(["`\]]?)', output.name).groups("")  # type: ignore[union-attr]
        options = {k: v for k, v in output.options.items() if k.lower() not in _ONLY_FOR_THE_OUTPUT}
        name = schema + stem.encode()[:_LONGEST_STEM].decode(errors="ignore") + _SUFFIX + quote
        self._table = replace(output, name=name, options=options)
        self._output = short_hash(stem.lower())  # two long names may share a ledger
        self._is_writable = True

    @cached_property
    def _entries(self) -> list[tuple[str, Receipt]]:
        """Each receipt with its config, the oldest first."""
        try:
            rows = self._table.rows()
            columns = ("serial_no", *_LEDGER_COLUMNS)
            found = sorted(map(tuple, [] if rows is None else rows.select(*columns).collect()))
        except Exception as error:
            if not _NO_RIGHT.search(str(error)):
                raise
            found = []  # the ledger is another user's, and `add` will warn of that
        return [
            (config, Receipt(batch, model, int(before), int(added), bool(ended)))
            for _, output, config, batch, model, before, added, ended in found
            if output == self._output
        ]

    def last(self, config: str) -> Receipt | None:
        """The config's last receipt, unless a later job has found the table empty."""
        for key, receipt in reversed(self._entries):
            if key == config:
                return receipt
            if not (receipt.before or receipt.is_finished):
                break
        return None

    def is_newest(self, receipt: Receipt) -> bool:
        return self._entries[-1][1] is receipt

    def models(self, count: int) -> list[str]:
        """The fingerprints of the models whose rows are in the output, which has `count` rows."""
        models = set()
        for _, receipt in reversed(self._entries if count else []):
            if receipt.is_finished or receipt.before != count:  # else it added nothing
                models.add(receipt.model)
            if not (count := receipt.before):  # the table was empty then
                break
        return sorted(models)

    def add(self, config: str, receipt: Receipt) -> None:
        texts = map(literals.string, (self._output, config, receipt.batch, receipt.model))
        numbers = (f"{x:d}L" for x in (receipt.before, receipt.rows, receipt.is_finished))
        values = map("{} AS {}".format, [*texts, *numbers], _LEDGER_COLUMNS)
        serial = f"{len(self._entries)}L AS serial_no"
        self._entries.append((config, receipt))
        if not self._is_writable:
            return
        row = self._table.session.sql(f"SELECT {serial}, {', '.join(values)}")
        with suppress(Exception):  # the first try fails if another job is creating the ledger too
            self._table.append(row)
            return
        try:
            self._table.append(row)
        except Exception as error:
            self._is_writable = False
            log.warning(
                "Cannot write the table %s (%s). Without it, a rerun adds these rows again, and a "
                "change of model is not noticed. Give this user the right to create or use it.",
                self._table.name,
                mendable(error) or type(error).__name__,
            )
