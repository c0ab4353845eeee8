"""The steps that MLlib lacks, beside the Spark SQL that a user would write: fit and transform."""

import pytest
from pyspark.sql import functions

import prepspark as prep
from benchmarks import tables
from benchmarks.session import through_spark
from benchmarks.timing import drain, race, ratio, table

ROWS = 2_000_000
NUMBERS = [f"n{at}" for at in range(5)]
_FOLD = "conv(substr(md5(concat('fold::', id)), 1, 15), 16, 10)"


def _joined(aggregates, outputs):
    learned = ", ".join(aggregates.format(x=x) for x in NUMBERS)
    return (
        f"SELECT {', '.join(outputs.format(x=x) for x in NUMBERS)}, y, id, group FROM rows "
        f"LEFT JOIN (SELECT group, {learned} FROM rows GROUP BY group) USING (group)"
    )


PAIRS = {
    "`StandardScaler(by=...)`": (
        prep.StandardScaler(NUMBERS, by="group"),
        _joined("avg({x}) m{x}, stddev_pop({x}) s{x}", "({x} - m{x}) / nullif(s{x}, 0) {x}"),
    ),
    "median `Imputer(by=...)`": (
        prep.Imputer(NUMBERS, strategy="median", by="group"),
        _joined("median({x}) m{x}", "coalesce({x}, m{x}) {x}"),
    ),
    "`TargetEncoder`, out of fold": (
        prep.TargetEncoder("group"),
        f"""WITH folded AS (SELECT *, CAST({_FOLD} AS bigint) % 5 fold FROM rows),
        cells AS (SELECT group, fold, sum(y) s, count(*) n FROM folded GROUP BY group, fold),
        others AS (SELECT group, fold, (sum(s) OVER g) - s s, (sum(n) OVER g) - n n FROM cells
                   WINDOW g AS (PARTITION BY group)),
        priors AS (SELECT fold, (sum(sum(s)) OVER () - sum(s)) / (sum(sum(n)) OVER () - sum(n)) p
                   FROM cells GROUP BY fold)
        SELECT {", ".join(NUMBERS)}, y, id, (s + 20 * p) / (n + 20) group
        FROM folded JOIN others USING (group, fold) JOIN priors USING (fold)""",
    ),
}


def _compare(spark, size, name, step, sql):
    frame = spark.read.parquet(tables.parquet(tables.grouped, ROWS, size))
    frame.createOrReplaceTempView("rows")
    pipeline = prep.Pipeline([step], target="y", ids="id")
    checked = "group" if "Target" in name else "n0"
    ours, theirs = (
        x.agg(functions.stddev(checked)).first()[0]
        for x in (pipeline.fit_transform(frame), spark.sql(sql))
    )
    assert ours == pytest.approx(theirs, rel=1e-3)
    contenders = {
        "ours": lambda: drain(pipeline.fit_transform(through_spark(frame))),
        "SQL": lambda: drain(spark.sql(sql)),
    }
    times = race(contenders, warm=contenders)
    return [name, f"{size:,}", times["ours"], times["SQL"], ratio(times["SQL"], times["ours"])]


def run(spark, sizes=(10, 100_000)):
    rows = (_compare(spark, size, name, *pair) for name, pair in PAIRS.items() for size in sizes)
    table(f"groups: {ROWS:,} rows", ["work", "groups", "prepspark", "SQL", "faster by"], rows)
