"""Reads the small JSON files in `_prepspark/` that describe an output and its commits."""

from __future__ import annotations

import json
from collections.abc import Collection
from typing import Any

from prepspark.errors import PrepError
from prepspark.storage.place import Place


def read_record(place: Place, keys: Collection[str] = ()) -> dict[str, Any] | None:
    """The record, or None if there is no file. A record that lacks one of the `keys` is damaged."""
    data = place.read_latest()
    return None if data is None else parse_record(data, place, keys)


def parse_record(data: bytes, place: Place, keys: Collection[str]) -> dict[str, Any]:
    try:
        record = json.loads(data)
    except ValueError:
        record = None
    if not isinstance(record, dict) or not all(key in record for key in keys):
        raise PrepError(
            f"{place} is damaged or cut short, so it is not known what its output holds. Restore "
            "it from a copy, or write to a new path."
        )
    return record
