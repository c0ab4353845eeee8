"""A train and test split that is the same on every run, engine and cluster."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

import pyarrow as pa

from prepspark.columns.selectors import as_names
from prepspark.columns.table import Table
from prepspark.engines import frame_of
from prepspark.errors import PrepError
from prepspark.expr import ops, types
from prepspark.expr.hashes import Hash
from prepspark.expr.nodes import Column, Expr
from prepspark.expr.text import GroupKey
from prepspark.options import integer, real
from prepspark.steps.checks import require_kinds

_BUCKETS = 2**30


def train_test_split(
    frame: Any, test_size: float = 0.25, seed: int = 0, by: str | Sequence[str] | None = None
) -> tuple[Any, Any]:
    """Assign each row by a hash of the seed and its `by` columns.

    Rows that agree on those land together. The default is the whole row, but for arrays, structs,
    maps and binary. `test_size` is the expected share, not an exact count.
    """
    source = frame_of(frame)
    in_test = in_test_part(source.schema, test_size, seed, by)
    outputs = [(name, Column(name, dtype)) for name, dtype in source.schema.items()]
    return source.project(outputs, ops.negate(in_test)), source.project(outputs, in_test)


def in_test_part(
    schema: Mapping[str, pa.DataType], test_size: float, seed: int, by: str | Sequence[str] | None
) -> Expr:
    """Whether a row of a table with this schema is a test row. It is never null."""
    table = Table.for_fitting(schema, None, (), ())
    try:
        share, seed = real(0, 1, strict=True)(test_size), integer(0, 2**64)(seed)
        hashable = [field.name for field in table.fields if field.kind != "other"]
        fields = table.get(sorted(hashable if by is None else as_names(by)))
        require_kinds(fields, types.HASHABLE)
        if not fields:
            raise PrepError("no column to split by. Add a plain one that identifies a row.")
    except PrepError as error:
        raise PrepError(f"train_test_split: {error}") from None
    bucket = Hash(GroupKey([field.expr for field in fields]), _BUCKETS, salt=f"split {seed}:")
    return ops.less(bucket, share * _BUCKETS)
