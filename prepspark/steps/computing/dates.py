from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal

from prepspark.columns.selectors import temporal
from prepspark.columns.table import FEATURE, TARGET, Field, Table
from prepspark.errors import PrepError, listed
from prepspark.expr import ops, times, types
from prepspark.expr.formulas.values import of_column, require_typed
from prepspark.expr.nodes import Expr
from prepspark.options import boolean, one_of, option, sequence
from prepspark.stats.base import Ask
from prepspark.steps.base import Step
from prepspark.steps.learned import Learned
from prepspark.steps.registry import register

Part = Literal[
    "year", "quarter", "month", "week", "day", "day_of_year", "weekday", "hour", "minute"
]

# For each part: the function that gives it, and the length of its longest cycle.
_PARTS = {
    "year": ("year", None),
    "quarter": ("quarter", 4),
    "month": ("month", 12),
    "week": ("weekofyear", 53),
    "day": ("day", 31),
    "day_of_year": ("dayofyear", 366),
    "weekday": ("weekday", 7),
    "hour": ("hour", 24),
    "minute": ("minute", 60),
}


def _parts(value: Any) -> tuple[str, ...]:
    if not (names := sequence([value] if isinstance(value, str) else value)):
        raise PrepError("expected at least one part.")
    return tuple(dict.fromkeys(map(one_of(*_PARTS), names)))


@register("date_parts")
@dataclass(frozen=True, repr=False)
class DateParts(Step):
    """Replace each date or timestamp with its parts, as `<column>_<part>`.

    A timestamp with a zone is read in the pipeline's `time_zone`. A column of `ids` or `keep`
    stays, and its parts are added as features.

    Parameters
    ----------
    columns : str, list of str or Selector, optional
        By default `temporal()`.
    parts : list of str, default month, day, weekday and hour
        Of year, quarter, month, week (ISO), day, day_of_year, weekday (Monday is 0), hour and
        minute. A date has no hour or minute.
    cyclical : bool, default False
        Give each part but the year as `<column>_<part>_sin` and `_cos`, so that hour 23 lies next
        to hour 0.

    Examples
    --------
    >>> orders = pd.DataFrame({"at": pd.to_datetime(["2024-03-10 22:30"])})
    >>> prep.DateParts().fit_transform(orders)
       at_month  at_day  at_weekday  at_hour
    0         3      10           6       22
    """

    parts: Sequence[Part] = option(("month", "day", "weekday", "hour"), _parts)
    cyclical: bool = option(False, boolean)

    default_columns = temporal()
    accepts = types.ANYTHING

    def select(self, table: Table) -> list[Field]:
        fields = super().select(table)
        require_typed({field.name: field.expr.type for field in fields})
        if wrong := [field.name for field in fields if field.kind not in types.TIMES]:
            raise PrepError(f"{listed(wrong)} is no date or timestamp. Convert it to one first.")
        if any(field.role == TARGET for field in fields):
            raise PrepError("the target must stay one column. Take one part of it with Derive.")
        if dates := [field.name for field in fields if not self._parts_of(field)]:
            raise PrepError(f"{listed(dates)} is a date, and has no {' or '.join(self.parts)}.")
        return fields

    def _parts_of(self, field: Field) -> list[Part]:
        lacking = times.PARTS_OF_THE_DAY if field.kind == "date" else ()
        return [part for part in self.parts if part not in lacking]

    def learn(self, fields: Sequence[Field], table: Table, ask: Ask) -> Learned:
        return Learned({field.name: {"type": types.sql_name(field.expr.type)} for field in fields})

    def apply(self, table: Table, learned: Learned) -> Table:
        outputs = {}
        for field in table.get(learned.columns):
            fitted = types.from_sql_name(learned.columns[field.name]["type"])
            time = of_column(field.expr, fitted, table.time_zone)
            outputs[field.name] = [field] * (field.role != FEATURE) + [
                replace(self.output(field, expr, f"{field.name}_{name}"), role=FEATURE)
                for part in self._parts_of(field)
                for name, expr in self._columns(part, time, table.time_zone).items()
            ]
        return table.replacing(outputs)

    def _columns(self, part: str, time: Expr, zone: str) -> dict[str, Expr]:
        function, period = _PARTS[part]
        value = times.part(function, time, zone)
        if not self.cyclical or period is None:
            return {part: value}
        angle = ops.multiply(value, 2 * math.pi / period)
        return {f"{part}_sin": ops.sin(angle), f"{part}_cos": ops.cos(angle)}
