from __future__ import annotations

import dataclasses
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

from prepspark.columns.names import respelled
from prepspark.columns.table import FEATURE, TARGET, Field, Table, sources_of
from prepspark.errors import PrepError
from prepspark.expr import types
from prepspark.expr.formulas.build import build
from prepspark.expr.formulas.parser import parse
from prepspark.expr.formulas.tree import Tree, checked, names_in
from prepspark.stats.base import Ask
from prepspark.steps.base import Step
from prepspark.steps.learned import Learned, Values
from prepspark.steps.registry import register


class Formula(str):
    """A formula's text, which carries its tree so that it is parsed only once."""

    tree: Tree


@contextmanager
def _about(name: str) -> Iterator[None]:
    try:
        yield
    except PrepError as error:
        raise PrepError(f"{name!r}: {error}") from None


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
        with _about(name):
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
        return [field for field, _ in self._derived(table)]

    def learn(self, fields: Sequence[Field], table: Table, ask: Ask) -> Learned:
        derived = zip(self.formulas, self._derived(table), strict=True)
        return Learned({name: values for name, (_, values) in derived})

    def apply(self, table: Table, learned: Learned) -> Table:
        for name in self.formulas:
            table, _, _ = self._with(name, table, learned.columns[name])
        return table

    def _derived(self, table: Table) -> Iterator[tuple[Field, Values]]:
        for name in self.formulas:
            table, field, values = self._with(name, table, {})
            yield field, values

    def _with(self, name: str, table: Table, values: Values) -> tuple[Table, Field, Values]:
        """The table after one formula, the column that it gave, and what to learn of it."""
        formula = _formula(self.formulas[name])
        written = names_in(formula.tree)
        with _about(name):
            spelled = [respelled([each], table.plain)[0] for each in written]
            read = dict(zip(written, table.get(spelled), strict=True))
            [name] = respelled([name], table.plain)
            old = table.expanded([name]).plain.get(name)
            role = FEATURE if old is None else old.role
            if role != TARGET and (leaks := [f.name for f in read.values() if f.role == TARGET]):
                raise PrepError(
                    f"a formula that reads the target {leaks[0]!r} can give only the target. A "
                    "feature would leak it, and new data has none."
                )
            # A batch may bring a column in another width. The formula means what it did at fit.
            found = {each: types.sql_name(field.expr.type) for each, field in read.items()}
            values = {"formula": str(formula), "types": found} | values
            fitted = {each: types.from_sql_name(values["types"][each]) for each in read}
            columns = {each: field.expr for each, field in read.items()}
            expr = build(formula.tree, columns, fitted, table.time_zone)
        steps = dict.fromkeys([*(step for f in read.values() for step in f.steps), self._name])
        field = Field(name, expr, sources_of(read.values()), role, steps=tuple(steps))
        return table.replacing({name: [field]}) if old else table.adding([field]), field, values

    @classmethod
    def _from_config(cls, settings: Any) -> Step:
        return cls(settings)

    def _saved_options(self) -> dict[str, Any]:
        saved = {n: {"sql": str(f), "tree": _formula(f).tree} for n, f in self.formulas.items()}
        return {"formulas": saved}

    def __repr__(self) -> str:
        return f"{self._name}({self.formulas!r})"
