"""Parses JSON lines with pyarrow, which is many times faster than Python's parser or Spark's."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import ClassVar

import numpy as np
import pyarrow as pa
from pyarrow import json

from prepspark.backends.arrow import one_array
from prepspark.engines.spark.duplex import Batches
from prepspark.engines.spark.stores import NeedsSpark
from prepspark.jobs.read.lines import splits

# For these types, pyarrow either reads a JSON value exactly as Spark does or raises an error.
ARROW_TYPES = {
    "string": pa.string(),
    "boolean": pa.bool_(),
    "bigint": pa.int64(),
    "double": pa.float64(),
}


def parsed_lines(data: bytes, types: Mapping[str, pa.DataType], infers: bool) -> pa.Table | None:
    """A row for each line, or None unless each line is one object with values of these types.

    With `infers`, the table also has the keys that `types` lacks.
    """
    characters = np.frombuffer(data, np.uint8)
    breaks = np.flatnonzero(characters == ord("\n"))
    if not (data.startswith(b"{") and data.endswith(b"}")):
        return None
    # pyarrow lets objects span or share lines. "}\n{" at each break rules out the first, and the
    # row count below rules out the second.
    before, after = characters[breaks - 1], characters[breaks + 1]
    if (before != ord("}")).any() or (after != ord("{")).any():
        return None
    others = "infer" if infers else "ignore"
    try:
        table = json.read_json(
            pa.BufferReader(data),
            json.ReadOptions(use_threads=False, block_size=len(data) + 1),
            json.ParseOptions(pa.schema(types), unexpected_field_behavior=others),
        )
        # pyarrow does not check that keys and values are UTF-8 until it is asked for them.
        table.select(table.column_names).validate(full=True)
    except (pa.ArrowException, OverflowError, UnicodeError):
        return None
    return table if len(table) == len(breaks) + 1 else None


@dataclass(frozen=True)
class JsonColumns:
    keys: Mapping[str, str]  # each column's key in the objects
    types: Mapping[str, pa.DataType]  # each key's Arrow type
    folders: Sequence[str]  # the partition columns
    format: ClassVar[str] = "JSON"

    def arrays(self, lines: Batches, wanted: Sequence[str]) -> Iterator[tuple[int, list[pa.Array]]]:
        keys = [self.keys[name] for name in wanted if name in self.keys]
        # pyarrow counts no rows unless it reads some key.
        types = {key: self.types[key] for key in keys or list(self.types)[:1]}
        for split, pieces in splits(lines):
            folders = dict(zip(self.folders, split.folders, strict=True))
            for data in pieces:
                if (table := parsed_lines(data, types, infers=False)) is None:
                    raise NeedsSpark("a line is not one object with values of the usual types")
                columns = [
                    pa.repeat(folders[x], len(table))
                    if x in folders
                    else one_array(table[self.keys[x]])
                    for x in wanted
                ]
                yield len(table), columns
