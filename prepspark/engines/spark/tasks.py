"""What Spark's Python workers run."""

from __future__ import annotations

import pickle
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, islice
from typing import Any

import numpy as np
import pyarrow as pa

from prepspark.backends.arrow import Chunk, chunk_of, one_array, regrouped, rows_per_chunk
from prepspark.backends.matrix import Layout
from prepspark.engines.spark.duplex import Batches
from prepspark.engines.spark.packing import Packing
from prepspark.stats.scan import Partial, Scan

# A state crosses the shuffle in fragments, because Spark sizes an Arrow batch by rows alone.
FRAGMENTS = "request int, shard int, task int, serial int, last boolean, data binary"
_SCHEMA = pa.schema(
    [(name, pa.int32()) for name in ("request", "shard", "task", "serial")]
    + [("last", pa.bool_()), ("data", pa.binary())]
)
# In place of a request's number: a task could not read its share, and says why.
DECLINED = -1
_FRAGMENT_BYTES = 16_384
_FRAGMENTS_PER_BATCH = 512
_INDICES, _VALUES = (pa.list_(pa.field("element", x, False)) for x in (pa.int32(), pa.float64()))
_VECTOR = [
    pa.field("type", pa.int8(), False),
    pa.field("size", pa.int32()),
    pa.field("indices", _INDICES),
    pa.field("values", _VALUES),
]


def fold(batches: Batches, packing: Packing, scan: Scan) -> Batches:
    return fragments_of(scan.fold(packing.unpacked(batches)))


def reduce(batches: Batches, scan: Scan) -> Batches:
    rows = (
        row
        for batch in batches
        for row in zip(*(c.to_pylist() for c in batch.columns), strict=True)
    )
    pieces = pieces_of(rows)
    first = list(islice(pieces, 1))
    # A refusal sorts first. The driver then has the pass made again, so nothing need be merged.
    declined = first and first[0].request == DECLINED
    return fragments_of(first if declined else scan.reduce(chain(first, pieces)))


def fragments_of(pieces: Iterable[Partial]) -> Batches:
    from pyspark import TaskContext

    # Pieces are merged in task order, so that a rerun rounds exactly as the first run did.
    context = TaskContext.get()
    task = context.partitionId() if context else 0
    rows: list[tuple[Any, ...]] = []
    serial = 0
    for request, shard, state in pieces:
        data = pickle.dumps(state, protocol=5)
        for start in range(0, len(data), _FRAGMENT_BYTES):
            end = start + _FRAGMENT_BYTES
            rows.append((request, shard, task, serial, end >= len(data), data[start:end]))
            serial += 1
            if len(rows) == _FRAGMENTS_PER_BATCH:
                yield _batch_of(rows)
                rows = []
    if rows:
        yield _batch_of(rows)


def _batch_of(rows: Sequence[tuple[Any, ...]]) -> pa.RecordBatch:
    return pa.RecordBatch.from_arrays(list(zip(*rows, strict=True)), schema=_SCHEMA)


def pieces_of(fragments: Iterable[Sequence[Any]]) -> Iterator[Partial]:
    parts = []
    for request, shard, _, _, last, data in fragments:
        parts.append(data)
        if last:
            yield Partial(request, shard, pickle.loads(b"".join(parts)))
            parts = []


def add_vector(batches: Batches, packing: Packing, layout: Layout) -> Batches:
    """Turn each batch's packed columns into a vector, after the columns that it carries along."""
    columns, rows = (
        packing.columns,
        min(rows_per_chunk(2 * len(layout.exprs), layout.exprs), 32_768),
    )
    for table in regrouped(packing.unpacked(batches), rows):
        arrays = [one_array(values) for values in table.columns[len(columns) :]]
        arrays.append(vectors(chunk_of(table, columns), layout))
        yield pa.RecordBatch.from_arrays(arrays, [*table.column_names[len(columns) :], "vector"])


def vectors(chunk: Chunk, layout: Layout) -> pa.StructArray:
    """Vectors in the form in which `VectorUDT` stores them."""
    if layout.is_sparse:
        values, columns, starts = layout.sparse(chunk)
        size = pa.array(np.full(chunk.length, layout.size, np.int32))
        indices = pa.ListArray.from_arrays(starts, columns, _INDICES)
    else:
        values = layout.dense(chunk)
        starts = np.arange(chunk.length + 1, dtype=np.int32) * layout.size
        size = pa.nulls(chunk.length, pa.int32())
        indices = pa.nulls(chunk.length, _INDICES)
    kind = pa.array(np.full(chunk.length, not layout.is_sparse, np.int8))
    parts = [kind, size, indices, pa.ListArray.from_arrays(starts, values, _VALUES)]
    return pa.StructArray.from_arrays(parts, fields=_VECTOR)
