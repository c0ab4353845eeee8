"""Ways to say which columns a step works on."""

from __future__ import annotations

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any, TypeAlias

from prepspark.columns.table import FEATURE, Field, Table, names_of
from prepspark.errors import PrepError, suggestion
from prepspark.expr.types import CATEGORIES, TIMES


class Selector:
    """Picks columns from the table as the earlier steps left it. Combine with |, & and -."""

    def pick(self, table: Table) -> set[str]:
        raise NotImplementedError

    def spec(self) -> Any:
        """The selector as a config file writes it."""
        raise NotImplementedError

    def __or__(self, other: Columns) -> Selector:
        return _Combined("any", (self, as_selector(other)))

    def __and__(self, other: Columns) -> Selector:
        return _Combined("all", (self, as_selector(other)))

    def __sub__(self, other: Columns) -> Selector:
        return _Without(self, as_selector(other))

    def __ror__(self, other: Columns) -> Selector:
        return as_selector(other) | self

    def __rand__(self, other: Columns) -> Selector:
        return as_selector(other) & self

    def __rsub__(self, other: Columns) -> Selector:
        return as_selector(other) - self


Columns: TypeAlias = str | Iterable[str] | Selector

# For each type: whether it can pick one-hot columns, and its test of a field.
COLUMN_TYPES = {
    "numeric": (False, lambda field: field.kind == "number" and not field.is_code),
    "categorical": (False, lambda field: field.kind in ("string", "boolean") or field.is_category),
    "temporal": (False, lambda field: field.kind in TIMES),
    "string": (False, lambda field: field.kind == "string"),
    "numbers_and_codes": (True, lambda field: field.kind == "number"),
    "scalar": (False, lambda field: field.kind in CATEGORIES),
}


def _eligible(fields: Iterable[Field]) -> Iterable[Field]:
    return (field for field in fields if field.role == FEATURE)


@dataclass(frozen=True, repr=False)
class Names(Selector):
    names: tuple[str, ...]

    def pick(self, table: Table) -> set[str]:
        return {field.name for field in table.get(self.names)}

    def spec(self) -> Any:
        return list(self.names)

    def __repr__(self) -> str:
        return repr(list(self.names))


@dataclass(frozen=True, repr=False)
class OfType(Selector):
    type: str

    def pick(self, table: Table) -> set[str]:
        opens_blocks, fits = COLUMN_TYPES[self.type]
        fields = table.fields if opens_blocks else table.plain.values()
        return {field.name for field in _eligible(fields) if fits(field)}

    def spec(self) -> Any:
        return {"type": self.type}

    def __repr__(self) -> str:
        return f"{self.type}()"


@dataclass(frozen=True, repr=False)
class _Matches(Selector):
    regex: str

    def pick(self, table: Table) -> set[str]:
        return set(filter(re.compile(self.regex).search, names_of(table.features).to_pylist()))

    def spec(self) -> Any:
        return {"matches": self.regex}

    def __repr__(self) -> str:
        return f"matches({self.regex!r})"


@dataclass(frozen=True, repr=False)
class _Combined(Selector):
    how: str
    parts: tuple[Selector, ...]

    def pick(self, table: Table) -> set[str]:
        picked = [part.pick(table) for part in self.parts]
        return set.union(*picked) if self.how == "any" else set.intersection(*picked)

    def spec(self) -> Any:
        return {self.how: [part.spec() for part in self.parts]}

    def __repr__(self) -> str:
        return "({})".format((" | " if self.how == "any" else " & ").join(map(repr, self.parts)))


@dataclass(frozen=True, repr=False)
class _Without(Selector):
    whole: Selector
    excluded: Selector

    def pick(self, table: Table) -> set[str]:
        return self.whole.pick(table) - self.excluded.pick(table)

    def spec(self) -> Any:
        return {"all": [self.whole.spec()], "exclude": self.excluded.spec()}

    def __repr__(self) -> str:
        return f"({self.whole!r} - {self.excluded!r})"


def numeric() -> Selector:
    """Pick measurements: numbers, but not one-hot columns, indicators, codes or bins.

    Returns
    -------
    Selector
        Combine it with others, or with names, by `|`, `&` and `-`.

    Examples
    --------
    >>> df = pd.DataFrame({"age": [30], "zip": [10115], "city": ["Bonn"]})
    >>> prep.Select(prep.numeric() - ["zip"]).fit(df).feature_names
    ['age']
    """
    return OfType("numeric")


def categorical() -> Selector:
    """Pick strings, booleans, and pandas' dtype `category` or Arrow's dictionary type.

    Returns
    -------
    Selector
        Combine it with others, or with names, by `|`, `&` and `-`.

    Examples
    --------
    >>> df = pd.DataFrame({"age": [30], "zip": [10115], "city": ["Bonn"]})
    >>> prep.Select(prep.categorical() | ["zip"]).fit(df).feature_names
    ['zip', 'city']
    """
    return OfType("categorical")


def temporal() -> Selector:
    """Dates and timestamps.

    Returns
    -------
    Selector
        Picks those features, and never the target, an id or a `keep` column.

    Examples
    --------
    >>> orders = pd.DataFrame({"at": pd.to_datetime(["2024-03-10"]), "price": [9.5]})
    >>> prep.Drop(prep.temporal()).fit(orders).feature_names
    ['price']
    """
    return OfType("temporal")


def matches(regex: str) -> Selector:
    """Pick features by their names.

    Parameters
    ----------
    regex : str
        A pattern that `re.search` must find in the name.

    Returns
    -------
    Selector
        Combine it with others, or with names, by `|`, `&` and `-`.

    Examples
    --------
    >>> df = pd.DataFrame({"age": [30], "zip": [10115], "city": ["Bonn"]})
    >>> prep.Select(prep.matches("^a")).fit(df).feature_names
    ['age']
    """
    try:
        re.compile(regex)
    except (re.error, TypeError) as error:
        raise PrepError(f"{regex!r} is not a regular expression: {error}.") from None
    return _Matches(regex)


def as_names(names: str | Iterable[str]) -> tuple[str, ...]:
    is_many = isinstance(names, Iterable) and not isinstance(names, (str, Mapping))
    many = list(names) if is_many else [names]
    if not all(isinstance(name, str) for name in many):
        raise PrepError(f"expected a column's name or a list of names, not {names!r}.")
    return tuple(dict.fromkeys(map(str, many)))


def as_selector(columns: Any) -> Selector:
    """A selector, from itself, a name, a list of names, or its form in a config file."""
    if isinstance(columns, Selector):
        return columns
    if not isinstance(columns, Mapping):
        return Names(as_names(columns))
    parts = [_from_setting(key, value) for key, value in columns.items() if key != "exclude"]
    if not parts:
        raise PrepError("say what to exclude from, as in {type: numeric, exclude: [zip]}.")
    whole = parts[0] if len(parts) == 1 else _Combined("all", tuple(parts))
    return whole - as_selector(columns["exclude"]) if "exclude" in columns else whole


def _from_setting(key: str, value: Any) -> Selector:
    if key == "matches":
        return matches(value)
    if key == "type":
        if str(value) not in COLUMN_TYPES:
            raise PrepError(f"no column type {value!r}. {suggestion(str(value), COLUMN_TYPES)}")
        return OfType(value)
    if key not in ("any", "all"):
        known = ["type", "matches", "exclude", "any", "all"]
        raise PrepError(f"unknown key {key!r}. {suggestion(str(key), known)}")
    if not isinstance(value, list) or not value:
        raise PrepError(f"{key!r} takes a list of selectors, not {value!r}.")
    parts = tuple(map(as_selector, value))
    return parts[0] if len(parts) == 1 else _Combined(key, parts)
