"""Decides whether a job may write to a folder, from what that folder already holds."""

from __future__ import annotations

import logging
from collections.abc import Mapping
from functools import cache, cached_property, partial
from itertools import islice
from typing import Any

from prepspark.errors import PrepError, listed
from prepspark.jobs.write import earlier_outputs
from prepspark.jobs.write.appends import LastAppend, is_repeat
from prepspark.jobs.write.batch import Batch
from prepspark.jobs.write.destination import Destination
from prepspark.jobs.write.earlier_outputs import NOTES_ARROW_TYPES
from prepspark.jobs.write.folder_files import by_folder, holds_data, is_no_data, own_files
from prepspark.jobs.write.folder_names import refuse_other_spelling, zone_of
from prepspark.jobs.write.folder_state import State, read_state
from prepspark.jobs.write.receipts import Receipt, Receipts
from prepspark.jobs.write.staging import Staged
from prepspark.storage.commit import Commits
from prepspark.storage.java_names import require_readable
from prepspark.storage.locate import check_writable, locate_to_compare, locate_to_write
from prepspark.storage.ownership import output_of, require_own
from prepspark.storage.place import Place

log = logging.getLogger("prepspark")


class CheckedFolder(Destination):
    """An output folder, and the rules that protect its rows. `Folder` adds the writing."""

    @cached_property
    def home(self) -> Place:
        return locate_to_write(str(self.settings.path), self.session)

    @cached_property
    def commits(self) -> Commits:
        return Commits(self.home, self.session, self.announce, self._own_places)

    @property
    def roots(self) -> Mapping[str, Place]:
        """The folder of each part."""
        return {part: self.home / part for part in self.parts}

    @property
    def kind(self) -> str:
        return self.settings.file_format

    @property
    def _is_whole(self) -> bool:
        """Whether the job replaces all of the output, and not only some partitions."""
        return self.settings.mode != "append" and not self.settings.partition_by

    def places(self) -> list[Place]:
        return [self.home]

    def _own_places(self) -> list[Place]:
        paths = filter(None, [self.config.model, self.config.report] if self.job == "fit" else [])
        return [*self.roots.values(), *(locate_to_compare(path, self.session) for path in paths)]

    def announce(self) -> None:
        """Called once a commit's files are in place. A table updates its catalog entry here."""

    def state(self) -> dict[str, Any]:
        return read_state(self.commits.records)

    def _state_of_rows(self) -> State:
        """The recorded state, or an empty one if the folder's rows have been deleted."""
        state = self.state()
        return state if self.check_contents(state) else {}

    def _layout(self) -> dict[str, Any]:
        partition_by = list(self.settings.partition_by)
        return {"format": self.kind, "split": len(self.parts) > 1, "partition_by": partition_by}

    def check(self) -> None:
        if self.home.kind() == "file":
            require_own(self.home, output_of(self.job), "a file")
        require_readable(self.session, [self.home.path])
        self.commits.finish()
        if (state := self._state_of_rows()) and self._is_whole:
            self.all_files(state)  # refuses someone else's files before any work is done
        check_writable(self.home, self.session)
        earlier_outputs.check_interrupted_runs(self.home, self._is_whole)

    def check_contents(self, state: State) -> bool:
        """Refuse a folder that this job may not write to. Returns whether it holds any rows."""
        names = [x for x in self.home.children() if not is_no_data(x)]
        # A folder with no data files in it does not count as someone else's.
        filled = (name for name in names if holds_data(self.home / name))
        names = names if state else list(islice(filled, 3))
        if not names:
            return False
        if not self.may_be_retry(state):
            self.refuse_existing(self.home)
        owner = output_of(state["job"]) if state else None
        require_own(self.home, output_of(self.job), owner, () if state else names)
        may_differ = self._is_whole and not state["layout"]["partition_by"]
        if state["layout"] != self._layout() and not may_differ:
            raise PrepError(
                f"{self.home} was written as {state['layout']}, and this run would write "
                f"{self._layout()}. Write to a new path, or remove the old one yourself."
            )
        return True

    def may_be_retry(self, state: State) -> bool:
        """Whether a run of this config with `mode: error` was stopped after its commit."""
        known = self._receipts(state)
        last = known.last() if self.settings.mode == "error" else None
        return last is not None and not known.is_finished(last)

    def _receipts(self, state: State) -> Receipts:
        key = f"{self.key}-{self.settings.mode}"
        return Receipts(self.commits, state.get("receipts"), key, self.roots)

    def _receipts_of_0_2(self) -> list[Place]:
        return earlier_outputs.receipts_of(self.commits.records, self.job, self.config.input)

    def all_files(self, state: State) -> dict[Place, list[str]]:
        """The files that a whole overwrite deletes, by folder. Refuses any that no job wrote."""
        was_split = state and state["layout"]["split"]
        return own_files(self.home, self.job, ("train", "test") if was_split else ("",))

    def _repeated(self, batch: Batch, state: State) -> Receipt | None:
        """The receipt of a run that committed this batch, or None. Refuses an unsafe append."""
        if self.settings.mode == "overwrite":
            return None
        known = self._receipts(state)
        last = known.last()
        if self.settings.mode == "error":
            if last and (known.is_finished(last) or last.batch != batch.name):
                self.refuse_existing(self.home)
            return last
        self.next_state(state, batch, Staged({}, {}))  # refuses another model's rows
        for receipt in self._receipts_of_0_2() if batch.batch_id is None else ():
            earlier_outputs.refuse_retry(receipt, self.roots)
        earlier = LastAppend(last.batch, known.is_finished(last)) if last else None
        return last if is_repeat(self.home, batch, earlier) else None

    def staying(self, staged: Staged) -> set[str]:
        """The partitions whose rows stay. This is slow, since it lists the whole output."""
        roots = [] if self._is_whole else self.roots.values()
        files = [file for root in roots for file in root.files() if not is_no_data(file)]
        return set(by_folder(files)) - set(staged.replacing)

    def next_state(self, state: State, batch: Batch, staged: Staged) -> dict[str, Any]:
        """The state to record with this commit. Refuses rows that do not match those that stay."""
        staying, columns = cache(partial(self.staying, staged)), batch.columns
        written = {folder for part in staged.parts.values() for folder in part.folders}
        differing = sorted(
            {name for name, _ in state.get("columns", columns).items() ^ columns.items()}
        )
        following = {"job": self.job, "layout": self._layout(), "columns": columns}
        if zone := zone_of(self.session, batch.partition_by, columns):
            following["time_zone"] = zone
        refuse_other_spelling(self.home, batch.partition_by, state, following, staying, written)
        # Version 0.1 recorded no model. Its rows count as this model's if they have its columns.
        earlier = state.get("models", {"": ["unknown"]} if differing else {})
        models = self.models_after(self.home, earlier, batch.fingerprint, staying, lambda: written)
        if differing and self.settings.mode == "append":
            self.refuse_columns(self.home, differing)
        elif differing and staying():
            if self.kind == "csv":  # CSV is read by position, so no reader would notice
                self.refuse_columns(self.home, differing)
            log.warning("These partitions differ from the earlier ones in %s.", listed(differing))
        lasting = () if self._is_whole else ("receipts", NOTES_ARROW_TYPES)
        return following | {"models": models} | {x: state[x] for x in lasting if state.get(x)}
