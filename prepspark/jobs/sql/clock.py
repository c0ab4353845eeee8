"""Gives all of a job's SQL the same current time.

Spark evaluates `current_timestamp()` anew for each query, so two passes, or the train and test
parts, could otherwise see different rows.
"""

from __future__ import annotations

from collections.abc import Collection, Iterator

from prepspark.jobs.config.settings import Input
from prepspark.jobs.sql.tokens import arguments_of, in_context, tokens_of

# The SQL that replaces each clock function, when it has no argument. {} is the job's timestamp.
READINGS = {
    "CURDATE": "to_date({})",
    "CURRENT_DATE": "to_date({})",
    "CURRENT_TIMESTAMP": "{}",
    "LOCALTIMESTAMP": "CAST({} AS timestamp_ntz)",
    "NOW": "{}",
    "UNIX_TIMESTAMP": "unix_seconds({})",
}
_NEED_NO_PARENTHESES = {"CURRENT_DATE", "CURRENT_TIMESTAMP"}


def pinned(sql: str, settings: Input, columns: Collection[str]) -> str:
    """The SQL with each clock function replaced by the job's time. `columns` are the table's."""
    now = f"timestamp_micros({settings.moment})"
    for start, end, reading in reversed(list(_clocks_in(sql, columns))):
        sql = sql[:start] + reading.format(now) + sql[end:]
    return sql


def reads_clock(sql: str, columns: Collection[str]) -> bool:
    return any(_clocks_in(sql, columns))


def _clocks_in(sql: str, columns: Collection[str]) -> Iterator[tuple[int, int, str]]:
    # A column that is called current_date hides the function, unless parentheses follow.
    bare, tokens = _NEED_NO_PARENTHESES - {name.upper() for name in columns}, tokens_of(sql)
    for at, (before, token, after) in enumerate(in_context(tokens)):
        if (reading := READINGS.get(token.value)) is None or before.value in (".", ":"):
            continue
        if after.value == "(":
            arguments, last = arguments_of(tokens, at)
            if last.value == ")" and not arguments:
                yield token.start, last.end, reading
        elif token.value in bare:
            yield token.start, token.end, reading
