"""A short hash of what decides a model's output."""

from __future__ import annotations

import hashlib
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pyarrow as pa

from prepspark.columns.table import names_of
from prepspark.expr import types
from prepspark.expr.nodes import digest
from prepspark.model.state import Fitted
from prepspark.steps.registry import key_of, plain_options


def fingerprint_of(fitted: Fitted, options: Sequence[Mapping[str, Any]] | None = None) -> str:
    """Hash what decides the output. Numbers count to about ten digits, past which fits differ.

    `options` has the options to count for each step. By default, those that the model saves
    and that are not None.
    """
    hasher = hashlib.sha256(digest(names_of(fitted.output.features)))

    def add(value: Any) -> None:
        if isinstance(value, pa.Scalar):
            add(pa.repeat(value, 1))
        elif isinstance(value, np.ndarray):
            add([value.shape, pa.array(value.ravel())])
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

    if options is None:
        every = (plain_options(step.step) for step in fitted.steps)
        options = [{name: x for name, x in each.items() if x is not None} for each in every]
    for step, counted in zip(fitted.steps, options, strict=True):
        counted = {name: value for name, value in counted.items() if name != "columns"}
        add([key_of(step.step), counted, step.step.identity(step.learned)])
    if fitted.time_zone != "UTC":
        add(fitted.time_zone)
    if fitted.derivation.formulas:
        add(fitted.derivation)
    return hasher.hexdigest()[:12]


def _coarse(values: pa.Array) -> pa.Array:
    mantissas, exponents = np.frexp(values.to_numpy(zero_copy_only=False))
    return pa.array(np.ldexp(np.rint(mantissas * 2**32), exponents - 32) + 0.0, from_pandas=True)
