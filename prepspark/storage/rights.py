"""Tests the permissions that a commit needs, before the commit is decided."""

from __future__ import annotations

from functools import cache

from prepspark.errors import PrepError, listed
from prepspark.storage.commit import SUCCESS, Commits, Plan
from prepspark.storage.place import Place, StorageError

PROBE_FILE = ".prepspark-probe"
_UNCHANGED = "Nothing was replaced."


def require_rights(commits: Commits, plan: Plan, work: Place) -> None:
    """Refuse a plan that cannot be carried out. `work` is the run's staging folder."""
    goes = {commits.place(change.folder): [*change.goes] for change in plan.changes}
    for root in map(commits.place, [*plan.roots, *plan.former_roots]):
        goes.setdefault(root, []).append(SUCCESS)

    @cache
    def nearest(folder: Place) -> Place:
        """The folder, or else the one in which it would be created."""
        kind = "folder" if folder.system.is_object_store else folder.kind()
        if kind == "file":
            raise PrepError(f"{folder} is a file, where a folder belongs. Move it. {_UNCHANGED}")
        return folder if kind or not folder.parents else nearest(folder.parent)

    for folder, names in goes.items():
        if protected := folder.protected(names):
            raise StorageError(
                f"Cannot delete {listed(protected, 3)} in {folder}: the folder's sticky bit lets "
                f"only their owner do that. Run the job as that user. {_UNCHANGED}"
            )
    commits.home.each(lambda folder: _probe(folder, work), list(dict.fromkeys(map(nearest, goes))))


def _probe(folder: Place, work: Place) -> None:
    """Do what the commit will do, with an empty file: put it in the folder, and delete it."""
    probe = folder / PROBE_FILE
    try:
        if folder.system.is_object_store:
            probe.write(b"")
        else:  # a move also fails if the folder is on another disk
            (work / PROBE_FILE).write(b"")
            (work / PROBE_FILE).move(probe)
        probe.delete()
    except StorageError as error:
        raise StorageError(f"Cannot write to {folder}: {error.reason} {_UNCHANGED}") from None
