"""The base of steps that can learn their values for each group of rows."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from prepspark.columns.selectors import as_names
from prepspark.columns.table import KEEP, TARGET, Field, Table
from prepspark.errors import PrepError, listed
from prepspark.expr import literals, ops, types
from prepspark.expr.lookup import Position, Take
from prepspark.expr.nodes import Expr, Literal, Pending
from prepspark.expr.text import GroupKey, group_labels
from prepspark.options import option
from prepspark.stats.base import MOST_KEYS, Ask, Statistic
from prepspark.stats.grouped import Grouped
from prepspark.stats.moments import MomentValues
from prepspark.stats.quantiles import QuantileValues
from prepspark.steps.base import ColumnStep
from prepspark.steps.checks import require_exact, require_kinds, require_values
from prepspark.steps.learned import SPREAD, Learned, Values


@dataclass(frozen=True, repr=False)
class ByGroup(ColumnStep):
    by: str | Sequence[str] | None = option(None, as_names)

    @property
    def _by(self) -> tuple[str, ...]:
        return () if self.by is None else as_names(self.by)

    def _needs(self, field: Field, grouped: bool) -> Statistic:
        raise NotImplementedError

    def _measure(self, stats: Any) -> dict[str, Any]:
        """The named values to learn, each an array with an entry for each group."""
        raise NotImplementedError

    def _unusable(self, name: str, values: Any) -> Any:
        """Where a group that has values must still fall back on the overall one."""
        return False

    def select(self, table: Table) -> list[Field]:
        groups = table.get(self._by)
        require_kinds(groups, types.CATEGORIES)
        require_exact(groups)
        for field in groups:
            if field.role == TARGET:
                raise PrepError(
                    f"`by` names the target {field.name!r}. That would leak it into the features, "
                    "and new data has no target. Group by another column."
                )
        # A selector passes over what is no feature, so it does not pick a `by` column.
        apart = table.replacing({field.name: [replace(field, role=KEEP)] for field in groups})
        return table.get([field.name for field in super().select(apart)])

    def learn(self, fields: Sequence[Field], table: Table, ask: Ask) -> Learned:
        wanted = [self._needs(field, grouped=False) for field in fields]
        if self.by:
            per_group: Any = tuple(self._needs(field, grouped=True) for field in fields)
            wanted.append(Grouped(GroupKey([f.expr for f in table.get(self._by)]), per_group))
        stats = ask(wanted)
        require_values(fields, stats[: len(fields)])
        columns = {
            field.name: {name: _first(values) for name, values in self._measure(overall).items()}
            for field, overall in zip(fields, stats, strict=False)
        }
        for field, overall in zip(fields, stats, strict=False):
            columns[field.name][SPREAD] = _spread(field, overall)
        if not self.by:
            return Learned(columns)
        if stats[-1].too_many:
            raise PrepError(
                f"{listed(self._by)} make more than {MOST_KEYS:,} groups. Group by fewer or "
                "coarser columns."
            )
        for values, part in zip(columns.values(), stats[-1].parts, strict=True):
            values["groups"] = {
                name: self._for_groups(name, measured, part.count == 0)
                for name, measured in self._measure(part).items()
            }
        return Learned(columns, {"groups": stats[-1].keys})

    def _for_groups(self, name: str, values: Any, empty: np.ndarray) -> pa.Array:
        if isinstance(values, pa.Array):
            return values
        return pa.array(values, mask=empty | self._unusable(name, values))

    def _position(self, by: Sequence[Expr], learned: Learned) -> Position | None:
        """Each row's place among the learned groups."""
        return Position(GroupKey(by), learned.shared["groups"]) if learned.shared else None

    def _pending(self, value: Expr, table: Table) -> Pending:
        """Stands for what the step will make of a value, and of a lookup of its group."""
        key = GroupKey([field.expr for field in table.get(self._by)])
        return Pending(value, value.type, Position(key, pa.array([], types.STRING)))

    @staticmethod
    def _parameter(overall: Literal, groups: pa.Array | None, position: Position | None) -> Expr:
        """A learned value for each row: its group's, or else the overall one."""
        if groups is None or position is None:
            return overall
        return ops.coalesce(Take(position, groups), overall)


def of_groups(values: Values, name: str) -> pa.Array | None:
    return values.get("groups", {}).get(name)


def key_labels(keys: pa.Array, width: int) -> pa.Array:
    """The values of a `GroupKey` of `width` columns, as people write them."""
    if width > 1:
        labels = [str(group_labels(key, width)) for key in literals.python_list(keys)]
        return pa.array(labels, keys.type)
    return pc.if_else(pc.equal(keys, "-"), "(missing)", pc.utf8_slice_codeunits(keys, 1, 2**31))


def _spread(field: Field, stats: Any) -> float:
    if isinstance(stats, MomentValues):
        return float(np.sqrt(stats.variance()[0]))
    spread = float(np.ptp(stats.quantiles)) if isinstance(stats, QuantileValues) else 0.0
    # A median alone has none. It is exact unless an earlier step has scaled the column, to about 1.
    return spread or float(bool(field.steps))


def _first(values: Any) -> Any:
    return values[0] if isinstance(values, pa.Array) else float(values[0])
