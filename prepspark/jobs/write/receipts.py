"""What a folder remembers of each config's last append.

Each config has a file of its own, which is found by its name. So a job lists no others, however
many there are. A whole overwrite deletes them all, and later ones go into a folder of another name.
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
    """Those of one config. `folder` is None while the output has had no append."""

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
        """The last append, while the output holds its rows.

        One that did not end counts while any are left, since its retry would add those twice.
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
    """Whether each data file is still there. Names are never reused, so its rows are too."""
    found = []
    for part, folders in files.items():
        for folder, names in folders.items():
            present = set((roots[part] / folder).children() if part in roots else ())
            found += [name in present for name in names if not name.startswith(".")]
    return found
