"""Scans JSON in a Spark task, to find each key's value shapes and what Spark would misread."""

from __future__ import annotations

import json
from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from prepspark.errors import PrepError
from prepspark.jobs.config.settings import Input
from prepspark.jobs.read.excerpts import excerpt
from prepspark.jobs.read.json_values import parsed_lines
from prepspark.jobs.read.lines import FileSplit, NeedsWholeFilesError, Survey
from prepspark.stats.spellings import Shape, Shapes

NESTED = "nested"  # the shape given to objects and arrays
# The shapes that are told apart in JSON strings, since numbers are sometimes written in quotes.
_QUOTED = ("whole", "long", "huge", "digits", "point", "missing", "placeholder", "word")
_SHAPE_OF_KIND = {float: "point", bool: "boolean", int: "whole"}
_BARE_TYPES = (pa.float64(), pa.bool_(), pa.int64())
_MOST_WHOLE = 9e15  # integers from this size up have the shape "long"


def survey_split(
    settings: Input, encoding: str | None, whole: bool, split: FileSplit, pieces: Iterator[bytes]
) -> Iterator[Survey]:
    """Yields a survey of each piece, which is a file if `whole` is set and otherwise lines."""
    is_first = not (whole or split.before)
    for data in pieces:
        if not (whole or encoding) and (found := _surveyed_in_arrow(data, settings)):
            is_first = False
            yield found
            continue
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


def _surveyed_in_arrow(data: bytes, settings: Input) -> Survey | None:
    """Surveys the lines with pyarrow. Returns None if they need Python's slower parser."""
    # An inner object may be a map with countless keys, and pyarrow would make a column for each.
    if data.count(b"{") > data.count(b"\n") + 1:
        return None
    table = parsed_lines(data, {}, infers=True)
    # pyarrow infers timestamps from text that looks like one, so parse those keys again as text.
    if table and (times := [x.name for x in table.schema if pa.types.is_timestamp(x.type)]):
        table = parsed_lines(data, dict.fromkeys(times, pa.string()), infers=True)
    if not table:
        return None
    found = Survey(len(table))
    for name, column in zip(table.column_names, table.columns, strict=True):
        values = column.drop_null()
        if pa.types.is_nested(values.type):
            found.shapes[name] = Shapes({NESTED: Shape(len(values), "", "")})
        elif values.type == pa.string():
            found.shapes[name] = _quoted_shapes(values, settings.nulls_of(name))
        elif values.type in _BARE_TYPES:
            ends = list(pc.min_max(values).as_py().values())
            # In a column that also has fractions, pyarrow may have rounded a large integer.
            if values.type == pa.float64() and any(abs(end) >= _MOST_WHOLE for end in ends):
                return None
            found.shapes[name] = _bare_shapes(ends, len(values))
        else:
            found.shapes[name] = Shapes()
    return found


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
    kinds = set(map(type, values))
    if kinds & {dict, list}:
        return Shapes({NESTED: Shape(len(values), "", "")})
    shapes = Shapes()
    for kind in (kind for kind in _SHAPE_OF_KIND if kind in kinds):
        alike: list[Any] = [value for value in values if type(value) is kind]
        shapes |= _bare_shapes([min(alike), max(alike)], len(alike))
    if str in kinds:
        # JSON can escape a lone surrogate, which UTF-8 cannot encode.
        texts = [value.encode(errors="replace") for value in values if type(value) is str]
        shapes |= _quoted_shapes(pa.array(texts, pa.large_string()), nulls)
    return shapes


def _bare_shapes(ends: Sequence[Any], rows: int) -> Shapes:
    """The shapes of unquoted values of one Python type, given their minimum and maximum."""
    texts, kind = list(map(json.dumps, ends)), type(ends[0])
    name = min(Shapes.of(pa.array([max(texts, key=len)]))) if kind is int else _SHAPE_OF_KIND[kind]
    return Shapes({name: Shape(rows, *texts)})


def _quoted_shapes(texts: pa.Array, nulls: Collection[str]) -> Shapes:
    """The shapes of JSON strings. Each name gets a leading quote, unlike an unquoted value's."""
    if nulls:
        texts = texts.filter(pc.invert(pc.is_in(texts, pa.array(list(nulls), texts.type))))
    quoted = Shapes.of(texts, _QUOTED)
    return Shapes({f'"{shape}': quoted[shape] for shape in _QUOTED if shape in quoted})
