"""Cuts a pass over a short, wide table by its columns, where the source can read those apart.

A task then sees the whole of a few columns. It folds long chunks, shuffles nothing, and can sort a
column for its quantiles in the first pass.
"""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import replace

import numpy as np
import pyarrow as pa

from prepspark.expr.nodes import Column, columns_of
from prepspark.stats.base import Statistic
from prepspark.stats.checksum import Checksums
from prepspark.stats.quantile_grid import QuantileGrid
from prepspark.stats.scan import Partial, Request, Scan

_MOST_ROWS = 2**20
_CELLS_PER_BAND = 7_000_000
# With fewer columns than this, a pass by rows has long chunks too.
_LEAST_WIDTH = 128


class Band:
    """A pass over some of the columns. Its statistics keep their numbers in the whole pass."""

    def __init__(self, statistics: Mapping[int, Statistic], whole: Scan, columns: list[Column]):
        self._numbers = list(statistics)
        self.scan = Scan([Request(statistic) for statistic in statistics.values()])
        self.scan.columns, self.scan.budget = columns, whole.budget

    def gather(self, batches: Iterable[pa.RecordBatch]) -> list[Partial]:
        """The finished pieces, from all the rows of `scan.columns`."""
        pieces = sorted(self.scan.fold(batches), key=lambda piece: piece[:2])
        return [x._replace(request=self._numbers[x.request]) for x in self.scan.reduce(pieces)]


def bands_of(scan: Scan, rows: int) -> list[Band]:
    """The pass as bands, for about so many rows; none if it is better made by rows."""
    statistics = [request.statistic for request in scan.requests]
    sorts = any(isinstance(statistic, QuantileGrid) for statistic in statistics)
    is_wide = len(scan.columns) >= _LEAST_WIDTH
    if not (scan.budget.points < rows <= _MOST_ROWS and (sorts or is_wide)):
        return []
    read = [columns_of(statistic.inputs) for statistic in statistics]
    if max(map(len, read)) > 1 or any(request.rows is not None for request in scan.requests):
        return []

    width = max(_CELLS_PER_BAND // rows, 1)
    columns = [scan.columns[at : at + width] for at in range(0, len(scan.columns), width)]
    band_of = {column: at // width for at, column in enumerate(scan.columns)}
    shares: list[dict[int, Statistic]] = [{} for _ in columns]
    for number, (statistic, inputs) in enumerate(zip(statistics, read, strict=True)):
        if isinstance(statistic, Checksums):
            for share, own in zip(shares, columns, strict=True):
                share[number] = Checksums(tuple(own))
            continue
        if isinstance(statistic, QuantileGrid):  # twice the room, since `rows` may be an estimate
            statistic = replace(statistic, room=2 * rows)
        shares[band_of[inputs[0]] if inputs else 0][number] = statistic
    return [Band(share, scan, own) for share, own in zip(shares, columns, strict=True)]


def joined(scan: Scan, pieces: Iterable[Partial]) -> list[Partial]:
    """The pieces of all the bands, given in the bands' order, as those of the whole pass."""
    result, sums = list[Partial](), list[Partial]()
    for piece in pieces:
        is_sums = isinstance(scan.requests[piece.request].statistic, Checksums)
        (sums if is_sums else result).append(piece)
    if sums:
        result.append(sums[0]._replace(state=np.concatenate([piece.state for piece in sums])))
    return result
