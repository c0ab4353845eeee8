"""Reads CSV. Spark splits the lines, tasks parse them, and `readings` chooses the types."""

from __future__ import annotations

import codecs
from collections.abc import Collection, Iterator
from contextlib import suppress
from dataclasses import replace
from functools import partial

from pyspark.sql import DataFrame, SparkSession, functions
from pyspark.sql.types import DoubleType, LongType, StringType, StructField

from prepspark.columns.names import respelled
from prepspark.engines.spark import carrying
from prepspark.engines.spark.shipping import shipped
from prepspark.errors import PrepError, listed
from prepspark.jobs.config.settings import Input
from prepspark.jobs.read.csv_layout import HEAD_LINES
from prepspark.jobs.read.csv_parser import CsvParser
from prepspark.jobs.read.csv_values import ALWAYS_READ, CsvColumns
from prepspark.jobs.read.date_patterns import regex_of
from prepspark.jobs.read.folders import folder_fields, pruned
from prepspark.jobs.read.lines import (
    LINE,
    FileSplit,
    NeedsWholeFilesError,
    Survey,
    load_text,
    placed,
    survey,
)
from prepspark.jobs.read.lines_source import LinesSource, direct_columns
from prepspark.jobs.read.needs import Needs
from prepspark.jobs.read.readings import Plain, TextColumns, Typed
from prepspark.stats.spellings import Shapes

_TYPES = {"string": StringType(), "bigint": LongType(), "double": DoubleType()}


def read_csv(
    session: SparkSession, settings: Input, needs: Needs
) -> tuple[Typed, int, LinesSource]:
    """Returns the typed table, the passes spent to infer its schema, and its direct source."""
    parser = CsvParser(_with_options(settings))
    lines, folders = _lines(session, parser.settings, needs)
    head = lines.selectExpr("left(line, 1000000)").take(HEAD_LINES + (settings.skip_rows or 0))
    with suppress(PrepError):  # the survey raises this again, with the file's name
        parser = replace(
            parser, guess=parser.head(parser.decoded(b"\n".join(x[0] for x in head)))[0]
        )
    surveyor = partial(_survey_split, parser, needs.text_columns(settings))
    try:
        found, passes = survey(lines, surveyor), 1
    except NeedsWholeFilesError:
        lines = _in_whole_files(lines)
        found, passes = survey(lines, surveyor), 2
    if not found.rows:
        raise settings.no_rows()

    names = respelled(_common_names(found), needs.names)
    shapes = found.shapes_of(names)
    # A delimiter at the end of each line leaves a column with no name and no values.
    names = [name for name in names if shapes[name] or not _is_unnamed(name)]
    taken = {name.casefold() for name in names}
    kept = {name: at for at, name in enumerate(folders) if name.casefold() not in taken}
    delimiter = parser.guess.delimiter if parser.guess else ""
    columns = TextColumns({name: shapes[name] for name in names}, settings, needs, delimiter)
    csv = CsvColumns(parser, names, kept, columns.plain())
    typed = _typed(lines, csv, columns)
    readable = direct_columns(typed.frame, {*csv.plain, *csv.folders})
    return typed, passes, LinesSource(lines, csv, columns=readable)


def _typed(lines: DataFrame, csv: CsvColumns, columns: TextColumns) -> Typed:
    # Tasks convert numbers: Arrow parses them faster than Spark, and they cost less to copy.
    numbers = {name: each for name, each in csv.plain.items() if each.type in ALWAYS_READ}
    sent = {name: numbers.get(name, Plain("string")).type for name in csv.names}
    fields = [StructField(name, _TYPES[dtype]) for name, dtype in sent.items()]
    fields += [StructField(x, lines.schema[f"f{at}"].dataType) for x, at in csv.folders.items()]
    text = carrying.mapped(lines, shipped(replace(csv, plain=numbers).batches), fields)
    return columns.typed(text, numbers)


def _with_options(settings: Input) -> Input:
    """The settings, with any delimiter or encoding in `input.options` taken into account."""
    options = settings.lower_case_options()
    delimiter = settings.delimiter or options.get("sep") or options.get("delimiter")
    encoding = settings.encoding or options.pop("encoding", options.pop("charset", "utf-8"))
    try:
        encoding = codecs.lookup(encoding).name
    except LookupError:
        raise PrepError(
            f"input.encoding: {encoding!r} is unknown. Use one such as utf-8, cp1252 or cp949."
        ) from None
    delimiter = delimiter and delimiter.replace("\\t", "\t")
    return replace(settings, options=options, delimiter=delimiter, encoding=encoding)


def _lines(session: SparkSession, settings: Input, needs: Needs) -> tuple[DataFrame, list[str]]:
    """The files' lines after partition pruning, and the names of the partition columns."""
    is_wide = str(settings.encoding).startswith(("utf-16", "utf-32"))  # a \n is not one byte there
    # Split only at \n, so that a \r inside a quoted cell is preserved.
    options = {"linesep": "\n", **settings.options, "wholetext": str(is_wide)}
    load = partial(load_text, session, settings.name, options)
    text = load()
    if folders := folder_fields(text, settings, needs.text_columns(settings)):
        text = pruned(load(folders), settings)
    if comment := settings.options.get("comment"):
        text = text.where(~functions.col(LINE.name).startswith(comment))
    return placed(text, text.columns[1:]), text.columns[1:]


def _in_whole_files(lines: DataFrame) -> DataFrame:
    """Regroups the lines so that one task reads each file in order, from start to end."""
    numbered = lines.withColumn("serial", functions.monotonically_increasing_id())
    ordered = numbered.repartition("file").sortWithinPartitions("file", "before", "serial")
    return ordered.selectExpr("file", "0L AS before", "0L AS after", *lines.columns[3:])


def _survey_split(
    parser: CsvParser, texts: Collection[str], split: FileSplit, pieces: Iterator[bytes]
) -> Iterator[Survey]:
    dates = regex_of(parser.settings.date_format or "")
    for table in parser.tables(split, pieces):
        names = table.column_names
        surveyed = (name for name in names if name not in texts or _is_unnamed(name))
        shapes = {name: Shapes.of(table[name], expected=dates) for name in surveyed}
        yield Survey(table.num_rows, shapes, {tuple(names): split.file})


def _common_names(found: Survey) -> list[str]:
    (first, first_file), *others = sorted(found.headers.items(), key=lambda each: each[1])
    names = list(first)
    for header, file in others:
        differing = set(first) ^ set(respelled(header, first))
        if named := sorted(name for name in differing if not _is_unnamed(name)):
            raise PrepError(
                f"{first_file} and {file} do not both have the column {listed(named)}. Give every "
                "file the same columns, in any order, or narrow input.path."
            )
        names += sorted(differing - set(names))
    return names


def _is_unnamed(name: str) -> bool:
    return name.startswith("_c") and name[2:].isdecimal()
