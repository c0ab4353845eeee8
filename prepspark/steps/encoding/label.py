from __future__ import annotations

from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from prepspark.columns.decoding import Decoding
from prepspark.columns.table import Table
from prepspark.expr import ops
from prepspark.options import one_of, option
from prepspark.stats.counts import CountValues
from prepspark.steps.base import ColumnStep
from prepspark.steps.encoding.vocabulary import Vocabulary, category_of
from prepspark.steps.learned import Learned
from prepspark.steps.registry import register


@register("label_encoder")
@dataclass(frozen=True, repr=False)
class LabelEncoder(Vocabulary, ColumnStep):
    """Replace each category with its number: in sorted order, or commonest first."""

    order: str = option("sorted", one_of("sorted", "frequency"))

    def _arranged(self, frequent: CountValues, given: bool) -> pa.Array:
        if self.order == "sorted" or given:
            return frequent.values
        return frequent.values.take(np.argsort(-frequent.counts, kind="stable"))

    def apply(self, table: Table, learned: Learned) -> Table:
        return table.replacing(
            {
                field.name: [
                    self.output(field, self._code(field, learned.columns[field.name], table))
                ]
                for field in table.get(learned.columns)
            }
        )

    def invert(self, columns: Decoding, learned: Learned, before: Table, after: Table) -> Decoding:
        restored = {}
        for name, values in learned.columns.items():
            if column := columns.open.get(name):
                category = category_of(ops.whole(column.expr), values["categories"])
                unsure = ops.is_missing(category)
                if self.handle_unknown != "ignore":  # then a null code can only be a missing value
                    unsure = ops.both(unsure, ops.is_present(column.expr))
                restored[name] = column.becomes(category, unsure)
        return columns.updating(restored)
