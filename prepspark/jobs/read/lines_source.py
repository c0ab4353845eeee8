"""The direct path for text files: Spark hands out the lines, and tasks parse them in Arrow."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from typing import ClassVar, Protocol

import pyarrow as pa
from pyspark.sql import DataFrame, SparkSession

from prepspark.backends.arrow import Chunk
from prepspark.engines.spark.direct import DirectSource, Reader, as_in_spark
from prepspark.engines.spark.duplex import Batches
from prepspark.expr import types
from prepspark.expr.nodes import Column, Expr


class LineParser(Protocol):
    format: ClassVar[str]

    def arrays(self, lines: Batches, wanted: Sequence[str]) -> Iterator[tuple[int, list[pa.Array]]]:
        """For each batch of rows, the number of rows and the `wanted` columns."""


@dataclass(frozen=True)
class LinesSource(DirectSource):
    """The parsed values stay in Python, and are never copied to the JVM."""

    lines: DataFrame
    parser: LineParser

    def reader(self, columns: Sequence[Column], parallelism: int) -> Reader:
        return _LinesReader(self, columns)

    def task_input(self, session: SparkSession, parallelism: int) -> DataFrame:
        return self.lines


def direct_columns(frame: DataFrame, parsed: Collection[str]) -> dict[str, Expr | str]:
    """Maps each column to its expression, or to the reason why only Spark can read it."""
    return {
        name: Column(name, types.from_sql_name(dtype))
        if name in parsed and dtype != "void"
        else f"only Spark reads the spelling of {name!r}"
        for name, dtype in frame.dtypes
    }


class _LinesReader(Reader):
    known_rows = 1  # a lower bound: the survey has refused an empty input

    def __init__(self, source: LinesSource, columns: Sequence[Column]) -> None:
        super().__init__(source, columns)
        self._parser, self.description = source.parser, f"the {source.parser.format} values"

    def raw_chunks(self, task_input: Batches, rows: int) -> Iterator[Chunk]:
        wanted = self.raw_columns
        for length, arrays in self._parser.arrays(task_input, [column.name for column in wanted]):
            pairs = zip(wanted, arrays, strict=True)
            yield Chunk({x: as_in_spark(values, x.type) for x, values in pairs}, length)
