"""The one formula of the four column scalers, (x - shift) / divisor, and its inverse."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, ClassVar

from prepspark.columns.decoding import Decoding
from prepspark.columns.table import Field, Table
from prepspark.errors import PrepError, listed
from prepspark.expr import ops
from prepspark.expr.lookup import Position
from prepspark.expr.nodes import Expr, Literal, unlearned
from prepspark.stats.base import Statistic
from prepspark.stats.moments import Moments
from prepspark.steps.by_group import ByGroup, of_groups
from prepspark.steps.learned import Learned, Values


@dataclass(frozen=True, repr=False)
class Affine(ByGroup):
    _divisor: ClassVar[str] = "scale"  # which learned value divides; one of 0 divides by 1

    @property
    def _shift(self) -> str | None:
        """Which learned value is subtracted, if any."""
        return None

    def _onto_range(self, scaled: Expr) -> Expr:
        return scaled

    def _from_range(self, value: Expr) -> Expr:
        return value

    def _needs(self, field: Field, grouped: bool) -> Statistic:
        return Moments(ops.number(field.expr))

    def _unusable(self, name: str, values: Any) -> Any:
        return name == self._divisor and values == 0

    def _terms(self, values: Values, position: Position | None) -> tuple[Expr, Expr]:
        shift: Expr = Literal(0)
        if self._shift:
            overall = Literal(values[self._shift])
            shift = self._parameter(overall, of_groups(values, self._shift), position)
        overall = Literal(values[self._divisor] or 1)
        return shift, self._parameter(overall, of_groups(values, self._divisor), position)

    def _scaled(self, field: Field, shift: Expr, divisor: Expr) -> list[Field]:
        scaled = ops.divide(ops.subtract(field.expr, shift), divisor)
        return [self.output(field, self._onto_range(scaled))]

    def apply(self, table: Table, learned: Learned) -> Table:
        position = self._position([field.expr for field in table.get(self._by)], learned)
        return table.replacing(
            {
                field.name: self._scaled(field, *self._terms(learned.columns[field.name], position))
                for field in table.get(learned.columns)
            }
        )

    def preview(self, fields: Sequence[Field], table: Table) -> Table:
        if self.by:
            pending = {f: self._pending(ops.number(f.expr), table) for f in fields}
            return table.replacing({f.name: [self.output(f, x)] for f, x in pending.items()})
        return table.replacing({f.name: self._scaled(f, unlearned(), unlearned()) for f in fields})

    def invert(self, columns: Decoding, learned: Learned, before: Table, after: Table) -> Decoding:
        names = [name for name in learned.columns if name in columns.open]
        if not names:
            return columns
        if absent := [name for name in self._by if name not in columns.open]:
            raise PrepError(
                f"undoing the scaling of {listed(names)} needs the `by` column {listed(absent)}. "
                "Keep it in the frame, in a form that can be decoded."
            )
        groups = [columns.open[name] for name in self._by]
        position = self._position([group.expr for group in groups], learned)
        restored = {}
        for name in names:
            shift, divisor = self._terms(learned.columns[name], position)
            value = ops.add(ops.multiply(self._from_range(columns.open[name].expr), divisor), shift)
            for unsure in (group.unsure for group in groups if group.unsure is not None):
                value = ops.only_where(ops.negate(unsure), value)
            restored[name] = columns.open[name].becomes(value)
        return columns.updating(restored)

    def summarise(self, values: Values) -> Values:
        summary = super().summarise(values)
        return summary | {"scale": summary["scale"] or 1.0} if "scale" in summary else summary
