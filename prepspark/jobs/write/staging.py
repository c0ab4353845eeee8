"""Writes a batch's files to a staging folder, and verifies their row count before the commit."""

from __future__ import annotations

import json
import logging
from collections import Counter
from collections.abc import Mapping
from typing import NamedTuple

from pyspark.sql import DataFrame, Observation, functions

from prepspark.engines.spark.direct_write import STAGED
from prepspark.engines.spark.projection import Projection
from prepspark.engines.spark.stores import NeedsSpark
from prepspark.errors import PrepError
from prepspark.jobs.write import direct
from prepspark.jobs.write.batch import Batch, Projections
from prepspark.jobs.write.folder_files import StagedFiles, by_folder
from prepspark.jobs.write.input_rows import column
from prepspark.jobs.write.row_counts import FileFormat, rows_by_partition, rows_in_footers
from prepspark.storage.place import Place

log = logging.getLogger("prepspark")

_ROWS = "_prepspark_rows"


class Staged(NamedTuple):
    parts: dict[str, StagedFiles]
    # The input's row count for each partition to replace, even one whose rows a step all dropped.
    replacing: Mapping[str, int]


def stage(
    batch: Batch, work: Place, form: FileFormat, replaces: bool, notes_arrow_types: bool
) -> Staged:
    """Stages each part under `work`. `replaces` is True if the batch overwrites partitions."""
    parts, work = {}, work / "_rows"  # the underscore hides it even from a glob such as out/*/*
    for name in batch.frames:
        if form.kind == "parquet" and isinstance(batch.frames, Projections):
            rows, root = batch.frames.parts[name], work / f"direct{name}"
            try:
                parts[name] = _written_directly(batch, rows, root, form, notes_arrow_types)
            except NeedsSpark as reason:
                log.info("Writing through Spark: %s.", reason)
            else:
                log.info("Wrote the Parquet files directly.")
                continue
        elif form.kind == "parquet":
            log.info("Writing through Spark: the output is a table.")
        parts[name] = _written(batch, batch.frames[name], work / f"new{name}", form)
    if not replaces:
        return Staged(parts, {})
    written = Counter[str]()
    for part in parts.values():
        written.update(part.rows)
    # The model may format a partition value unlike the input, so replace the folders of both.
    read = _input_rows(batch, work / "read") if batch.drops_rows else {}
    return Staged(parts, {**written, **read})


def _written_directly(
    batch: Batch, rows: Projection, root: Place, form: FileFormat, notes_arrow_types: bool
) -> StagedFiles:
    sink = direct.sink_for(rows, batch.partition_by, form.options, root, notes_arrow_types)
    if not (files := direct.write(rows, sink, root)):
        raise NeedsSpark("there are no rows")
    counts = Counter[str]()
    for file in files:
        counts[file.folder] += file.rows
    if sink.store:
        paths = (sink.path_of(file.folder, file.name) for file in files)
        found = sum(rows_in_footers(sink.store, paths))
    else:
        session = rows.source.frame.sparkSession
        found = rows_by_partition(session, [root], form._replace(depth=0)).total()
    _require_all(counts.total(), found, root)
    return StagedFiles(root, direct.arranged(sink, files, root), counts, STAGED)


def _written(batch: Batch, frame: DataFrame, root: Place, form: FileFormat) -> StagedFiles:
    seen, tally = Observation(), functions.count(functions.lit(1)).alias("rows")
    writer = frame.observe(seen, tally).write.format(form.kind).options(**form.options)
    (writer.partitionBy(*batch.partition_by) if batch.partition_by else writer).save(root.uri)
    try:
        written = seen.get["rows"]
    except Exception:  # Spark reports nothing for a plan that it knows to be empty
        written = frame.count()
    folders = by_folder(_data_files(root))
    found = rows_by_partition(frame.sparkSession, [root], form) if folders else Counter()
    _require_all(written, found.total(), root)
    return StagedFiles(root, folders, {folder: found[folder] for folder in folders})


def _data_files(root: Place) -> list[str]:
    """The data files, without markers such as _SUCCESS, which describe only this write."""

    def is_data(file: str) -> bool:
        *folders, name = file.split("/")
        return all("=" in each for each in folders) and not name.startswith(("_", "._"))

    return list(filter(is_data, root.files()))


def _require_all(written: int, found: int, root: Place) -> None:
    """The files that the driver sees must hold the rows that the executors wrote."""
    if found != written:
        raise PrepError(
            f"The executors wrote {written:,} rows, and the driver finds {found:,} at "
            f"{root}. Nothing was replaced. Write to storage that the driver and all "
            "executors share, such as HDFS or S3, in a format that keeps every row."
        )


def _input_rows(batch: Batch, root: Place) -> Counter[str]:
    """Counts the input's rows for each partition folder.

    Only Spark knows how it names a folder, so Spark writes the counts with `partitionBy`.
    """
    values = batch.inputs.partition_columns()
    counts = values.groupBy(*map(column, values.columns)).agg(functions.count("*").alias(_ROWS))
    counts.coalesce(1).write.partitionBy(*values.columns).json(root.uri, compression="none")
    batch.inputs.passes += 1
    found = Counter[str]()
    for folder, names in by_folder(_data_files(root)).items():
        files = ((root / folder / name).read() for name in names if not name.startswith("."))
        lines = (line for data in files for line in (data or b"").splitlines())
        found[folder] = sum(json.loads(line)[_ROWS] for line in lines)
    return found
