"""Receipts, which record each config's last append to a folder, so that a retry is idempotent.

A receipt's file is named by its config's key, so a job finds it without listing the others. A whole
overwrite deletes the folder of receipts, and later appends use a folder with a new name.
"""

from __future__ import annotations

import secrets
from collections.abc import Mapping
from typing import NamedTuple

from prepspark.jobs.write.folder_files import StagedFiles
from prepspark.storage.commit import Commits, Plan
from prepspark.storage.place import Place
from prepspark.storage.records import read_record
from prepspark.storage.runs import Run

_FOLDER = "_appends-"

Files = Mapping[str, Mapping[str, list[str]]]  # by part, and then by partition


class Receipt(NamedTuple):
    batch: str
    rows: Mapping[str, int]  # by part
    files: Files
    mark: str  # the name of a file that lies beside the receipt until the job has ended


def new_folder_name() -> str:
    return _FOLDER + secrets.token_hex(6)


def all_receipts(records: Place) -> list[Place]:
    return [records / name for name in records.children() if name.startswith(_FOLDER)]


class Receipts:
    """One config's receipts. `folder` is None while the output has had no append."""

    def __init__(
        self, commits: Commits, folder: str | None, key: str, roots: Mapping[str, Place]
    ) -> None:
        self._commits, self._key, self._roots = commits, key, roots
        self._folder = commits.records / folder if folder else None

    def _place(self, name: str) -> Place:
        assert self._folder is not None
        return self._folder / f"_{name}"

    def _recorded(self) -> Receipt | None:
        record = self._folder and read_record(self._place(self._key), Receipt._fields)
        return Receipt(*(record[name] for name in Receipt._fields)) if record else None

    def last(self) -> Receipt | None:
        """The receipt of the last append, if the output still has all of its files.

        If that job did not finish, one file is enough, since a retry would add those rows twice.
        """
        if (receipt := self._recorded()) is None:
            return None
        present = presence(receipt.files, self._roots)
        counts = any(present) and (all(present) or not self.is_finished(receipt))
        return receipt if counts else None

    def is_finished(self, receipt: Receipt) -> bool:
        return not self._place(receipt.mark).kind()

    def finish(self, receipt: Receipt) -> None:
        self._place(receipt.mark).delete()

    def add(self, run: Run, plan: Plan, batch: str, parts: Mapping[str, StagedFiles]) -> Receipt:
        """Have the commit put a new receipt in the place of the last."""
        if earlier := self._recorded():
            plan.leftovers.append(self._commits.address(self._place(earlier.mark)))
        rows = {name: sum(part.rows.values()) for name, part in parts.items()}
        files = {name: part.folders for name, part in parts.items()}
        receipt = Receipt(batch, rows, files, f"{run.name}.unfinished")
        run.record(plan, self._place(receipt.mark), {})
        run.record(plan, self._place(self._key), receipt._asdict())
        return receipt


def presence(files: Files, roots: Mapping[str, Place]) -> list[bool]:
    """Whether each data file still exists. Names are never reused, so its rows then do too."""
    found = []
    for part, folders in files.items():
        for folder, names in folders.items():
            present = set((roots[part] / folder).children() if part in roots else ())
            found += [name in present for name in names if not name.startswith(".")]
    return found
