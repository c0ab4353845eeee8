"""Puts staged files in the place of older ones, in a way that anyone can finish.

A run stages its files under `_prepspark/<run>/`, inside the output. Its plan names every file
that goes and every file that comes. One rename, of `<run>.claim` to `<run>.commit`, decides that
the plan will be carried out. From then on it only goes forward.

No run can tell whether another still lives, so any step may be repeated, by anyone, at any later
time. Each is harmless then: data files have names that are never used again, and whatever has a
fixed name arrives by moving a staged file, which can happen only once.
"""

from __future__ import annotations

import itertools
import json
import logging
import random
import re
import secrets
import time
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import asdict, dataclass, field
from typing import Any, TypeVar

from prepspark.errors import PrepError, listed
from prepspark.storage.locate import locate
from prepspark.storage.place import Place, StorageError

log = logging.getLogger("prepspark")

T = TypeVar("T")

RECORDS, SUCCESS = "_prepspark", "_SUCCESS"
_BEGUN, _CLAIM, _COMMIT = ".begun", ".claim", ".commit"
_PLAN, _OLD = "plan.json", "old"
_COPIES_AT_ONCE = 8  # of folders, and of the files in each
_LONGEST_PAUSE_SECONDS = 10


@dataclass
class Change:
    """What happens to the files that lie directly in one folder."""

    folder: str
    staged: str
    goes: list[str]
    comes: list[str]
    moves_whole: bool  # whether to try one rename first, so that readers see all or nothing


@dataclass
class Plan:
    """Paths are relative to the output where they lie in it, so a copy finishes on its own."""

    changes: list[Change] = field(default_factory=list)
    swaps: list[tuple[str, str]] = field(default_factory=list)  # a staged file, and its place
    roots: list[str] = field(default_factory=list)  # the folders that get a _SUCCESS
    leftovers: list[str] = field(default_factory=list)  # deleted last


class Commits:
    """The commits to one output, which take turns. `announce` tells a catalog of each."""

    def __init__(self, home: Place, session: Any, announce: Callable[[], None] = lambda: None):
        self.home, self.records = home, home / RECORDS
        self._session, self._announce = session, announce
        self._elsewhere: dict[str, Place] = {}

    def address(self, place: Place) -> str:
        inside = self.home.path.rstrip("/") + "/"
        if f"{place.path}/".startswith(inside):
            return f"./{place.path[len(inside) :]}"
        self._elsewhere[place.uri] = place
        return place.uri

    def _place(self, address: str) -> Place:
        if address.startswith("./"):
            return self.home / address[2:]
        return self._elsewhere.get(address) or locate(address, self._session)

    def unfinished(self) -> list[str]:
        return [x.removesuffix(_COMMIT) for x in self.records.children() if x.endswith(_COMMIT)]

    def finish(self) -> None:
        """Carry out any commit that is decided and not yet done."""
        for run in self.unfinished():
            if data := (self.records / run / _PLAN).read():
                log.info("Finishing an earlier commit to %s.", self.home)
                plan = Plan(**json.loads(data))
                plan.changes = [Change(**change) for change in plan.changes]  # type: ignore[arg-type]
                self.carry_out(run, plan)
            else:
                self._refuse_if_unfinished(run, [_PLAN])

    def carry_out(self, run: str, plan: Plan) -> None:
        work, roots = self.records / run, list(map(self._place, plan.roots))
        for root in roots:
            (root / SUCCESS).delete()
        asides = {change.folder: work / _OLD / str(at) for at, change in enumerate(plan.changes)}
        self._each(lambda change: self._remove_old(change, asides[change.folder]), plan.changes)
        # No folder can be moved in here from now on, so a late run cannot take away a new one.
        (work / _OLD).delete()
        for staged, place in plan.swaps:
            self._place(staged).replace(self._place(place))
        self._each(lambda x: self._refuse_if_unfinished(run, self._add_new(x)), plan.changes)
        self._announce()
        for at, root in enumerate(roots):
            root.make_folder()
            is_late = not (work / f"success-{at}").move(root / SUCCESS)
            if is_late and set(self.unfinished()) <= {run}:
                (root / SUCCESS).write(b"")  # it may have deleted the one that another run put
        for address in plan.leftovers:
            self._place(address).delete()
        (self.records / f"{run}{_COMMIT}").delete()
        work.delete()
        (self.records / f"{run}{_BEGUN}").delete()

    def _remove_old(self, change: Change, aside: Place) -> None:
        if not change.goes:
            return
        folder = self._place(change.folder)
        if change.moves_whole and set(folder.children()) <= set(change.goes):
            folder.try_to_move_folder(aside)
        self._each(
            lambda name: (folder / name).delete(), sorted({*change.goes} & {*folder.children()})
        )
        if not change.comes and folder != self.home:
            folder.delete_if_empty()

    def _add_new(self, change: Change) -> list[str]:
        """Returns the files that are neither staged nor in place."""
        if not change.comes:
            return []
        folder, staged = self._place(change.folder), self._place(change.staged)
        if change.moves_whole:
            folder.parent.make_folder()
            staged.try_to_move_folder(folder)
        if waiting := sorted({*change.comes} & {*staged.children()}):
            folder.make_folder()
            self._each(lambda name: (staged / name).move(folder / name), waiting)
        return sorted({*change.comes} - {*folder.children()})

    def _each(self, action: Callable[[T], object], items: Sequence[T]) -> None:
        if self.home.system.is_object_store and len(items) > 1:
            with ThreadPoolExecutor(_COPIES_AT_ONCE) as pool:
                list(pool.map(action, items))
        else:
            for item in items:
                action(item)

    def _refuse_if_unfinished(self, run: str, lost: list[str]) -> None:
        """Files are rightly absent if the commit is done, and a later one has replaced them."""
        if lost and run in self.unfinished():
            raise PrepError(
                f"The commit to {self.home} cannot be finished, since something has deleted its "
                f"staged {listed(lost, 3)}. Delete {self.records / run}{_COMMIT}, and run the job "
                "that wrote it again."
            )


class Run:
    """One attempt to write an output. Runs of one config on one input share their `key`."""

    def __init__(self, commits: Commits, key: str) -> None:
        self._commits, self._key = commits, key
        self.name = f"{key}-{secrets.token_hex(6)}"
        self.folder = commits.records / self.name
        self._begun = commits.records / f"{self.name}{_BEGUN}"
        self._claim = commits.records / f"{self.name}{_CLAIM}"
        self._staged_files: list[Place] = []

    def __enter__(self) -> Run:
        records = self._commits.records
        folders = [] if records.system.is_object_store else [records, *records.parents]
        self._created = list(itertools.takewhile(lambda each: not each.kind(), folders))
        self._begun.write(b"")
        return self

    def __exit__(self, kind: type | None, *details: object) -> None:
        """After a failure, leave no trace; unless the commit is decided, and needs the files."""
        if kind is None:
            return
        with suppress(StorageError):
            self._claim.delete()
            if self.name not in self._commits.unfinished():
                for place in [self.folder, *self._staged_files, self._begun]:
                    place.delete()
                for folder in self._created:
                    folder.delete_if_empty()

    def swap(self, plan: Plan, place: Place, data: bytes, outdated: Iterable[Place] = ()) -> None:
        """Add a single file to the plan, such as the model. It is never absent in between."""
        address = self._commits.address
        plan.leftovers += map(address, [*place.staged(), *outdated])
        self._staged_files.append(place.stage(data))
        plan.swaps.append((address(self._staged_files[-1]), address(place)))

    def earlier_runs(self, of_any_config: bool) -> list[Place]:
        """The work of runs that this one makes needless. One that still lives will fail."""
        key = r"\w+" if of_any_config else self._key
        pattern, records = re.compile(rf"{key}-\w+(\{_BEGUN})?"), self._commits.records
        names = filter(pattern.fullmatch, records.children())
        return [records / name for name in names if not name.startswith(self.name)]

    def require_wanted(self) -> None:
        if not self._begun.kind():
            raise PrepError(
                f"Another job wrote the same data to {self._commits.home} while this one ran, and "
                "its result stands. Run this job again if it should replace that."
            )

    def commit(self, make_plan: Callable[[], Plan]) -> None:
        """`make_plan` sees the output as the commit will find it, or is called again."""
        for attempt in itertools.count():
            try:
                plan = self._decide(make_plan)
            except StorageError:
                self.require_wanted()  # the likelier cause, if its files have gone
                raise
            if plan:
                self._commits.carry_out(self.name, plan)
                return
            time.sleep(random.uniform(0, min(0.1 * 2**attempt, _LONGEST_PAUSE_SECONDS)))

    def _decide(self, make_plan: Callable[[], Plan]) -> Plan | None:
        """None if another run came between.

        A run puts its claim, and then deletes all others. So of two that plan at the same time,
        one finds its claim gone. There is no lock that a killed run could leave behind.
        """
        records = self._commits.records
        # Moved in once written: on HDFS, a write fails if another run deletes the file meanwhile.
        draft = self.folder / _CLAIM
        draft.write(self.name.encode())  # a Connect server would not list an empty file
        draft.move(self._claim)
        for name in records.children():
            if name.endswith(_CLAIM) and name != self._claim.name:
                (records / name).delete()
        self._commits.finish()
        self.require_wanted()
        try:
            plan = make_plan()
            (self.folder / _OLD).make_folder()
            for at in range(len(plan.roots)):
                (self.folder / f"success-{at}").write(b"")
            (self.folder / _PLAN).write(json.dumps(asdict(plan)).encode())
        except PrepError:
            if self._claim.kind():
                raise
            return None
        return plan if self._claim.move(records / f"{self.name}{_COMMIT}") else None
