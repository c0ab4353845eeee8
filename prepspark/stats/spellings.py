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
DAY, MONTH = r"(0?[1-9]|[12]\d|3[01])", r"(0?[1-9]|1[0-2])"
MONTH_NAME = "(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)"
_TIME = r"\d{4}-\d\d?-\d\d?[T ]\d\d?:\d\d(:\d\d(\.\d{1,6}0*)?)?"
_CLOCK = r"( \d\d?:\d\d(:\d\d)?)?"
# Dates that are read only with a pattern: 1/7/18, 7-Jan-18, January 7, 2018 and the like.
_OTHER_DATES = (
    r"\d\d?/\d\d?/\d\d|\d\d?[/.-]\d\d?[/.-]\d{4}|\d{4}/\d\d?/\d\d?"
    rf"|({DAY}[ /-]{MONTH_NAME}[a-z]*|{MONTH_NAME}[a-z]*[ /-]{DAY},?)[ /-](\d\d){{1,2}}"
)

MINUS = "\u2212"
_SYMBOL = r"[a-z]{0,3}\p{Sc}[a-z]{0,2}|[원円元]"  # $, US$ or $US
_ABBREVIATION = "usd|eur|gbp|jpy|chf|cad|aud|nzd|cny|inr|krw|brl|mxn|sek|nok|dkk|pln|zar|rs|rp|kr"
CURRENCY = f"{_SYMBOL}|{_ABBREVIATION}"
_FIGURE = rf"\.?\d[\d,.{SPACES}]*"
_SCALED = rf"{_FIGURE}([kmb]|mn|bn)?"
# Signs, brackets and spaces. A plus at the end is left out, since $50+ is the name of a range.
_BEFORE, _AFTER = f"[-+{MINUS}({SPACES}]*", f"[-){SPACES}]*"
_AMOUNTS = (
    # -$10.00, ($10.00), USD 5 and $5 USD. Accountants write $- for zero.
    rf"({_SYMBOL}|({_ABBREVIATION})[. ]){_BEFORE}({_SCALED}|-){_AFTER}( [a-z]{{2,3}})?",
    rf"({_SCALED}|-){_AFTER}({CURRENCY})",
    # Any other letters in front are a currency only before thousands or cents: not in Apt 12.
    rf"\pL{{1,3}}[./]? {_BEFORE}({_FIGURE}[.,]\d\d|\d{{1,3}}(,\d{{3}})+)",
    rf"{_FIGURE}(%|\p{{Zs}}[\pL°/]{{1,4}})",
)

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
    "year first": rf"\d{{4}}[/.]{MONTH}[/.]{DAY}{_CLOCK}",
    "day or month first": rf"{MONTH}[/-]{MONTH}[/-]\d{{4}}{_CLOCK}",
    "day first": rf"{DAY}[/.-]{MONTH}[/.-]\d{{4}}{_CLOCK}",
    "month first": rf"{MONTH}[/-]{DAY}[/-]\d{{4}}{_CLOCK}",
    "day and name": rf"{DAY}[ -]{MONTH_NAME}[ -]\d{{4}}{_CLOCK}",
    "name and day": rf"{MONTH_NAME} {DAY},? \d{{4}}{_CLOCK}",
    "other date": rf"({_OTHER_DATES})( \d\d?:\d\d.*)?",
    "placeholder": PLACEHOLDERS,
    "amount": rf"{_BEFORE}({'|'.join(_AMOUNTS)}){_AFTER}",
    "odd number": rf"{MINUS}{_FIGURE}|\([+-]?{_FIGURE}\)|[+-]?{_FIGURE}-|[０-９．，－]+",  # noqa: RUF001
    "word": r"(?s).*",
}
NUMBER_SHAPES = {"whole", "long", "huge", "spaced"}
NUMBER_SHAPES |= {shape for shape in SHAPES if "point" in shape or "comma" in shape}
DRESSED_NUMBERS = {"amount", "odd number"}
DATE_SHAPES = {shape for shape in SHAPES if re.search("date|time|first|day", shape)}
# Counted beside the shapes: numbers that would be written back otherwise, such as +49, 1.10,
# 2E5 and 123 456, and dates that have a time.
ALTERED, TIMED = "altered", "timed"
_TRAITS = {
    ALTERED: r"^\+| |\.\d+0$|[eE]\+?\d|\.0*[1-9]\d{17}|[1-9]\d*\.\d{17}|\d{16}\.",
    TIMED: ":",
}
# Also counted, if a form is expected: the values that have it, and the others that are not missing.
FITTING, UNFITTING = "fitting", "unfitting"
_COMMON = ("point", "word")  # of the values that seldom repeat
_COUNTED = ["value", "rows"]


class Shape(NamedTuple):
    rows: int
    first: str  # the smallest and the largest value that have it
    last: str


class Shapes(dict[str, Shape]):
    @classmethod
    def of(cls, texts: pa.Array, among: Iterable[str] = SHAPES, expected: str = "") -> Shapes:
        """`expected` is a regular expression for a form that the values may have."""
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
        if expected:
            fitting, others = _parted(distinct, rf"(?i)\A({expected})\z")
            shapes._note(FITTING, fitting)
            shapes._note(UNFITTING, _parted(others, _whole_of(["missing"]))[1])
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
