"""Runs a pass over a Spark DataFrame, by the direct path if it can and otherwise through Spark."""

from __future__ import annotations

import logging
from collections.abc import Callable, Iterable, Iterator, Sequence

from pyspark.sql import DataFrame

from prepspark.engines.spark import direct, parquet_bands, tasks
from prepspark.engines.spark.context import running
from prepspark.engines.spark.duplex import Batches
from prepspark.engines.spark.names import SqlColumns
from prepspark.engines.spark.packing import Packing
from prepspark.engines.spark.shipping import shipped
from prepspark.engines.spark.stores import FasterInSpark, NeedsSpark
from prepspark.stats import by_column
from prepspark.stats.scan import Partial, Scan

log = logging.getLogger("prepspark")


class Passes:
    """The passes over one DataFrame. After one refusal, they stop trying the direct path."""

    def __init__(self, columns: SqlColumns, direct_input: direct.DirectInput) -> None:
        self._columns, self._input = columns, direct_input
        self._tries_direct = True

    def gather(self, scan: Scan, label: str) -> Iterable[Partial]:
        if self._tries_direct:
            try:
                return self.gather_directly(scan, label)
            except NeedsSpark as reason:
                log.info("Reading through Spark: %s.", reason)
                self._tries_direct = isinstance(reason, FasterInSpark)
        packing = Packing(scan.columns)
        rows = self._columns.selected(packing.sql(self._columns.uncollated))
        return _reduced(rows, shipped(tasks.fold, packing, scan), scan, label)

    def gather_directly(self, scan: Scan, label: str) -> list[Partial]:
        """Raises NeedsSpark if the driver or any task finds that Spark must read the rows."""
        reader = self._input.reader(scan.columns)
        if bands := parquet_bands.bands_of(scan, self._input.source, reader):
            pieces = by_column.joined(scan, direct.accepted(self._in_bands(bands, label)))
        else:
            fold = shipped(direct.fold, scan, reader)
            pieces = direct.accepted(_reduced(self._input.task_input, fold, scan, label))
        log.info("Read %s directly.", reader.description)
        return pieces

    def _in_bands(self, bands: Sequence[by_column.Band], label: str) -> Iterator[Partial]:
        partitions = min(len(bands), self._input.parallelism)
        numbers = self._input.session.range(len(bands), numPartitions=partitions)
        gather = shipped(parquet_bands.gather, bands, self._input.source)
        return _collected(numbers.mapInArrow(gather, tasks.FRAGMENTS), label)


def _reduced(
    rows: DataFrame, fold: Callable[[Batches], Batches], scan: Scan, label: str
) -> Iterator[Partial]:
    """Folds each partition into partial results, and merges those on the cluster in one shuffle."""
    fragments = (
        rows.mapInArrow(fold, tasks.FRAGMENTS)
        .repartition("request", "shard")
        .sortWithinPartitions("request", "shard", "task", "serial")
        .mapInArrow(shipped(tasks.reduce, scan), tasks.FRAGMENTS)
    )
    return _collected(fragments, label)


def _collected(fragments: DataFrame, label: str) -> Iterator[Partial]:
    with running(fragments.sparkSession, label):
        return tasks.pieces_of(fragments.collect())
