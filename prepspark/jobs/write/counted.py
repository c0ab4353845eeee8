"""Makes appends idempotent by counting rows, for outputs with no commit metadata, as in JDBC.

A job stores a receipt with the output's row count before it appends, and again when it has ended.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from pyspark.sql import DataFrame

from prepspark.errors import PrepError
from prepspark.jobs.write.appends import LastAppend, count_missing, is_repeat
from prepspark.jobs.write.batch import Batch
from prepspark.jobs.write.destination import short_hash


class Receipt(NamedTuple):
    batch: str  # a hash of `Batch.name`
    model: str
    before: int  # the output's row count before the append
    rows: int
    is_finished: bool = False
    partitions: Sequence[str] = ()  # hashed, so that an overwrite can tell if it replaced the rows

    @classmethod
    def of(cls, batch: Batch, before: int, rows: int) -> Receipt:
        return cls(short_hash(batch.name), batch.fingerprint, before, rows)

    def is_all_there(self, batch: Batch, count: int) -> bool:
        """Whether this batch's append finished, and the output's row count is unchanged since."""
        is_same = self.batch == short_hash(batch.name)
        return is_same and self.is_finished and count == self.before + self.rows


def is_appended(
    output: str, batch: Batch, rows: DataFrame, held: DataFrame, count: int, last: Receipt | None
) -> bool:
    """Whether the batch's `rows` are already in the output, `held`, which has `count` rows."""
    if last is None or not count:
        return False
    added, is_same = count - last.before, last.batch == short_hash(batch.name)
    if not last.is_finished and not added:  # the last run was stopped before its commit
        return False
    if not is_same:
        return is_repeat(output, batch, LastAppend(last.batch, last.is_finished))
    # Another model or a reused `batch_id` may give other rows, so compare only the counts.
    if batch.batch_id is not None or last.model != batch.fingerprint:
        missing = max(last.rows - added, 0)
    else:
        missing = count_missing(batch, rows, held)
    if not last.is_finished and 0 < missing < last.rows:
        raise PrepError(
            f"An earlier run was stopped when it had added {last.rows - missing:,} of its "
            f"{last.rows:,} rows to {output}. Delete those, and run this job again."
        )
    return not missing
