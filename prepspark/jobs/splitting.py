"""A fit job's train and test rows. Each row of the input is in exactly one of them."""

from __future__ import annotations

import re

from pyspark.errors import AnalysisException
from pyspark.sql import DataFrame, functions

from prepspark.engines.spark.frame import SparkFrame
from prepspark.errors import PrepError
from prepspark.expr import ops
from prepspark.jobs.config.schema import Config
from prepspark.jobs.failures import about, analysed
from prepspark.jobs.read.needs import mentions
from prepspark.split import in_test_part

# Quoted text comes first, so that nothing inside it is taken for a call.
_CLOCK = re.compile(
    r"""'(?:\\.|[^'])*'|"(?:\\.|[^"])*"|`[^`]*`"""
    r"|\b(?P<call>(?:current_date|current_timestamp)\b(?:\(\))?|(?:now|curdate)\(\))",
    re.IGNORECASE,
)


def split_rows(source: SparkFrame, config: Config) -> tuple[SparkFrame, ...]:
    if (split := config.split) is None:
        return (source,)
    if split.test_where is None:
        by = split.by or config.ids or None
        chosen = in_test_part(source, split.test_size, split.seed, by, split.stratify)
        return source.where(ops.negate(chosen)), source.where(chosen)
    frame = source.frame
    with about("split.test_where"):
        condition = _at_one_moment(frame, split.test_where)
        # A row for which the condition is null must land somewhere.
        in_test = functions.coalesce(functions.expr(condition), functions.lit(False))
        parts = analysed(frame.where(~in_test)), frame.where(in_test)
    derived = config.input.derive.items()
    read = [sql for name, sql in derived if mentions(condition, name)]
    if any(_is_random(frame, sql) for sql in [condition, *read]):
        raise PrepError(
            "split.test_where gives another answer each time it is asked, so a row could land in "
            "both parts or in neither. For a random split, use split.test_size."
        )
    return tuple(map(SparkFrame, parts))


def _at_one_moment(frame: DataFrame, sql: str) -> str:
    """Spark would read the clock anew for each pass and for each part."""

    def pinned(found: re.Match[str]) -> str:
        if not found["call"]:
            return found[0]
        now = frame.sparkSession.sql("SELECT unix_micros(now())").collect()[0][0]
        moment = f"timestamp_micros({now})"
        return f"to_date({moment})" if "date" in found["call"].lower() else moment

    return _CLOCK.sub(pinned, sql)


def _is_random(frame: DataFrame, sql: str) -> bool:
    """Spark refuses to aggregate such an expression, and on Connect that is the only way to ask."""
    try:
        analysed(frame.agg(functions.count(functions.expr(sql))))
    except AnalysisException as error:
        return "nondeterministic" in str(error).lower()
    return False
