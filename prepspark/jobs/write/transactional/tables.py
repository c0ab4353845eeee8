"""Writes each part of a batch in one transaction of its Delta, Iceberg or other table."""

from __future__ import annotations

import logging
import random
import re
import secrets
import time
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import replace
from functools import cache, partial
from typing import NamedTuple, TypeVar

from prepspark.errors import PrepError
from prepspark.jobs.failures import about, mendable
from prepspark.jobs.write.appends import LastAppend, count_missing, is_repeat
from prepspark.jobs.write.batch import Batch, rehearse
from prepspark.jobs.write.catalog import MODELS, PARTITION_BY, CatalogTable, Entry, encoded
from prepspark.jobs.write.destination import Written, short_hash
from prepspark.jobs.write.input_rows import column
from prepspark.jobs.write.partitions import digests_of, sizes_of
from prepspark.jobs.write.tables import Tables, Write, same_names
from prepspark.jobs.write.transactional.delta import Delta
from prepspark.jobs.write.transactional.formats import Commit, Format, Options
from prepspark.jobs.write.transactional.iceberg import Iceberg
from prepspark.jobs.write.transactional.notes import (
    CREATED,
    Append,
    Note,
    last_append,
    note_of,
    with_creation,
)
from prepspark.storage.single_files import SingleFile

log = logging.getLogger("prepspark")

T = TypeVar("T")

_FORMATS = {"delta": Delta(), "iceberg": Iceberg()}
# The errors that Delta and Iceberg raise when a concurrent commit conflicts with a write.
_OVERTAKEN = re.compile(
    r"Concurrent\w+Exception|DELTA_CONCURRENT|(Metadata|Protocol)Changed|DELTA_(METADATA|PROTOCOL)_CH"
    r"|ALREADY_EXISTS|AlreadyExistsException|NON_EMPTY_LOCATION|CommitFailedException"
    r"|Found conflicting|Missing required files to delete"
)
_MOST_ATTEMPTS = 8
_COMMITS_SINCE_OWN = 20  # how far back a job looks for its own commit, as others may follow it


class Earlier(NamedTuple):
    """Whether a table already has this batch, and which transaction version an append takes."""

    has_batch: bool = False
    # Delta's txnVersion. Concurrent runs compute the same one, so only one of them commits.
    next_version: int = 0


class TransactionalTables(Tables):
    @property
    def format(self) -> Format:
        return _FORMATS.get(self.kind, Format())

    def check(self) -> None:
        for table in self.tables.values():
            entry = table.entry()
            self.format.check(table, entry, self.settings.options, self.settings.mode)
            if entry:
                self.check_entry(table, entry)
                self.format.tidy(table, entry)

    def check_names(self, names: Sequence[str]) -> None:
        self.format.check_names(names, self.tables[self.parts[0]], self.settings.options)

    def check_absent(self, names: Sequence[str]) -> None:
        for table in self.tables.values() if names else ():
            if entry := table.entry():
                self.format.refuse_losing(table, entry, names)

    def is_retry(self, entry: Entry) -> bool:
        lasts = (self._last_append(table, table.entry()) for table in self.tables.values())
        return any(last and not last.note.is_finished for last in lasts)

    def null_for_empty(self, entry: Entry | None, keys: Sequence[str]) -> Sequence[str]:
        return self.format.null_for_empty(super().null_for_empty(entry, keys))

    def require_partitioning(self, table: CatalogTable, entry: Entry, batch: Batch) -> None:
        """Refuses a changed `partition_by`, since omitting it would overwrite every earlier batch.

        The table's physical partitioning may differ, because rows are replaced by a condition.
        """
        earlier = entry.decoded(PARTITION_BY, entry.partitioning)
        if earlier and not same_names(earlier, batch.partition_by) and not table.rows().isEmpty():
            raise PrepError(
                f"{table} is partitioned by {earlier} for this job, and output.partition_by is "
                f"{list(batch.partition_by)}. Make them agree, or empty the table first."
            )

    def planned(self, batch: Batch, part: str) -> Write:
        write = super().planned(batch, part)
        if write.entry:
            self.format.refuse_losing(write.table, write.entry, self.format.lost_columns(write))
        return write

    def publish(self, batch: Batch, files: Sequence[SingleFile]) -> dict[str, Written]:
        return batch.write_with(partial(self._publish, files=files))

    def _publish(self, batch: Batch, files: Sequence[SingleFile]) -> dict[str, Written]:
        frames = {part: self.format.stored(frame) for part, frame in batch.frames.items()}
        batch = replace(batch, frames=frames)
        writes = self.plan(batch)
        note, earlier = Note(secrets.token_hex(6)), self._earlier_appends(batch, writes)
        if self._is_remembered:
            note = self._append_note(batch, writes.values(), note)
        if len(writes) > 1 or any(map(self._alters_first, writes.values())):
            # These commits are not atomic together, so a dry run finds bad data before the first.
            self.passes += 1
            for write in writes.values():
                rehearse(write.frame, self.format.constraints(write) if write.entry else {})

        def attempt(part: str) -> Written:
            if part not in writes:  # a retry after a conflict, so plan again
                writes[part] = self.planned(batch, part)
                earlier.update(self._earlier_appends(batch, {part: writes[part]}))
            return self.write_part(batch, writes.pop(part), note, earlier[part])

        written = {part: _retried(partial(attempt, part)) for part in self.parts}
        for file in files:
            file.put()
        for table in self.tables.values() if self._is_remembered else ():
            _retried(partial(self._finish, table))
        return written

    def _alters_first(self, write: Write) -> bool:
        return write.changes is not None and not self.format.changes_columns_at_once(write)

    def _append_note(self, batch: Batch, writes: Collection[Write], note: Note) -> Note:
        partitions = {
            x for write in writes if write.keys for x in sizes_of(write.frame, write.keys)
        }
        self.passes += bool(partitions)
        digests = digests_of(partitions, batch.partition_by)
        return Note(note.run, digests, self.key, short_hash(batch.name))

    def _earlier_appends(self, batch: Batch, writes: Mapping[str, Write]) -> dict[str, Earlier]:
        """Looks for this batch in each table, and refuses an append that would be unsafe."""
        if not self._is_remembered:
            return dict.fromkeys(writes, Earlier())
        lasts = {
            part: self._last_append(write.table, write.entry) for part, write in writes.items()
        }
        found = {}
        for part, write in writes.items():
            found[part] = Earlier()
            if last := lasts[part]:
                # Train and test are one batch, so a delete in either table counts against both.
                twins = (x for x in lasts.values() if x and x.note.run == last.note.run)
                last = last._replace(deletions=[each for x in twins for each in x.deletions])
                found[part] = Earlier(_has_batch(batch, write, last), last.version + 1)
            is_new = write.entry and not found[part].has_batch
            if is_new and self.settings.mode == "error" and not write.table.rows().isEmpty():
                self.refuse_existing(write.table)
        return found

    def write_part(self, batch: Batch, write: Write, note: Note, earlier: Earlier) -> Written:
        if not self._is_remembered:
            note = note._replace(partitions=digests_of(write.partitions, write.keys))
            return self._commit(write, note, self.settings.options)
        if earlier.has_batch:
            return self.written(write.frame.count(), is_held=True)
        once = partial(self.format.once, self.settings.options, f"{self.key}-{note.batch}")
        written = self._commit(write, note, once(earlier.next_version))
        if written.is_repeat and count_missing(batch, write.frame, write.table.rows()):
            # Delta skipped the write, because it remembers the txnAppId of an append that has left
            # its history. Those rows have since been deleted, so write with a newer version.
            return self._commit(
                write, note, once(self.format.history(write.table, 1)[0].version + 1)
            )
        return written

    @property
    def _is_remembered(self) -> bool:
        """Whether the job must detect a repeated append. A user's own txnAppId replaces that."""
        is_users = "txnappid" in self.settings.lower_case_options()
        return self.settings.mode != "overwrite" and not is_users

    def _history(
        self, table: CatalogTable, entry: Entry, latest: int | None = None
    ) -> list[Commit]:
        return with_creation(_FORMATS.get(entry.provider, Format()).history(table, latest), entry)

    def _last_append(self, table: CatalogTable, entry: Entry | None) -> Append | None:
        return last_append(self._history(table, entry), self.key) if entry else None

    def _commit(self, write: Write, note: Note, options: Options) -> Written:
        is_once = any(key.lower() == "txnappid" for key in options)
        options = self.format.noted(options, note.text())
        if write.entry is None:
            entry = self._create(write, note, options)
        else:
            self._change(write, entry := write.entry, options)
        history = self._history(write.table, entry, _COMMITS_SINCE_OWN)
        own = [x for x in history if (found := note_of(x)) and found.run == note.run]
        if own and own[0].rows is not None:
            return Written(own[0].rows)
        return Written(write.frame.count(), is_repeat=is_once and not own)

    def _create(self, write: Write, note: Note, options: Options) -> Entry:
        writer = write.frame.writeTo(write.table.name).options(**options)
        own = self.marks(write.models) | {CREATED: encoded(note.text())}
        for key, value in {**self.format.properties(options), **own}.items():
            writer = writer.tableProperty(key, value)
        writer = writer.using(self.kind) if self.kind else writer
        (writer.partitionedBy(*map(column, write.keys)) if write.keys else writer).create()
        entry = write.table.entry()
        assert entry is not None
        self.kind = self.kind or entry.provider  # if the catalog chose the format
        return entry

    def _change(self, write: Write, entry: Entry, options: Options) -> None:
        table, during = write.table, self.marks_during(write)
        with about("output.options"):
            self.mark(table, entry.properties, self.format.properties(options))
        is_new_layout = not same_names(entry.decoded(PARTITION_BY, entry.partitioning), write.keys)
        if is_new_layout and (write.keys or self.settings.mode != "append"):
            during[PARTITION_BY] = encoded(write.keys)
        self.mark(table, entry.properties, during)
        try:
            if write.changes:
                self.format.change_columns(write, options)
            elif self.settings.mode != "overwrite":
                write.frame.writeTo(table.name).options(**options).append()
            elif write.keys:
                self.format.replace_partitions(write, options)
            else:
                self.format.replace_all(write, options)
        except Exception as error:
            # Bad data fails a write before its commit, so restore the earlier list of models.
            if MODELS in entry.properties and mendable(error):
                self.mark(table, during, {MODELS: entry.properties[MODELS]})
            raise
        self.mark(table, during, self.marks(write.models))

    def _finish(self, table: CatalogTable) -> None:
        """Marks the append as finished with an empty commit, which lets other batches follow."""
        last = self._last_append(table, table.entry())
        if last and not last.note.is_finished:
            note = last.note._replace(is_finished=True)
            # Delta would skip an empty commit that had no transaction id.
            options = self.format.once({}, f"{self.key}-finished", last.version)
            nothing = self.session.createDataFrame([], table.rows().schema)
            nothing.writeTo(table.name).options(**self.format.noted(options, note.text())).append()


def _has_batch(batch: Batch, write: Write, last: Append) -> bool:
    is_same = last.note.batch == short_hash(batch.name)

    @cache
    def share_missing() -> float:
        if not is_same:  # the earlier rows are not known, so any may be left
            return float(write.table.rows().isEmpty())
        return count_missing(batch, write.frame, write.table.rows()) / max(write.frame.count(), 1)

    if not last.still_counts(share_missing):
        return False
    name = batch.name if is_same else last.note.batch
    return is_repeat(write.table.name, batch, LastAppend(name, last.note.is_finished))


def _retried(attempt: Callable[[], T]) -> T:
    """Retries a write that conflicts with a concurrent commit, since tables have no locks."""
    for count in range(1, _MOST_ATTEMPTS + 1):
        try:
            return attempt()
        except Exception as error:
            if not _OVERTAKEN.search(f"{type(error).__name__} {error}"):
                raise
            cause = str(error).strip().partition("\n")[0][:300].rstrip(". ")
        if count < _MOST_ATTEMPTS:
            log.info("Another job changed the table meanwhile, so this one writes again.")
            time.sleep(random.uniform(0, count))
    raise PrepError(
        f"The write failed {_MOST_ATTEMPTS} times: {cause}. If other jobs write the same table, "
        "run this one when they have ended."
    )
