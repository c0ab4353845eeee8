"""Reads text files as lines, grouped by file split, and surveys them in one pass."""

from __future__ import annotations

import pickle
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import groupby
from typing import Any, NamedTuple
from urllib.parse import unquote

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyspark.sql import DataFrame, SparkSession
from pyspark.sql.types import StringType, StructField, StructType

from prepspark.engines.spark.shipping import Batches, shipped
from prepspark.errors import PrepError
from prepspark.expr.literals import backticked
from prepspark.stats.spellings import Shapes

LINE = StructField("_prepspark_line", StringType())


class FileSplit(NamedTuple):
    file: str
    before: int  # `before` and `after` count the bytes of the file on each side of this split
    after: int
    folders: Sequence[Any] = ()  # the values of the partition columns


class NeedsWholeFilesError(PrepError):
    """A file cannot be parsed split by split, so one task must read all of it."""


@dataclass
class Survey:
    rows: int = 0
    shapes: dict[str, Shapes] = field(default_factory=dict)
    headers: dict[tuple[str, ...], str] = field(default_factory=dict)  # the first file with each
    problems: list[tuple[str, int, PrepError]] = field(default_factory=list)

    def add(self, other: Survey) -> None:
        self.rows += other.rows
        self.problems += other.problems
        for name, shapes in other.shapes.items():
            self.shapes[name] = Shapes.merged([*self.shapes.get(name, {}).items(), *shapes.items()])
        for names, file in other.headers.items():
            self.headers[names] = min(file, self.headers.get(names, file))

    def shapes_of(self, names: Sequence[str]) -> dict[str, Shapes]:
        """Each column's shapes, merged over files that spell its name in another letter case."""
        named = Survey(shapes={name: Shapes() for name in names})
        by_folded = {name.casefold(): name for name in names}
        for own, shapes in self.shapes.items():
            named.add(
                Survey(shapes={own if own in named.shapes else by_folded[own.casefold()]: shapes})
            )
        return named.shapes


def load_text(
    session: SparkSession,
    path: str,
    options: Mapping[str, str],
    folders: Sequence[StructField] = (),
) -> DataFrame:
    return session.read.options(**options).schema(StructType([LINE, *folders])).text(path)


def placed(text: DataFrame, folders: Sequence[str] = ()) -> DataFrame:
    """Selects each line as bytes, with its file, its split's position and its partition."""
    after = "_metadata.file_size - _metadata.file_block_start - _metadata.file_block_length"
    place = ["_metadata.file_path", "_metadata.file_block_start", after]
    lines = text.selectExpr(*place, f"CAST({LINE.name} AS binary)", *map(backticked, folders))
    return lines.toDF("file", "before", "after", "line", *(f"f{at}" for at in range(len(folders))))


def splits(batches: Batches) -> Iterator[tuple[FileSplit, Iterator[bytes]]]:
    """Yields each split, with an iterator over its bytes in pieces of whole lines."""
    for split, pieces in groupby(_pieces(batches), key=lambda piece: piece[0]):
        yield split, (data for _, data in pieces)


def _pieces(batches: Batches) -> Iterator[tuple[FileSplit, bytes]]:
    for batch in filter(len, batches):
        files, before, after, lines, *folders = batch.columns
        changes = np.diff(files.dictionary_encode().indices.to_numpy()) | np.diff(before.to_numpy())
        edges = [0, *(np.flatnonzero(changes) + 1).tolist(), len(lines)]
        newline = pa.scalar(b"\n", lines.type)
        joined = pc.binary_join(pa.ListArray.from_arrays(edges, lines), newline)
        for at, data in zip(edges, joined, strict=False):
            place = (unquote(files[at].as_py()), before[at].as_py(), after[at].as_py())
            yield FileSplit(*place, [column[at] for column in folders]), data.as_py()


Surveyor = Callable[[FileSplit, Iterator[bytes]], Iterator[Survey]]


def survey(lines: DataFrame, surveyor: Surveyor) -> Survey:
    """Runs `surveyor` on every split in one Spark job, and merges the results."""
    found = Survey()
    for row in lines.mapInArrow(shipped(_survey_task, surveyor), "survey binary").collect():
        found.add(pickle.loads(row[0]))
    if found.problems:
        # Report the earliest error. Later splits may fail only because they start inside a record.
        file, _, error = min(found.problems, key=lambda problem: problem[:2])
        error.args = (f"{file}: {error}",)
        raise error
    return found


def _survey_task(batches: Batches, surveyor: Surveyor) -> Batches:
    found = Survey()
    for split, pieces in splits(batches):
        try:
            for part in surveyor(split, pieces):
                found.add(part)
        except PrepError as error:
            found.problems.append((split.file, split.before, error))
    yield pa.RecordBatch.from_arrays([pa.array([pickle.dumps(found)])], ["survey"])
