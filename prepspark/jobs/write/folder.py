"""Stages a batch's files, and commits them to an output folder on any file system."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cache, partial
from typing import NamedTuple

from prepspark.jobs.write import csv_output, earlier_outputs, receipts
from prepspark.jobs.write.batch import Batch
from prepspark.jobs.write.destination import Written, short_hash
from prepspark.jobs.write.earlier_outputs import NOTES_ARROW_TYPES
from prepspark.jobs.write.folder_checks import CheckedFolder
from prepspark.jobs.write.folder_files import changes, own_files
from prepspark.jobs.write.folder_state import STATE, State
from prepspark.jobs.write.input_rows import column
from prepspark.jobs.write.row_counts import FileFormat, rows_held
from prepspark.jobs.write.staging import Staged, stage
from prepspark.storage.commit import SUCCESS, Plan
from prepspark.storage.java_names import require_readable
from prepspark.storage.place import Place
from prepspark.storage.runs import Run
from prepspark.storage.single_files import SingleFile


class _Outcome(NamedTuple):
    """The result of a commit, for use once its plan has been carried out."""

    written: dict[str, Written]
    finish: Callable[[], None] = lambda: None  # marks the append's receipt as finished


class Folder(CheckedFolder):
    def _format(self) -> FileFormat:
        options = (csv_output.OPTIONS if self.kind == "csv" else {}) | dict(self.settings.options)
        return FileFormat(self.kind, options, len(self.settings.partition_by))

    def publish(self, batch: Batch, files: Sequence[SingleFile]) -> dict[str, Written]:
        batch = self._as_written(batch)
        # Appends with different batch ids are not retries of each other, and may run at once.
        key = self.key if batch.batch_id is None else short_hash([self.key, batch.batch_id])
        with Run(self.commits, key) as run:
            written = self.commit(run, batch, cache(partial(self._stage, run, batch)), files)
        if not any(part.is_repeat for part in written.values()):
            return written
        if batch.batch_id is None:
            self.passes = 0
            return written
        # The earlier batch with this id may have had other rows, so the summary counts this run's.
        return {part: Written(rows.count(), is_repeat=True) for part, rows in batch.frames.items()}

    def _as_written(self, batch: Batch) -> Batch:
        if self.kind != "csv":
            return batch
        frames = csv_output.guarded(batch, self.settings).frames
        # CSV is read by position, so new files take the column order of the earlier ones.
        order = list(self.state().get("columns", ()))
        if not self._is_whole and set(order) == set(frames[self.parts[0]].columns):
            frames = {part: frame.select(*map(column, order)) for part, frame in frames.items()}
        return replace(batch, frames=frames)

    def _stage(self, run: Run, batch: Batch) -> Staged:
        replaces = self.settings.mode != "append" and not self._is_whole
        was_noted = not self._is_whole and self.state().get(NOTES_ARROW_TYPES)
        notes = bool(was_noted and self._state_of_rows())
        try:
            return stage(batch, run.folder, self._format(), replaces, notes)
        except Exception:
            run.require_wanted()  # being cancelled is the likelier cause of missing files
            raise

    def commit(
        self, run: Run, batch: Batch, staged: Callable[[], Staged], files: Sequence[SingleFile]
    ) -> dict[str, Written]:
        """Commit rows and `files`. `staged` writes the rows once, and only if they are new."""
        # Stage before planning. A run that plans slowly loses its claim, and must plan again.
        if self.settings.mode == "overwrite" or not self._repeated(batch, self._state_of_rows()):
            staged()
        outcome = run.commit(lambda: self._plan(run, batch, staged, files))
        outcome.finish()
        return outcome.written

    def _plan(
        self, run: Run, batch: Batch, staged: Callable[[], Staged], files: Sequence[SingleFile]
    ) -> tuple[Plan, _Outcome]:
        plan = Plan(roots=[self.commits.address(root) for root in self.roots.values()])
        state = self._state_of_rows()
        if receipt := self._repeated(batch, state):
            run.overtake(plan, is_whole=False, replaced=())
            written = {x: self.written(rows, is_held=True) for x, rows in receipt.rows.items()}
            outcome = _Outcome(written, partial(self._receipts(state).finish, receipt))
        else:
            outcome = self._plan_rows(run, plan, state, batch, staged())
        for file in files:
            run.swap(plan, *file)
        return plan, outcome

    def _plan_rows(
        self, run: Run, plan: Plan, state: State, batch: Batch, staged: Staged
    ) -> _Outcome:
        address = self.commits.address
        old = self.all_files(state) if self._is_whole else self._partition_files(staged)
        new = {self.roots[name]: part for name, part in staged.parts.items()}
        following = self.next_state(state, batch, staged)
        if staged.replacing and not self.settings.shrink:
            held = rows_held(self.session, old, self._format())
            self.refuse_shrinking(self.settings.name, held, staged.replacing)
        paths = ((root / folder).path for root, part in new.items() for folder in part.folders)
        require_readable(self.session, paths)

        plan.changes = changes(self.commits, old, new, self.fixed_folders())
        plan.leftovers += map(address, self._outdated_records(state))
        if self._is_whole:
            marked = (folder for folder, names in old.items() if SUCCESS in names)
            plan.former_roots = [address(folder) for folder in marked if folder not in new]
        run.overtake(plan, self._is_whole, staged.replacing)

        written = {name: Written(sum(part.rows.values())) for name, part in staged.parts.items()}
        outcome = _Outcome(written)
        if self.settings.mode != "overwrite":
            following.setdefault("receipts", receipts.new_folder_name())
            known = self._receipts(following)
            receipt = known.add(run, plan, batch.name, staged.parts)
            outcome = _Outcome(written, partial(known.finish, receipt))
        run.record(plan, self.commits.records / STATE, following)
        return outcome

    def _outdated_records(self, state: State) -> list[Place]:
        records = self.commits.records
        outdated = earlier_outputs.state_files(records)
        if self._is_whole or not state:  # no rows of an earlier append stay
            return outdated + earlier_outputs.all_receipts(records) + receipts.all_receipts(records)
        return outdated + (self._receipts_of_0_2() if self.settings.mode == "append" else [])

    def _partition_files(self, staged: Staged) -> dict[Place, list[str]]:
        """The files to replace, in every part, since a partition may move from test to train."""
        tops = (root / name for root in self.roots.values() for name in sorted(staged.replacing))
        return {x: names for top in tops for x, names in own_files(top, self.job).items()}

    def fixed_folders(self) -> list[Place]:
        """The folders that a commit must not rename."""
        return [self.home]
