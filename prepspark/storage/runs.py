"""Takes one attempt to write an output from its staging to the decision of its commit."""

from __future__ import annotations

import itertools
import json
import random
import re
import secrets
import time
from collections.abc import Callable, Collection, Iterable
from contextlib import suppress
from dataclasses import asdict
from typing import TypeVar

from prepspark.errors import PrepError
from prepspark.storage.commit import BEGUN, COMMIT, OLD, PLAN, Commits, Plan, begun_mark
from prepspark.storage.place import Place, StorageError
from prepspark.storage.records import read_record
from prepspark.storage.rights import require_rights

T = TypeVar("T")

_CLAIM = ".claim"
# This file in a run's folder lists the partitions that other jobs replaced after it staged them.
_REWRITTEN = "_rewritten"
_RUN = re.compile(rf"(_?[0-9a-f]+-[0-9a-f]+)(\{BEGUN})?")
_FIRST_PAUSE_SECONDS, _LONGEST_PAUSE_SECONDS = 0.05, 10.0


class Run:
    """One attempt, with a staging folder of its own. A run and its retries share their `key`."""

    def __init__(self, commits: Commits, key: str) -> None:
        self._commits, self._key = commits, key
        self.name = f"{key}-{secrets.token_hex(6)}"
        self.folder = commits.records / f"_{self.name}"
        self._begun = begun_mark(self.folder)
        self._claim = commits.records / f"_{self.name}{_CLAIM}"
        self._staged_files: list[Place] = []

    def __enter__(self) -> Run:
        records = self._commits.records
        folders = [] if records.system.is_object_store else [records, *records.parents]
        self._created = list(itertools.takewhile(lambda each: not each.kind(), folders))
        self._others_at_start = {work: _partition_files(work) for work in self._others()}
        self._begun.write(b"")
        return self

    def __exit__(self, kind: type | None, *details: object) -> None:
        """After a failure, delete what the run staged, unless a decided commit needs it."""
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
        """Have the commit replace one file, such as the model. Readers find the old or the new."""
        address = self._commits.address
        plan.leftovers += map(address, [*place.staged(), *outdated])
        self._staged_files.append(place.stage(data))
        plan.swaps.append((address(self._staged_files[-1]), address(place)))

    def record(self, plan: Plan, place: Place, record: object) -> None:
        """Add one of the output's own records to the plan."""
        staged = self.folder / f"_record-{len(plan.swaps)}"
        staged.write(json.dumps(record).encode())
        place.parent.make_folder()
        plan.swaps.append((self._commits.address(staged), self._commits.address(place)))

    def overtake(self, plan: Plan, is_whole: bool, replaced: Collection[str]) -> None:
        """Have the commit cancel the runs that it supersedes, and delete their staged files.

        Those are this run's earlier attempts, runs that are cancelled already, and runs whose rows
        it replaces. With `is_whole` it replaces every run's rows, and otherwise those in the
        `replaced` partitions. A cancelled run that is still alive will fail.
        """
        for work in self._others():
            is_attempt = work.name.removeprefix("_").startswith(self._key)
            is_needless = is_whole or is_attempt or not begun_mark(work).kind()
            if is_needless or self._rewrites_the_rest(work, replaced):
                plan.overtaken.append(self._commits.address(work))

    def _rewrites_the_rest(self, work: Place, replaced: Collection[str]) -> bool:
        """Whether every partition that another run staged is replaced, by this or earlier jobs.

        If only some are, this records them in that run's folder, for the next job to add to.
        """
        files = self._others_at_start.get(work, [])
        staged = set(map(_partition_of, files))
        # A run that has staged more files since this one began is alive, and may stage others.
        if staged.isdisjoint(replaced) or files != _partition_files(work):
            return False
        with suppress(StorageError):  # the folder may be another user's
            rewritten = {*(read_record(work / _REWRITTEN) or ()), *staged.intersection(replaced)}
            if staged <= rewritten:
                return True
            (work / _REWRITTEN).put(json.dumps(dict.fromkeys(rewritten)).encode())
        return False

    def _others(self) -> list[Place]:
        """The folders of the other runs that have begun, and have not cleaned up."""
        records = self._commits.records
        names = {found[1] for found in map(_RUN.fullmatch, records.children()) if found}
        return [records / name for name in sorted(names - {self.folder.name})]

    def require_wanted(self) -> None:
        """Fail if another job's commit has cancelled this run."""
        if not self._begun.kind():
            raise PrepError(
                f"Another job wrote the same data to {self._commits.home} while this one ran, and "
                "its result stands. Run this job again if it should replace that."
            )

    def commit(self, make_plan: Callable[[], tuple[Plan, T]]) -> T:
        """Plan the commit and carry it out. If another run commits in between, plan again.

        `make_plan` returns a plan, and the value that this method returns once the plan is done.
        """
        pause = _FIRST_PAUSE_SECONDS
        while True:
            try:
                decided = self._decide(make_plan)
            except StorageError:
                self.require_wanted()  # being cancelled is the likelier cause of missing files
                raise
            if decided:
                plan, result = decided
                self._commits.carry_out(self.folder, plan)
                return result
            pause = min(2 * pause, _LONGEST_PAUSE_SECONDS)
            time.sleep(random.uniform(0, pause))

    def _decide(self, make_plan: Callable[[], tuple[Plan, T]]) -> tuple[Plan, T] | None:
        """Make a plan and decide its commit. Returns None if another run came in between.

        A run writes a claim file, deletes all other claims, plans, and then renames its claim to
        `<run>.commit`. So if two runs plan at once, at least one finds its claim gone. Unlike a
        lock, the claim of a killed run blocks nobody.
        """
        records = self._commits.records
        # The claim is written elsewhere first: on HDFS, a write fails if another run deletes the
        # file.
        draft = self.folder / _CLAIM
        draft.write(b"\n")  # a Connect server would not list an empty file
        draft.move(self._claim)
        for name in records.children():
            if name.endswith(_CLAIM) and name != self._claim.name:
                (records / name).delete()
        self._commits.finish()
        self.require_wanted()
        try:
            plan, result = make_plan()
            plan.home = self._commits.home.identity()
            require_rights(self._commits, plan, self.folder)
            (self.folder / OLD).make_folder()
            for at in range(len(plan.roots)):
                (self.folder / f"success-{at}").write(b"")
            (self.folder / PLAN).write(json.dumps(asdict(plan)).encode())
        except PrepError:
            if self._claim.kind():
                raise
            return None
        return (plan, result) if self._claim.move(records / f"{self.name}{COMMIT}") else None


def _partition_files(work: Place) -> list[str]:
    """The files that a run has staged for partitions, as far as this user may list them."""
    with suppress(StorageError):
        return list(filter(_partition_of, work.files()))
    return []


def _partition_of(file: str) -> str:
    return "/".join(folder for folder in file.split("/")[:-1] if "=" in folder)
