"""Reads what prepspark 0.1 left on storage: its models, its records and its killed runs."""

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
# Where it could not rename, it added a zip of both files here for each save.
_SAVES = "saves"


def last_record(folder: Place) -> bytes | None:
    """The newest of a series of files named by time. Under Connect each was a folder."""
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
    """Those of a folder's `names` that are a model. They are common names, so it looks inside."""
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
    """Folders beside the target that hold, under old/, what a killed run had moved out of it."""
    prefix = f".{target.name.replace('=', '-')}.prepspark-"
    if target.system.is_object_store or isinstance(target.system, ServerFileSystem):
        return []
    with suppress(StorageError):  # a user need not have any right to the parent
        runs = (target.parent / x for x in target.parent.children() if x.startswith(prefix))
        return [run for run in runs if (run / "journal").kind() and (run / "old").children()]
    return []
