"""Reads what prepspark 0.1 and 0.2 left in an output folder, so that later jobs can write to it."""

from __future__ import annotations

import json
import logging
from collections.abc import Mapping
from typing import Any

from prepspark.errors import PrepError
from prepspark.jobs.config.settings import Input
from prepspark.jobs.write.destination import short_hash
from prepspark.jobs.write.receipts import presence
from prepspark.storage import format_1
from prepspark.storage.place import Place
from prepspark.storage.records import parse_record, read_record

log = logging.getLogger("prepspark")

_STATE_OF_0_2, _RECEIPT_OF_0_2 = "output.json", ".receipt"
# Version 0.2 stored Arrow's schema in the Parquet files that its tasks wrote, which changes the
# unit in which Polars reads timestamps. This key in the state makes new files match those files.
NOTES_ARROW_TYPES = "notes_arrow_types"


def state(records: Place, keys: tuple[str, ...]) -> dict[str, Any] | None:
    """The state that 0.2 or 0.1 recorded, or None. It is damaged if it lacks one of the `keys`."""
    if found := read_record(records / _STATE_OF_0_2, keys):
        return found | {NOTES_ARROW_TYPES: "timestamp" in found["columns"].values()}
    try:
        data = format_1.last_record(records)
    except ValueError:  # the record's base64 is cut short
        data = b""
    return None if data is None else parse_record(data, records, keys)


def owner(records: Place) -> str | None:
    """The job that wrote a Delta or Iceberg folder under 0.1, which set no table property."""
    return json.loads(format_1.last_record(records) or "{}").get("job")


def state_files(records: Place) -> list[Place]:
    """The next commit deletes these, because Spark's `out/*` would read them as data."""
    return [
        records / name
        for name in records.children()
        if name == _STATE_OF_0_2 or name.removeprefix(".").removesuffix(".crc").isdecimal()
    ]


def all_receipts(records: Place) -> list[Place]:
    """Version 0.2 left a receipt only if an append was stopped after its commit."""
    return [records / name for name in records.children() if name.endswith(_RECEIPT_OF_0_2)]


def receipts_of(records: Place, job: str, source: Input) -> list[Place]:
    """The receipts that 0.2 left for one config."""
    queries = [value for key, value in source.options.items() if key in ("dbtable", "query")]
    key = short_hash([job, source.name, queries, source.where, dict(source.derive)])
    return [place for place in all_receipts(records) if place.name.startswith(key)]


def refuse_retry(receipt: Place, roots: Mapping[str, Place]) -> None:
    """A receipt of 0.2 does not identify the input, so a retry cannot be told from new rows."""
    if any(presence(read_record(receipt) or {}, roots)):
        raise PrepError(
            "A run of this config under prepspark 0.2 was stopped after its commit. That commit is "
            f"complete now, so {receipt.parent.parent} holds its rows, and a retry is not needed. "
            f"Before this config appends other rows, delete {receipt}."
        )


def check_interrupted_runs(home: Place, is_whole: bool) -> None:
    """Refuse to add to an output that lacks rows which a killed job of 0.1 moved out of it."""
    for run in format_1.interrupted_runs(home):
        told = f"A killed job of prepspark 0.1 moved earlier rows of {home} to {run}/old."
        if not is_whole:
            raise PrepError(
                f"{told} Run that version again to restore them, or move {run.name} away if "
                "you do not need them."
            )
        log.warning("%s They are left there.", told)
