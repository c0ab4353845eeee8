"""Writes a batch's files where no reader looks, and makes sure that they are all there."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from pyspark.sql import DataFrame, Observation, functions

from prepspark.errors import PrepError
from prepspark.jobs.write.batch import Batch
from prepspark.storage.connect import literal_path
from prepspark.storage.place import Place


class Part(NamedTuple):
    root: Place
    folders: dict[str, list[str]]  # the files of each partition, or of "" if there are none
    rows: int
    hash: int | None


class Staged(NamedTuple):
    parts: dict[str, Part]
    covered: set[str]  # the partitions of the input, some of which may have no rows left
    columns: dict[str, str]
    fingerprint: str


def by_folder(files: Sequence[str]) -> dict[str, list[str]]:
    folders = defaultdict(list)
    for file in files:
        folder, _, name = file.rpartition("/")
        folders[folder].append(name)
    return dict(folders)


def _data_files(root: Place) -> list[str]:
    """Without markers and summaries, which describe this write and not the whole output."""

    def is_data(file: str) -> bool:
        *folders, name = file.split("/")
        return all("=" in each for each in folders) and not name.startswith(("_", "._"))

    return list(filter(is_data, root.files()))


def stage(
    batch: Batch, work: Place, kind: str, options: Mapping[str, str], with_hash: bool
) -> Staged:
    parts = {}
    for name, frame in batch.frames.items():
        parts[name] = _written(batch, frame, work / f"new{name}", kind, options, with_hash)
        _verify(parts[name], frame, kind, options)
    covered = {folder for part in parts.values() for folder in part.folders}
    if batch.partitions_read is not None:
        covered |= _partition_folders(batch.partitions(), work / "read")
    return Staged(parts, covered, dict(batch.first.dtypes), batch.fingerprint)


def _written(
    batch: Batch,
    frame: DataFrame,
    root: Place,
    kind: str,
    options: Mapping[str, str],
    with_hash: bool,
) -> Part:
    seen, tally = Observation(), batch.tally(with_hash)[:2]
    writer = frame.observe(seen, *tally).write.format(kind).options(**options)
    (writer.partitionBy(*batch.partition_by) if batch.partition_by else writer).save(root.uri)
    try:
        observed = dict(seen.get)
    except Exception:  # Spark reports nothing for a plan that it knows to be empty
        observed = {}
    observed = observed or frame.agg(*tally).collect()[0].asDict()
    return Part(root, by_folder(_data_files(root)), observed["rows"], observed.get("hash"))


def _verify(staged: Part, frame: DataFrame, kind: str, options: Mapping[str, str]) -> None:
    """The files that the driver sees must hold the rows that the executors wrote."""
    found = 0
    if staged.folders:
        reader = frame.sparkSession.read.format(kind).options(**options).schema("value string")
        reader = reader.options(recursiveFileLookup="true", multiLine=str(kind == "csv"))
        found = reader.load(literal_path(staged.root.uri)).count()
    if found != staged.rows:
        raise PrepError(
            f"The executors wrote {staged.rows:,} rows, and the driver finds {found:,} at "
            f"{staged.root}. Nothing was replaced. Write to storage that the driver and all "
            "executors share, such as HDFS or S3, in a format that keeps every row."
        )


def _partition_folders(partitions: DataFrame, root: Place) -> set[str]:
    """The folders that Spark names for these values. Only Spark knows how it spells each."""
    rows = partitions.withColumn("_prepspark_row", functions.lit(0)).coalesce(1)
    rows.write.partitionBy(*partitions.columns).json(root.uri)
    return set(by_folder(_data_files(root)))
