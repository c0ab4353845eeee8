"""Time and peak memory at ten times the rows, and at a hundred times the partitions.

Each size runs once, in a new process with a 1 GB JVM heap, after a warm-up on a small table.
"""

import multiprocessing
from concurrent.futures import ProcessPoolExecutor

import prepspark as prep
from benchmarks import peers, tables
from benchmarks.session import fit_job, start, through_spark
from benchmarks.timing import drain, race, table


def _clicks(spark, path):
    frame, pipeline = spark.read.parquet(path), peers.prepspark_pipeline(*tables.CLICKS_COLUMNS)
    return {
        "fit, Parquet job": lambda: fit_job(spark, path, pipeline),
        "fit, any DataFrame": lambda: pipeline.fit(through_spark(frame)),
        "fit job that writes a vector": lambda: fit_job(spark, path, pipeline, writes=True),
        "transform to a vector": lambda: drain(
            prep.load(tables.FOLDER / "model").transform(frame, vector="v")
        ),
    }


def _partitions(spark, count):
    frame = spark.range(2_000_000, numPartitions=count).selectExpr(
        "sin(id) x", "cos(id) y", "string(id % 5000) s"
    )
    steps = [prep.StandardScaler(), prep.LabelEncoder(), prep.DropCorrelated(prep.numeric())]
    return {"fit": lambda: prep.Pipeline(steps).fit(frame)}


def _measure(contenders, small, real):
    spark = start("1g")
    for work in contenders(spark, small).values():
        work()
    works = contenders(spark, real)
    return race(works, repeats=1, warm=works)


def _rows(contenders, small, sizes):
    for label, size in sizes.items():
        with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:
            times = process.submit(_measure, contenders, small, size).result()
        for name, timing in times.items():
            peaks = (timing.megabytes.get(kind, "") for kind in ("driver", "JVM", "worker"))
            yield [name, label, f"{timing.median:.3g}", *peaks]


def run():
    header = ["work", "size", "seconds", "driver, MB", "JVM, MB", "worker, MB"]
    paths = {
        f"{n:,} rows": tables.parquet(tables.clicks, n, files=n // 500_000)
        for n in (2_000_000, 20_000_000)
    }
    rows = [*_rows(_clicks, tables.parquet(tables.clicks, 200_000), paths)]
    rows += _rows(_partitions, 2, {f"{count:,} partitions": count for count in (20, 2_000)})
    table("scale", header, rows)
