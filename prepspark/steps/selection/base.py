"""What the steps that choose features share."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from prepspark.columns.selectors import OfType
from prepspark.columns.table import FEATURE, Field, Table
from prepspark.steps.base import Step
from prepspark.steps.learned import Learned, Values

EMPTY = "it has no values"


def rounded(scores: Any) -> np.ndarray:
    """To 10 significant digits, so that the order of the rows cannot sway a choice."""
    scores = np.asarray(scores, float)
    return np.array([float(f"{score:.9e}") for score in scores.flat]).reshape(scores.shape)


@dataclass(frozen=True, repr=False)
class Selection(Step):
    """Learns, for each column, whether it is `kept` and else the `reason`."""

    default_columns = OfType("numbers_and_codes")
    keeps_units = True

    def select(self, table: Table) -> list[Field]:
        return [field for field in super().select(table) if field.role == FEATURE]

    def apply(self, table: Table, learned: Learned) -> Table:
        reasons = {name: values["reason"] for name, values in learned.columns.items()}
        return table.without({name: f"{self._name}: {why}" for name, why in reasons.items() if why})

    def preview(self, fields: Sequence[Field], table: Table) -> Table:
        return table

    def identity(self, learned: Learned) -> Any:
        return [name for name, values in learned.columns.items() if values["reason"]]

    def summarise(self, values: Values) -> Values:
        return super().summarise(values | {"kept": not values["reason"]})
