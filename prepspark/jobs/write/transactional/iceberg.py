"""Writes Iceberg tables with only SQL and writer options."""

from __future__ import annotations

import re
import secrets

from pyspark.sql import DataFrame, functions

from prepspark.expr.literals import backticked
from prepspark.jobs.write.catalog import CatalogTable, Entry
from prepspark.jobs.write.input_rows import column, is_hashable
from prepspark.jobs.write.partitions import condition_for
from prepspark.jobs.write.tables import Write
from prepspark.jobs.write.transactional.formats import Commit, Format, Options

_NOTE = "prepspark"  # the note's key in a snapshot's summary
_MIXED_FILE = "Cannot delete file where some, but not all, rows match"
_MERGE_BUCKETS, _HASHED_COLUMNS = 1024, 8


class Iceberg(Format):
    def history(self, table: CatalogTable, latest: int | None = None) -> list[Commit]:
        session = table.session
        snapshots = {x.snapshot_id: x for x in session.table(f"{table.name}.snapshots").collect()}
        branches = {x.name: x.snapshot_id for x in session.table(f"{table.name}.refs").collect()}
        # Follow the main branch's ancestors, since a rolled-back snapshot is still listed.
        line, snapshot = [], snapshots.get(branches.get("main"))
        while snapshot:
            line.append(snapshot)
            snapshot = snapshots.get(snapshot.parent_id)
        return [
            Commit(
                len(line) - age,
                each.summary.get(_NOTE),
                int(each.summary.get("added-records", 0)),
                each.operation not in ("append", "replace"),  # "replace" only compacts files
            )
            for age, each in enumerate(line[:latest])
        ]

    def noted(self, options: Options, note: str) -> Options:
        return {**options, f"snapshot-property.{_NOTE}": note}

    def stored(self, frame: DataFrame) -> DataFrame:
        for name in (name for name, dtype in frame.dtypes if dtype == "vector"):
            from pyspark.ml.functions import vector_to_array

            frame = frame.withColumn(name, vector_to_array(column(name)))
        return frame

    def uses_of_columns(self, entry: Entry) -> dict[str, str]:
        uses = {x: entry.properties.get(x, "") for x in ("sort-order", "identifier-fields")}
        return super().uses_of_columns(entry) | uses

    def replace_partitions(self, write: Write, options: Options) -> None:
        """Uses MERGE if a file may hold other partitions, as overwrite deletes only whole files."""
        if _files_follow_keys(write):
            try:
                super().replace_partitions(write, options)
                return
            except Exception as error:
                if _MIXED_FILE not in str(error):  # a file may predate the partition spec
                    raise
        _merge(write)


def _files_follow_keys(write: Write) -> bool:
    assert write.entry is not None
    dates = {name.lower() for name, dtype in write.frame.dtypes if dtype == "date"}
    functions_of = (re.fullmatch(r"days\((.*)\)", x) for x in write.entry.partitioning)
    days = {found[1].strip("`").lower() for found in functions_of if found}
    exact = {name.strip("`").lower() for name in write.entry.partitioning} | days & dates
    return {key.lower() for key in write.keys} <= exact


def _merge(write: Write) -> None:
    """Delete the partitions' rows and insert the new ones, in one commit.

    MERGE deletes only rows that match a source row. So the source has a marker for each bucket of
    old rows, beside the new rows, which match none. The buckets spread the work over the tasks.
    """
    frame, session = write.frame, write.table.session
    view = bucket = f"prepspark_{secrets.token_hex(6)}"
    hashed = [backticked(name) for name, dtype in frame.dtypes if is_hashable(dtype)]

    def bucket_of(qualifier: str) -> str:
        values = ", ".join(qualifier + name for name in hashed[:_HASHED_COLUMNS])
        return f"pmod(hash({values}), {_MERGE_BUCKETS})"

    markers = session.range(_MERGE_BUCKETS, numPartitions=1).toDF(bucket)
    new = frame.withColumn(bucket, functions.expr(f"-1 - {bucket_of('')}"))
    new.unionByName(markers, allowMissingColumns=True).createTempView(view)
    try:
        write.table.sql(
            "MERGE INTO",
            f"old USING {view} new ON new.{bucket} = {bucket_of('old.')} "
            f"AND {condition_for(write.partitions, write.keys, frame, 'old.')} "
            f"WHEN MATCHED THEN DELETE WHEN NOT MATCHED AND new.{bucket} < 0 THEN INSERT *",
        )
    finally:
        session.sql(f"DROP VIEW {view}")
