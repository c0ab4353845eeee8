"""Holds a Delta or Iceberg input at one version, so that every pass reads the same rows."""

from __future__ import annotations

import copy
import logging
import re
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from typing import Any

from py4j.protocol import Py4JError
from pyspark.sql import DataFrame

from prepspark.expr.literals import backticked
from prepspark.storage.sessions import is_connect

log = logging.getLogger("prepspark")

Options = Mapping[str, str]

# A reader with one of these options already has a fixed version, or range of versions.
_CHOOSES_VERSION = re.compile(r"(?i).*as-?of|snapshot-id|branch|tag|readchange|start|end")


def read_one_version(
    session: Any, load: Callable[[Options], DataFrame], name: str, kind: str | None, given: Options
) -> DataFrame | None:
    """Calls `load` with a time-travel option for the current version. None if none applies.

    `name` is a path in the format `kind`, or a table's name if `kind` is None.
    """
    options = _current_version(session, load, name, kind, given)
    return load({**given, **options}) if options else None


def _current_version(
    session: Any, load: Callable[[Options], DataFrame], name: str, kind: str | None, given: Options
) -> Options:
    """The time-travel option for the current version, or no option if none can be used."""
    if any(map(_CHOOSES_VERSION.match, given)):
        return {}
    # Time travel fails on some inputs, such as a view, an empty table or one with row filters.
    with suppress(Exception):
        options: Options = {}
        provider = kind or _provider_of(session, name)
        if provider == "delta":
            table = f"delta.{backticked(name)}" if kind else name
            options = {"versionAsOf": str(_delta_version(load(given), table))}
        elif provider == "iceberg" and not session.conf.get("spark.wap.branch", None):
            reader = session.read.format("iceberg")
            refs = reader.load(f"{name}#refs") if kind else session.table(f"{name}.refs")
            # Iceberg for Spark 3.5 ignores versionAsOf, and later ones refuse snapshot-id.
            key = "snapshot-id" if session.version.startswith("3.") else "versionAsOf"
            options = {key: str(refs.where("name = 'main'").collect()[0].snapshot_id)}
        # Iceberg reads a snapshot with the schema that it was written with, which may be outdated.
        if options and load({**given, **options}).schema == load(given).schema:
            log.info("Reading %s as of version %s.", name, *options.values())
            return options
    return {}


def _delta_version(frame: DataFrame, table: str) -> int:
    """Reads the version from the plan if possible, since DESCRIBE HISTORY runs a Spark job."""
    with suppress(Exception):  # Spark Connect shows no plan, and a vendor's Spark may hide it
        scan = frame._jdf.queryExecution().analyzed().collectLeaves().head()
        return scan.relation().location().getSnapshot().version()
    return frame.sparkSession.sql(f"DESCRIBE HISTORY {table} LIMIT 1").collect()[0].version


def _provider_of(session: Any, table: str) -> str:
    rows = session.sql(f"DESCRIBE EXTENDED {table}").where("col_name = 'Provider'").collect()
    return rows[-1].data_type.lower() if rows else ""


def at_one_version(frame: DataFrame) -> DataFrame:
    """The frame, with each Delta or Iceberg table that it reads held at its current version."""
    # A vendor's Spark may hide its plans. The passes of a fit still notice an input that changes.
    with suppress(Exception):
        if not frame.isStreaming:
            return _with_options(frame) if is_connect(frame) else _with_scans_planned(frame)
    return frame


def _with_scans_planned(frame: DataFrame) -> DataFrame:
    """Reuses the optimized plan, in which Delta and Iceberg have chosen their snapshots."""
    session: Any = frame.sparkSession
    leaves = frame._jdf.queryExecution().analyzed().collectLeaves()
    if not any(_has_versions(leaves.apply(at)) for at in range(leaves.size())):
        return frame
    plan = frame._jdf.alias("rows").queryExecution().optimizedPlan()
    sql = session._jvm.org.apache.spark.sql
    datasets = sql.Dataset if session.version.startswith("3.") else sql.classic.Dataset
    planned = DataFrame(datasets.ofRows(session._jsparkSession, plan), session)
    return planned if planned.dtypes == frame.dtypes else frame


def _has_versions(leaf: Any) -> bool:
    if leaf.nodeName() == "DataSourceV2Relation":
        return "iceberg" in leaf.table().getClass().getName()
    with suppress(Py4JError):  # only a scan of files has a location
        return (
            leaf.nodeName() == "LogicalRelation"
            and "Tahoe" in leaf.relation().location().getClass().getName()
        )
    return False


def _with_options(frame: Any) -> DataFrame:
    """Adds a time-travel option to each read in Spark Connect's plan, a protobuf message."""
    session = frame.sparkSession
    root, versions = frame._plan.to_proto(session.client).root, dict[Any, Options]()
    for read in _reads_in(root):
        is_table = read.HasField("named_table")
        source = read.named_table if is_table else read.data_source
        kind, given = None if is_table else source.format.lower(), dict(source.options)
        if not (is_table or (kind in ("delta", "iceberg") and len(source.paths) == 1)):
            continue
        name = source.unparsed_identifier if is_table else source.paths[0]

        def load(options: Options, name: str = name, kind: str | None = kind) -> DataFrame:
            reader = session.read.options(**options)
            return reader.format(kind).load(name) if kind else reader.table(name)

        key = (name, str(given))  # a table that is joined with itself gets one version
        if key not in versions:
            versions[key] = _current_version(session, load, name, kind, given)
        source.options.update(versions[key])
    if not any(versions.values()):
        return frame
    plan = copy.copy(frame._plan)
    plan.plan = lambda client: root
    return type(frame)(plan, session)


def _reads_in(message: Any) -> Iterator[Any]:
    if message.DESCRIPTOR.full_name == "spark.connect.Read":
        yield message
        return
    for field, value in message.ListFields():
        if field.message_type and not field.message_type.GetOptions().map_entry:
            for child in [value] if hasattr(value, "DESCRIPTOR") else value:
                yield from _reads_in(child)
