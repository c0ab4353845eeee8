"""Reads a job's input: files or a table, with its types, its filter and its derived columns."""

from __future__ import annotations

import logging
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import partial, reduce
from types import MappingProxyType
from typing import NamedTuple

from pyspark.sql import DataFrame, SparkSession
from pyspark.sql.types import StructType

from prepspark.columns.names import respelled
from prepspark.engines.spark import plans
from prepspark.engines.spark.direct import DirectSource
from prepspark.engines.spark.frame import SparkFrame
from prepspark.engines.spark.stores import NeedsSpark
from prepspark.engines.spark.versions import at_one_version, read_one_version
from prepspark.errors import PrepError, suggestion
from prepspark.jobs.config.settings import Input
from prepspark.jobs.failures import about, analysed
from prepspark.jobs.read.casts import (
    exact_cast,
    is_number,
    or_refusal,
    sql_type,
    wall_clock,
    without,
)
from prepspark.jobs.read.columnar import NANOS, ZONED_NANOS, FileGroup, load_groups, needs_groups
from prepspark.jobs.read.csv_reader import read_csv
from prepspark.jobs.read.derived import filtered_and_derived
from prepspark.jobs.read.excerpts import showing_excerpts
from prepspark.jobs.read.folders import check_listing, folder_fields
from prepspark.jobs.read.json_reader import is_plain_json, read_json
from prepspark.jobs.read.lines import LINE
from prepspark.jobs.read.needs import Needs
from prepspark.jobs.read.readings import UnclearError
from prepspark.jobs.read.table_formats import check_input
from prepspark.jobs.sql.clock import pinned
from prepspark.model.state import Reading

log = logging.getLogger("prepspark")

_DEFAULTS = {
    "parquet": {"mergeschema": "true"},
    "orc": {"mergeschema": "true"},
    "json": {"mode": "FAILFAST"},
}
_COLUMNAR = ("parquet", "orc")
_TIMES = {NANOS: "timestamp_ntz", ZONED_NANOS: "timestamp"}


class Source(NamedTuple):
    frame: DataFrame
    find_direct: Callable[[], DirectSource]
    passes: int = 0  # how many times the data was read to find its types
    readings: Mapping[str, Reading] = MappingProxyType({})  # how each text column was parsed
    unclear: Mapping[str, UnclearError] = MappingProxyType({})  # why a column had to stay text
    replaced: Sequence[str] = ()  # the columns that `derive` overwrote with the same kind of value

    def for_passes(self) -> SparkFrame:
        return SparkFrame(self.frame, self.find_direct)


def read(session: SparkSession, settings: Input, needs: Needs = Needs()) -> Source:  # noqa: B008
    declared = {name: sql_type(session, name, dtype) for name, dtype in settings.types.items()}
    settings = replace(settings, types=declared)
    needs = replace(needs, names={*needs.names, *settings.named_columns})
    with showing_excerpts(may_be_private=bool(needs.hiding_steps)):
        source = _read(session, settings, needs)
    present = {name.casefold() for name in source.frame.columns} if settings.derive else ()
    for name in (name for name in settings.derive if name.casefold() not in present):
        log.info("Skipping input.derive.%s: this batch lacks a column for it.", name)
    return source


def _read(session: SparkSession, settings: Input, needs: Needs) -> Source:
    with about("input"):
        check_input(session, settings)
        check_listing(session, settings)
        kind = settings.path and settings.file_format
        if kind == "csv" or (kind == "json" and is_plain_json(settings)):
            return _read_text(session, settings, needs)
        versioned = _load_one_version(session, settings)
        groups, is_bare = (
            ([_group_of(versioned)], False) if versioned else _load(session, settings, needs)
        )
        united = _united(groups, settings, needs)
    frame, replaced = filtered_and_derived(united, settings, needs)
    if versioned is None and (settings.table or kind == "iceberg"):  # a view may read such tables
        frame = at_one_version(frame)
    bare = None
    if is_bare and united is groups[0].frame and not settings.derive:
        where = settings.where and pinned(settings.where, settings, united.columns)
        bare = plans.BareScan(settings.name, where)
    return Source(frame, partial(plans.scan_of, frame, bare), replaced=replaced)


def _read_text(session: SparkSession, settings: Input, needs: Needs) -> Source:
    log.info("Reading %s to find its types.", settings.name)
    read_typed = read_csv if settings.file_format == "csv" else read_json
    typed, passes, direct = read_typed(session, settings, needs)

    def refined(rows: DataFrame) -> tuple[DataFrame, list[str]]:
        return filtered_and_derived(_united([_group_of(rows)], settings, needs), settings, needs)

    frame, replaced = refined(typed.frame)

    def find_direct() -> DirectSource:
        if direct is None:
            raise NeedsSpark("only Spark reads JSON that spans lines or has options")
        if frame is typed.frame:
            return direct
        return plans.after(direct, typed.frame, lambda rows: refined(rows)[0])

    return Source(frame, find_direct, passes, typed.readings, typed.unclear, replaced)


def _group_of(frame: DataFrame) -> FileGroup:
    return FileGroup(frame, [dtype for _, dtype in frame.dtypes])


def _load_one_version(session: SparkSession, settings: Input) -> DataFrame | None:
    """Loads a Delta or Iceberg table, pinned to one snapshot. Returns None for other inputs."""

    def load(options: Mapping[str, str]) -> DataFrame:
        reader = session.read.options(**options)
        return reader.table(settings.table) if settings.table else reader.load(settings.path, kind)

    kind = None if settings.table else settings.file_format
    return read_one_version(session, load, settings.name, kind, settings.options)


def _load(session: SparkSession, settings: Input, needs: Needs) -> tuple[list[FileGroup], bool]:
    """A group for each schema, and whether the input is one Parquet scan with no options."""
    if settings.table:
        table = session.read.options(**settings.options).table(settings.table)
        return [_group_of(analysed(table))], False
    kind, options = settings.file_format, dict(settings.options)
    if kind in _DEFAULTS:
        options = _DEFAULTS[kind] | settings.lower_case_options()

    def load(schema: StructType | None = None) -> DataFrame:
        reader = session.read.format(kind).options(**options)
        return analysed((reader.schema(schema) if schema else reader).load(settings.path))

    texts = needs.text_columns(settings)
    try:
        frame = load()
    except Exception as error:
        if kind not in _COLUMNAR or not needs_groups(error):
            raise
        listing = load(StructType([LINE]))
        return load_groups(listing, kind, options, folder_fields(listing, settings, texts)), False
    if kind in (*_DEFAULTS, "avro") and any("=" in uri for uri in frame.inputFiles()[:1]):
        folders = {
            field.name: field for field in folder_fields(load(StructType([LINE])), settings, texts)
        }
        schema = StructType([folders.get(field.name, field) for field in frame.schema])
        frame = frame if schema == frame.schema else load(schema)
    return [_group_of(frame)], kind == "parquet" and not settings.options


def _united(groups: Sequence[FileGroup], settings: Input, needs: Needs) -> DataFrame:
    """Unions the groups, with one type for each column and with `null_values` set to null."""
    known, seen = set(needs.names), defaultdict(set)
    spellings = []
    for group in groups:
        spellings.append(respelled(group.frame.columns, known))
        known.update(spellings[-1])
        for name, dtype in zip(spellings[-1], group.types, strict=True):
            seen[name].add(_TIMES.get(dtype, dtype))
    for name in settings.named_columns - seen.keys():
        # A batch may lack the target, or a column that is only carried along.
        if name not in needs.types or name in needs.features:
            raise PrepError(
                f"input names the column {name!r}, which is absent. {suggestion(name, seen)}"
            )
    session = groups[0].frame.sparkSession
    types = {x: settings.types.get(x) or _common_type(session, x, seen[x]) for x in seen}
    frames = [
        _retyped(*each, types, settings, needs) for each in zip(groups, spellings, strict=True)
    ]
    return reduce(lambda left, right: left.unionByName(right, allowMissingColumns=True), frames)


def _common_type(session: SparkSession, name: str, dtypes: set[str]) -> str:
    dtypes = dtypes - {"void"} or dtypes
    if len(dtypes) == 1:
        return min(dtypes)
    if not all(map(is_number, dtypes)):
        raise PrepError(
            f"Column {name!r} is {' in some files and '.join(sorted(dtypes))} in others. Give it "
            "one type in input.types, or narrow input.path."
        )
    if dtypes & {"float", "double"}:
        return "double"
    nulls = ", ".join(f"CAST(NULL AS {dtype})" for dtype in dtypes)
    return session.range(0).selectExpr(f"coalesce({nulls})").dtypes[0][1]


def _retyped(
    group: FileGroup, names: Sequence[str], types: Mapping[str, str], settings: Input, needs: Needs
) -> DataFrame:
    plain, columns = [f"c{at}" for at in range(len(names))], []
    for name, value, dtype, (_, stored) in zip(
        names, plain, group.types, group.frame.dtypes, strict=True
    ):
        is_private = needs.is_private(name)
        if dtype in _TIMES and stored == "bigint" and types[name] != "bigint":
            value, dtype = _from_nanoseconds(name, value, _TIMES[dtype], is_private), _TIMES[dtype]
        elif dtype == "void" and types[name] not in (stored, "void"):
            value = "NULL"
        else:
            dtype = stored
        target = dtype if types[name] == "void" else types[name]
        nulls = settings.nulls_of(name)
        columns.append(exact_cast(name, without(value, dtype, nulls), dtype, target, is_private))
    if columns == plain and list(names) == group.frame.columns:
        return group.frame
    aliased = (f"{value} AS o{at}" for at, value in enumerate(columns))
    return group.frame.toDF(*plain).selectExpr(*aliased).toDF(*names)


def _from_nanoseconds(name: str, value: str, dtype: str, is_private: bool) -> str:
    micros = f"({value} DIV 1000)"
    time = wall_clock(micros) if dtype == "timestamp_ntz" else f"timestamp_micros({micros})"
    shown = f"{dtype}, to the microsecond (as bigint it would keep its nanoseconds)"
    return or_refusal(f"IF({value} % 1000 = 0, {time}, NULL)", value, name, shown, is_private)
