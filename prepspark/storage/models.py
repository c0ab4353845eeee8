"""Saves and reads a model's folder. Its one file is a zip of the parts, with a checksum."""

from __future__ import annotations

import hashlib
import io
import os
import re
import zipfile
from collections.abc import Mapping
from typing import Any

from prepspark.errors import NoModelError, PrepError
from prepspark.storage import format_1
from prepspark.storage.locate import PROBE, check_writable, locate_to_read, locate_to_write
from prepspark.storage.ownership import require_own
from prepspark.storage.place import Place
from prepspark.storage.sessions import active_session, is_connect
from prepspark.storage.single_files import SingleFile

FILE = "model.prepspark"
MANIFEST, ARRAYS = format_1.MANIFEST, format_1.ARRAYS
DAMAGED = "it is damaged or cut short. Copy it again from its source, or fit again."
_CHECKSUM_LENGTH = 64
_MOST_READS = 20


def zipped(parts: Mapping[str, bytes]) -> bytes:
    """The zip's comment, at the very end of the file, is the SHA-256 of all the bytes before it."""
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        archive.comment = bytes(_CHECKSUM_LENGTH)
        for name, data in parts.items():
            # Arrow has compressed the arrays already, many times faster than zip can.
            method = zipfile.ZIP_STORED if name == ARRAYS else zipfile.ZIP_DEFLATED
            archive.writestr(zipfile.ZipInfo(name), data, method, compresslevel=1)
    body = buffer.getvalue()[:-_CHECKSUM_LENGTH]
    return body + hashlib.sha256(body).hexdigest().encode()


def unzipped(data: bytes) -> dict[str, bytes]:
    with zipfile.ZipFile(io.BytesIO(data)) as archive:
        return {name: archive.read(name) for name in archive.namelist()}


def _is_whole(data: bytes) -> bool:
    body = memoryview(data)[:-_CHECKSUM_LENGTH]
    return hashlib.sha256(body).hexdigest().encode() == data[-_CHECKSUM_LENGTH:]


def check_replaceable(folder: Place, overwrite: bool = True) -> None:
    names = [name for name in folder.children() if not name.endswith((".crc", ".DS_Store"))]
    own = [name for name in names if name in (FILE, f".{FILE}.previous")]
    own += format_1.model_names(folder, names)
    unfinished = (f".{FILE}.", f".{PROBE}")
    foreign = [name for name in names if name not in own and not name.startswith(unfinished)]
    require_own(folder, "a prepspark model", "a file" if folder.kind() == "file" else None, foreign)
    if own and not overwrite:
        raise PrepError(f"There is a model at {folder} already. Pass overwrite=True to replace it.")


def model_file(folder: Place, parts: Mapping[str, bytes]) -> SingleFile:
    outdated = [folder / name for name in format_1.model_names(folder, folder.children())]
    return SingleFile(folder / FILE, zipped(parts), outdated)


def _as_python_means(path: str, session: Any) -> str:
    """Resolve a relative local path in Python's working folder. Java's ignores `os.chdir`."""
    is_relative = not os.path.isabs(path) and not re.match(r"[a-zA-Z][\w+.-]+:/", path)
    if is_relative and session and not is_connect(session):
        is_relative = locate_to_read(path, session).path.startswith("/")
    return os.path.abspath(path) if is_relative else path


def save(path: str, parts: Mapping[str, bytes], overwrite: bool) -> None:
    session = active_session()
    folder = locate_to_write(_as_python_means(path, session), session)
    check_replaceable(folder, overwrite)
    if is_connect(session) and not path.startswith("file:"):
        check_writable(folder, session)  # the server must see it, or later jobs would not find it
    model_file(folder, parts).put()


def load(path: str) -> dict[str, bytes]:
    session = active_session()
    return read(locate_to_read(_as_python_means(path, session), session))


def read(folder: Place) -> dict[str, bytes]:
    """The model's parts. A concurrent save can spoil a read, so an error counts once it repeats."""
    earlier = None
    for _ in range(_MOST_READS):
        data = None
        try:
            if data := (folder / FILE).read_latest():
                if _is_whole(data):
                    return unzipped(data)
            elif parts := format_1.model_parts(folder, unzipped):
                return parts
            elif parts is None and not (folder / FILE).kind():
                raise NoModelError(
                    f"There is no model at {folder}. Give the folder that `save` or the fit job "
                    "wrote."
                )
            raise PrepError(f"Cannot load the model at {folder}: {DAMAGED}")
        except PrepError as error:
            fault = error
        if earlier == (data, str(fault)):
            break
        earlier = (data, str(fault))
    raise fault
