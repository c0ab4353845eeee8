"""`suffix=`, for every step that has it: the step works on a copy of each of its columns."""

from __future__ import annotations

from collections.abc import Collection
from dataclasses import replace
from itertools import pairwise

from prepspark.columns.table import FEATURE, TARGET, Field, Table
from prepspark.errors import PrepError
from prepspark.steps.base import ColumnStep, Step


def with_copies(step: Step, table: Table, names: Collection[str]) -> tuple[Table, dict[str, str]]:
    """The table for the step to work on, and the name that each of its columns has there."""
    if not isinstance(step, ColumnStep) or step.suffix is None:
        return table, {name: name for name in names}
    copies = {}
    for field in table.get(names):
        if field.role == TARGET:
            raise PrepError(
                f"`suffix` would make a feature of the target {field.name!r}. Leave one of the two "
                "out."
            )
        copies[field.name] = [field, replace(field, name=field.name + step.suffix, role=FEATURE)]
    table = table.replacing(copies)
    # A copy stands after its source. It was renamed if its name was taken.
    plain = (entry.name for entry in table.entries if isinstance(entry, Field))
    return table, {name: copy for name, copy in pairwise(plain) if name in copies}
