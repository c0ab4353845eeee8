"""The interface to a table format. The base class uses only what every Spark catalog has."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from pyspark.sql import DataFrame, functions

from prepspark.errors import PrepError
from prepspark.expr.literals import backticked
from prepspark.jobs.read.needs import mentions
from prepspark.jobs.write.catalog import CatalogTable, Entry
from prepspark.jobs.write.partitions import condition_for
from prepspark.jobs.write.table_columns import fields_of
from prepspark.jobs.write.tables import Write

Options = Mapping[str, str]
_RETIRED = "__prepspark_old"


class Commit(NamedTuple):
    """One entry of a table's history."""

    version: int  # greater for a later commit
    note: str | None  # what a prepspark job attached to it
    rows: int | None  # how many rows it added, if the format records that
    may_delete: bool  # whether it may have removed or changed rows


class Format:
    def history(self, table: CatalogTable, latest: int | None = None) -> list[Commit]:
        """The commits, newest first: all that the table retains, or only the `latest` few."""
        return []

    def noted(self, options: Options, note: str) -> Options:
        """The writer's options, with one that attaches a note to its commit."""
        return options

    def once(self, options: Options, name: str, version: int) -> Options:
        """The options for an idempotent write, skipped if this name and version were committed."""
        return options

    def check(self, table: CatalogTable, entry: Entry | None, options: Options, mode: str) -> None:
        """Refuse, before the fit, a write that the table would refuse after it."""

    def check_names(self, names: Sequence[str], table: CatalogTable, options: Options) -> None:
        """Refuse column names that the format does not allow."""

    def properties(self, options: Options) -> Options:
        """Those of the options that are table properties."""
        return {}

    def null_for_empty(self, partitioning: Sequence[str]) -> Sequence[str]:
        """The columns in which an empty string is stored as null."""
        return ()

    def stored(self, frame: DataFrame) -> DataFrame:
        """Converts any column whose type the format cannot store."""
        return frame

    def constraints(self, write: Write) -> dict[str, str]:
        """The SQL conditions that each row must meet, keyed by their names in error messages."""
        return {f"NOT NULL on {x}": f"{backticked(x)} IS NOT NULL" for x in required_columns(write)}

    def uses_of_columns(self, entry: Entry) -> dict[str, str]:
        """The table settings that refer to columns, such as partitioning, with their text."""
        return {"partitioning": ", ".join(entry.partitioning)}

    def refuse_losing(self, table: CatalogTable, entry: Entry, names: Sequence[str]) -> None:
        for use, text in self.uses_of_columns(entry).items():
            if lost := [name for name in names if mentions(text, name)]:
                raise PrepError(
                    f"{table} needs its column {lost[0]!r} for its {use}, and this run would "
                    f"remove that column. Change the {use} first, keep the column as it is, or "
                    "write a new table."
                )

    def lost_columns(self, write: Write) -> list[str]:
        """The columns that the write drops, including those it recreates with another type."""
        return [*write.changes.dropped, *write.changes.replaced] if write.changes else []

    def changes_columns_at_once(self, write: Write) -> bool:
        """Whether the columns change in the same commit as the rows."""
        return False

    def tidy(self, table: CatalogTable, entry: Entry) -> None:
        """Finish what a killed job left undone."""

    def replace_all(self, write: Write, options: Options) -> None:
        write.frame.writeTo(write.table.name).options(**options).overwrite(functions.lit(True))

    def replace_partitions(self, write: Write, options: Options) -> None:
        condition = functions.expr(condition_for(write.partitions, write.keys, write.frame))
        write.frame.writeTo(write.table.name).options(**options).overwrite(condition)

    def change_columns(self, write: Write, options: Options) -> None:
        """Replaces all rows and the schema. It uses ALTER, so the table keeps its other settings.

        New columns are added before the write and old ones dropped after it, so a crash loses no
        data.
        """
        assert write.changes is not None
        table, new = write.table, [*write.changes.added, *write.changes.replaced]
        for name in write.changes.replaced:
            table.alter(f"DROP COLUMN IF EXISTS {backticked(name + _RETIRED)}")
            table.alter(f"RENAME COLUMN {backticked(name)} TO {backticked(name + _RETIRED)}")
        places = ["FIRST", *(f"AFTER {backticked(name)}" for name in write.frame.columns)]
        definitions = [
            f"{backticked(name)} {dtype} {place}"
            for (name, dtype), place in zip(write.frame.dtypes, places, strict=False)
            if name in new and dtype != "vector"  # DDL has no vector type, so the write adds it
        ]
        if definitions:
            table.alter(f"ADD COLUMNS ({', '.join(definitions)})")
        old = [x for x in table.rows().schema if x.name.lower() not in fields_of(write.frame)]
        for field in (field for field in old if not field.nullable):
            table.alter(f"ALTER COLUMN {backticked(field.name)} DROP NOT NULL")
        nulls = (functions.lit(None).cast(field.dataType).alias(field.name) for field in old)
        self.replace_all(write._replace(frame=write.frame.select("*", *nulls)), options)
        if old:
            table.alter(f"DROP COLUMNS ({', '.join(backticked(field.name) for field in old)})")


def required_columns(write: Write) -> list[str]:
    """The table's NOT NULL columns that the new rows have too."""
    own = fields_of(write.frame)
    return [x.name for x in write.table.rows().schema if not x.nullable and x.name.lower() in own]
