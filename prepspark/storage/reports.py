"""Keeps a report in one file."""

from __future__ import annotations

from typing import Any

from prepspark.errors import PrepError
from prepspark.storage.publish import Place, Publication, recover
from prepspark.storage.storage import ConnectStorage

SIGNATURE = b'<meta name="generator" content="prepspark">'


def check_replaceable(place: Place, session: Any) -> None:
    storage, path = place
    if isinstance(storage, ConnectStorage):
        raise PrepError(
            f"Spark Connect cannot write the single file {path}. Put the report on a path that "
            "this process and the server both see, such as a Databricks volume."
        )
    recover(place, session)
    if storage.exists(path) and not (storage.is_file(path) and SIGNATURE in storage.read(path)):
        raise PrepError(f"{path} is not a prepspark report. Give the report a file of its own.")


def stage(publication: Publication, place: Place, html: str) -> None:
    if place.storage.renames:
        place.storage.write(publication.staging(place), html.encode())
        publication.move(place)
    else:  # an object store replaces one file in one step
        publication.write_directly(lambda: place.storage.write(place.path, html.encode()))
