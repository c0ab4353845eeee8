"""Chooses each text column's type, from the config, the model or the shapes of its values.

A shape is a class of values, such as "whole" or "iso date". `stats/spellings.py` defines them.
"""

from __future__ import annotations

import re
from collections.abc import Collection, Mapping
from typing import NamedTuple

from pyspark.sql import DataFrame

from prepspark.errors import PrepError, listed
from prepspark.expr import literals
from prepspark.jobs.config.settings import Input
from prepspark.jobs.read.casts import converted, is_number, or_refusal
from prepspark.jobs.read.date_patterns import lacks_century, type_of
from prepspark.jobs.read.excerpts import masked, refusal_sql
from prepspark.jobs.read.needs import Needs, mentions
from prepspark.model.state import Reading
from prepspark.stats.spellings import (
    ALTERED,
    DATE_SHAPES,
    DRESSED_NUMBERS,
    FITTING,
    MISSING,
    NUMBER_SHAPES,
    SHAPES,
    SPACES,
    TIMED,
    UNFITTING,
    Shapes,
)

_LONG = {"long", "huge"}
_WHOLE = {"whole", "spaced", *_LONG}
# For each decimal mark: the shapes that prove a column uses it, and those that are then fractions.
_MARKED = {".": {"point", "grouped point"}, ",": {"comma", "grouped comma"}}
_FRACTIONS = {
    ".": _MARKED["."] | {"point or thousands"},
    ",": _MARKED[","] | {"comma or thousands"},
}
# The shapes that each date pattern reads, after ".", "-" and " " are replaced with "/".
_DATES = {
    "yyyy/M/d": {"iso date", "year first"},
    "d/M/yyyy": {"day first", "day or month first"},
    "M/d/yyyy": {"month first", "day or month first"},
    "d/MMM/yyyy": {"day and name"},
    "MMM/d[,]/yyyy": {"name and day"},
}
_ISO = {
    "date": {"iso date"},
    "timestamp_ntz": {"iso date", "local time"},
    "timestamp": {"zoned time"},
}
# For each type, the shapes that Spark's plain cast reads exactly, so they need no slower check.
_PLAIN = _ISO | {"timestamp": set(), "bigint": _WHOLE, "double": NUMBER_SHAPES - _LONG}
# For each type, the shapes that Arrow's cast either reads as Spark's does or refuses.
_PLAINEST = _ISO | {"boolean": {"boolean"}, "double": {"whole", "point", "point or thousands"}}
_PLAINEST |= {name: {"whole"} for name in ("tinyint", "smallint", "int", "bigint")}
_MOSTLY = 0.9
_START_OF_2069 = 3_124_224_000  # in seconds since 1970
MISSING_WORDS = tuple(MISSING.upper().split("|"))


class UnclearError(PrepError):
    """A column's type or format is ambiguous. Keeping the column as text is always safe."""

    def __init__(self, name: str, cause: str, remedy: str) -> None:
        as_text = f"keep it as text with input.types: {{{name}: string}}"
        super().__init__(f"Column {name!r} {cause}. {remedy}, or {as_text}.")


class DecimalMarkError(UnclearError):
    suggests_thousands = False  # commas appear only as in "1,234", in a comma-separated file


class Plain(NamedTuple):
    """The type that Arrow casts a text column to, and whether it has words such as "NA"."""

    type: str
    has_missing_words: bool = False


class Typed(NamedTuple):
    frame: DataFrame
    readings: dict[str, Reading]
    unclear: dict[str, UnclearError]  # the columns that stayed text because their type is unclear


class TextColumns:
    def __init__(
        self, shapes: Mapping[str, Shapes], settings: Input, needs: Needs, delimiter: str = ""
    ) -> None:
        self._shapes, self._settings, self._needs = shapes, settings, needs
        self._delimiter = delimiter
        self._kinds = {
            name: seen.keys() & SHAPES.keys() - {"missing"} for name, seen in shapes.items()
        }
        numbers = set().union(*(kinds for kinds in self._kinds.values() if kinds <= NUMBER_SHAPES))
        self._marks = {mark for mark, proof in _MARKED.items() if numbers & proof}

    def plain(self) -> dict[str, Plain]:
        """The columns that Arrow can parse with exactly the same result as Spark."""
        found = {}
        for name, shapes in self._shapes.items():
            try:
                reading = self._reading(name)
            except UnclearError:
                reading = Reading("string")
            is_usual = reading.decimal != "," and not reading.date_format
            usual = _PLAINEST.get(reading.type) if is_usual else None
            if reading.type == "string":
                found[name] = Plain("string")
            elif usual and self._kinds[name] <= usual:
                found[name] = Plain(reading.type, "missing" in shapes)
        return found

    def typed(self, text: DataFrame, parsed: Collection[str] = ()) -> Typed:
        """Casts each surveyed column to its type, except those that tasks have `parsed`."""
        names, needs = text.columns, self._needs
        readings, unclear, problems = {}, {}, []
        for name in self._shapes:
            try:
                readings[name] = self._reading(name)
            except UnclearError as error:
                readings[name], unclear[name] = Reading("string"), error
                may_be_text = needs.is_carried(name) or name in self._settings.derive
                may_be_text = needs.is_unused(name) or (may_be_text and name not in needs.readings)
                problems += [] if may_be_text and name not in self._settings.types else [str(error)]
        if problems:
            more = [f"In all, {len(problems)} columns are unclear."] if len(problems) > 3 else []
            raise PrepError("\n".join(problems[:3] + more))
        self._require_use_of_date_format(readings)
        plain = [f"c{at}" for at in range(len(names))]
        texts = readings.keys() - set(parsed)
        sql = (
            f"{self._sql(name, x, readings[name]) if name in texts else x} AS o{x}"
            for name, x in zip(names, plain, strict=True)
        )
        return Typed(text.toDF(*plain).selectExpr(*sql).toDF(*names), readings, unclear)

    def _require_use_of_date_format(self, readings: Mapping[str, Reading]) -> None:
        """Refuses an unused `date_format`, since a typo would turn dates into categories."""
        pattern = self._settings.date_format
        if not pattern or self._needs.types:  # a later batch need not have such dates
            return
        if not any(
            reading.date_format or (FITTING in self._shapes[name] and not is_number(reading.type))
            for name, reading in readings.items()
        ):
            raise PrepError(
                f"input.date_format: {pattern!r} matches no column. Mend the pattern, give the "
                "column a date's type in input.types, or remove the setting."
            )

    def _reading(self, name: str) -> Reading:
        learned = self._needs.readings.get(name) or Reading(self._needs.types.get(name, ""))
        dtype = self._settings.types.get(name) or learned.type
        kind = dtype or self._inferred(name)
        if kind in _ISO:
            return self._time(name, dtype, self._settings.date_format or learned.date_format)
        if is_number(kind):
            return self._number(name, dtype, self._settings.decimal or learned.decimal)
        return Reading(kind)

    def _inferred(self, name: str) -> str:
        """Infers a type. Numbers or dates with a few stray values are an error, not text."""
        shapes, kinds = self._shapes[name], self._kinds[name]
        if not kinds:
            return "string" if self._needs.is_carried(name) else "double"
        if not kinds <= DATE_SHAPES and self._has_given_date_format(name):
            return "date"
        if "digits" in kinds and kinds <= {"digits", "whole", "placeholder", *_LONG}:
            return "string"
        for dtype, usual in {
            "double": NUMBER_SHAPES,
            "date": DATE_SHAPES,
            "boolean": {"boolean"},
        }.items():
            if kinds <= usual:
                return dtype
        for noun, usual in {"numbers": NUMBER_SHAPES, "dates": DATE_SHAPES}.items():
            alike = usual | (DRESSED_NUMBERS if noun == "numbers" else set())
            others, share = kinds - alike, shapes.rows(alike) / shapes.rows(kinds)
            least = 0.5 if len(shapes.examples(others)) == 1 else _MOSTLY
            if share >= least or (share and others <= {"placeholder"}):
                raise self._strays(name, f"looks like {noun}", kinds - usual)
        return "string"

    def _has_given_date_format(self, name: str) -> bool:
        """Whether enough values match `input.date_format` to read the column as dates."""
        shapes = self._shapes[name]
        if FITTING not in shapes:
            return False
        share = shapes.rows([FITTING]) / shapes.rows([FITTING, UNFITTING])
        # Numbers need stronger evidence: some match yyyyMMdd by chance, and 1234 matches yyyy.
        if self._kinds[name] <= {*NUMBER_SHAPES, "digits"}:
            is_dates = share >= _MOSTLY and "M" in str(self._settings.date_format)
        else:
            is_dates = share >= 0.5
        if is_dates and UNFITTING in shapes:
            raise self._strays(name, "looks like dates", {UNFITTING})
        return is_dates

    def _shown(self, name: str, among: Collection[str]) -> str:
        """Examples of a column's values with these shapes, for a message."""
        examples = self._shapes[name].examples(among)
        if self._needs.is_private(name):
            return f"values of the form {listed(dict.fromkeys(map(masked, examples)), 4)}"
        return listed(examples, 4)

    def _strays(self, name: str, expected: str, strays: set[str]) -> UnclearError:
        shapes = self._shapes[name]
        cause = f"{expected}, but holds {self._shown(name, strays)}"
        return UnclearError(
            name,
            f"{cause} ({shapes.rows(strays):,} of {shapes.rows():,} values)",
            "List what means missing in input.null_values and any unit in input.units, remove any "
            "totals or second header from the file",
        )

    def _number(self, name: str, dtype: str, mark: str | None) -> Reading:
        shapes, kinds = self._shapes[name], self._kinds[name]
        mark = self._decimal_mark(name, mark)
        has_fraction = bool(kinds & _FRACTIONS[mark or "."])
        is_declared, is_carried = name in self._settings.types, self._needs.is_carried(name)
        strays = kinds - NUMBER_SHAPES - (set() if is_carried and not is_declared else {"digits"})
        # With a declared type, the cast checks the stray values, and accepts forms such as 007.5.
        if strays and (not is_declared or self._has_other_marks(name, mark)):
            raise self._strays(name, f"is read as {dtype}", strays)
        if is_declared:
            return Reading(dtype, mark)
        if has_fraction and kinds & _LONG:
            cause = f"has fractions, and a double would round {self._shown(name, _LONG)}"
            raise UnclearError(name, cause, f"Set input.types: {{{name}: 'decimal(38,6)'}}")
        # Keep ids such as "1.10" unchanged. A value with a decimal comma is a number, not an id.
        if is_carried and ALTERED in shapes and not (mark == "," and kinds - _WHOLE):
            self._refuse_to_alter(name)
        if not dtype or re.search(r"int$|,0\)", dtype):  # a later batch may need a wider type
            whole = "decimal(38,0)" if "huge" in kinds else dtype or "bigint"
            dtype = "double" if has_fraction or not (kinds or dtype) else whole
        return Reading(dtype, mark)

    def _refuse_to_alter(self, name: str) -> None:
        """Keeps a pass-through column as text, unless the config's SQL may compute on it."""
        altered = self._shapes[name].examples([ALTERED])
        cause = f"is carried along, and a number would alter {self._shown(name, [ALTERED])}"
        error = UnclearError(name, cause, "Give it a number's type in input.types")
        if not mentions(self._needs.sql, name):
            raise error
        # The SQL may need a number, but +4930123 may be a phone number, so the user must choose.
        if self._kinds[name] <= _WHOLE and altered[0].startswith("+"):
            raise PrepError(str(error))

    def _decimal_mark(self, name: str, given: str | None) -> str | None:
        """The column's decimal mark, or None if it is unknown and no value needs one."""
        kinds = self._kinds[name] & NUMBER_SHAPES - _WHOLE
        own = {mark for mark, proof in _MARKED.items() if kinds & proof}
        marks = own | {given} if given else own or self._marks
        if kinds == {"point or thousands"} and not marks and self._delimiter != ";":
            marks = {"."}
        # In a comma-separated file, "1,2" may be a list, so a decimal comma is never inferred.
        if len(marks) == 1 and (given or marks == {"."} or self._delimiter != ","):
            return min(marks)
        if not kinds:
            return None
        known = f"has the decimal mark {given!r}" if given else "has no clear decimal mark"
        cause = f"{known}, and holds {self._shown(name, kinds)}"
        remedy = "Set input.decimal to '.' or ',' and use one mark throughout"
        error = DecimalMarkError(name, cause, remedy)
        error.suggests_thousands = self._delimiter == "," and kinds == {"comma or thousands"}
        raise error

    def _has_other_marks(self, name: str, mark: str | None) -> bool:
        """Whether numbers hold marks that Spark's cast does not read."""
        plain = {"whole", *_LONG} | (set() if mark == "," else {"point", "point or thousands"})
        return bool(self._kinds[name] & NUMBER_SHAPES - plain)

    def _time(self, name: str, dtype: str, pattern: str | None) -> Reading:
        dates = self._kinds[name] & DATE_SHAPES
        examples = self._shown(name, dates)
        if dates <= set().union(*_ISO.values()) and (dates or not pattern):
            fitting = [each for each, fits in _ISO.items() if dates <= fits]
            if name not in self._settings.types and (
                not fitting or (dtype == "timestamp" and dtype not in fitting)
            ):
                cause = f"needs a time zone in every value or in none, and holds {examples}"
                remedy = "Give it the type timestamp in input.types if those with none are UTC"
                raise UnclearError(name, cause, remedy)
            return Reading(dtype or fitting[0])
        fitting = [each for each, fits in _DATES.items() if dates <= fits]
        if pattern and pattern not in _DATES:
            return Reading(dtype or type_of(pattern), date_format=pattern)
        if pattern in fitting or (len(fitting) == 1 and not pattern):
            inferred = "timestamp_ntz" if TIMED in self._shapes[name] else "date"
            return Reading(dtype or inferred, date_format=pattern or fitting[0])
        known = f"has the date format {pattern}" if pattern else "has no clear date format"
        remedy = "Set input.date_format, for example to d/M/yyyy or M/d/yy h:mm a"
        raise UnclearError(name, f"{known}, and holds {examples}", remedy)

    def _sql(self, name: str, value: str, reading: Reading) -> str:
        dtype, pattern = reading.type, reading.date_format
        if dtype == "string":
            return value
        if "missing" in self._shapes[name]:
            value = f"IF(upper(trim({value})) IN {MISSING_WORDS}, NULL, {value})"
        text, source, is_private = value, "string", self._needs.is_private(name)
        if is_number(dtype) and self._has_other_marks(name, reading.decimal):
            # translate() turns the decimal mark into "." and deletes the thousands separators.
            marks = literals.string((",." if reading.decimal == "," else ".,") + SPACES)
            text = f"translate({text}, {marks}, '.')"
        elif pattern:
            if pattern in _DATES:
                text, pattern = f"translate(trim({text}), '.- ', '///')", f"{pattern}[/H:mm[:ss]]"
            if type_of(pattern) != "timestamp":  # so that the session's zone plays no part
                text, pattern = f"concat({text}, ' Z')", f"{pattern} X"
            text, source = f"try_to_timestamp({text}, {literals.string(pattern)})", "timestamp"
            if lacks_century(pattern):
                text = _with_sure_century(text, value, name, is_private)
        # Rounding to a float is allowed if the model's type is float, as in its training data.
        rounds = dtype == "float" and name not in self._settings.types
        if not pattern and (rounds or self._kinds[name] <= _PLAIN.get(dtype, set())):
            source = dtype
        return or_refusal(converted(text, source, dtype), value, name, dtype, is_private)


def _with_sure_century(time: str, value: str, name: str, is_private: bool) -> str:
    """SQL that fails on two-digit years from 69: Spark reads 69 as 2069, and Python as 1969."""
    error = refusal_sql(
        f"Column {name!r} holds ",
        value,
        ", whose century is unclear. Write its year in full, or keep the column as text with "
        "input.types and make the date in input.derive.",
        is_private,
    )
    return f"IF(unix_seconds({time}) >= {_START_OF_2069}, {error}, {time})"
