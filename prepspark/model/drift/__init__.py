"""Compares a batch with the data that a model was fitted on."""

from prepspark.model.drift.check import check
from prepspark.model.drift.limits import Limits
from prepspark.model.drift.result import Drift

__all__ = ["Drift", "Limits", "check"]
