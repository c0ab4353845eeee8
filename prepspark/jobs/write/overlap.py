"""Refuses a job that would write into its own input, or one of its results into another."""

from __future__ import annotations

import re
import socket
from collections.abc import Mapping, Sequence
from contextlib import suppress
from itertools import combinations
from typing import Any
from urllib.parse import unquote

from prepspark.errors import PrepError
from prepspark.jobs.config.settings import Input, Location, Output
from prepspark.jobs.failures import about
from prepspark.storage.locate import fits, is_glob, locate_to_compare, locate_to_read, matching
from prepspark.storage.place import Place

_NEVER = "Write somewhere else: a job never replaces or adds to its own input."
_USUAL_PORTS = {"postgresql": "5432", "mysql": "3306", "mariadb": "3306", "sqlserver": "1433"}


def refuse_overlap(
    session: Any,
    source: Input,
    written: Sequence[tuple[str, Place]],
    also_read: Mapping[str, Place],
) -> None:
    """`written` and `also_read` give each place with the name of its setting, for messages."""
    targets = [(setting, place.identity()) for setting, place in written]
    others = [(setting, place.identity()) for setting, place in also_read.items()]
    for (setting, path), (other_setting, other) in combinations([*targets, *others], 2):
        if _nested(path, other):
            raise PrepError(
                f"{setting} and {other_setting} overlap, at {path} and {other}. Give each a place "
                "of its own."
            )
    inputs = {place.identity() for place in _places_of(session, source)}
    for setting, path in targets:
        if any(_nested(path, each) for each in inputs):
            raise PrepError(f"{setting} ({path}) overlaps the input ({source.name}). {_NEVER}")


def _places_of(session: Any, source: Input) -> list[Place]:
    if source.path:
        found = matching(locate_to_read(source.path, session))
        # The last part of a local glob is expanded too, since it may match a symbolic link.
        local = (x for x in found if x.path.startswith("/") and is_glob(x.name))
        return found + [x.parent / n for x in local for n in x.parent.children() if fits(n, x.name)]
    if not source.table:
        return []
    with about("input"):
        files = session.table(source.table).inputFiles()  # for a view, the files of its tables
    # Strip the partition folders from each path, since there can be very many.
    folders = {re.sub(r"(/[^/]*=[^/]*)*/[^/]*$", "", unquote(uri)) for uri in files}
    return [locate_to_compare(folder, session) for folder in folders]


def _nested(path: str, glob: str) -> bool:
    """Whether the two are the same place, or one lies inside the other."""
    pairs = zip(path.rstrip("/").split("/"), glob.rstrip("/").split("/"), strict=False)
    return all(fits(name, pattern) for name, pattern in pairs)


def refuse_same_table(session: Any, source: Input, output: Output, tables: Sequence[str]) -> None:
    """Refuse an output table that is also the input. `tables` are the output's catalog names."""
    if source.table:
        existing = [name for name in tables if session.catalog.tableExists(name)]
        found = map(session.catalog.getTable, [source.table, *existing]) if existing else []
        names = [(x.catalog, x.namespace, x.name.lower()) for x in found]
        is_same = bool(names) and names[0] in names[1:]
    else:
        is_same = source.format == output.format == "jdbc" and _is_same_jdbc_table(source, output)
    if is_same:
        raise PrepError(f"The output's table overlaps the input ({source.name}). {_NEVER}")


def _is_same_jdbc_table(source: Location, output: Location) -> bool:
    read, written = source.lower_case_options(), output.lower_case_options()
    if _database(read.get("url", "")) != _database(written.get("url", "")):
        return False

    def plain(sql: str) -> str:
        return re.sub(r'["`\[\]]|\b(public|dbo)"?\]?\.', "", sql.lower())

    query = plain(read.get("query") or f"from {read.get('dbtable')}")
    table = re.escape(plain(written.get("dbtable", "")))
    return re.search(rf"\b(from|join)\s+{table}(?![\w.])", query) is not None


def _database(url: str) -> object:
    """The server and the database of a JDBC URL, however the host is named."""
    found = re.match(r"jdbc:(\w+)://([^:/;?]+):?(\d*)/?([^?;]*)", url)
    if found is None:
        return url
    kind, host, port, name = found.groups()
    with suppress(OSError):
        host = socket.gethostbyname(host)
    named = re.search(r";database(?:name)?=([^;]*)", url, re.IGNORECASE)
    return host, port or _USUAL_PORTS.get(kind), named[1] if named else name
