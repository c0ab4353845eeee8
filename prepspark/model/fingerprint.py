"""A short hash of what decides a model's output."""

from __future__ import annotations

import hashlib
import math
from collections.abc import Mapping
from typing import Any

import numpy as np
import pyarrow as pa

from prepspark.columns.table import names_of
from prepspark.expr import types
from prepspark.expr.nodes import digest
from prepspark.expr.text import label_of
from prepspark.model.state import Fitted
from prepspark.steps import spec_of


def plain_spec(step: Any) -> Any:
    """A step's options as JSON can hold them. Steps read dates and infinities back from text."""

    def plain(value: Any) -> Any:
        if isinstance(value, Mapping):
            return {key: plain(each) for key, each in value.items()}
        if isinstance(value, (list, tuple)):
            return [plain(each) for each in value]
        is_finite = isinstance(value, float) and math.isfinite(value)
        return (
            value
            if value is None or is_finite or isinstance(value, (str, int))
            else label_of(value)
        )

    return plain(spec_of(step))


def fingerprint_of(fitted: Fitted) -> str:
    """Hash what decides the output. Numbers count to about ten digits, past which fits differ."""
    hasher = hashlib.sha256(digest(names_of(fitted.output.features)))

    def add(value: Any) -> None:
        if isinstance(value, pa.Scalar):
            add(pa.repeat(value, 1))
        elif isinstance(value, pa.Array):
            hasher.update(digest(_coarse(value) if value.type == types.DOUBLE else value))
        elif isinstance(value, Mapping):
            add(list(value.items()))
        elif isinstance(value, (list, tuple)):
            hasher.update(f"[{len(value)}".encode())
            for each in value:
                add(each)
        else:
            hasher.update(
                (f"{value + 0.0:.9e}" if isinstance(value, float) else ascii(value)).encode()
            )

    for step in fitted.steps:
        [(key, options)] = plain_spec(step.step).items()
        options = {name: value for name, value in options.items() if name != "columns"}
        add([key, options, step.step.identity(step.learned)])
    return hasher.hexdigest()[:12]


def _coarse(values: pa.Array) -> pa.Array:
    mantissas, exponents = np.frexp(values.to_numpy(zero_copy_only=False))
    return pa.array(np.ldexp(np.rint(mantissas * 2**32), exponents - 32) + 0.0, from_pandas=True)
