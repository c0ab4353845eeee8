"""Reads a job's input: files or a table, with its types, its filter and its derived columns."""

from __future__ import annotations

from collections.abc import Callable, Collection, Mapping, Sequence
from contextlib import suppress
from typing import NamedTuple
from urllib.parse import unquote

from pyspark.errors import AnalysisException
from pyspark.sql import DataFrame, SparkSession, functions

from prepspark.columns.names import respelled
from prepspark.engines.direct import ParquetFrame
from prepspark.engines.spark import SparkFrame
from prepspark.errors import PrepError, suggestion
from prepspark.jobs.config.settings import Input
from prepspark.jobs.failures import about, analysed
from prepspark.jobs.read.casts import sql_type, strict_cast, without
from prepspark.jobs.read.csv_reader import CsvFiles
from prepspark.jobs.read.table_formats import check_input
from prepspark.storage.connect import literal_path

_DEFAULTS = {
    "parquet": {"mergeschema": "true"},
    "orc": {"mergeschema": "true"},
    "json": {"mode": "FAILFAST"},
}


class Source(NamedTuple):
    frame: DataFrame
    is_bare_parquet: bool

    def for_passes(self) -> SparkFrame:
        return (ParquetFrame if self.is_bare_parquet else SparkFrame)(self.frame)


def read(
    session: SparkSession,
    settings: Input,
    spelled: Collection[str] = (),
    fitted: Mapping[str, str] | None = None,
    tolerates: Callable[[str], bool] = lambda name: False,
) -> Source:
    """The input's rows.

    Columns take the letter case that they have in `spelled`. CSV columns take their `fitted`
    types. One whose type is unclear is an error, or text if the job `tolerates` that.
    """
    declared = {name: sql_type(session, name, dtype) for name, dtype in settings.types.items()}
    spelled = {*spelled, *declared}
    is_bare = False
    with about("input"):
        check_input(session, settings)
        if settings.path and settings.file_format == "csv":
            files = CsvFiles(session, settings.path, settings, spelled)
            raw = {k: v for k, v in (fitted or {}).items() if k not in settings.derive}
            frame = files.typed(declared, raw, lambda x: x in settings.derive or tolerates(x))
            frame = _retyped(frame, frame.columns, declared, ())
        else:
            loaded, is_bare = _load(session, settings)
            names = respelled(loaded.columns, spelled)
            frame = _retyped(loaded, names, declared, settings.null_values)
            is_bare = is_bare and frame is loaded
    is_bare = is_bare and not (settings.where or settings.derive)
    return Source(_filtered_and_derived(frame, settings), is_bare)


def _load(session: SparkSession, settings: Input) -> tuple[DataFrame, bool]:
    """The frame, and whether it is one scan of Parquet files with Spark's usual options."""
    if settings.table:
        return analysed(session.read.options(**settings.options).table(settings.table)), False
    kind = settings.file_format
    options = _DEFAULTS.get(kind, {}) | {k.lower(): v for k, v in settings.options.items()}
    reader = session.read.format(kind).options(**options)
    try:
        return analysed(reader.load(settings.path)), kind == "parquet" and not settings.options
    except Exception as error:
        if "CANNOT_MERGE" not in str(error) or not settings.path:
            raise
    listing = session.read.format(kind).options(**options | {"mergeschema": "false"})
    files = sorted(literal_path(unquote(uri)) for uri in listing.load(settings.path).inputFiles())
    if not set(settings.path) & set("*?[{"):
        reader = reader.options(**{"basepath": settings.path} | options)
    return _widened(reader.load, files), False


def _widened(load: Callable[[list[str]], DataFrame], files: list[str]) -> DataFrame:
    """Files in which a column is int in some and bigint or double in others. Spark cannot merge."""
    try:
        return analysed(load(files))
    except Exception as error:
        if "CANNOT_MERGE" not in str(error) or len(files) == 1:
            raise
    left, right = _widened(load, files[: len(files) // 2]), _widened(load, files[len(files) // 2 :])
    theirs = dict(right.dtypes)
    for name, dtype in left.dtypes:
        pair = {dtype, theirs.get(name, dtype)} - {"void"}
        numbers = {x for x in pair if x.endswith("int") or x.startswith(("flo", "dou", "dec"))}
        if len(pair) > 1 and pair != numbers:
            raise PrepError(
                f"Column {name!r} is {' in some files and '.join(sorted(pair))} in others. Rewrite "
                "the files with one type, or narrow input.path."
            )
    return left.unionByName(right, allowMissingColumns=True)


def _retyped(
    frame: DataFrame, names: Sequence[str], declared: Mapping[str, str], null_values: Sequence[str]
) -> DataFrame:
    for name in declared.keys() - set(names):
        raise PrepError(f"input.types: there is no column {name!r}. {suggestion(name, names)}")
    columns = []
    for at, (name, (_, dtype)) in enumerate(zip(names, frame.dtypes, strict=True)):
        value = without(f"c{at}", null_values) if dtype == "string" else f"c{at}"
        if dtype.endswith("int") or dtype in ("float", "double"):
            numbers = [x for x in null_values if x.lstrip("-").replace(".", "", 1).isdecimal()]
            value = f"IF({value} IN ({', '.join(numbers)}), NULL, {value})" if numbers else value
        if declared.get(name, dtype) != dtype:
            value = strict_cast(name, value, declared[name])
        columns.append(value)
    plain = [f"c{at}" for at in range(len(names))]
    if columns == plain and list(names) == frame.columns:
        return frame
    aliased = (f"{value} AS o{at}" for at, value in enumerate(columns))
    return frame.toDF(*plain).selectExpr(*aliased).toDF(*names)


def _filtered_and_derived(frame: DataFrame, settings: Input) -> DataFrame:
    """`where` goes first if it can, so that it spares `derive` the rows that it would fail on."""
    where = settings.where
    if where:
        with suppress(AnalysisException):
            frame, where = analysed(frame.where(where)), None
    for name, sql in settings.derive.items():
        with about(f"input.derive.{name}"):
            frame = analysed(frame.withColumn(name, functions.expr(sql)))
    with about("input.where"):
        return analysed(frame.where(where)) if where else frame
