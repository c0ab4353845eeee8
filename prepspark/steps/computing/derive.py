from __future__ import annotations

import dataclasses
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import chain
from typing import Any

from prepspark.columns.names import CaseInsensitive
from prepspark.columns.table import FEATURE, TARGET, Field, Table, sources_of
from prepspark.errors import PrepError, prefixed
from prepspark.expr import types
from prepspark.expr.formulas.build import build
from prepspark.expr.formulas.parser import parse
from prepspark.expr.formulas.tree import Tree, checked, names_in
from prepspark.expr.nodes import Expr
from prepspark.stats.base import Ask
from prepspark.steps.base import Step
from prepspark.steps.learned import Learned, Values
from prepspark.steps.registry import register


class Formula(str):
    """A formula's text, which carries its tree so that it is parsed only once."""

    tree: Tree


def _formula(given: Any) -> Formula:
    """A formula, from its text or from its saved form."""
    if isinstance(given, Formula):
        return given
    is_saved = isinstance(given, Mapping) and given.keys() == {"sql", "tree"}
    if not isinstance(text := given["sql"] if is_saved else given, str):
        raise PrepError(f"a formula is Spark SQL as text, not {type(text).__name__}.")
    formula = Formula(text)
    formula.tree = checked(given["tree"]) if is_saved else parse(text)
    return formula


def _formulas(given: Any) -> dict[str, Formula]:
    names = given if isinstance(given, Mapping) else ()
    if not names or not all(isinstance(name, str) and name for name in names):
        raise PrepError("expected a mapping from name to formula, as in {'speed': 'km / hours'}.")
    formulas = {}
    for name, formula in given.items():
        with prefixed(repr(name)):
            formulas[name] = _formula(formula)
    return formulas


@register("derive")
@dataclass(frozen=True, repr=False)
class Derive(Step):
    """Compute columns by formulas in Spark SQL, which every engine then runs.

    A formula sees the table as the earlier steps and formulas left it. A new name is a feature,
    and an existing one is replaced. An undefined result, such as x / 0, is missing.

    Parameters
    ----------
    formulas : dict
        From each column's name to its formula. docs/formulas.md lists the functions.

    Examples
    --------
    >>> trips = pd.DataFrame({"km": [30, 5], "hours": [0.5, 0.0]})
    >>> prep.Derive({"speed": "km / hours", "far": "km > 10"}).fit_transform(trips)
       km  hours  speed    far
    0  30    0.5   60.0   True
    1   5    0.0    NaN  False
    """

    columns: None = dataclasses.field(default=None, init=False)
    formulas: Mapping[str, str] = dataclasses.field(
        default_factory=dict, metadata={"parser": _formulas}
    )

    summary_columns = ("formula",)

    def select(self, table: Table) -> list[Field]:
        return [field for field, _ in self._derived(table, {}).values()]

    def learn(self, fields: Sequence[Field], table: Table, ask: Ask) -> Learned:
        return Learned({name: values for name, (_, values) in self._derived(table, {}).items()})

    def apply(self, table: Table, learned: Learned) -> Table:
        made = {field.name: field for field, _ in self._derived(table, learned.columns).values()}
        table = table.expanded(made)
        replaced = {name: [field] for name, field in made.items() if name in table.plain}
        return table.replacing(replaced).adding(
            [made[name] for name in made if name not in replaced]
        )

    def _derived(
        self, table: Table, learned: Mapping[str, Values]
    ) -> dict[str, tuple[Field, Values]]:
        """For each formula, the column that it gives and what to learn of it."""
        formulas = {name: _formula(text) for name, text in self.formulas.items()}
        written = {name: names_in(formula.tree) for name, formula in formulas.items()}
        table = table.expanded([*formulas, *chain.from_iterable(written.values())])
        fields, derived = CaseInsensitive(table.plain), {}
        for name, formula in formulas.items():
            with prefixed(repr(name)):
                # The table knows best how to say that a column is absent.
                read = {each: fields.get(each) or table.get([each])[0] for each in written[name]}
                # A batch may bring a column in another width. A formula means what it did at fit.
                found = {each: types.sql_name(field.expr.type) for each, field in read.items()}
                values = learned.get(name, {"formula": str(formula), "types": found})
                expr = build(
                    formula.tree,
                    {each: field.expr for each, field in read.items()},
                    {each: types.from_sql_name(values["types"][each]) for each in read},
                    table.time_zone,
                )
                field = self._field(name, expr, fields.get(name), list(read.values()))
            fields.put(field.name, field)
            derived[name] = field, values
        return derived

    def _field(self, name: str, expr: Expr, old: Field | None, read: Sequence[Field]) -> Field:
        name, role = (name, FEATURE) if old is None else (old.name, old.role)
        if role != TARGET and (leaks := [field.name for field in read if field.role == TARGET]):
            raise PrepError(
                f"a formula that reads the target {leaks[0]!r} can give only the target. A feature "
                "would leak it, and new data has none."
            )
        steps = dict.fromkeys([*(step for field in read for step in field.steps), self._name])
        return Field(name, expr, sources_of(read), role, steps=tuple(steps))

    @classmethod
    def _from_config(cls, settings: Any) -> Step:
        return cls(settings)

    def _saved_options(self) -> dict[str, Any]:
        saved = {n: {"sql": str(f), "tree": _formula(f).tree} for n, f in self.formulas.items()}
        return {"formulas": saved}

    def __repr__(self) -> str:
        return f"{self._name}({self.formulas!r})"
