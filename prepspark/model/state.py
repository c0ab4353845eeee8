"""Everything that a fit produced."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import accumulate
from typing import TYPE_CHECKING, NamedTuple

import pyarrow as pa

from prepspark.columns.order import with_features_first
from prepspark.columns.table import Table, expr_of
from prepspark.expr.nodes import Column, Expr, columns_of
from prepspark.steps.fitted import FittedStep

if TYPE_CHECKING:
    from prepspark.model.drift.column_baselines import ColumnBaseline


class Reading(NamedTuple):
    """How a job read a column that came as text. Later batches are read in the same way."""

    type: str
    decimal: str | None = None  # the mark, if the data showed one
    date_format: str | None = None  # None for ISO dates
    is_optional: bool = False  # whether some JSON records had no value for it


class Derivation(NamedTuple):
    """The formulas of a job's `input.derive` that features rest on, in order."""

    formulas: Mapping[str, str]
    time_zone: str | None = None  # the session's, if there is any formula


class Extension(NamedTuple):
    """The model that this one extends."""

    fingerprint: str
    features: pa.Array  # its features' names, which come first in this one


def applied(steps: Iterable[FittedStep], raw: Table) -> list[Table]:
    """The table before each step, and after the last."""
    return list(accumulate(steps, lambda table, step: step.apply(table), initial=raw))


@dataclass(frozen=True, eq=False)
class Fitted:
    schema: Mapping[str, pa.DataType]
    target: str | None
    ids: tuple[str, ...]
    keep: tuple[str, ...]
    steps: tuple[FittedStep, ...]
    passes: tuple[str, ...]  # what each one gathered
    rows: int | None  # None if no step needed a pass
    baseline: Mapping[str, ColumnBaseline] = field(default_factory=dict)  # for the drift check
    readings: Mapping[str, Reading] = field(default_factory=dict)
    time_zone: str = "UTC"
    derivation: Derivation = Derivation({})
    extends: Extension | None = None

    def replay(
        self, inputs: Mapping[str, Expr], training: bool, checks_values: bool = True
    ) -> list[Table]:
        """The table before each step and after the last, with `inputs` in place of the schema's.

        If the model extends another, one more follows, with the features in their final order.
        """
        columns = {name: inputs.get(name, Column(name, t)) for name, t in self.schema.items()}
        raw = replace(
            Table.of(columns, self.target, self.ids, self.keep),
            training=training,
            checks_values=checks_values,
            time_zone=self.time_zone,
        )
        tables = applied(self.steps, raw)
        if self.extends:
            tables.append(with_features_first(tables[-1], self.extends.features))
        return tables

    @cached_property
    def tables(self) -> list[Table]:
        """`replay` for new rows that have the training data's columns."""
        return self.replay({}, training=False)

    @property
    def output(self) -> Table:
        """The last of `tables`."""
        return self.tables[-1]

    @cached_property
    def inputs(self) -> dict[str, pa.DataType]:
        """The input columns that the features are computed from, in the input's order."""
        read = {column.name for column in columns_of(map(expr_of, self.output.features))}
        return {name: dtype for name, dtype in self.schema.items() if name in read}
