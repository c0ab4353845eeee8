"""Keeps a model's files in a folder."""

from __future__ import annotations

import io
import os
import zipfile
from collections.abc import Mapping
from typing import Any

from prepspark.errors import PrepError, listed
from prepspark.storage.publish import Place, Publication, recover
from prepspark.storage.storage import active_session, is_classic

MANIFEST, ARRAYS = "model.json", "arrays.arrow"
# Where nothing can be renamed, each save adds one zip of the files here, and the last one counts.
_SAVES = "saves"


def zipped(files: Mapping[str, bytes]) -> bytes:
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        for name, data in files.items():
            archive.writestr(name, data)
    return buffer.getvalue()


def unzipped(data: bytes) -> dict[str, bytes]:
    with zipfile.ZipFile(io.BytesIO(data)) as archive:
        return {name: archive.read(name) for name in archive.namelist()}


def check_replaceable(place: Place, session: Any, overwrite: bool = True) -> None:
    recover(place, session)
    names = [name for name in place.storage.children(place.path) if not name.endswith(".crc")]
    foreign = [name for name in names if name not in (MANIFEST, ARRAYS, _SAVES)]
    if _SAVES in names:
        foreign += [n for n in place.storage.children(f"{place.path}/{_SAVES}") if not _is_save(n)]
    if not foreign and names == [MANIFEST]:  # a common name, so look inside
        is_ours = b"prepspark model" in place.storage.read(f"{place.path}/{MANIFEST}")
        foreign = [] if is_ours else names
    if foreign or place.storage.is_file(place.path):
        raise PrepError(
            f"{place.path} holds something that is not a prepspark model"
            f"{f' ({listed(foreign, 3)})' if foreign else ''}. Save the model somewhere else."
        )
    if names and not overwrite:
        raise PrepError(
            f"There is a model at {place.path} already. Pass overwrite=True to replace it."
        )


def _is_save(name: str) -> bool:
    return name.removeprefix(".").removesuffix(".crc").isdecimal()


def stage(publication: Publication, place: Place, files: Mapping[str, bytes]) -> None:
    storage = place.storage
    if not storage.renames:
        data = zipped(files)
        publication.write_directly(lambda: storage.add_record(f"{place.path}/{_SAVES}", data))
        return
    for name, data in files.items():
        storage.write(f"{publication.staging(place)}/{name}", data)
    publication.move(place)


def _place(path: str) -> tuple[Place, Any]:
    session = active_session()
    # Python code means its own working folder, which Java's stops being after a `chdir`.
    place = Place.of(path, session)
    is_local = place.path.startswith("/") and place.storage.renames
    if is_local and not os.path.isabs(path) and not path.startswith("file:"):
        place = Place.of(os.path.abspath(path), session)
    return place, session


def save(path: str, files: Mapping[str, bytes], overwrite: bool) -> None:
    place, session = _place(path)
    try:
        check_replaceable(place, session, overwrite)
        with Publication(session) as publication:
            stage(publication, place, files)
    except OSError as error:
        raise PrepError(
            f"Cannot save the model at {path}: {error}. Choose another folder."
        ) from None


def load(path: str) -> dict[str, bytes]:
    session = active_session()
    # A Connect client may lack the right to leave a probe beside a model that it can read.
    if session is not None and not is_classic(session) and os.path.isdir(path):
        return read(Place.of(path, None), session)
    return read(*_place(path))


def read(place: Place, session: Any) -> dict[str, bytes]:
    recover(place, session, tidy=False)
    storage = place.storage
    names = storage.children(place.path)
    try:
        if _SAVES in names and (saved := storage.last_record(f"{place.path}/{_SAVES}")):
            return unzipped(saved)
    except (zipfile.BadZipFile, ValueError):
        return {}  # reported as a damaged model
    if MANIFEST not in names:
        raise PrepError(
            f"There is no model at {place.path}. Give the folder that `save` or the fit job wrote."
        )
    return {
        name: storage.read(f"{place.path}/{name}") for name in (MANIFEST, ARRAYS) if name in names
    }
