"""A folder's record of which job and which models wrote it, and how."""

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
    """Empty if no job has written the folder."""
    if state := read_record(records / STATE, _KEYS) or earlier_outputs.state(records, _KEYS):
        return state
    # A commit may have replaced the older record since the first look.
    return read_record(records / STATE, _KEYS) or {}
