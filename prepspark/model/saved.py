"""Converts a model to and from versioned JSON and an Arrow file of arrays. Neither holds code."""

from __future__ import annotations

import json
import math
from collections.abc import Mapping
from typing import Any

import numpy as np
import pyarrow as pa

from prepspark.errors import PrepError
from prepspark.expr import types
from prepspark.model import format_1
from prepspark.model.drift.column_baselines import loaded_baseline, saved_baseline
from prepspark.model.state import Derivation, Extension, Fitted, Reading
from prepspark.steps.fitted import FittedStep
from prepspark.steps.learned import Learned
from prepspark.steps.registry import loaded_step, saved_step
from prepspark.storage.models import ARRAYS, DAMAGED, MANIFEST

# Format 3 adds figures to the drift baseline. Format 2 is read as it is: the drift check skips a
# rule whose figures are absent.
FORMAT_VERSION = 3


def to_files(fitted: Fitted, fingerprint: str) -> dict[str, bytes]:
    arrays: list[pa.Array] = []

    def encode(value: Any) -> Any:
        """Each JSON object has one key, a type tag, so a column's name cannot pass for a tag."""
        if isinstance(value, (pa.Array, pa.Scalar)):
            is_array = isinstance(value, pa.Array)
            arrays.append(value if is_array else pa.repeat(value, 1))
            return {"array" if is_array else "scalar": len(arrays) - 1}
        if isinstance(value, np.ndarray):
            return {"numpy": [value.shape, encode(pa.array(value.ravel()))]}
        if isinstance(value, Mapping):
            return {"fields": {key: encode(each) for key, each in value.items()}}
        if isinstance(value, (list, tuple)):
            return [encode(each) for each in value]
        return (
            {"float": str(value)}
            if isinstance(value, float) and not math.isfinite(value)
            else value
        )

    manifest = {
        "format": "prepspark model",
        "format_version": FORMAT_VERSION,
        "fingerprint": fingerprint,
        "columns": {name: types.sql_name(dtype) for name, dtype in fitted.schema.items()},
        "target": fitted.target,
        "ids": fitted.ids,
        "keep": fitted.keep,
        "time_zone": fitted.time_zone,
        "derivation": fitted.derivation._asdict(),
        "extends": encode(fitted.extends),
        "passes": fitted.passes,
        "rows": fitted.rows,
        "steps": [
            {
                **saved_step(step.step),
                "columns": encode(step.learned.columns),
                "shared": encode(step.learned.shared),
            }
            for step in fitted.steps
        ],
        "baseline": encode(saved_baseline(fitted.baseline)),
        "readings": {name: reading._asdict() for name, reading in fitted.readings.items()},
    }
    # The Arrow file has one row, with a list column for each array.
    lists = [pa.LargeListArray.from_arrays([0, len(array)], array) for array in arrays]
    table = pa.table(lists, names=[str(at) for at in range(len(lists))])
    sink = pa.BufferOutputStream()
    options = pa.ipc.IpcWriteOptions(compression="zstd")
    with pa.ipc.new_file(sink, table.schema, options=options) as writer:
        writer.write_table(table)
    data = sink.getvalue().to_pybytes()
    return {MANIFEST: json.dumps(manifest, indent=1, allow_nan=False).encode(), ARRAYS: data}


def from_files(files: Mapping[str, bytes]) -> tuple[Fitted, str]:
    """The fitted state and the fingerprint that `to_files` wrote, in this or an earlier format."""
    try:
        manifest = json.loads(files[MANIFEST])
        if manifest["format_version"] > FORMAT_VERSION:
            raise PrepError(
                f"it has format version {manifest['format_version']}, newer than the "
                f"{FORMAT_VERSION} that this prepspark reads. Upgrade prepspark."
            )
        if manifest["format_version"] > 1:
            fitted = _fitted(manifest, files[ARRAYS])
        else:
            fitted = format_1.fitted_of(manifest, files[ARRAYS], _fitted)
    except (LookupError, TypeError, ValueError, AttributeError):
        raise PrepError(DAMAGED) from None
    return fitted, manifest["fingerprint"]


def _fitted(manifest: Mapping[str, Any], data: bytes) -> Fitted:
    arrays = pa.ipc.open_file(data).read_all()

    def decode(value: Any) -> Any:
        if isinstance(value, list):
            return [decode(each) for each in value]
        if not isinstance(value, dict):
            return value
        [(tag, content)] = value.items()
        if tag == "fields":
            return {key: decode(each) for key, each in content.items()}
        if tag == "numpy":
            shape, cells = decode(content)
            return cells.to_numpy(zero_copy_only=False).reshape(shape)
        if tag == "float":
            return float(content)
        array = arrays.column(content).chunk(0).flatten()
        return array if tag == "array" else array[0]

    steps = (
        FittedStep(loaded_step(s), Learned(decode(s["columns"]), decode(s["shared"])))
        for s in manifest["steps"]
    )
    return Fitted(
        {name: types.from_sql_name(dtype) for name, dtype in manifest["columns"].items()},
        manifest["target"],
        tuple(manifest["ids"]),
        tuple(manifest["keep"]),
        tuple(steps),
        tuple(manifest["passes"]),
        manifest["rows"],
        loaded_baseline(decode(manifest["baseline"])),
        {name: Reading(**each) for name, each in manifest["readings"].items()},
        manifest["time_zone"],
        Derivation(**manifest["derivation"]),
        manifest["extends"] and Extension(*decode(manifest["extends"])),
    )
