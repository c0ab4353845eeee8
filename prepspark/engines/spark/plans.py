"""Reads Spark's query plan to find whether a DataFrame only filters and selects from Parquet."""

from __future__ import annotations

import json
import os
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace
from typing import Any, NamedTuple, TypeVar
from urllib.parse import unquote

import pyarrow as pa
from py4j.protocol import Py4JError
from pyspark.errors import PySparkException
from pyspark.sql import DataFrame
from pyspark.sql.types import StructType

from prepspark.engines.spark.catalyst import class_of, plain_type, texts, translated
from prepspark.engines.spark.direct import DirectSource
from prepspark.engines.spark.fetched import FetchedScan, require_fetchable
from prepspark.engines.spark.listings import DELETED, NOT_PARQUET, Listing, listing_of
from prepspark.engines.spark.parquet_scan import File, ParquetScan, ParquetSource
from prepspark.engines.spark.stores import NeedsSpark, inner_path, spark_setting, store_of
from prepspark.expr import types
from prepspark.expr.literals import backticked
from prepspark.expr.nodes import Column, Expr
from prepspark.storage.sessions import is_connect

S = TypeVar("S", bound=DirectSource)

_NO_PLAN = "Spark Connect does not show its plan"
_TABLES = (
    "datasources.LogicalRelation",
    "datasources.v2.DataSourceV2Relation",
    "datasources.v2.DataSourceV2ScanRelation",
)
_SHIFTS_TIMES = "spark.sql.parquet.int96TimestampConversion"
_FIELD_ID = "parquet.field.id"
_BINARY_FILE = StructType().add("path", "string").add("modificationTime", "timestamp")
_BINARY_FILE.add("length", "long").add("content", "binary")


class BareScan(NamedTuple):
    """Says that a frame is `spark.read.parquet(path).where(where)`, and no more."""

    path: str
    where: str | None = None


def scan_of(frame: DataFrame, bare: BareScan | None = None) -> ParquetSource:
    """The frame's direct source. Spark Connect shows no plan, so it needs `bare` to find one."""
    if not is_connect(frame):
        with _reading_plan():
            scan = _planned(frame)
    elif bare:
        with _reading_plan():
            scan = _listed(frame, bare)
    else:
        raise NeedsSpark(_NO_PLAN)
    if spark_setting(frame.sparkSession, _SHIFTS_TIMES) == "true":
        raise NeedsSpark(f"only Spark follows {_SHIFTS_TIMES}")
    return scan


def after(source: S, frame: DataFrame, change: Callable[[DataFrame], DataFrame]) -> S:
    """The direct source of `change(frame)`, given the `source` of `frame`.

    Spark's optimizer would merge the change into the frame's own plan. To see the change alone,
    this applies it to an empty DataFrame with the same schema.
    """
    if is_connect(frame):
        raise NeedsSpark(_NO_PLAN)
    with _reading_plan():
        session = frame.sparkSession
        changed = change(session.createDataFrame(session.sparkContext.emptyRDD(), frame.schema))
        leaf, above = _leaf_of(changed)
        if class_of(leaf) != "RDDScanExec":
            raise NeedsSpark("only Spark follows this plan")
        columns, filters = _applied(above, leaf, source.columns.values())
    return replace(
        source, columns=dict(zip(changed.columns, columns, strict=True)), filters=filters
    )


@contextmanager
def _reading_plan() -> Iterator[None]:
    try:
        yield
    except (Py4JError, PySparkException):  # a vendor's Spark may hide or change these classes
        raise NeedsSpark("this Spark does not show its plan") from None
    except OverflowError:
        raise NeedsSpark("a date lies outside the years 1 to 9999") from None


def _planned(frame: DataFrame) -> ParquetSource:
    leaves = frame._jdf.queryExecution().analyzed().collectLeaves()
    if leaves.size() != 1 or class_of(leaves.head()) not in _TABLES:
        raise NeedsSpark(NOT_PARQUET)
    leaf, above = _leaf_of(frame)
    listing = listing_of(frame.sparkSession, leaf)
    stored, read = _stored(json.loads(leaf.schema().json())["fields"])
    for name, dtype in stored.items():
        if listing.field_ids and dtype.num_fields:
            read[name] = f"only Spark finds the fields of {name!r} by their ids"
    columns, filters = _applied(above, leaf, read.values())
    named = dict(zip(frame.columns, columns, strict=True))
    return _source(frame.sparkSession, listing, stored, columns=named, filters=filters)


def _source(
    session: Any, listing: Listing, stored: Mapping[str, pa.DataType], **rows: Any
) -> ParquetSource:
    """Lets tasks open the files if they can reach the store, or else has Spark fetch them."""
    # Spark's own reader also skips empty files.
    files = sorted((file for file in listing.files if file.size), key=lambda file: file.path)
    if not files:
        raise NeedsSpark("there are no files to read")
    systems = {file.system for file in files}
    with suppress(NeedsSpark):
        store = store_of(session, files[0].path)
        opened = [file._replace(path=inner_path(file.path)) for file in files]
        if len(systems) == 1 and (store.s3 or os.path.exists(opened[0].path)):
            return ParquetScan(opened, stored, listing.field_ids, store=store, **rows)
    require_fetchable(session, files)
    return FetchedScan(files, stored, listing.field_ids, width=listing.width, **rows)


def _leaf_of(frame: DataFrame) -> tuple[Any, list[Any]]:
    """The plan's node below all its filters and projections, and those in the order they run."""
    # The alias makes Spark plan again, so the plan shows anything that has been cached since.
    node, above = frame._jdf.alias("rows").queryExecution().sparkPlan(), []
    while class_of(node) in ("ProjectExec", "FilterExec"):
        above.append(node)
        node = node.child()
    return node, above[::-1]


def _applied(
    nodes: Sequence[Any], leaf: Any, read: Iterable[Expr | str]
) -> tuple[list[Expr | str], list[Expr]]:
    """Translates the nodes above the leaf into their output columns and their filters."""
    columns, filters = dict(zip(texts(leaf.output()), read, strict=True)), []
    for node in nodes:
        if class_of(node) == "FilterExec":
            filters += [translated(each, columns) for each in _conditions(node.condition())]
        else:
            columns = _projected(node, columns)
    return list(columns.values()), filters


def _conditions(condition: Any) -> list[Any]:
    """Removes Delta's test for deleted rows. The listing has checked that the files have none."""
    names = [text.rpartition("#")[0] for text in texts(condition.references().toSeq())]
    if names == [DELETED]:
        return []
    if DELETED in names and condition.nodeName() == "And":
        return [*_conditions(condition.left()), *_conditions(condition.right())]
    return [condition]


def _projected(node: Any, columns: Mapping[str, Expr | str]) -> dict[str, Expr | str]:
    selected, results = node.projectList(), {}
    names = texts(node.output())
    if len(set(names)) < len(names):
        raise NeedsSpark("a column is selected twice")
    for at, (name, text) in enumerate(zip(names, texts(selected), strict=True)):
        source = text.rpartition(" AS ")[0]
        try:
            passed = columns.get(text) or columns.get(source)
            results[name] = passed or translated(selected.apply(at), columns)
        except NeedsSpark as reason:  # it matters only if the column is read
            results[name] = str(reason)
    return results


def _listed(frame: DataFrame, bare: BareScan) -> ParquetSource:
    """Lists the files and their partition values without a plan, through `binaryFile`."""
    session, first = frame.sparkSession, unquote("".join(frame.inputFiles()[:1])).lower()
    folders = [field for field in frame.schema if f"/{field.name.lower()}=" in first]
    names = [backticked(field.name) for field in folders]
    if {name.lower() for name in _BINARY_FILE.names} & {field.name.lower() for field in folders}:
        raise NeedsSpark(_NO_PLAN)
    schema = StructType([*_BINARY_FILE, *folders])
    rows = session.read.format("binaryFile").schema(schema).load(bare.path)
    if bare.where:
        # This fails to analyze if the condition is random, or uses a non-partition column.
        _ = frame.select(*names).selectExpr(f"max({bare.where})").schema
        rows = rows.where(bare.where)
    stored, columns = _stored(frame.schema.jsonValue()["fields"])
    keys = {}
    for name in (field.name for field in folders):
        dtype = stored.get(name, types.OPAQUE)
        if dtype in (types.STRING, types.DATE) or pa.types.is_integer(dtype):
            keys[name] = dtype
        else:
            columns[name] = f"only Spark reads the type of the partition {name!r}"
    files = [
        File(path, size, {x: pa.scalar(y, keys[x]) for x, y in zip(keys, values, strict=True)})
        for path, size, *values in rows.select("path", "length", *map(backticked, keys)).collect()
    ]
    listing = Listing(files, len(frame.schema) - len(folders), {})
    return _source(session, listing, stored, columns=columns)


def _stored(fields: Sequence[Any]) -> tuple[dict[str, pa.DataType], dict[str, Expr | str]]:
    """Returns each field's Arrow type, and its `Column` or the reason why only Spark reads it."""
    # Delta makes the whole session match columns by field id, which matters only if they have ids.
    if _FIELD_ID in json.dumps(fields):
        raise NeedsSpark("only Spark finds columns by their field ids")
    stored, columns = {}, dict[str, Expr | str]()
    for field in fields:
        name = field["name"]
        try:
            if "__COLLATIONS" in field["metadata"]:
                raise NeedsSpark
            stored[name] = _arrow_type(field["type"])
            columns[name] = Column(name, types.from_arrow(stored[name]))
        except NeedsSpark:
            columns[name] = f"only Spark reads the type of {name!r}"
    return stored, columns


def _arrow_type(dtype: Any) -> pa.DataType:
    """The Arrow type for a type in a schema's JSON."""
    if isinstance(dtype, str):
        return pa.binary() if dtype == "binary" else plain_type(dtype)

    def inner(part: Any) -> pa.DataType:
        if pa.types.is_temporal(found := _arrow_type(part)):  # nested dates skip `require_since`
            raise NeedsSpark
        return found

    if dtype["type"] == "array":
        return pa.list_(inner(dtype["elementType"]))
    if dtype["type"] == "struct":
        return pa.struct([(each["name"], inner(each["type"])) for each in dtype["fields"]])
    raise NeedsSpark
