"""A pass over Parquet in which each task reads a band: a few columns of every file."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from prepspark.engines.spark import direct
from prepspark.engines.spark.duplex import Batches
from prepspark.engines.spark.parquet_scan import ParquetScan
from prepspark.expr.nodes import columns_of
from prepspark.stats import by_column
from prepspark.stats.by_column import Band
from prepspark.stats.scan import Partial, Scan

# Parsing a file's footer takes about as long as reading this many rows.
_ROWS_PER_FOOTER = 1_000
_MOST_COLUMNS_READ_AGAIN = 2


def bands_of(scan: Scan, source: direct.DirectSource, reader: direct.Reader) -> list[Band]:
    """Splits a pass into bands, or returns none if the pass is better split by rows.

    Every band must parse each file's footer and read the filters' columns, so those must be few.
    """
    if not isinstance(source, ParquetScan):
        return []
    rows = reader.known_rows * sum(file.size for file in source.files) // source.files[0].size
    conditions = columns_of([*source.filters, *filter(None, [source.rows])])
    found = by_column.bands_of(scan, rows) if len(conditions) <= _MOST_COLUMNS_READ_AGAIN else []
    return found if len(found) * len(source.files) * _ROWS_PER_FOOTER <= rows else []


def gather(numbers: Batches, bands: Sequence[Band], source: ParquetScan) -> Batches:
    """Runs in a task, and computes the statistics of the bands whose `numbers` Spark sends it."""

    def pieces() -> Iterator[Partial]:
        for band in [bands[at] for batch in numbers for at in batch[0].to_pylist()]:
            reader = source.reader(band.scan.columns, 1)
            yield from band.gather(reader.all_batches(band.scan.rows_per_chunk))

    return direct.or_declined(pieces())
