"""What a text column's values look like: numbers, dates, placeholders or words."""

from __future__ import annotations

import re
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass
from itertools import groupby
from typing import NamedTuple

import pyarrow as pa
import pyarrow.compute as pc

from prepspark.backends.arrow import Chunk
from prepspark.stats.base import Budget, OfColumn

MISSING = "NA|N/A|NULL|NaN|"
PLACEHOLDERS = r"[-?.*:_/–—…]+|#[A-Z/0]+[!?]?|\\N|none|nil|missing|unknown|n\.a\.?"  # noqa: RUF001
SPACES = " \u00a0\u202f'"  # that can stand between thousands
_WHOLE, _LEAD = r"[+-]?(0|[1-9]\d*)", r"[+-]?[1-9]\d{0,2}"
_SPACED = rf"([{SPACES}]\d{{3}})+"
_LAKHS = r"[+-]?[1-9]\d?(,\d\d)+,\d{3}"  # as India groups digits: 12,34,567
_EXPONENT = r"(e(-\d+|\+?([0-2]?\d?\d|30[0-8])))?"  # that a double can hold
_DAY, _MONTH = r"(0?[1-9]|[12]\d|3[01])", r"(0?[1-9]|1[0-2])"
_MONTH_NAME = "(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)"
_TIME = r"\d{4}-\d\d?-\d\d?[T ]\d\d?:\d\d(:\d\d(\.\d{1,6}0*)?)?"
_CLOCK = r"( \d\d?:\d\d(:\d\d)?)?"
_AMOUNT = r"[+-]?\d[\d,. ]*"

# A value has the first shape that it fits, whatever its letter case.
SHAPES = {
    "whole": r"[+-]?(0|[1-9]\d{0,14}|[1-8]\d{15})",  # which a double holds exactly
    "long": r"[+-]?[1-9]\d{15,17}",
    "huge": r"[+-]?[1-9]\d{18,37}",
    "digits": r"\d+",
    "point or thousands": rf"{_LEAD}\.\d{{3}}",
    "point": rf"({_WHOLE}(\.\d*)?|[+-]?\.\d+){_EXPONENT}|[+-]?inf(inity)?",
    "missing": MISSING,
    "comma or thousands": rf"{_LEAD},\d{{3}}",
    "comma": rf"{_WHOLE},\d+{_EXPONENT}",
    "spaced": rf"{_LEAD}{_SPACED}",
    # Thousands have one kind of mark, so the comma in 10 000,125 is decimal.
    "grouped point": rf"({_LEAD}((,\d{{3}})+|{_SPACED})|{_LAKHS})(\.\d*)?",
    "grouped comma": rf"{_LEAD}((\.\d{{3}})+|{_SPACED})(,\d*)?",
    "boolean": "true|false",
    "iso date": r"\d{4}-\d\d?-\d\d?",
    "local time": _TIME,
    "zoned time": rf"{_TIME} ?(Z|UTC|[+-]\d\d(:?\d\d)?)",
    "year first": rf"\d{{4}}[/.]{_MONTH}[/.]{_DAY}{_CLOCK}",
    "day or month first": rf"{_MONTH}[/-]{_MONTH}[/-]\d{{4}}{_CLOCK}",
    "day first": rf"{_DAY}[/.-]{_MONTH}[/.-]\d{{4}}{_CLOCK}",
    "month first": rf"{_MONTH}[/-]{_DAY}[/-]\d{{4}}{_CLOCK}",
    "day and name": rf"{_DAY}[ -]{_MONTH_NAME}[ -]\d{{4}}{_CLOCK}",
    "name and day": rf"{_MONTH_NAME} {_DAY},? \d{{4}}{_CLOCK}",
    "other date": r"(\d\d?/\d\d?/\d\d|\d\d?[/.-]\d\d?[/.-]\d{4}|\d{4}/\d\d?/\d\d?)( \d\d?:\d\d.*)?",
    "placeholder": PLACEHOLDERS,
    "amount": rf"-?\p{{Sc}} ?{_AMOUNT}[KMB]?|{_AMOUNT}(\p{{Sc}}|%| [\pL°/]{{1,4}})",
    "odd number": rf"−{_AMOUNT}|\({_AMOUNT}\)|{_AMOUNT}-|[０-９．，－]+",  # noqa: RUF001
    "word": r"(?s).*",
}
NUMBER_SHAPES = {"whole", "long", "huge", "spaced"}
NUMBER_SHAPES |= {shape for shape in SHAPES if "point" in shape or "comma" in shape}
DATE_SHAPES = {shape for shape in SHAPES if re.search("date|time|first|day", shape)}
# Counted beside the shapes: numbers that would be written back otherwise, such as +49, 1.10,
# 2E5 and 123 456, and dates that have a time.
ALTERED, TIMED = "altered", "timed"
_TRAITS = {
    ALTERED: r"^\+| |\.\d+0$|[eE]\+?\d|\.0*[1-9]\d{17}|[1-9]\d*\.\d{17}|\d{16}\.",
    TIMED: ":",
}
_COMMON = ("point", "word")  # of the values that seldom repeat
_COUNTED = ["value", "rows"]


class Shape(NamedTuple):
    rows: int
    first: str  # the smallest and the largest value that have it
    last: str


class Shapes(dict[str, Shape]):
    @classmethod
    def of(cls, texts: pa.Array, among: Iterable[str] = SHAPES) -> Shapes:
        counted = pc.value_counts(texts.drop_null())
        distinct = pa.table([pc.utf8_trim(counted.field(0), " "), counted.field(1)], _COUNTED)
        shapes, left = cls(), distinct
        for _, run in groupby(among, key=lambda name: name in _COMMON and name):
            names, alike, left = list(run), left, left[:0]
            # One search for a whole run of shapes spares most values a search for each.
            if len(names) > 1:
                alike, left = _parted(alike, _whole_of(names))
            for name in names:
                found, alike = _parted(alike, _whole_of([name]))
                shapes._note(name, found)
            left = pa.concat_tables([left, alike])
        for trait, pattern in _TRAITS.items():
            if shapes.keys() & (NUMBER_SHAPES if trait == ALTERED else DATE_SHAPES):
                shapes._note(trait, _parted(distinct, pattern)[0])
        return shapes

    def _note(self, name: str, found: pa.Table) -> None:
        if len(found):
            ends, rows = pc.min_max(found["value"]).as_py(), pc.sum(found["rows"]).as_py()
            self[name] = Shape(rows, ends["min"][:80], ends["max"][:80])

    @classmethod
    def merged(cls, parts: Iterable[tuple[str, Shape]]) -> Shapes:
        shapes = cls()
        for name, new in parts:
            rows, first, last = shapes.get(name, new._replace(rows=0))
            shapes[name] = Shape(rows + new.rows, min(first, new.first), max(last, new.last))
        return shapes

    def rows(self, among: Collection[str] = SHAPES) -> int:
        return sum(shape.rows for name, shape in self.items() if name in among)

    def examples(self, among: Collection[str]) -> list[str]:
        return sorted({x for name, shape in self.items() if name in among for x in shape[1:]})


def _whole_of(shapes: Iterable[str]) -> str:
    return rf"(?i)\A({'|'.join(SHAPES[name] for name in shapes)})\z"


def _parted(counted: pa.Table, pattern: str) -> tuple[pa.Table, pa.Table]:
    """The values that a pattern matches, and the others."""
    if not len(counted):
        return counted, counted
    fits = pc.match_substring_regex(counted["value"], pattern)
    return counted.filter(fits), counted.filter(pc.invert(fits))


@dataclass(frozen=True)
class Spellings(OfColumn[Shapes, Shapes]):
    label = "spellings"

    def partial(self, chunk: Chunk, budget: Budget) -> Shapes:
        return Shapes.of(chunk.array(self.column))

    def merge(self, states: Sequence[Shapes], budget: Budget) -> Shapes:
        return Shapes.merged(part for state in states for part in state.items())
