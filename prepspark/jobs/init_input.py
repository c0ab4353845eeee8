"""Finds the `input` settings that `prepspark init` proposes, such as null values and units."""

from __future__ import annotations

import re
from collections.abc import Mapping
from dataclasses import replace

import pyarrow as pa
from pyspark.sql import SparkSession

from prepspark.errors import PrepError
from prepspark.jobs.config.schema import Config
from prepspark.jobs.config.settings import Input
from prepspark.jobs.read.csv_layout import NoHeaderError
from prepspark.jobs.read.needs import Needs
from prepspark.jobs.read.reader import Source, read
from prepspark.jobs.read.readings import DecimalMarkError
from prepspark.jobs.read.units import common_unit
from prepspark.report.columns import ColumnProfile
from prepspark.report.profile import Profile, profile
from prepspark.stats.spellings import DATE_SHAPES, DRESSED_NUMBERS, NUMBER_SHAPES, Shapes

_NUMBERS = NUMBER_SHAPES | DRESSED_NUMBERS
_BLANKS = {"placeholder", "missing"}
_MOST_WORDS = 3  # a target with more distinct words than this is left as text
_RARE = 0.1


def settled(session: SparkSession, config: Config) -> tuple[Input, Source, Profile]:
    """Read and profile the input, and improve its settings, until they no longer change.

    Returns the final settings, with the input and its profile as read with them.
    """
    settings = config.input
    while True:
        try:
            source = read(session, settings, Needs.to_profile(config))
        except NoHeaderError as error:
            settings = replace(settings, columns=[f"column_{at + 1}" for at in range(error.width)])
            continue
        seen = profile(source.for_passes(), target=config.target)
        mended = _with_missing_marks(settings, source, seen)
        if config.target and config.target not in settings.derive:
            mended = _with_missing_targets(mended, seen, config.target)
        if settings.file_format == "csv":
            mended = _with_number_forms(mended, source, seen)
        if mended == settings:
            # Drop a proposed unit if its column stays text after all, so that the text is intact.
            units = {x: unit for x, unit in settings.units.items() if x not in source.unclear}
            return replace(settings, units={**units, **config.input.units}), source, seen
        settings = mended


def holds_measures(column: ColumnProfile) -> bool:
    """Whether most of a text column is amounts or fractions. Whole numbers may be classes."""
    shapes = column.shapes
    is_mostly = shapes.rows(_NUMBERS) > (shapes.rows() - shapes.rows(_BLANKS)) / 2
    return is_mostly and shapes.rows(_NUMBERS - {"whole", "long", "huge"}) > 0


def _with_missing_marks(settings: Input, source: Source, seen: Profile) -> Input:
    """Add placeholders to `null_values`, for the columns that otherwise hold numbers or dates.

    In a text column, a placeholder such as "-" or "none" can be a real category.
    """
    found = {x.column: x.values for x in seen.findings if x.kind == "placeholder"}
    missing = {}
    for name, marks in found.items():
        shapes = seen.columns[name].shapes
        measured = shapes.rows(_NUMBERS | DATE_SHAPES)
        if name in source.unclear and measured + shapes.rows(_BLANKS) == shapes.rows():
            missing[name] = list(marks)
    if all(set(marks) <= set(settings.nulls_of(name)) for name, marks in missing.items()):
        return settings
    by_column = {x: sorted({*settings.nulls_of(x), *missing.get(x, ())}) for x in seen.columns}
    every = sorted(set().union(*by_column.values()))
    # One list for all columns is easier to read. Use it if it makes no further value missing.
    is_alike = all(set(marks) & set(every) <= set(by_column[name]) for name, marks in found.items())
    if is_alike and not isinstance(settings.null_values, Mapping):
        return replace(settings, null_values=every)
    return replace(settings, null_values={x: marks for x, marks in by_column.items() if marks})


def _with_missing_targets(settings: Input, seen: Profile, target: str) -> Input:
    """Treat a few words among a numeric target's values as missing, so that it can be used."""
    column = seen.columns[target]
    others = column.present - column.shapes.rows(_NUMBERS)
    if column.kind != "string" or not (holds_measures(column) or others <= _RARE * column.present):
        return settings
    # Text with a digit, such as "<5" or "3+", carries information, so it does not count as a word.
    words = _words(column)
    if not 0 < len(words) <= _MOST_WORDS or sum(words.values()) != others:
        return settings
    by_column = {name: list(settings.nulls_of(name)) for name in seen.columns}
    by_column[target] = sorted({*by_column[target], *words})
    return replace(settings, null_values={x: marks for x, marks in by_column.items() if marks})


def _with_number_forms(settings: Input, source: Source, seen: Profile) -> Input:
    """Propose `units` where all of a column's values share one, and `decimal` for "1,100"."""
    for name, error in source.unclear.items():
        column = seen.columns[name]
        if isinstance(error, DecimalMarkError):
            if settings.decimal or not error.suggests_thousands:
                raise PrepError(f"{error} Give init the setting with --set.")
            return replace(settings, decimal=".")
        if "amount" in column.shapes and "word" not in column.shapes:
            blanks = _words(column)
            amounts = [str(text) for text, _ in column.top(column.distinct) if text not in blanks]
            if unit := common_unit(amounts):
                settings = replace(settings, units={name: unit, **settings.units})
    return settings


def _words(column: ColumnProfile) -> dict[str, int]:
    """The row count of each value that has no digit. "inf" and "$-" are numbers, not words."""
    counts = {str(text): rows for text, rows in column.top(column.distinct)}
    return {
        text: rows
        for text, rows in counts.items()
        if not re.search(r"\d", text) and not Shapes.of(pa.array([text])).rows(_NUMBERS)
    }
