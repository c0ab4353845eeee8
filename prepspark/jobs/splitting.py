"""Splits a fit job's input into train and test, with each row in exactly one of them."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import cast

from pyspark.errors import AnalysisException
from pyspark.sql import DataFrame, functions

from prepspark.engines.spark.frame import SparkFrame
from prepspark.errors import PrepError, listed, prefixed
from prepspark.expr import ops
from prepspark.jobs.config.schema import Split
from prepspark.jobs.config.settings import Input
from prepspark.jobs.failures import about, analysed
from prepspark.jobs.read.derived import feeding, resting_on
from prepspark.jobs.sql import clock, purity
from prepspark.split import sides_of

# Spark lists the files of these formats once, so every pass reads the same files.
_PLAIN_FILES = ("avro", "csv", "json", "orc", "parquet", "text")
_BOTH_OR_NEITHER = "so a row could land in both parts or in neither"


@dataclass
class Parts:
    frames: Sequence[SparkFrame]  # train and test, or the whole input alone
    passes: int = 0
    # Counts all the rows and the test rows. It is None where the parts are certain to add up.
    count: Callable[[], tuple[int, int]] | None = None

    def require_whole(self, trained: int | None) -> None:
        """Refuses the split unless the `trained` rows and the test rows add up to the input."""
        if self.count is None or trained is None:
            return
        self.passes += 1
        rows, tested = self.count()
        if trained + tested != rows:
            raise PrepError(
                f"The split has {trained:,} training rows and {tested:,} test rows, but the input "
                f"has {rows:,}. Its rows, or what they are split by, change each time they are "
                "read. Give rand() a seed, or write the input down first and split that."
            )


def split_rows(
    source: SparkFrame, split: Split | None, settings: Input, ids: Sequence[str]
) -> Parts:
    if split is None:
        return Parts([source])
    if split.test_where is None:
        parts, read = _by_hash(source, split, settings, ids), settings.derive
    else:
        parts = _by_condition(source.frame, split.test_where, settings)
        read = feeding(settings.derive, (), f"{split.test_where} {settings.where or ''}")
    formulas = filter(None, [settings.where, split.test_where, *read.values()])
    if (
        settings.path
        and settings.file_format in _PLAIN_FILES
        and all(map(purity.is_steady, formulas))
    ):
        parts.count = None
    return parts


def _by_hash(source: SparkFrame, split: Split, settings: Input, ids: Sequence[str]) -> Parts:
    names = list(source.schema)
    random = resting_on(settings, names, lambda sql: _is_random(source.frame, sql))
    timed = resting_on(settings, names, lambda sql: clock.reads_clock(sql, names))
    if chosen := [name for name in (*split.by, split.stratify) if name in random]:
        raise PrepError(
            f"split: input.derive gives {listed(chosen)} other values each time it is asked, "
            f"{_BOTH_OR_NEITHER}. Split by other columns."
        )
    # Hashing a clock column would change the split on each run, and a random id groups no rows.
    lasting_ids = [name for name in ids if name not in timed] if random.isdisjoint(ids) else []
    by = split.by or lasting_ids or None
    with prefixed("split"):
        sides = sides_of(source, split.test_size, split.seed, by, split.stratify, random | timed)
    table, in_test = cast(SparkFrame, sides.table), sides.in_test

    def count() -> tuple[int, int]:
        rows, tested = table.counts([None, in_test])
        return rows, tested

    frames = [table.where(rows, names) for rows in (ops.negate(in_test), in_test)]
    return Parts(frames, sides.passes, count)


def _by_condition(frame: DataFrame, test_where: str, settings: Input) -> Parts:
    with about("split.test_where"):
        condition = functions.expr(clock.pinned(test_where, settings, frame.columns))
        # A row whose condition is null goes to train. Without this it would be in neither part.
        in_test = functions.coalesce(condition, functions.lit(False))
        frames = analysed(frame.where(~in_test)), frame.where(in_test)
    read = feeding(settings.derive, (), test_where).values()
    if any(_is_random(frame, sql) for sql in [test_where, *read]):
        raise PrepError(
            f"split.test_where gives another answer each time it is asked, {_BOTH_OR_NEITHER}. "
            "For a random split, use split.test_size."
        )

    def count() -> tuple[int, int]:
        rows, tested = (
            frame.select(in_test.alias("t")).selectExpr("count(1)", "count_if(t)").head(1)[0]
        )
        return rows, tested

    return Parts([SparkFrame(each) for each in frames], count=count)


def _is_random(frame: DataFrame, sql: str) -> bool:
    if purity.is_random(sql):
        return True
    if purity.is_steady(sql):
        return False
    # For other functions, ask Spark: it refuses to aggregate a nondeterministic expression.
    try:
        analysed(frame.agg(functions.count(functions.expr(sql))))
    except AnalysisException as error:
        return "nondeterministic" in str(error).lower()
    return False
