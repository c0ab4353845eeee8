"""What Spark's Python workers run in a pass."""

from __future__ import annotations

import pickle
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, islice
from typing import Any

import pyarrow as pa

from prepspark.engines.spark.duplex import Batches
from prepspark.engines.spark.packing import Packing
from prepspark.stats.scan import Partial, Scan

# Spark limits an Arrow batch by its rows, not its bytes. So each partial result is pickled and cut
# into small fragments, one to a row, with this schema.
FRAGMENTS = "request int, shard int, task int, serial int, last boolean, data binary"
_SCHEMA = pa.schema(
    [(name, pa.int32()) for name in ("request", "shard", "task", "serial")]
    + [("last", pa.bool_()), ("data", pa.binary())]
)
# The request number under which a task on the direct path sends the reason for NeedsSpark.
DECLINED = -1
_FRAGMENT_BYTES = 16_384
_FRAGMENTS_PER_BATCH = 512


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
    # DECLINED sorts first. The driver then repeats the pass through Spark, so nothing is merged.
    declined = first and first[0].request == DECLINED
    return fragments_of(first if declined else scan.reduce(chain(first, pieces)))


def fragments_of(pieces: Iterable[Partial]) -> Batches:
    from pyspark import TaskContext

    # Results are merged in task order, so that a rerun rounds exactly as the first run did.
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
