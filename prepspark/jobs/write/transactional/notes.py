"""The note that a job puts in each commit's metadata, to make its appends idempotent."""

from __future__ import annotations

import json
from collections.abc import Callable, Sequence
from typing import NamedTuple

from prepspark.jobs.write.catalog import Entry
from prepspark.jobs.write.transactional.formats import Commit

# Delta stores no user metadata with a table's first commit, so this property holds that note.
CREATED = "prepspark.created"


class Note(NamedTuple):
    run: str  # random, so that a job finds its own commit among those of others
    # Hashes of the partitions that the commit replaces or appends to. Empty with no `partition_by`.
    partitions: Sequence[str] = ()
    config: str = ""  # `Destination.key`, for an append
    batch: str = ""  # a hash of `Batch.name`, for an append
    is_finished: bool = False  # True in the empty commit that marks the end of an append job

    def text(self) -> str:
        given = {key: value for key, value in self._asdict().items() if value}
        return json.dumps(given, separators=(",", ":"))


def note_of(commit: Commit) -> Note | None:
    return Note(**json.loads(commit.note)) if commit.note else None


def with_creation(history: Sequence[Commit], entry: Entry) -> list[Commit]:
    """The history, with the first commit's note filled in from the table's properties."""
    if history and history[-1].version == 0 and (note := entry.decoded(CREATED)):
        return [*history[:-1], history[-1]._replace(note=note)]
    return list(history)


class Append(NamedTuple):
    """A config's last append, and what happened to the table afterwards."""

    note: Note
    version: int
    deletions: list[Commit]  # the later commits that may have removed rows

    def still_counts(self, share_missing: Callable[[], float]) -> bool:
        """Whether the table still has all of a finished append's rows, or any of a stopped one's.

        The notes of later overwrites usually show that. After another tool's delete, rows are
        compared.
        """
        notes, own = [note_of(commit) for commit in self.deletions], set(self.note.partitions)
        replaced = {digest for note in notes if note for digest in note.partitions}
        if any(note and not note.partitions for note in notes):  # the whole table was replaced
            return False
        if own and (own & replaced if self.note.is_finished else own <= replaced):
            return False
        if not notes or (own and all(notes)):
            return True
        return share_missing() == 0 if self.note.is_finished else share_missing() < 1


def last_append(history: Sequence[Commit], config: str) -> Append | None:
    """Finds the config's last append in `history`, which has the newest commit first."""
    own = [(x, note) for x in history if (note := note_of(x)) and note.config == config]
    if not own:
        return None
    newest, note = own[0]
    # The rows came in the first commit of that run, and any later one only says that it ended.
    start = min(commit.version for commit, other in own if other.run == note.run)
    return Append(note, newest.version, [x for x in history if x.version > start and x.may_delete])
