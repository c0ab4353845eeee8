"""Reads JSON. Spark parses it, after a survey for what Spark would lose without a word."""

from __future__ import annotations

import json
import re
from collections import defaultdict
from collections.abc import Collection, Iterator
from dataclasses import replace
from functools import partial
from typing import Any

import pyarrow as pa
from pyspark.sql import SparkSession
from pyspark.sql.types import StringType, StructField, StructType

from prepspark.columns.names import respelled
from prepspark.errors import PrepError, listed
from prepspark.jobs.config.settings import Input
from prepspark.jobs.read.casts import is_number, without
from prepspark.jobs.read.excerpts import excerpt
from prepspark.jobs.read.folders import folder_fields
from prepspark.jobs.read.lines import (
    FileChunk,
    NeedsWholeFilesError,
    Survey,
    load_text,
    placed,
    survey,
)
from prepspark.jobs.read.needs import Needs, mentions
from prepspark.jobs.read.readings import TextColumns, Typed
from prepspark.stats.spellings import NUMBER_SHAPES, Shape, Shapes

_NESTED = "nested"  # in place of a shape
_OWN_DIALECT = re.compile(
    r"(allow|primitives|prefers|infer)\w+=true|mode=[pd]|encoding=utf-?(16|32)"
)
# The shapes in quotes that can belong among numbers.
_QUOTED = ("whole", "long", "huge", "digits", "point", "missing", "placeholder", "word")


def is_plain_json(settings: Input) -> bool:
    """Whether the options leave Spark reading what the survey does, and in the same way."""
    options = [f"{key}={value}".lower() for key, value in settings.options.items()]
    return not any(map(_OWN_DIALECT.match, options))


def read_json(session: SparkSession, settings: Input, needs: Needs) -> tuple[Typed, int]:
    """The table, and how many times the files were read to find its types."""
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
    nested = [name for name, shapes in found.shapes.items() if _NESTED in shapes]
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
        if _NESTED not in seen
    }
    names += absent + [field.name for field in folders]
    texts = (
        f"{_text_sql(f'c{at}', shapes[x], settings, x) if x in shapes else f'c{at}'} AS t{at}"
        for at, x in enumerate(names)
    )
    frame = frame.toDF(*(f"c{at}" for at in range(len(names)))).selectExpr(*texts).toDF(*names)
    # JSON has one way to write a number, and none for a date.
    learned = {name: each._replace(date_format=None) for name, each in needs.readings.items()}
    columns = TextColumns(shapes, replace(settings, decimal="."), replace(needs, readings=learned))
    typed = columns.typed(frame)
    for name, reading in typed.readings.items():
        is_optional = shapes[name].rows() - shapes[name].rows(["missing"]) < found.rows
        typed.readings[name] = reading._replace(decimal=None, is_optional=is_optional)
    return typed, passes + bool(nested)


def _text_sql(value: str, shapes: Shapes, settings: Input, name: str) -> str:
    if shapes.keys() & {"point", "missing"}:  # Spark 3 puts these in quotes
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
    """Spark takes an object that holds a whole table for one row."""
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
    return survey(placed(text), partial(_survey_block, settings, options.get("encoding"), whole))


def _survey_block(
    settings: Input, encoding: str | None, whole: bool, block: FileChunk, pieces: Iterator[bytes]
) -> Iterator[Survey]:
    is_first = not (whole or block.before)
    for data in pieces:
        columns, rows = defaultdict(list), 0
        for document in filter(bytes.strip, [data] if whole else data.split(b"\n")):
            for record in _records(document, encoding, may_go_on=is_first):
                rows += 1
                for name, value in record.items():
                    columns[name].append(value)
            is_first = False
        yield Survey(
            rows, {x: _shapes_of(each, settings.nulls_of(x)) for x, each in columns.items()}
        )


def _records(document: bytes, encoding: str | None, may_go_on: bool) -> list[dict[str, Any]]:
    try:
        value = json.loads(document.decode(encoding or json.detect_encoding(document)))
    except (UnicodeError, LookupError):
        if may_go_on and document.startswith((b"\xff\xfe", b"\xfe\xff")):
            raise NeedsWholeFilesError("it is UTF-16.") from None
        raise PrepError(
            f"it is not {encoding or 'UTF-8'} text. Set input.options.encoding."
        ) from None
    except json.JSONDecodeError as error:
        near = excerpt(repr(error.doc[max(error.pos - 60, 0) : error.pos + 30]))
        if error.msg == "Extra data":
            raise PrepError(
                f"one JSON value follows another, near {near}. Put each object on a line "
                "of its own, as `jq -c .` does, or all of them in one array."
            ) from None
        raise (NeedsWholeFilesError if may_go_on else PrepError)(
            f"it is not JSON near {near}: {error.msg}. Mend it, or set input.format."
        ) from None
    records = value if isinstance(value, list) else [value]
    if not all(isinstance(record, dict) for record in records):
        raise PrepError(
            "its rows are not objects. Write each as {name: value}, as pandas does with "
            "to_json(orient='records')."
        )
    return records


def _shapes_of(values: list[Any], nulls: Collection[str]) -> Shapes:
    """The shapes of what is in quotes have names that start with a quote."""
    kinds = set(map(type, values))
    if kinds & {dict, list}:
        return Shapes({_NESTED: Shape(len(values), "", "")})
    shapes = Shapes()
    for kind, name in {float: "point", bool: "boolean", int: "whole", str: ""}.items():
        if kind not in kinds:
            continue
        alike: list[Any] = [value for value in values if type(value) is kind]
        if kind is str:
            # A lone surrogate, which JSON can spell, is not UTF-8.
            texts = [text.encode(errors="replace") for text in alike if text not in nulls]
            quoted = Shapes.of(pa.array(texts, pa.large_string()), _QUOTED)
            shapes |= {f'"{shape}': quoted[shape] for shape in _QUOTED if shape in quoted}
        else:
            ends = [json.dumps(min(alike)), json.dumps(max(alike))]
            longest = max(ends, key=len)
            name = min(Shapes.of(pa.array([longest]))) if kind is int else name
            shapes[name] = Shape(len(alike), *ends)
    return shapes


def _unquoted(shapes: Shapes, is_known_number: bool) -> Shapes:
    """What is in quotes is a word, whatever it spells, unless it stands among numbers."""
    as_spelled = is_known_number or bool(shapes.keys() & {*NUMBER_SHAPES, "boolean"})
    return Shapes.merged(
        (name.lstrip('"') if as_spelled or name[0] != '"' else "word", shape)
        for name, shape in shapes.items()
    )
