"""Parses CSV lines into typed Arrow columns, both for a DataFrame and for the direct path."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import ClassVar

import pyarrow as pa
import pyarrow.compute as pc

from prepspark.backends.arrow import one_array
from prepspark.columns.names import respelled
from prepspark.engines.spark.duplex import Batches
from prepspark.engines.spark.stores import NeedsSpark
from prepspark.errors import INPUT_CHANGED, PrepError
from prepspark.expr import types
from prepspark.jobs.read.csv_parser import CsvParser
from prepspark.jobs.read.lines import splits
from prepspark.jobs.read.readings import MISSING_WORDS, Plain

# Python parses the numbers that Arrow's cast refuses, such as " 1" and the integer "+1".
ALWAYS_READ = {"bigint": int, "double": float}


@dataclass(frozen=True)
class CsvColumns:
    parser: CsvParser
    names: Sequence[str]  # the columns in the files, without the partition columns
    folders: Mapping[str, int]  # each partition column's index in `FileSplit.folders`
    plain: Mapping[str, Plain]  # the columns to convert; the others stay text
    format: ClassVar[str] = "CSV"

    def batches(self, lines: Batches) -> Batches:
        """Yields batches of all the columns, for `mapInArrow`."""
        for _, columns in self.arrays(lines, [*self.names, *self.folders]):
            yield pa.RecordBatch.from_arrays(columns, [*map(str, range(len(columns)))])

    def arrays(self, lines: Batches, wanted: Sequence[str]) -> Iterator[tuple[int, list[pa.Array]]]:
        for split, pieces in splits(lines):
            for table in filter(len, self.parser.tables(split, pieces)):
                names = respelled(table.column_names, self.names)
                own, columns = dict(zip(names, table.columns, strict=True)), []
                for name in wanted:
                    if name in self.folders:
                        columns.append(pa.repeat(split.folders[self.folders[name]], len(table)))
                    else:
                        text = one_array(own[name]) if name in own else _no_text(len(table))
                        columns.append(_converted(name, text, self.plain.get(name)))
                yield len(table), columns


def _no_text(rows: int) -> pa.Array:
    return pa.nulls(rows, pa.string())


def _converted(name: str, texts: pa.Array, reading: Plain | None) -> pa.Array:
    if reading is None or reading.type == "string":
        return texts
    if reading.has_missing_words:
        words = pc.ascii_upper(pc.ascii_trim(texts, " "))
        texts = pc.if_else(pc.is_in(words, pa.array(MISSING_WORDS)), None, texts)
    dtype = types.from_sql_name(reading.type)
    with suppress(pa.ArrowInvalid):
        return texts.cast(dtype)
    if (parse := ALWAYS_READ.get(reading.type)) is None:
        raise NeedsSpark(f"only Spark reads a value of {name!r}")
    try:
        return pa.array([None if x is None else parse(x) for x in texts.to_pylist()], dtype)
    except ValueError:
        raise PrepError(INPUT_CHANGED) from None
