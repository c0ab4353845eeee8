"""Compares a batch with the data that a model was fitted on."""

from collections.abc import Sequence
from typing import Any

from prepspark.model.drift.check import check
from prepspark.model.drift.limits import Limits
from prepspark.model.drift.result import Drift

__all__ = ["Drift", "Limits", "check"]


def measure(model: Any, batch: Any, columns: Sequence[str] = ()) -> dict[str, tuple[float, float]]:
    found = check(model.fitted, batch, Limits(columns=columns)).columns
    return {name: (each.psi, each.unknown.share) for name, each in found.items()}
