"""Finds which of an output's files a job may delete, and plans how new ones replace them."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping
from typing import NamedTuple

from prepspark.errors import PrepError, listed
from prepspark.storage.commit import RECORDS, SUCCESS, Change, Commits
from prepspark.storage.locate import PROBE
from prepspark.storage.ownership import output_of, require_own
from prepspark.storage.place import Place
from prepspark.storage.rights import PROBE_FILE

# Files with no rows, which a writer, a failed writer or a file browser leaves among the data.
_LITTER = re.compile(
    r"(.*/)?(\.?(_SUCCESS|_metadata|_common_metadata)(\.crc)?|_(committed|started)_\w+|\.DS_Store"
    rf"|(_temporary|\.spark-staging-[\w-]+)(/.*)?|{re.escape(PROBE_FILE)})"
)
_SPARKS_DATA = re.compile(r"\.?part-\d+-[^\s/]*[0-9a-f]{8}-[0-9a-f]{4}-[^\s/]+")
_OUR_WORK = re.compile(rf"({RECORDS}|\.{PROBE}\w+)(/.*)?")


class StagedFiles(NamedTuple):
    """The staged files of one part, by partition folder. With no partitions, the one key is ""."""

    root: Place
    folders: dict[str, list[str]]
    rows: Mapping[str, int]
    suffix: str = ""  # ends each file's name until it is committed


def by_folder(files: Iterable[str]) -> dict[str, list[str]]:
    folders = defaultdict(list)
    for file in files:
        folder, _, name = file.rpartition("/")
        folders[folder].append(name)
    return dict(folders)


def is_no_data(file: str) -> bool:
    return bool(_LITTER.fullmatch(file) or _OUR_WORK.fullmatch(file))


def holds_data(place: Place) -> bool:
    return place.kind() == "file" or not all(map(is_no_data, place.files()))


def own_files(top: Place, job: str, folders: Collection[str] = ("",)) -> dict[Place, list[str]]:
    """The files under `top`, by folder. Refuses data other than Spark's files in the `folders`."""

    def is_own(file: str) -> bool:
        folder, _, name = file.rpartition("/")
        return is_no_data(file) or (folder in folders and bool(_SPARKS_DATA.fullmatch(name)))

    files = [file for file in top.files() if not _OUR_WORK.fullmatch(file)]
    require_own(top, output_of(job), foreign=[file for file in files if not is_own(file)])
    return {top / folder: names for folder, names in by_folder(files).items()}


def changes(
    commits: Commits,
    old: Mapping[Place, list[str]],
    new: Mapping[Place, StagedFiles],
    fixed: Collection[Place],
) -> list[Change]:
    """Plan each folder's change. `new` is keyed by each part's root. `fixed` folders never move."""
    staged = {
        root / folder: (part.root / folder, names, part.suffix)
        for root, part in new.items()
        for folder, names in part.folders.items()
    }
    found = []
    for folder in dict.fromkeys([*old, *staged]):
        source, comes, suffix = staged.get(folder, (folder, [], ""))
        goes = [name for name in old.get(folder, ()) if name != SUCCESS]
        if reused := set(comes) & set(goes if folder in old else folder.children()):
            raise PrepError(
                f"This format gives each write's files the same names, such as "
                f"{listed(reused, 1)}, so it cannot change {folder}. Write somewhere else."
            )
        # A folder with its own permissions is not replaced whole, as it would lose them.
        moves_whole = folder.system.moves_folders and folder not in fixed
        moves_whole = moves_whole and folder.has_access_of(source)
        if moves_whole and comes:
            # The rename would also bring the staged folder's other files, such as _SUCCESS.
            for name in set(source.children()) - {name + suffix for name in comes}:
                (source / name).delete()
        addresses = commits.address(folder), commits.address(source)
        found.append(Change(*addresses, goes, comes, moves_whole, suffix))
    return found
