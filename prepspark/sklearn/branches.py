"""A ColumnTransformer's routing, as steps.

Each transformer gets its own copy of its columns, named `<transformer>__<column>` as scikit-learn
names its outputs. Its steps then find their columns by that prefix, whatever they have become.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import pyarrow.compute as pc

from prepspark.columns.decoding import Decoding
from prepspark.columns.table import FEATURE, Block, Entry, Field, Table, names_of
from prepspark.errors import PrepError, listed
from prepspark.expr import types
from prepspark.options import option, sequence
from prepspark.sklearn.column_choice import chosen, unsure_booleans
from prepspark.stats.base import Ask
from prepspark.steps.base import Step
from prepspark.steps.learned import Learned
from prepspark.steps.registry import register
from prepspark.steps.sklearn_checks import names_with_gaps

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
        learned = self._routed(fields)
        choices = (choice for _, choice in self.branches if choice != REMAINDER)
        unsure = {f.name: f for choice in choices for f in unsure_booleans(choice, fields)}
        if unsure and (names := names_with_gaps(list(unsure.values()), ask)):
            raise PrepError(
                f"the booleans in {listed(names)} have missing values, so make_column_selector "
                "could take them for 'bool' or for 'object'. Ask for both, or name the columns."
            )
        return learned

    def preview(self, fields: Sequence[Field], table: Table) -> Table:
        return self.apply(table, self._routed(fields))

    def _routed(self, fields: Sequence[Field]) -> Learned:
        by_name = {field.name.removeprefix(self.prefix): field for field in fields}
        copies, taken = [], set()
        for prefix, choice in self.branches:
            if choice == REMAINDER:
                names = [name for name in by_name if name not in taken]
            else:
                names = chosen(choice, by_name)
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
class DropPrefixes(Step):
    """Take each branch's name out of its outputs' names, after `prefix`.

    One-hot columns stay in their block, which its first column stands for: there can be millions.
    """

    prefix: str = option("", str)

    def select(self, table: Table) -> list[Field]:
        return list(self._first_columns(table).values())

    def apply(self, table: Table, learned: Learned) -> Table:
        firsts = self._first_columns(table)
        renamed = {f.name: [self._renamed(table.entries[at], f.name)] for at, f in firsts.items()}
        entries = tuple(firsts.get(at, entry) for at, entry in enumerate(table.entries))
        return replace(table, entries=entries).replacing(renamed)

    def _first_columns(self, table: Table) -> dict[int, Field]:
        """The first column of each entry to rename, by the entry's position."""
        features = ((at, x) for at, x in enumerate(table.entries) if x.role == FEATURE and x.width)
        firsts = ((at, _first_column(entry)) for at, entry in features)
        return {at: field for at, field in firsts if field.name.startswith(self.prefix)}

    def _renamed(self, entry: Entry, first_name: str) -> Entry:
        start = len(self.prefix)
        end = first_name.index("__", start) + len("__")
        if isinstance(entry, Block):
            names = pc.utf8_replace_slice(entry.names, start, end, "")
            return replace(entry, names=names, code=self._noted(entry.code))
        return replace(self._noted(entry), name=self.prefix + first_name[end:])

    def _noted(self, field: Field) -> Field:
        return replace(field, steps=(*field.steps, self._name))

    def invert(self, columns: Decoding, learned: Learned, before: Table, after: Table) -> Decoding:
        new, old = (names_of(table.features).to_pylist() for table in (after, before))
        names = {name: was for name, was in zip(new, old, strict=True) if name in columns.open}
        return columns.updating({was: columns.open[name] for name, was in names.items()}, names)


def _first_column(entry: Entry) -> Field:
    if isinstance(entry, Block):
        return replace(entry, names=entry.names[:1], slots=entry.slots[:1]).fields[0]
    return entry
