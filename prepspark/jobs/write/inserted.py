"""Writes to session-catalog tables with `insertInto`, where a folder commit cannot be used."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence

from pyspark.sql import DataFrame

from prepspark.expr import literals
from prepspark.expr.literals import backticked
from prepspark.jobs.session_settings import overridden
from prepspark.jobs.write import csv_output
from prepspark.jobs.write.batch import Batch
from prepspark.jobs.write.catalog import Entry, encoded
from prepspark.jobs.write.counted import Receipt, is_appended
from prepspark.jobs.write.destination import Written
from prepspark.jobs.write.partitions import digests_of, sizes_of
from prepspark.jobs.write.table_columns import fitted_to
from prepspark.jobs.write.tables import Tables, Write
from prepspark.storage.single_files import SingleFile

_WRITTEN_PARTITIONS_ONLY = {
    "spark.sql.sources.partitionOverwriteMode": "dynamic",
    "hive.exec.dynamic.partition.mode": "nonstrict",
}
_RECEIPT = "prepspark.append."  # a table property's prefix, which a config's key follows
_NOT_KEPT = re.compile(r"prepspark\.|transient_")
_MOST_DIGESTS = 200  # a metastore may keep only 4,000 characters of a property


class InsertedTables(Tables):
    """Bucketed tables, formats other than Parquet and ORC, and plain tables under Spark Connect.

    The rows are first written to a staging table, which is dropped once they are in place.
    """

    def is_retry(self, entry: Entry) -> bool:
        return bool((last := _receipt(entry, _RECEIPT + self.key)) and not last.is_finished)

    def publish(self, batch: Batch, files: Sequence[SingleFile]) -> dict[str, Written]:
        options = dict(self.settings.options)
        if self.kind == "csv":
            batch, options = csv_output.guarded(batch, self.settings), csv_output.OPTIONS | options
        writes = self.plan(batch)
        staged = {part: f"{self.tables[part].name}__prepspark_{self.key}" for part in self.parts}
        try:
            for part, write in writes.items():
                write.frame.write.saveAsTable(staged[part], "parquet", "overwrite")
            rows = {part: self.session.table(name) for part, name in staged.items()}
            added = {part: self._receipt_for(batch, x, rows[part]) for part, x in writes.items()}
        except Exception:
            self._drop(staged)
            raise
        for part, write in writes.items():
            receipt, is_repeat = added[part]
            if not is_repeat:
                self._insert(write, rows[part], options, receipt)
        for file in files:
            file.put()
        for part, (receipt, _) in added.items():
            if receipt:
                finished = encoded(receipt._replace(is_finished=True))
                self.tables[part].set_properties({_RECEIPT + self.key: finished})
        written = {x: self.written(rows[x].count(), added[x][1]) for x in self.parts}
        self._drop(staged)
        return written

    def _receipt_for(
        self, batch: Batch, write: Write, rows: DataFrame
    ) -> tuple[Receipt | None, bool]:
        """The receipt of an append, and whether an earlier run has made that append."""
        if self.settings.mode == "overwrite":
            return None, False
        count = 0
        if write.entry:
            held, last = write.table.rows(), _receipt(write.entry, _RECEIPT + self.key)
            if is_appended(write.table.name, batch, rows, held, count := held.count(), last):
                return last, True
            if count:
                self.refuse_existing(write.table)
        keys = write.entry.partitioning if write.entry else write.keys
        sizes = sizes_of(rows, keys)
        receipt = Receipt.of(batch, count, sum(sizes.values()))
        return receipt._replace(partitions=digests_of(sizes, keys)[:_MOST_DIGESTS]), False

    def _insert(
        self, write: Write, rows: DataFrame, options: Mapping[str, str], receipt: Receipt | None
    ) -> None:
        table, keys = write.table, write.keys
        if write.entry is None or write.changes:
            # Create the table empty and mark it first, since a retry refuses unmarked rows.
            empty = rows.limit(0).write.options(**options, **_own_location(write.entry))
            empty.saveAsTable(table.name, self.kind, "overwrite", list(keys) or None)
            rows = fitted_to(table.rows(), rows)
            table.set_properties(_owners_properties(write.entry))
        begun = {_RECEIPT + self.key: encoded(receipt)} if receipt else {}
        table.set_properties(self.marks_during(write) | begun)
        if write.entry and not receipt:
            table.unset_properties(_covered_receipts(write.entry, write))
            # An insert keeps a partition for which it has no rows, so such a partition is dropped.
            for partition in set(write.partitions) - set(sizes_of(rows, keys) if keys else ()):
                texts = ("NULL" if x is None else literals.string(x) for x in partition)
                spec = ", ".join(map("{} = {}".format, map(backticked, keys), texts))
                table.alter(f"DROP IF EXISTS PARTITION ({spec})")
        with overridden(self.session, _WRITTEN_PARTITIONS_ONLY if keys else {}):
            rows.write.insertInto(table.name, overwrite=receipt is None)
        self.mark(table, self.marks_during(write), self.marks(write.models))

    def _drop(self, names: Mapping[str, str]) -> None:
        for name in names.values():
            self.session.sql(f"DROP TABLE IF EXISTS {name}")


def _receipt(entry: Entry, key: str) -> Receipt | None:
    return Receipt(*fields) if (fields := entry.decoded(key)) else None


def _covered_receipts(entry: Entry, overwrite: Write) -> list[str]:
    """The properties of the appends whose rows an overwrite replaces."""
    replaced = set(digests_of(overwrite.partitions, overwrite.keys))
    receipts = {key: _receipt(entry, key) for key in entry.properties if key.startswith(_RECEIPT)}
    return [
        key
        for key, receipt in receipts.items()
        if not overwrite.keys or (receipt and replaced & set(receipt.partitions))
    ]


def _owners_properties(entry: Entry | None) -> dict[str, str]:
    """The user's properties, to set on a recreated table. Values that Spark redacts are lost."""
    if entry is None:
        return {}
    given = {**entry.properties, "comment": entry.details.get("Comment", "")}
    return {
        k: v for k, v in given.items() if v and "(redacted)" not in v and not _NOT_KEPT.match(k)
    }


def _own_location(entry: Entry | None) -> dict[str, str]:
    """The option that keeps an external table where it is."""
    is_external = entry is not None and entry.details.get("Type") == "EXTERNAL"
    return {"path": entry.details["Location"]} if entry and is_external else {}
