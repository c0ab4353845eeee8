"""What the steps that choose features share."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from prepspark.columns.selectors import OfType
from prepspark.columns.table import FEATURE, Field, Table
from prepspark.stats.base import Ask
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

    @property
    def _most_kept(self) -> int | None:
        return None

    def select(self, table: Table) -> list[Field]:
        return [field for field in super().select(table) if field.role == FEATURE]

    def relearn(self, fields: Sequence[Field], table: Table, ask: Ask, earlier: Learned) -> Learned:
        """The earlier choice stands. New columns are judged, and kept only if `k` leaves room."""
        columns = {f.name: earlier.columns[f.name] for f in fields if f.name in earlier.columns}
        if len(columns) == len(fields):
            return Learned(columns, earlier.shared)
        # A column that was dropped must not crowd out a new one.
        rivals = [f for f in fields if f.name not in columns or not columns[f.name]["reason"]]
        judged = self._judge_beside(rivals, table, ask, columns.keys())
        most = self._most_kept or len(fields)
        room = most - sum(not values["reason"] for values in columns.values())
        for name, values in judged.columns.items():
            if name not in columns:
                room -= not values["reason"]
                full = f"the earlier model has the best {most}" if room < 0 else None
                columns[name] = values | {"reason": values["reason"] or full}
        return Learned({field.name: columns[field.name] for field in fields}, judged.shared)

    def _judge_beside(
        self, fields: Sequence[Field], table: Table, ask: Ask, settled: Collection[str]
    ) -> Learned:
        """`learn`, where the `settled` columns will be kept whatever it finds."""
        return self.learn(fields, table, ask)

    def apply(self, table: Table, learned: Learned) -> Table:
        reasons = {name: values["reason"] for name, values in learned.columns.items()}
        return table.without({name: f"{self._name}: {why}" for name, why in reasons.items() if why})

    def preview(self, fields: Sequence[Field], table: Table) -> Table:
        return table

    def identity(self, learned: Learned) -> Any:
        return [name for name, values in learned.columns.items() if values["reason"]]

    def summarise(self, values: Values) -> Values:
        return super().summarise(values | {"kept": not values["reason"]})

    def comparable(self, values: Values) -> Values:
        """Without the reason, which only repeats the score."""
        return {key: x for key, x in super().comparable(values).items() if key != "reason"}
