"""What Spark's Python workers run to transform rows, where SQL cannot or would be too slow."""

from __future__ import annotations

import numpy as np
import pyarrow as pa

from prepspark.backends.arrow import Chunk, chunk_of, one_array, regrouped, rows_per_chunk
from prepspark.backends.matrix import Layout
from prepspark.engines.base import Outputs
from prepspark.engines.spark import direct
from prepspark.engines.spark.duplex import Batches
from prepspark.engines.spark.packing import Packing
from prepspark.expr import types
from prepspark.expr.nodes import Column, Expr, columns_of

_MOST_ROWS_AT_ONCE = 32_768
_INDICES, _VALUES = (pa.list_(pa.field("element", x, False)) for x in (pa.int32(), pa.float64()))
_VECTOR = [
    pa.field("type", pa.int8(), False),
    pa.field("size", pa.int32()),
    pa.field("indices", _INDICES),
    pa.field("values", _VALUES),
]


class Transform:
    """Computes `outputs` for the rows that meet `rows`, and appends a vector if given a `layout`.

    `carried` are the input columns that are output unchanged. `packing` holds the input columns
    from which the other outputs are computed.
    """

    def __init__(self, outputs: Outputs, rows: Expr | None, layout: Layout | None = None) -> None:
        self._outputs, self._rows, self._layout = [expr for _, expr in outputs], rows, layout
        self.carried = [expr for expr in self._outputs if isinstance(expr, Column)]
        computed = [expr for expr in self._outputs if not isinstance(expr, Column)]
        computed += [*(layout.exprs if layout else []), *filter(None, [rows])]
        self.packing = Packing(columns_of(computed))
        width = 2 * max(len(computed), len(self.packing.columns)) + len(self.carried)
        self._rows_at_once = min(rows_per_chunk(width, computed), _MOST_ROWS_AT_ONCE)

    def apply(self, batches: Batches) -> Batches:
        """Transforms batches from Spark, which hold the packed columns and then `carried`."""
        return self._prepared(self.packing.unpacked(batches))

    def read_and_apply(self, task_input: Batches, reader: direct.Reader) -> Batches:
        """Transforms the batches of a reader of `packing.columns` and then `carried`."""
        packed = len(self.packing.columns)

        def as_from_spark(batch: pa.RecordBatch) -> pa.RecordBatch:
            pairs = zip(batch.columns[packed:], self.carried, strict=False)
            carried = [for_spark(types.cast(values, column.type)) for values, column in pairs]
            arrays = [*batch.columns[:packed], *carried, batch.columns[-1]]
            return pa.RecordBatch.from_arrays(arrays, batch.schema.names)

        with direct.failing_if_declined():
            batches = reader.batches(task_input, self._rows_at_once)
            yield from self._prepared(map(as_from_spark, batches))

    def _prepared(self, batches: Batches) -> Batches:
        columns = self.packing.columns
        for table in regrouped(batches, self._rows_at_once):
            whole, carried = chunk_of(table, columns), table.columns[len(columns) :]
            if not (chunk := whole.where(self._rows)).length:
                continue
            if self._rows is not None:
                carried = [values.filter(whole.array(self._rows)) for values in carried]
            passing = map(one_array, carried)
            arrays = [
                next(passing) if isinstance(expr, Column) else for_spark(chunk.array(expr))
                for expr in self._outputs
            ]
            arrays += [vectors(chunk, self._layout)] if self._layout else []
            yield pa.RecordBatch.from_arrays(arrays, [f"_o{at}" for at in range(len(arrays))])


def for_spark(values: pa.Array) -> pa.Array:
    return values.cast(pa.string()) if values.type == types.STRING else values


def vectors(chunk: Chunk, layout: Layout) -> pa.StructArray:
    """Each row's feature vector, as the struct in which MLlib's `VectorUDT` stores it."""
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
