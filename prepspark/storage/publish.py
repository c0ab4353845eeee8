"""Replaces several outputs together, or not at all.

Each is written beside its target. A journal then lists the renames that put them in place: every
old one moves away before any new one moves in, so a reader never sees old beside new. Deleting
the journal commits. Whoever finds a journal that nobody is working on undoes its renames.
"""

from __future__ import annotations

import json
import logging
import os
import re
import secrets
import socket
import time
import zlib
from collections.abc import Callable
from types import TracebackType
from typing import Any, NamedTuple

from prepspark.storage.catalog import TABLE, Catalog
from prepspark.storage.storage import Storage, locate

log = logging.getLogger("prepspark")

# A run on another machine cannot be asked whether it lives. Renames take seconds, writes days.
_RENAMING_SECONDS = 30
_WRITING_SECONDS = 7 * 24 * 3600
_HOST = f"{zlib.crc32(socket.gethostname().encode()):08x}"


class Place(NamedTuple):
    storage: Storage
    path: str

    @classmethod
    def of(cls, path: str, session: Any) -> Place:
        return (
            cls(Catalog(session), path) if path.startswith(TABLE) else cls(*locate(path, session))
        )

    @property
    def address(self) -> str:
        """What `of` takes to find this place again, whatever the default file system."""
        return self.path if self.path.startswith(TABLE) else self.storage.for_spark(self.path)

    def work(self, run: str, part: str) -> str:
        return self.storage.work_path(self.path, run, part)


class Publication:
    """Stage outputs inside `with`. They appear on leaving it, unless by an error."""

    def __init__(self, session: Any) -> None:
        self._session = session
        self._run = f"{int(time.time())}_{_HOST}_{os.getpid()}_{secrets.token_hex(3)}"
        self._moves: dict[Place, list[tuple[str, str]]] = {}
        self._direct_writes: list[Callable[[], None]] = []

    def staging(self, target: Place) -> str:
        """Where to write what will replace `target`, or parts of it."""
        self._moves.setdefault(target, [])
        return target.work(self._run, "new")

    def move(self, target: Place, part: str = "") -> None:
        """Publish the staged target, or only the file or folder `part` inside it."""
        suffix = f"/{part}" if part else ""
        self._moves[target].append((self.staging(target) + suffix, target.path + suffix))

    def write_directly(self, write: Callable[[], None]) -> None:
        """For a target that cannot be staged: write it once all the others are."""
        self._direct_writes.append(write)

    def __enter__(self) -> Publication:
        return self

    def __exit__(
        self, kind: type | None, error: BaseException | None, trace: TracebackType | None
    ) -> None:
        try:
            if error is None:
                for write in self._direct_writes:
                    write()
                self._commit()
        finally:
            for target in self._moves:
                _undo(target, self._run, self._session)
            for target in self._moves:
                target.storage.delete_work(target.path, self._run)

    def _commit(self) -> None:
        if not self._moves:
            return
        journal = [[target.address, moves] for target, moves in self._moves.items()]
        first = next(iter(self._moves))
        for target in reversed(self._moves):  # the first target's copy is the one that counts
            target.storage.write(target.work(self._run, "journal"), json.dumps(journal).encode())
        for target, moves in self._moves.items():
            for at, (_, destination) in enumerate(moves):
                if target.storage.exists(destination):
                    target.storage.rename(destination, target.work(self._run, f"old/{at}"))
        for target, moves in self._moves.items():
            for staged, destination in moves:
                target.storage.rename(staged, destination)
        first.storage.delete(first.work(self._run, "journal"))


def recover(target: Place, session: Any, tidy: bool = True) -> None:
    """Restore what a killed run left half replaced. With `tidy`, also delete its staged files."""
    if not target.storage.renames:
        return
    for run in target.storage.runs_at(target.path):
        if not re.fullmatch(r"\d+_\w+_\d+_\w+", run):
            continue
        started, host, process, _ = run.split("_")
        is_dead = host == _HOST and not _is_running(int(process))
        deadline = time.monotonic() + _RENAMING_SECONDS
        while not is_dead and _journal(target, run, session) and time.monotonic() < deadline:
            time.sleep(0.5)
        restored = _undo(target, run, session)
        for each in restored:
            log.info("Restored %s after a run that did not finish.", each.path)
        if restored or (tidy and (is_dead or time.time() - int(started) > _WRITING_SECONDS)):
            for each in restored or [target]:
                each.storage.delete_work(each.path, run)


def _is_running(process: int) -> bool:
    if os.name != "posix":
        return True
    try:
        os.kill(process, 0)
    except ProcessLookupError:
        return False
    except PermissionError:
        pass
    return True


def _journal(target: Place, run: str, session: Any) -> list[tuple[Place, list[list[str]]]]:
    """The renames of a run that began them and did not commit."""

    def read(place: Place) -> list[Any]:
        path = place.work(run, "journal")
        try:
            return json.loads(place.storage.read(path)) if place.storage.exists(path) else []
        except (ValueError, FileNotFoundError):  # cut short before any rename, or just committed
            return []

    copy = read(target)
    entries = read(Place.of(copy[0][0], session)) if copy else []
    return [(Place.of(address, session), moves) for address, moves in entries]


def _undo(target: Place, run: str, session: Any) -> list[Place]:
    """Reverse a run's renames. This too can be killed and done again."""
    journal = _journal(target, run, session)
    for place, moves in journal:
        for staged, destination in moves:
            if not place.storage.exists(staged) and place.storage.exists(destination):
                place.storage.rename(destination, staged)
    for place, moves in journal:
        for at, (_, destination) in enumerate(moves):
            old = place.work(run, f"old/{at}")
            if place.storage.exists(old) and not place.storage.exists(destination):
                place.storage.rename(old, destination)
    for place, _ in journal[:1]:
        place.storage.delete(place.work(run, "journal"))
    return [place for place, _ in journal]
