"""Refuses changes that would give a partition's value a second folder name."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

from prepspark.errors import PrepError
from prepspark.jobs.write.folder_state import State
from prepspark.storage.sessions import session_setting

_TIME_ZONE = "spark.sql.session.timeZone"
# The partition types whose values have only one spelling, and the pattern of that spelling.
_SPELLINGS = {
    **dict.fromkeys(("tinyint", "smallint", "int", "bigint"), r"0|-?[1-9]\d*"),
    "date": r"\d{4}-\d\d-\d\d",
    "boolean": "true|false",
}


def zone_of(session: Any, keys: Sequence[str], columns: Mapping[str, str]) -> str | None:
    """The time zone in which Spark names the folders, if a partition column is a timestamp."""
    if not any(columns.get(key) == "timestamp" for key in keys):
        return None
    return (session_setting(session, _TIME_ZONE) or "").removeprefix("Etc/") or None


def refuse_other_spelling(
    output: object,
    keys: Sequence[str],
    earlier: State,
    later: State,
    staying: Callable[[], Iterable[str]],
    written: Iterable[str],
) -> None:
    """Refuse a change that would put a partition beside its old folder, as day=1.0 beside day=1."""
    for at, key in enumerate(keys):
        old, new = earlier.get("columns", later["columns"]).get(key), later["columns"].get(key)
        if old == new or not staying():
            continue
        if old is None or new is None:
            raise PrepError(
                f"The folders of {output} spell the column {key!r} in another letter case, so "
                "their rows would not be replaced. Rename the column, or write somewhere else."
            )
        values = {x.split("/")[at].partition("=")[2] for x in (*staying(), *written) if "=" in x}
        if not _are_spelled_alike({old, new}, values):
            raise PrepError(
                f"The partition column {key!r} is {old} in {output}, and {new} in this run. Spark "
                "would name its folders differently, so the old rows would stay beside the new. "
                f"Make it {old} with input.types or input.derive, or write somewhere else."
            )
    zones = earlier.get("time_zone"), later.get("time_zone")
    if all(zones) and zones[0] != zones[1] and staying():
        raise PrepError(
            f"The folders of {output} are named by the time in {zones[0]}, and this run would name "
            f"them by that in {zones[1]}. Set spark: {_TIME_ZONE} to {zones[0]}."
        )


def _are_spelled_alike(types: set[str], values: Iterable[str]) -> bool:
    """Whether both types give the same names. Text does if each value has the other's spelling."""
    spelling, *others = {_SPELLINGS.get(dtype) for dtype in types - {"string"}}
    if spelling is None or others:
        return False
    return all(re.fullmatch(f"{spelling}|__HIVE_DEFAULT_PARTITION__", value) for value in values)
