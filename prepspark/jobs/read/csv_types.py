"""Chooses each CSV column's type from the shapes of all its values, or says what is unclear."""

from __future__ import annotations

from collections.abc import Mapping
from typing import NamedTuple

from prepspark.errors import PrepError, listed
from prepspark.expr import literals
from prepspark.jobs.config.settings import Input
from prepspark.stats.spellings import MISSING, NUMBER_SHAPES, SHAPES, SPACES, Shapes

_WHOLE = {"whole", "long", "spaced"}
_MARKED = {".": {"point", "grouped point"}, ",": {"comma", "grouped comma"}}
# By pattern, once ".", "-" and " " are written "/".
_DATES = {
    "yyyy/M/d": {"iso date", "year first"},
    "d/M/yyyy": {"day first", "day or month first"},
    "M/d/yyyy": {"month first", "day or month first"},
    "d/MMM/yyyy": {"day and name"},
    "MMM/d,/yyyy": {"name and day"},
}
_ISO = {"iso date", "iso time"}
_DATE_SHAPES = set().union(*_DATES.values(), _ISO, {"other date"})
_MOSTLY = 0.9


class Reading(NamedTuple):
    """A column's type, and SQL that readies its text, `{0}`, for a cast to that."""

    type: str
    sql: str = "{0}"

    def of(self, column: str) -> tuple[str, str]:
        """The column without the words for missing, and that made ready."""
        if self.type == "string":
            return column, column
        is_missing = f"upper(trim({column})) IN {tuple(f'{MISSING}|'.upper().split('|'))}"
        present = f"IF({is_missing}, NULL, trim({column}))"
        return present, self.sql.replace("{0}", present)


TEXT = Reading("string")


class TypeChooser:
    def __init__(self, columns: Mapping[str, Shapes], settings: Input, delimiters: set[str]):
        self._settings, self._delimiters = settings, delimiters
        self._columns = {
            name: Shapes({shape: seen for shape, seen in shapes.items() if shape != "missing"})
            for name, shapes in columns.items()
        }
        numbers = [shapes for shapes in self._columns.values() if shapes.keys() <= NUMBER_SHAPES]
        self._marks = {m for m in _MARKED if any(shapes.rows(_MARKED[m]) for shapes in numbers)}

    def inferred(self, name: str) -> Reading:
        shapes = self._columns[name]
        if not shapes:
            return Reading("double")
        if "digits" in shapes and shapes.keys() <= {"digits", "whole", "long", "placeholder"}:
            return TEXT
        if shapes.keys() == {"boolean"}:
            return Reading("boolean")
        if shapes.keys() <= NUMBER_SHAPES:
            return self._number(name)
        if shapes.keys() <= _DATE_SHAPES:
            return self._date(name)
        for kind, usual in (("numbers", NUMBER_SHAPES), ("dates", _DATE_SHAPES)):
            _refuse_strays(name, shapes, kind, usual)
        return TEXT

    def declared(self, name: str, dtype: str, widens: bool = False) -> Reading:
        """As `dtype`; with `widens`, as a wider number if the values need one."""
        if dtype.startswith(("date", "timestamp")):
            return self._date(name, dtype)
        if dtype.startswith(("string", "char", "varchar", "boolean")):
            return Reading("boolean") if dtype == "boolean" else TEXT
        reading = self._number(name)
        if widens and dtype.endswith("int") and reading.type != "bigint":
            return reading
        if dtype.endswith("int") and reading.type == "double":  # 12.0 is 12
            return Reading(dtype, f"regexp_replace({reading.sql}, '[.]0*$', '')")
        return reading._replace(type=dtype)

    def _number(self, name: str) -> Reading:
        shapes = self._columns[name]
        mark = self._decimal_mark(name, shapes) if shapes.keys() & NUMBER_SHAPES - _WHOLE else "."
        fractions = _MARKED[mark] | {"point or thousands" if mark == "." else "comma or thousands"}
        dtype = "decimal(38,0)" if "long" in shapes else "bigint"
        dtype = "double" if shapes.rows(fractions) else dtype
        if mark == "." and not shapes.rows({"spaced", "grouped point", "comma or thousands"}):
            return Reading(dtype)
        # Characters past the end of the third argument are deleted.
        marks = literals.string((".," if mark == "." else ",.") + SPACES)
        return Reading(dtype, f"translate({{0}}, {marks}, '.')")

    def _decimal_mark(self, name: str, shapes: Shapes) -> str:
        own = {mark for mark in _MARKED if shapes.rows(_MARKED[mark])}
        marks = own | {self._settings.decimal} if self._settings.decimal else own or self._marks
        if not marks and ";" not in self._delimiters and "comma or thousands" not in shapes:
            marks = {"."}
        # Between commas, "1,2" is as likely to be a list.
        is_doubtful = marks == {","} and self._delimiters == {","} and not self._settings.decimal
        if len(marks) == 1 and not is_doubtful:
            return next(iter(marks))
        examples = listed(shapes.examples(NUMBER_SHAPES - _WHOLE), 4)
        raise PrepError(
            f"Cannot tell the decimal mark of {name!r}, which holds {examples}. Set input.decimal "
            f"to '.' or ',' and use one mark throughout, or {_as_text(name)}."
        )

    def _date(self, name: str, dtype: str | None = None) -> Reading:
        shapes, pattern = self._columns[name], self._settings.date_format
        dates = shapes.keys() & _DATE_SHAPES
        if dates <= _ISO and (dates or not pattern):
            return Reading(dtype or ("timestamp" if "iso time" in dates else "date"))
        if pattern:
            dtype = dtype or ("timestamp" if {"H", "h"} & set(pattern) else "date")
            return Reading(dtype, f"try_to_timestamp({{0}}, {literals.string(pattern)})")
        fitting = [pattern for pattern, fits in _DATES.items() if dates <= fits]
        if len(fitting) != 1:
            raise PrepError(
                f"Cannot tell how to read the dates in {name!r}, such as "
                f"{listed(shapes.examples(dates), 4)}. Set input.date_format, for example to "
                f"d/M/yyyy or M/d/yyyy, or {_as_text(name)}."
            )
        sql = f"try_to_timestamp(translate({{0}}, '.- ', '///'), '{fitting[0]}')"
        return Reading(dtype or "date", sql)


def _refuse_strays(name: str, shapes: Shapes, kind: str, usual: set[str]) -> None:
    """A few stray values must not turn a column of numbers or dates into categories."""
    others = SHAPES.keys() - usual
    strays, share = shapes.examples(others), shapes.rows(usual) / shapes.rows()
    only_blanks = share > 0 and shapes.keys() <= usual | {"placeholder"}
    if kind == "numbers" and "amount" in shapes and shapes.rows(usual | {"amount", "placeholder"}):
        only_blanks = shapes.keys() <= usual | {"amount", "placeholder"}
    if only_blanks or share >= _MOSTLY or (share >= 0.5 and len(strays) == 1):
        raise PrepError(
            f"Column {name!r} looks like {kind}, but holds {listed(strays, 4)} "
            f"({shapes.rows(others):,} of {shapes.rows():,} values). List what means missing in "
            "input.null_values, remove any units, totals or second header from the file, or "
            f"{_as_text(name)}."
        )


def _as_text(name: str) -> str:
    return f"keep it as text with input.types: {{{name}: string}}"
