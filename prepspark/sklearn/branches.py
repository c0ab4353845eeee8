"""A ColumnTransformer's routing, as steps.

Each transformer gets its own copy of its columns, named `<transformer>__<column>` as scikit-learn
names its outputs. Its steps then find their columns by that prefix, whatever they have become.
"""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

from prepspark.columns.decoding import Decoding
from prepspark.columns.table import Field, Table
from prepspark.errors import PrepError, counted, listed, suggestion
from prepspark.expr import types
from prepspark.options import option, sequence
from prepspark.stats.base import Ask
from prepspark.steps import CleanNames
from prepspark.steps.base import Step
from prepspark.steps.learned import Learned
from prepspark.steps.registry import register

# The choice of the columns that no earlier branch took.
REMAINDER = "remainder"


@register("sklearn_branches")
@dataclass(frozen=True, repr=False)
class Branches(Step):
    """Replace the columns, whose names start with `prefix`, with each branch's copies in turn.

    A branch is a pair: its own prefix, or None to drop its columns, and its choice of columns.
    """

    branches: Sequence[Any] = option((), sequence)
    prefix: str = option("", str)

    accepts = types.ANYTHING

    def learn(self, fields: Sequence[Field], table: Table, ask: Ask) -> Learned:
        by_name = {field.name.removeprefix(self.prefix): field for field in fields}
        copies, taken = [], set()
        for prefix, choice in self.branches:
            if choice == REMAINDER:
                names = [name for name in by_name if name not in taken]
            else:
                names = _chosen(choice, by_name)
            taken.update(names)
            if prefix is not None:
                copies += [[by_name[name].name, prefix + name] for name in names]
        return Learned({field.name: {} for field in fields}, {"copies": copies})

    def apply(self, table: Table, learned: Learned) -> Table:
        fields = {field.name: field for field in table.get(learned.columns)}
        copies = [replace(fields[source], name=name) for source, name in learned.shared["copies"]]
        used = dict.fromkeys((source for source, _ in learned.shared["copies"]), ())
        unused = (name for name in fields if name not in used)
        table = table.without(dict.fromkeys(unused, "ColumnTransformer: no transformer keeps it"))
        return table.replacing(used | {next(iter(used)): copies}) if used else table

    def invert(self, columns: Decoding, learned: Learned, before: Table, after: Table) -> Decoding:
        # Of several copies of a column, the first stands for it.
        copies = reversed(learned.shared["copies"])
        names = {source: name for source, name in copies if name in columns.open}
        restored = {source: columns.open[name] for source, name in names.items()}
        return columns.updating(restored, names.values())


@register("sklearn_drop_prefixes")
@dataclass(frozen=True, repr=False)
class DropPrefixes(CleanNames):
    """Take each branch's name out of its outputs' names, after `prefix`."""

    prefix: str = option("", str)

    def relearn(self, fields: Sequence[Field], table: Table, ask: Ask, earlier: Learned) -> Learned:
        names = {field.name: field.name[len(self.prefix) :].partition("__")[2] for field in fields}
        return Learned({old: {"name": self.prefix + new} for old, new in names.items()})


def _chosen(choice: Mapping[str, Any], fields: Mapping[str, Field]) -> list[str]:
    names = list(fields)

    def place(key: str | int) -> int:
        if isinstance(key, str) and key not in fields:
            raise PrepError(f"no feature {key!r} at this point. {suggestion(key, names)}")
        if isinstance(key, int) and not -len(names) <= key < len(names):
            raise PrepError(f"no position {key} among {counted(len(names), 'feature')}.")
        return names.index(key) if isinstance(key, str) else key

    if "keys" in choice:
        return [key if key in fields else names[place(key)] for key in choice["keys"]]
    if "slice" in choice:
        start, stop, stride = choice["slice"]
        # A slice of names includes its end.
        start = place(start) if isinstance(start, str) else start
        stop = place(stop) + 1 if isinstance(stop, str) else stop
        return names[start:stop:stride]
    if "mask" in choice:
        if len(choice["mask"]) != len(names):
            raise PrepError(
                f"a mask of {len(choice['mask'])} does not fit the features {listed(names)}."
            )
        return [name for name, is_chosen in zip(names, choice["mask"], strict=True) if is_chosen]
    dtypes = {name: _dtype(field) for name, field in fields.items()}
    include, exclude = choice.get("include"), choice.get("exclude", ())
    for named in (include or (), exclude):
        if "category" in named and "object" not in named and "category" not in dtypes.values():
            _refuse_text([name for name in names if dtypes[name] == "object"])
    return [
        name
        for name in names
        if (include is None or dtypes[name] in include)
        and dtypes[name] not in exclude
        and re.search(choice.get("pattern", ""), name)
    ]


def _dtype(field: Field) -> str:
    """The family of the dtype that the column has, or would have, in pandas."""
    if field.is_category:
        return "category"
    if field.expr.type == types.INSTANT:
        return "datetimetz"
    return {"number": "number", "boolean": "bool", "timestamp": "datetime"}.get(
        field.kind, "object"
    )


def _refuse_text(names: Sequence[str]) -> None:
    if names:
        raise PrepError(
            "make_column_selector asks for the dtype 'category', which this table does not have, "
            f"so it would pass over {listed(names)}. Ask for ['category', 'object'], or name the "
            "columns."
        )
