"""Refuses a job that would write into its own input, or one of its results into another."""

from __future__ import annotations

import re
from collections.abc import Mapping
from fnmatch import fnmatchcase
from itertools import combinations
from typing import Any
from urllib.parse import unquote

from prepspark.errors import PrepError
from prepspark.jobs.config.settings import Input
from prepspark.jobs.failures import about
from prepspark.storage.catalog import TABLE
from prepspark.storage.publish import Place
from prepspark.storage.storage import locate


def refuse_overlap(
    session: Any,
    settings: Input,
    targets: Mapping[str, Place],
    also_read: Mapping[str, Place] | None = None,
) -> None:
    for (name, place), (other_name, other) in combinations(
        {**targets, **(also_read or {})}.items(), 2
    ):
        if _nested(place.path, other.path):
            raise PrepError(
                f"{name} and {other_name} overlap, at {place.path} and {other.path}. Give each a "
                "place of its own."
            )
    with about("input"):
        folders = _folders_of(session, settings.table) if settings.table else set()
    source = locate(settings.path, session)[1] if settings.path else None
    for name, place in targets.items():
        if place.path.startswith(TABLE):
            table = place.storage.for_spark(place.path)
            overlaps = place.storage.exists(place.path) and (
                _is_same_table(session, table, settings.table)
                or any(
                    folder in folders or (source and _nested(folder, source, is_glob=True))
                    for folder in _folders_of(session, table)
                )
            )
        elif source:
            overlaps = _nested(place.path, source, is_glob=True)
        else:
            overlaps = any(_nested(place.path, folder) for folder in folders)
        if overlaps:
            raise PrepError(
                f"{name} ({place.path.removeprefix(TABLE)}) overlaps the input ({settings.name}). "
                "Write somewhere else: a job never replaces or adds to its own input."
            )


def _folders_of(session: Any, table: str) -> set[str]:
    """Those that a table or a view reads."""
    files = (re.sub("^file:/+", "/", unquote(uri)) for uri in session.table(table).inputFiles())
    return {file.rpartition("/")[0] for file in files}


def _nested(path: str, other: str, is_glob: bool = False) -> bool:
    """Whether either path is, or lies in, the other."""
    pairs = zip(path.rstrip("/").split("/"), other.rstrip("/").split("/"), strict=False)
    return all(
        own == theirs or (is_glob and fnmatchcase(own, re.sub(r"\{.*\}", "*", theirs)))
        for own, theirs in pairs
    )


def _is_same_table(session: Any, name: str, other: str | None) -> bool:
    if other is None:
        return False
    tables = map(session.catalog.getTable, (name, other))
    return len({(t.catalog, tuple(t.namespace or ()), t.name.lower()) for t in tables}) == 1
