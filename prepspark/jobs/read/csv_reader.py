"""Reads CSV: Spark hands out lines, tasks parse them into text, and `readings` gives the types."""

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
from prepspark.expr import types
from prepspark.expr.nodes import Column, Expr
from prepspark.jobs.config.settings import Input
from prepspark.jobs.read.csv_layout import HEAD_LINES
from prepspark.jobs.read.csv_parser import CsvParser
from prepspark.jobs.read.csv_values import ALWAYS_READ, CsvColumns, CsvSource
from prepspark.jobs.read.date_patterns import regex_of
from prepspark.jobs.read.folders import folder_fields, pruned
from prepspark.jobs.read.lines import (
    LINE,
    FileChunk,
    NeedsWholeFilesError,
    Survey,
    load_text,
    placed,
    survey,
)
from prepspark.jobs.read.needs import Needs
from prepspark.jobs.read.readings import Plain, TextColumns, Typed
from prepspark.report.spellings import Shapes

_TYPES = {"string": StringType(), "bigint": LongType(), "double": DoubleType()}


def read_csv(session: SparkSession, settings: Input, needs: Needs) -> tuple[Typed, int, CsvSource]:
    """The table, how many times the files were read to find its types, and its direct source."""
    parser = CsvParser(_with_options(settings))
    lines, folders = _lines(session, parser.settings, needs)
    head = lines.selectExpr("left(line, 1000000)").take(HEAD_LINES + (settings.skip_rows or 0))
    with suppress(PrepError):  # the survey tells which file is at fault
        parser = replace(
            parser, guess=parser.head(parser.decoded(b"\n".join(x[0] for x in head)))[0]
        )
    surveyor = partial(_survey_block, parser, needs.text_columns(settings))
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
    return typed, passes, CsvSource(lines, csv, columns=_direct_columns(typed.frame, csv))


def _typed(lines: DataFrame, csv: CsvColumns, columns: TextColumns) -> Typed:
    # Arrow parses a number several times faster than Spark, and the JVM takes less to copy it.
    numbers = {name: each for name, each in csv.plain.items() if each.type in ALWAYS_READ}
    sent = {name: numbers.get(name, Plain("string")).type for name in csv.names}
    fields = [StructField(name, _TYPES[dtype]) for name, dtype in sent.items()]
    fields += [StructField(x, lines.schema[f"f{at}"].dataType) for x, at in csv.folders.items()]
    text = carrying.mapped(lines, shipped(replace(csv, plain=numbers).batches), fields)
    return columns.typed(text, numbers)


def _direct_columns(frame: DataFrame, csv: CsvColumns) -> dict[str, Expr | str]:
    columns: dict[str, Expr | str] = {}
    for name, dtype in frame.dtypes:
        is_read = name in csv.plain or (name in csv.folders and dtype != "void")
        reason = f"only Spark reads the spelling of {name!r}"
        columns[name] = Column(name, types.from_sql_name(dtype)) if is_read else reason
    return columns


def _with_options(settings: Input) -> Input:
    """The settings, with those that were given as options for Spark's reader."""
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
    """The lines that `where` may need, and the names of the folders' columns."""
    is_wide = str(settings.encoding).startswith(("utf-16", "utf-32"))  # a \n is not one byte there
    # Cutting at \n alone leaves each \r where it was.
    options = {"linesep": "\n", **settings.options, "wholetext": str(is_wide)}
    load = partial(load_text, session, settings.name, options)
    text = load()
    if folders := folder_fields(text, settings, needs.text_columns(settings)):
        text = pruned(load(folders), settings)
    if comment := settings.options.get("comment"):
        text = text.where(~functions.col(LINE.name).startswith(comment))
    return placed(text, text.columns[1:]), text.columns[1:]


def _in_whole_files(lines: DataFrame) -> DataFrame:
    """The lines with each file as one block, which one task reads from end to end."""
    numbered = lines.withColumn("serial", functions.monotonically_increasing_id())
    ordered = numbered.repartition("file").sortWithinPartitions("file", "before", "serial")
    return ordered.selectExpr("file", "0L AS before", "0L AS after", *lines.columns[3:])


def _survey_block(
    parser: CsvParser, texts: Collection[str], block: FileChunk, pieces: Iterator[bytes]
) -> Iterator[Survey]:
    dates = regex_of(parser.settings.date_format or "")
    for table in parser.tables(block, pieces):
        names = table.column_names
        surveyed = (name for name in names if name not in texts or _is_unnamed(name))
        shapes = {name: Shapes.of(table[name], expected=dates) for name in surveyed}
        yield Survey(table.num_rows, shapes, {tuple(names): block.file})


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
