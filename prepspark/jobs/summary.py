"""The summary that a job prints."""

from __future__ import annotations

from dataclasses import dataclass

from prepspark.columns.table import names_of
from prepspark.model import Model


@dataclass
class Summary:
    rows_read: int = 0
    rows_dropped: int = 0
    rows_written: int = 0
    features: int = 0
    passes: int = 0
    fingerprint: str | None = None
    seconds: float = 0.0
    fit_seconds: float = 0.0

    def describe(self, model: Model) -> None:
        self.features = len(names_of(model.fitted.output.features))
        self.fingerprint = model.fingerprint
