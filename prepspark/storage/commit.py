"""Replaces an output's files with staged ones, in a commit that any later job can finish.

A run stages its files under `_prepspark/_<run>/`, inside the output, and writes a plan that names
every file to delete and to add. One rename then creates `<run>.commit`. From that moment the commit
is decided: it may be interrupted, but it is never rolled back.

No job can tell a dead job from a stalled one, so every step must be idempotent. To that end, a data
file's name is never reused, and a file with a fixed name arrives by moving a staged file, which can
succeed only once.

Spark's `out/*` would read the files in `_prepspark/` as data, so their names start with an
underscore. The exception is `<run>.commit`, which a Spark Connect server must be able to list.
"""

from __future__ import annotations

import logging
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field, replace
from typing import Any

from prepspark.errors import PrepError, listed
from prepspark.storage.locate import locate, locate_to_compare
from prepspark.storage.place import Place, StorageError
from prepspark.storage.records import read_record

log = logging.getLogger("prepspark")


RECORDS, SUCCESS = "_prepspark", "_SUCCESS"
BEGUN, COMMIT, PLAN, OLD = ".begun", ".commit", "plan.json", "old"


@dataclass
class Change:
    """The files that a commit deletes from one folder (`goes`) and moves into it (`comes`)."""

    folder: str
    staged: str
    goes: list[str]
    comes: list[str]
    moves_whole: bool  # whether to try renaming the whole folder, which readers see atomically
    suffix: str = ""  # ends each staged file's name, so that a search for *.parquet skips it


@dataclass
class Plan:
    """All that a commit does. Paths inside the output are relative, so a copy can finish it too."""

    changes: list[Change] = field(default_factory=list)
    swaps: list[tuple[str, str]] = field(default_factory=list)  # a staged file and its target
    roots: list[str] = field(default_factory=list)  # the folders that get a _SUCCESS
    former_roots: list[str] = field(default_factory=list)  # the folders that lose their _SUCCESS
    leftovers: list[str] = field(default_factory=list)  # deleted last
    overtaken: list[str] = field(default_factory=list)  # the staging folders of superseded runs
    home: str = ""  # the output's `Place.identity`, by which a copy of the output is recognised


class Commits:
    """Carries out the commits to one output folder, `home`.

    `announce` is called once a commit's files are in place, to update a catalog. `own_places`
    returns the places that this job may write even outside `home`, such as its model's folder.
    """

    def __init__(
        self,
        home: Place,
        session: Any,
        announce: Callable[[], None] = lambda: None,
        own_places: Callable[[], Iterable[Place]] = tuple,
    ):
        self.home, self.records = home, home / RECORDS
        self._session, self._announce, self._own_places = session, announce, own_places
        self._elsewhere: dict[str, Place] = {}

    def address(self, place: Place) -> str:
        """How a plan names a place: relative to the output if it is inside, and else by URI."""
        inside = self.home.path.rstrip("/") + "/"
        if f"{place.path}/".startswith(inside):
            return f"./{place.path[len(inside) :]}"
        self._elsewhere[place.uri] = place
        return place.uri

    def place(self, address: str) -> Place:
        if address.startswith("./"):
            return self.home / address[2:]
        return self._elsewhere.get(address) or locate(address, self._session)

    def unfinished(self) -> list[str]:
        return [x.removesuffix(COMMIT) for x in self.records.children() if x.endswith(COMMIT)]

    def finish(self) -> None:
        """Carry out any commit that is decided and not yet done."""
        for run in self.unfinished():
            # Version 0.2 put no underscore before a run's folder.
            for work in (self.records / f"_{run}", self.records / run):
                if recorded := read_record(work / PLAN):
                    log.info("Finishing an earlier commit to %s.", self.home)
                    changes = [Change(**change) for change in recorded.pop("changes")]
                    self.carry_out(work, self._own_part(Plan(changes, **recorded)))
                    break
            else:
                self._refuse_if_unfinished(run, [PLAN])

    def _own_part(self, plan: Plan) -> Plan:
        """The plan without the original output's other places, if `home` is a copy of it."""
        if plan.home == self.home.identity():
            return plan
        own = tuple(f"{place.identity()}/" for place in self._own_places())

        def is_own(address: str) -> bool:
            if address.startswith("./"):
                return True
            return f"{locate_to_compare(address, self._session).identity()}/".startswith(own)

        if tables := [root for root in plan.roots if not is_own(root)]:
            raise PrepError(
                f"{self.home} has an unfinished commit that also changes {listed(tables)}. Run the "
                "job that wrote them again. If this is a copy, make it anew after that."
            )
        if skipped := [place for _, place in plan.swaps if not is_own(place)]:
            log.warning(
                "%s may be a copy of the output that the commit was for, so %s stays as it is.",
                self.home,
                listed(skipped),
            )
        swaps = [(staged, place) for staged, place in plan.swaps if is_own(place)]
        return replace(plan, swaps=swaps, leftovers=list(filter(is_own, plan.leftovers)))

    def carry_out(self, work: Place, plan: Plan) -> None:
        """Do every step of a decided plan. `work` is the staging folder of the run that made it."""
        run, roots = work.name.removeprefix("_"), list(map(self.place, plan.roots))
        for root in roots:
            (root / SUCCESS).delete()
        for root in map(self.place, plan.former_roots):
            if run in self.unfinished():  # otherwise the marker may be a later commit's
                (root / SUCCESS).delete()
        asides = {change.folder: work / OLD / str(at) for at, change in enumerate(plan.changes)}
        self.home.each(lambda change: self._remove_old(change, asides[change.folder]), plan.changes)
        # The old partitions were moved into this holding folder. Once it is deleted, a stalled run
        # that wakes later cannot move the new partitions into it.
        (work / OLD).delete()
        for staged, place in plan.swaps:
            self.place(staged).replace(self.place(place))
        self.home.each(lambda x: self._refuse_if_unfinished(run, self._add_new(x)), plan.changes)
        self._announce()
        for at, root in enumerate(roots):
            root.make_folder()
            is_late = not (work / f"success-{at}").move(root / SUCCESS)
            if is_late and set(self.unfinished()) <= {run}:
                # Another job finished this commit first, and this one may have deleted its marker.
                (root / SUCCESS).write(b"")
        for address in plan.leftovers:
            self.place(address).delete()
        for address in plan.overtaken:
            _dismiss(self.place(address))
        (self.records / f"{run}{COMMIT}").delete()
        work.delete()
        begun_mark(work).delete()

    def _remove_old(self, change: Change, aside: Place) -> None:
        folder = self.place(change.folder)
        if change.goes:
            if change.moves_whole and set(folder.children()) <= set(change.goes):
                folder.try_to_move_folder(aside)
            present = sorted({*change.goes} & {*folder.children()})
            self.home.each(lambda name: (folder / name).delete(), present)
        if not change.comes and folder != self.home:
            folder.delete_if_empty()

    def _add_new(self, change: Change) -> list[str]:
        """Move the staged files in. Returns the names that are neither staged nor in place."""
        if not change.comes:
            return []
        folder, staged = self.place(change.folder), self.place(change.staged)
        suffix = change.suffix
        if change.moves_whole:
            for name in change.comes if suffix else ():
                (staged / f"{name}{suffix}").move(staged / name)
            suffix = ""
            folder.parent.make_folder()
            staged.try_to_move_folder(folder)
        present = set(staged.children())
        if waiting := sorted(name for name in change.comes if name + suffix in present):
            folder.make_folder()
            self.home.each(lambda name: (staged / f"{name}{suffix}").move(folder / name), waiting)
        return sorted({*change.comes} - {*folder.children()})

    def _refuse_if_unfinished(self, run: str, lost: list[str]) -> None:
        """Lost files are an error unless the commit is done, as a later one may replace them."""
        if lost and run in self.unfinished():
            raise PrepError(
                f"The commit to {self.home} cannot be finished, since something has deleted its "
                f"staged {listed(lost, 3)}. Delete {self.records / run}{COMMIT}, and run the job "
                "that wrote it again."
            )


def begun_mark(work: Place) -> Place:
    """The file beside a run's staging folder. Another job cancels the run by deleting it."""
    return work.parent / f"{work.name}{BEGUN}"


def _dismiss(work: Place) -> None:
    begun_mark(work).delete()
    try:
        work.delete()
    except StorageError as error:  # another user's files must not hold up this commit
        log.warning("The staged files of an earlier run are left. %s", error)
