"""Keeps an earlier model's features in their slots, and puts new ones after them."""

from __future__ import annotations

from dataclasses import replace
from itertools import islice, pairwise

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from prepspark.columns.table import FEATURE, Block, Entry, Table, names_of


def with_features_first(table: Table, names: pa.Array) -> Table:
    """The table with the named features in that order, and after them the others."""
    slots = pc.index_in(names_of(table.features), value_set=names).fill_null(-1).to_numpy()
    slots = np.where(slots < 0, len(names) + np.arange(len(slots)), slots)
    # Runs of columns that stay side by side, each with its first slot. No block is spelled out.
    runs: list[tuple[int, Entry]] = []
    start = 0
    for entry in table.features:
        own, start = slots[start : start + entry.width], start + entry.width
        if not isinstance(entry, Block):
            runs.append((own[0], entry))
            continue
        bounds = [0, *(np.flatnonzero(np.diff(own) != 1) + 1), len(own)] if len(own) else []
        for first, end in pairwise(bounds):
            run = replace(entry, names=entry.names[first:end], slots=entry.slots[first:end])
            runs.append((own[first], run))
    ordered = (entry for _, entry in sorted(runs, key=lambda run: run[0]))

    # The other columns, such as ids and the target, keep their places among the first features.
    entries: list[Entry] = []
    remaining = len(table.features)
    for entry in table.entries:
        if entry.role != FEATURE:
            entries.append(entry)
        else:
            remaining -= 1
            entries += islice(ordered, 1 if remaining else None)
    return replace(table, entries=tuple(entries))
