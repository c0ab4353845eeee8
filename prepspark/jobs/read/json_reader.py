"""Reads JSON. A first pass finds the types, and any values that Spark would silently lose."""

from __future__ import annotations

import re
from collections.abc import Mapping
from dataclasses import replace
from functools import partial

from pyspark.sql import DataFrame, SparkSession
from pyspark.sql.types import StringType, StructField, StructType

from prepspark.columns.names import respelled
from prepspark.engines.spark.listings import LISTING_OPTIONS
from prepspark.errors import PrepError, listed
from prepspark.jobs.config.settings import Input
from prepspark.jobs.read.casts import is_number, without
from prepspark.jobs.read.folders import folder_fields, pruned
from prepspark.jobs.read.json_survey import NESTED, survey_split
from prepspark.jobs.read.json_values import ARROW_TYPES, JsonColumns
from prepspark.jobs.read.lines import (
    NeedsWholeFilesError,
    Survey,
    load_text,
    placed,
    survey,
)
from prepspark.jobs.read.lines_source import LinesSource, direct_columns
from prepspark.jobs.read.needs import Needs, mentions
from prepspark.jobs.read.readings import TextColumns, Typed
from prepspark.stats.spellings import NUMBER_SHAPES, Shapes

_OWN_DIALECT = re.compile(
    r"(allow|primitives|prefers|infer)\w+=true|mode=[pd]|encoding=utf-?(16|32)"
)


def is_plain_json(settings: Input) -> bool:
    """Whether the options leave Spark parsing standard JSON, which is all the survey can read."""
    options = [f"{key}={value}".lower() for key, value in settings.options.items()]
    return not any(map(_OWN_DIALECT.match, options))


def read_json(
    session: SparkSession, settings: Input, needs: Needs
) -> tuple[Typed, int, LinesSource | None]:
    """Returns the typed table, the passes spent to infer its schema, and any direct source."""
    given = settings.lower_case_options()
    text = load_text(session, settings.name, given)
    folders = folder_fields(text, settings, needs.text_columns(settings))

    surveyed = partial(_surveyed, session, settings, given)
    spans_lines, passes = given.get("multiline", "").lower() == "true", 1
    try:
        found = surveyed(spans_lines)
    except NeedsWholeFilesError:
        found, spans_lines, passes = surveyed(True), True, 2
    if not found.rows:
        raise settings.no_rows()
    nested = [name for name, shapes in found.shapes.items() if NESTED in shapes]
    _refuse_whole_tables(found, nested, len(text.inputFiles()), needs)

    reader = session.read.options(**given | {"mode": "FAILFAST", "multiline": str(spans_lines)})
    inferred = reader.json(settings.name).schema if nested else StructType()
    taken = {field.name.casefold() for field in folders}
    keys = sorted(name for name in found.shapes if name.casefold() not in taken)
    names = respelled(keys, needs.names)
    absent = _optional_and_absent([*names, *(field.name for field in folders)], needs)
    fields = [inferred[x] if x in nested else StructField(x, StringType()) for x in keys + absent]
    frame = reader.schema(StructType(fields + folders)).json(settings.name)

    own = dict(zip(names, keys, strict=True))
    shapes = {x: found.shapes.get(own.get(x, x), Shapes()) for x in names + absent}
    shapes = {
        name: _unquoted(seen, is_number(needs.types.get(name, "")))
        for name, seen in shapes.items()
        if NESTED not in seen
    }
    names += absent + [field.name for field in folders]
    texts = (
        f"{_text_sql(f'c{at}', shapes[x], settings, x) if x in shapes else f'c{at}'} AS t{at}"
        for at, x in enumerate(names)
    )
    frame = frame.toDF(*(f"c{at}" for at in range(len(names)))).selectExpr(*texts).toDF(*names)
    # JSON's decimal mark is always a point, and it has no dates, so ignore saved date formats.
    learned = {name: each._replace(date_format=None) for name, each in needs.readings.items()}
    columns = TextColumns(shapes, replace(settings, decimal="."), replace(needs, readings=learned))
    typed = columns.typed(frame)
    for name, reading in typed.readings.items():
        is_optional = shapes[name].rows() - shapes[name].rows(["missing"]) < found.rows
        typed.readings[name] = reading._replace(decimal=None, is_optional=is_optional)
    direct = None
    # The direct path allows only options that select files, as others may change Spark's parsing.
    if not spans_lines and given.keys() <= LISTING_OPTIONS:
        text = load_text(session, settings.name, given, folders)
        direct = _direct(pruned(text, settings) if folders else text, typed, columns, own, settings)
    return typed, passes + bool(nested), direct


def _direct(
    text: DataFrame, typed: Typed, columns: TextColumns, keys: Mapping[str, str], settings: Input
) -> LinesSource:
    """The source for the direct path. `keys` maps a column's name to its key in the JSON."""
    folders = text.columns[1:]
    dtypes = {
        name: ARROW_TYPES[plain.type]
        for name, plain in columns.plain().items()
        if plain.type in ARROW_TYPES and not settings.nulls_of(name)
    }
    keys = {name: keys.get(name, name) for name in dtypes}
    parser = JsonColumns(keys, {keys[name]: dtypes[name] for name in dtypes}, folders)
    readable = direct_columns(typed.frame, {*dtypes, *folders})
    return LinesSource(placed(text, folders), parser, columns=readable)


def _text_sql(value: str, shapes: Shapes, settings: Input, name: str) -> str:
    if shapes.keys() & {"point", "missing"}:  # Spark 3 returns NaN and Infinity in quotes
        words = "'\"NaN\"', '\"Infinity\"', '\"-Infinity\"'"
        value = f"IF({value} IN ({words}), trim(BOTH '\"' FROM {value}), {value})"
    return without(value, "string", settings.nulls_of(name))


def _optional_and_absent(names: list[str], needs: Needs) -> list[str]:
    """The model's columns that no record has. JSON often leaves out a key whose value is null."""
    optional = [name for name, reading in needs.readings.items() if reading.is_optional]
    optional += [name for name in needs.features if name not in needs.readings]
    is_alike = not set(names).isdisjoint(needs.names)
    return [name for name in optional if is_alike and name not in names]


def _refuse_whole_tables(found: Survey, nested: list[str], files: int, needs: Needs) -> None:
    """Refuses JSON that wraps all the rows in one object, which Spark would read as one row."""
    plain = found.shapes.keys() - set(nested)
    is_wrapper = found.rows == 1 and plain.isdisjoint(needs.types) if plain else found.rows <= files
    if nested and is_wrapper and not any(mentions(needs.sql, name) for name in nested):
        raise PrepError(
            f"The JSON is one object with the rows inside it, under {listed(nested, 4)}. Write an "
            "array of objects, or one object a line, as pandas does with "
            "to_json(orient='records')."
        )


def _surveyed(
    session: SparkSession, settings: Input, options: dict[str, str], whole: bool
) -> Survey:
    text = load_text(session, settings.name, options | {"wholetext": str(whole)})
    return survey(placed(text), partial(survey_split, settings, options.get("encoding"), whole))


def _unquoted(shapes: Shapes, is_known_number: bool) -> Shapes:
    """Treats quoted values such as "12" as words, unless the column is numeric or boolean."""
    as_spelled = is_known_number or bool(shapes.keys() & {*NUMBER_SHAPES, "boolean"})
    return Shapes.merged(
        (name.lstrip('"') if as_spelled or name[0] != '"' else "word", shape)
        for name, shape in shapes.items()
    )
