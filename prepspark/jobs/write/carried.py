"""Has Spark store Parquet files that tasks have encoded, where only Spark reaches the store.

Spark has no writer for bytes. But its text writer puts each value in a file of its own, unchanged
and followed by a line separator. So the separator is the last byte of every Parquet file.
"""

from __future__ import annotations

import json
import re

from pyspark.sql import DataFrame, Observation, functions

from prepspark.engines.spark.direct_write import STAGED, WrittenFile, accepted
from prepspark.engines.spark.frame import SparkFrame
from prepspark.engines.spark.stores import NeedsSpark
from prepspark.storage.place import Place, literal_path

_ONE_FILE_EACH = {"maxRecordsPerFile": "1", "lineSep": "1", "compression": "none"}
# On an object store each rename is a copy, and Hadoop's default commit renames every file twice.
# One rename is enough here, since the files are checked, and then committed by the job itself.
_ONE_RENAME = {"mapreduce.fileoutputcommitter.algorithm.version": "2"}
_DESCRIBED = "to_json(collect_list(struct(folder, name, rows, length(content) AS size, refusal)))"
# Both Spark and the tasks name a file by its task's number and by its place among that task's.
_NUMBERS = re.compile(r"part-(\d+)-.*-c(\d+)\.")


def store(source: SparkFrame, reports: DataFrame, scratch: Place, root: Place) -> list[WrittenFile]:
    """Store each report's content under `root`, by way of `scratch`."""
    seen, texts = Observation(), scratch / "texts"
    files = reports.observe(seen, functions.expr(_DESCRIBED).alias("files"))
    files = files.where("content IS NOT NULL")
    text = files.selectExpr("string(substring(content, 1, length(content) - 1))")
    with source.running("write"):
        text.write.format("text").options(**_ONE_FILE_EACH, **_ONE_RENAME).save(texts.uri)
    described = json.loads(seen.get["files"])
    written = accepted(described)

    listing = reports.sparkSession.read.format("binaryFile").load(literal_path(texts.uri))
    stored = [(uri.rpartition("/")[2], size) for uri, size in listing[["path", "length"]].collect()]
    names = {(_numbers_in(name), size): name for name, size in stored}
    wanted = [(_numbers_in(file["name"]), file["size"]) for file in described]
    if len(stored) != len(wanted) or names.keys() != set(wanted):
        raise NeedsSpark("Spark's text writer did not store the files' bytes as they were")
    for folder in {file.folder for file in written}:
        (root / folder).make_folder()
    places = {
        texts / names[key]: root / file.folder / (file.name + STAGED)
        for file, key in zip(written, wanted, strict=True)
    }
    root.each(lambda stored: stored.move(places[stored]), list(places))
    return written


def _numbers_in(name: str) -> tuple[int, ...]:
    found = _NUMBERS.match(name)
    return tuple(map(int, found.groups())) if found else ()
