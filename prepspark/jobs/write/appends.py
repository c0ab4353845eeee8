"""The rule that makes an append idempotent, on every kind of output.

A scheduler may rerun a job at any time, even after it succeeded, and that looks just like a retry.
So each output remembers the last batch that each config appended to it.
"""

from __future__ import annotations

from typing import NamedTuple

from pyspark.sql import Column, DataFrame
from pyspark.sql.types import StructField

from prepspark.errors import PrepError
from prepspark.jobs.write.batch import Batch
from prepspark.jobs.write.input_rows import column, is_hashable
from prepspark.jobs.write.table_columns import fields_of


class LastAppend(NamedTuple):
    """A config's last append, while the output still holds its rows."""

    batch: str  # its `Batch.name`
    is_finished: bool  # False if the job was stopped between its commit and its end


def is_repeat(output: object, batch: Batch, last: LastAppend | None) -> bool:
    """Whether the output has this batch already.

    Raises an error for a different batch after a stopped append, since their rows may overlap.
    """
    if last is None:
        return False
    if last.batch == batch.name:
        return True
    if not last.is_finished and batch.batch_id is None and batch.mode == "append":
        raise PrepError(
            f"An earlier run of this config appended its rows to {output}, and was stopped before "
            "it ended. The input has changed since, so appending it could add those rows twice. "
            "Choose only the new rows with input.where; or, if all of them are new, set "
            "output.batch_id to a new name."
        )
    return False


def count_missing(batch: Batch, rows: DataFrame, held: DataFrame) -> int:
    """Counts the batch's `rows` that the output's rows, `held`, lack. It scans both in full."""
    volatile, theirs = {name.lower() for name in batch.volatile}, fields_of(held)

    def comparable(field: StructField) -> Column:
        # Compare in the output's type, since the write may have converted the value.
        value = column(field.name).cast(field.dataType)
        return value if is_hashable(field.dataType.simpleString()) else value.cast("string")

    values = [comparable(theirs[x]) for x in fields_of(rows) if x in theirs and x not in volatile]
    return rows.select(*values).exceptAll(held.select(*values)).count()
