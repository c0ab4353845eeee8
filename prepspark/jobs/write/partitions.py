"""The values of `output.partition_by` in some rows, and the SQL that finds them in a table."""

from __future__ import annotations

from collections.abc import Collection, Sequence

from pyspark.sql import Column, DataFrame, functions

from prepspark.expr import literals
from prepspark.expr.literals import backticked
from prepspark.jobs.write.destination import short_hash
from prepspark.jobs.write.input_rows import column

Partition = tuple[str | None, ...]  # the value of each key, as Spark casts it to text


def sizes_of(rows: DataFrame, keys: Sequence[str]) -> dict[Partition, int]:
    """How many rows each partition has. With no keys, all are in the partition `()`."""
    dtypes = _dtypes_of(rows)
    values = (_as_text(key, dtypes[key.lower()]).alias(f"k{at}") for at, key in enumerate(keys))
    counts = rows.groupBy(*values).count().collect()
    return {tuple(row[:-1]): row[-1] for row in counts if row[-1]}


def _as_text(key: str, dtype: str) -> Column:
    text = column(key).cast("string")
    if dtype != "timestamp":
        return text
    # When clocks go back, a local hour comes twice. The UTC offset tells the two apart.
    with_offset = functions.concat(text, functions.date_format(column(key), "XXX"))
    return functions.when(text.cast(dtype) == column(key), text).otherwise(with_offset)


def _dtypes_of(rows: DataFrame) -> dict[str, str]:
    return {name.lower(): dtype for name, dtype in rows.dtypes}


def name_of(partition: Partition, keys: Sequence[str]) -> str:
    return "/".join(map("{}={}".format, keys, partition))


def digests_of(partitions: Collection[Partition], keys: Sequence[str]) -> list[str]:
    """A short hash of each partition, for records that must not grow with the length of a value."""
    return sorted(short_hash(name_of(x, [*map(str.lower, keys)]))[:8] for x in partitions)


def with_null_for_empty(rows: DataFrame, keys: Collection[str]) -> DataFrame:
    """Delta and Hive store an empty text as null, if the table is partitioned by its column."""
    folded = {key.lower() for key in keys}
    for name, dtype in rows.dtypes:
        if name.lower() in folded and dtype.startswith("string"):
            rows = rows.withColumn(name, functions.when(column(name) != "", column(name)))
    return rows


def condition_for(
    partitions: Collection[Partition], keys: Sequence[str], rows: DataFrame, qualifier: str = ""
) -> str:
    """SQL that holds for the rows of these partitions. `rows` gives the keys' types."""
    dtypes = _dtypes_of(rows)

    def among(key: str, values: Collection[str | None]) -> str:
        name, dtype = qualifier + backticked(key), dtypes[key.lower()]
        given = sorted(value for value in values if value is not None)
        listed = ", ".join(f"CAST({literals.string(value)} AS {dtype})" for value in given)
        tests = [f"{name} IN ({listed})"] * bool(given) + [f"{name} IS NULL"] * (None in values)
        return _any_of(tests)

    # The partitions that differ only in their last key share one test.
    last_values: dict[Partition, set[str | None]] = {}
    for *first, last in sorted(partitions, key=str):
        last_values.setdefault(tuple(first), set()).add(last)
    return _any_of(
        [
            " AND ".join(map(among, keys, [*([value] for value in first), last]))
            for first, last in last_values.items()
        ]
    )


def _any_of(conditions: Sequence[str]) -> str:
    """Join with OR as a balanced tree, since Spark cannot nest thousands of conditions."""
    if len(conditions) < 2:
        return conditions[0] if conditions else "false"
    half = len(conditions) // 2
    return f"({_any_of(conditions[:half])} OR {_any_of(conditions[half:])})"
