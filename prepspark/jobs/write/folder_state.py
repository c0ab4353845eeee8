"""Reads an output folder's state: which job and models wrote it, and its layout and columns."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from prepspark.jobs.write import earlier_outputs
from prepspark.storage.place import Place
from prepspark.storage.records import read_record

State = Mapping[str, Any]

STATE = "_output"
_KEYS = ("job", "layout")


def read_state(records: Place) -> dict[str, Any]:
    """The recorded state, which is empty if no job has written the folder."""
    if state := read_record(records / STATE, _KEYS) or earlier_outputs.state(records, _KEYS):
        return state
    # A commit may have replaced an earlier version's record between the two reads above.
    return read_record(records / STATE, _KEYS) or {}
