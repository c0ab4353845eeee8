"""Writes Delta tables with only SQL and writer options, so that Spark Connect works too."""

from __future__ import annotations

import logging
import re
from collections.abc import Sequence

from prepspark.errors import PrepError, listed
from prepspark.expr.literals import backticked
from prepspark.jobs.write.catalog import CatalogTable, Entry, encoded
from prepspark.jobs.write.destination import short_hash
from prepspark.jobs.write.tables import Write
from prepspark.jobs.write.transactional.formats import Commit, Format, Options, required_columns
from prepspark.storage.sessions import session_setting

log = logging.getLogger("prepspark")

_NOTE = "prepspark:"  # starts the note in a commit's userMetadata, after any text of the user's
_CLUSTERING = "prepspark.clustering"  # saves clustering keys during a schema overwrite
_CONSTRAINT = "delta.constraints."
_COLUMN_MAPPING = "delta.columnMapping.mode"
_MAPPING_BY_DEFAULT = "spark.databricks.delta.properties.defaults.columnMapping.mode"
_NOT_IN_NAMES = re.compile(r"[ ,;{}()\n\t=]")
_CHOOSE_ROWS = ("replacewhere", "partitionoverwritemode", "replaceon", "replaceusing")
_KEEPS_ROWS = re.compile(r"OPTIMIZE|VACUUM.*|(UN)?SET TBLPROPERTIES|\w+ CONSTRAINT|CLUSTER BY")


class Delta(Format):
    def history(self, table: CatalogTable, latest: int | None = None) -> list[Commit]:
        commits = []
        for row in table.sql("DESCRIBE HISTORY", f"LIMIT {latest}" if latest else ""):
            note = re.search(rf"{_NOTE}(\{{\S*\}})$", row.userMetadata or "")
            rows = (row.operationMetrics or {}).get("numOutputRows")
            keeps_rows = row.isBlindAppend or _KEEPS_ROWS.fullmatch(row.operation)
            keeps_rows = keeps_rows or row.operationParameters.get("mode") == "Append"
            commits.append(
                Commit(row.version, note[1] if note else None, rows and int(rows), not keeps_rows)
            )
        return commits

    def noted(self, options: Options, note: str) -> Options:
        others = {key: value for key, value in options.items() if key.lower() != "usermetadata"}
        own = [value for key, value in options.items() if key not in others]
        return others | {"userMetadata": " ".join([*own, _NOTE + note])}

    def once(self, options: Options, name: str, version: int) -> Options:
        return {**options, "txnAppId": f"prepspark-{name}", "txnVersion": str(version)}

    def check(self, table: CatalogTable, entry: Entry | None, options: Options, mode: str) -> None:
        if given := [key for key in options if key.lower() in _CHOOSE_ROWS]:
            raise PrepError(
                f"output.options has {listed(given)}, but the job chooses which rows to replace. "
                "Remove it, and name the columns that tell batches apart in output.partition_by."
            )
        properties = {**(entry.properties if entry else {}), **self.properties(options)}
        if entry and mode == "overwrite" and properties.get("delta.appendOnly") == "true":
            raise PrepError(
                f"{table} has delta.appendOnly, so no row of it can be replaced. Set output.mode "
                "to append, or unset that property."
            )

    def check_names(self, names: Sequence[str], table: CatalogTable, options: Options) -> None:
        if not (wrong := list(filter(_NOT_IN_NAMES.search, names))):
            return
        entry = table.entry()
        default = None if entry else session_setting(table.session, _MAPPING_BY_DEFAULT)
        properties = {**(entry.properties if entry else {}), **options}
        if properties.get(_COLUMN_MAPPING, default or "none") == "none":
            raise PrepError(
                f"Delta takes no space, tab or ,;{{}}()= in a name, as in {listed(wrong, 5)}. End "
                f"the steps with clean_names, or set output.options.{_COLUMN_MAPPING} to name."
            )

    def properties(self, options: Options) -> Options:
        return {key: value for key, value in options.items() if key.lower().startswith("delta.")}

    def null_for_empty(self, partitioning: Sequence[str]) -> Sequence[str]:
        return partitioning

    def constraints(self, write: Write) -> dict[str, str]:
        return super().constraints(write) | (_checks(write.entry) if write.entry else {})

    def uses_of_columns(self, entry: Entry) -> dict[str, str]:
        clustering = {"clustering": ", ".join(entry.clustering)}
        return super().uses_of_columns(entry) | clustering | _checks(entry)

    def lost_columns(self, write: Write) -> list[str]:
        if write.changes and self.changes_columns_at_once(write):
            return write.changes.dropped
        return super().lost_columns(write)

    def changes_columns_at_once(self, write: Write) -> bool:
        """Whether to use overwriteSchema, which drops NOT NULL and a mapped table's change feed.

        ALTER is used instead where those matter, but without column mapping it can only add
        columns.
        """
        assert write.entry is not None and write.changes is not None
        if write.entry.properties.get(_COLUMN_MAPPING, "none") != "none":
            return False
        only_adds = write.changes.differing == sorted(write.changes.added)
        return not (only_adds and required_columns(write))

    def tidy(self, table: CatalogTable, entry: Entry) -> None:
        if keys := entry.decoded(_CLUSTERING):
            _restore_clustering(table, entry.clustering or keys)

    def replace_all(self, write: Write, options: Options) -> None:
        # Without replaceWhere, Delta would treat this as a new table and drop its clustering.
        super().replace_all(write, {**options, "replaceWhere": "true"})

    def change_columns(self, write: Write, options: Options) -> None:
        if not self.changes_columns_at_once(write):
            super().change_columns(write, {**options, "mergeSchema": "true"})  # to add a vector
            return
        assert write.entry is not None
        table, entry = write.table, write.entry
        for name in required_columns(write):
            constraint = f"not_null_{short_hash(name.lower())}"
            if _CONSTRAINT + constraint not in entry.properties:
                log.info("A new schema ends NOT NULL on %r, so a CHECK takes its place.", name)
                table.alter(f"ADD CONSTRAINT {constraint} CHECK ({backticked(name)} IS NOT NULL)")
        if entry.clustering:
            table.set_properties({_CLUSTERING: encoded(entry.clustering)})
        writer = write.frame.write.format("delta").mode("overwrite").options(**options)
        writer = writer.options(overwriteSchema="true", partitionOverwriteMode="static")
        table.save(writer.partitionBy(*entry.partitioning) if entry.partitioning else writer)
        if entry.clustering:
            _restore_clustering(table, entry.clustering)


def _checks(entry: Entry) -> dict[str, str]:
    found = (x for x in entry.properties.items() if x[0].startswith(_CONSTRAINT))
    return {f"constraint {key.removeprefix(_CONSTRAINT)}": sql for key, sql in found}


def _restore_clustering(table: CatalogTable, keys: Sequence[str]) -> None:
    # Delta lists each key as SQL, in quotes where it needs them.
    table.alter(f"CLUSTER BY ({', '.join(keys)})")
    table.unset_properties([_CLUSTERING])
