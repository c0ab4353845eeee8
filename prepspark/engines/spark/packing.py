"""Packs columns into arrays, which the JVM copies to Python much faster than separate columns."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from prepspark.expr import types
from prepspark.expr.nodes import Column

_MOST_PACKED = 50
_LEAST_PACKED = 4


class Packing:
    """Packs columns of the same type in SQL, and unpacks them in a task.

    The numbers 1 and 2 travel as [1, 2]. The strings "a" and "bc" travel as [1, 2] and "abc".
    """

    def __init__(self, columns: Sequence[Column]) -> None:
        self.columns = list(columns)
        alike = defaultdict(list)
        for at, column in enumerate(columns):
            is_number = pa.types.is_floating(column.type) or pa.types.is_integer(column.type)
            alike[column.type if is_number or column.type == types.STRING else at].append(at)
        # For each pack, the positions of its columns.
        self._packs: list[list[int]] = []
        for places in alike.values():
            size = _MOST_PACKED if len(places) >= _LEAST_PACKED else 1
            self._packs += [places[at : at + size] for at in range(0, len(places), size)]

    def sql(self, names: Mapping[str, str]) -> list[str]:
        """The SELECT list. An opaque column, such as a map, sends only whether it is null."""
        selected = []
        for pack in self._packs:
            values = [names[self.columns[place].name] for place in pack]
            listed, dtype = ", ".join(values), self.columns[pack[0]].type
            if len(pack) == 1:
                opaque = dtype == types.OPAQUE
                selected.append(f"IF({listed} IS NULL, NULL, true)" if opaque else listed)
            elif dtype == types.STRING:
                lengths = ", ".join(f"octet_length({value})" for value in values)
                selected += [f"array({lengths})", f"concat_ws('', {listed})"]
            else:
                selected.append(f"array({listed})")
        return [f"{sql} AS _p{at}" for at, sql in enumerate(selected)]

    def unpacked(self, batches: Iterable[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
        """Yields batches of `columns` in order, followed by any columns sent after the packs."""
        for batch in batches:
            arrays, sent, rows = {}, iter(batch.columns), batch.num_rows
            for pack in self._packs:
                if len(pack) == 1:
                    arrays[pack[0]] = next(sent)
                    continue
                cells = next(sent).flatten()
                if self.columns[pack[0]].type == types.STRING:
                    cells = _cut(next(sent), lengths=cells)
                firsts = np.arange(0, len(cells), len(pack), dtype=np.int32)
                order = np.add.outer(np.arange(len(pack), dtype=np.int32), firsts).ravel()
                cells = pc.take(cells, order, boundscheck=False)
                arrays |= {place: cells.slice(at * rows, rows) for at, place in enumerate(pack)}
            ordered = [*map(arrays.get, range(len(arrays))), *sent]
            yield pa.RecordBatch.from_arrays(ordered, [str(at) for at in range(len(ordered))])


def _cut(rows: pa.Array, lengths: pa.Array) -> pa.Array:
    """Splits each row's concatenated strings at their `lengths`. A null length gives a null."""
    rows = rows.cast(types.STRING)
    _, starts, data = rows.buffers()
    bounds = np.empty(len(lengths) + 1, np.int64)
    bounds[0] = np.frombuffer(starts, np.int64, 1, 8 * rows.offset)[0]
    bounds[1:] = lengths.fill_null(0).to_numpy()
    # Concatenating drops any offset that the mask has in its buffer.
    valid = pa.concat_arrays([lengths.is_valid()]).buffers()[1] if lengths.null_count else None
    buffers = [valid, pa.py_buffer(np.cumsum(bounds, out=bounds)), data]
    return pa.Array.from_buffers(types.STRING, len(lengths), buffers)
