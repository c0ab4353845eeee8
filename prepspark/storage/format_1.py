"""Reads the file layouts of prepspark 0.1: its models, its records and its killed jobs."""

from __future__ import annotations

import base64
import re
import zipfile
import zlib
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress

from prepspark.storage.connect import ServerFileSystem
from prepspark.storage.place import Place, StorageError

Parts = dict[str, bytes]

MANIFEST, ARRAYS = "model.json", "arrays.arrow"
# On a store with no rename, version 0.1 added a zip of both files to this folder for each save.
_SAVES = "saves"


def last_record(folder: Place) -> bytes | None:
    """Decode the newest of 0.1's records, which are base64 files named by their time.

    Under Spark Connect, Spark wrote each record as a folder with one file in it.
    """
    for name in reversed([name for name in folder.children() if name.isdecimal()]):
        record = folder / name
        if record.kind() == "folder":
            visible = [file for file in record.children() if not file.startswith((".", "_"))]
            if not visible:
                continue
            record /= visible[0]
        return base64.b64decode(record.read() or b"")
    return None


def model_names(folder: Place, names: Sequence[str]) -> list[str]:
    """Which of a folder's `names` are a model of 0.1. A user's files may have the same names."""
    own = []
    if MANIFEST in names and b"prepspark model" in ((folder / MANIFEST).read() or b""):
        own.append(MANIFEST)
    if ARRAYS in names and (own or any(name.startswith("model.prepspark") for name in names)):
        own.insert(0, ARRAYS)
    if _SAVES in names and (folder / _SAVES).kind() == "folder":
        saves = (folder / _SAVES).children()
        own += [_SAVES] if all(re.fullmatch(r"\.?\d+(\.crc)?", name) for name in saves) else []
    return own


def model_parts(folder: Place, unzip: Callable[[bytes], Parts]) -> Parts | None:
    """The parts of a model that 0.1 saved: None if there is none, and empty if it is damaged."""
    for place in _model_folders(folder):
        if manifest := (place / MANIFEST).read():
            arrays = (place / ARRAYS).read()
            return {MANIFEST: manifest, ARRAYS: arrays} if arrays else {}
        try:
            if saved := last_record(place / _SAVES):
                return unzip(saved)
        except (zipfile.BadZipFile, zlib.error, ValueError):
            return {}
    return None


def _model_folders(folder: Place) -> Iterator[Place]:
    """The model's own folder, and then those to which a killed job may have moved it."""
    yield folder
    yield from (run / "old" / "0" for run in interrupted_runs(folder))


def interrupted_runs(target: Place) -> list[Place]:
    """The folders beside `target` into whose `old/` a killed job moved the target's contents."""
    prefix = f".{target.name.replace('=', '-')}.prepspark-"
    if target.system.is_object_store or isinstance(target.system, ServerFileSystem):
        return []
    with suppress(StorageError):  # the user may have no right to list the parent
        runs = (target.parent / x for x in target.parent.children() if x.startswith(prefix))
        return [run for run in runs if (run / "journal").kind() and (run / "old").children()]
    return []
