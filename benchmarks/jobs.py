"""Jobs as people write them, on a table with a folder for each day: beside MLlib, and by hand."""

import os
import shutil
import subprocess
import sys
from dataclasses import replace
from functools import partial
from itertools import product
from pathlib import Path

import numpy as np
import pyarrow.parquet as pq

from benchmarks import peers, tables
from benchmarks.pipelines import HEADER, versus
from benchmarks.session import through_spark
from benchmarks.timing import drain, faster_of_cached_and_not, race, ratio, table
from prepspark.jobs import fit, transform
from prepspark.jobs.config.schema import Config, Split
from prepspark.jobs.config.settings import Input, Output

SHAPES = {
    "events": (tables.events, 2_400_000, tables.EVENTS_COLUMNS),
    "sensors": (tables.sensors, 640_000, tables.SENSORS_COLUMNS),
}
DAYS = "day BETWEEN '2027-01-01' AND '2027-01-31'"
_SPLIT = Split(test_size=0.25)


class _Jobs:
    """Our jobs and MLlib's on one table."""

    def __init__(self, spark, shape, root=tables.FOLDER):
        make, self.rows, self.columns = SHAPES[shape]
        self.spark, self.root = spark, root
        self.title, self.path = f"{shape}: {self.rows:,} rows", tables.by_day(make, self.rows)
        self.steps = peers.prepspark_pipeline(*self.columns).steps

    def frame(self):
        return self.spark.read.parquet(self.path).where(DAYS)

    def config(self, where=DAYS, options=(), **settings):
        source = Input(self.path, where=where, options=dict(options))
        roles = {"ids": ["id"], "keep": ["day"], "model": f"{self.root}/model"}
        return Config(source, steps=self.steps, **roles | settings)

    def output(self, name, vector=None):
        return Output(f"{self.root}/{name}", vector=vector, partition_by=["day"])

    def fit(self, **settings):
        return fit.run(self.spark, self.config(**settings))

    def transform(self, vector=None, **settings):
        output = self.output(vector or "columns", vector)
        return transform.run(self.spark, self.config(output=output, **settings))

    def fit_mllib(self, frame, unknown="error"):
        self.mllib = peers.fit_mllib(frame, *self.columns, unknown)

    def write_mllib(self, frame, name="theirs"):
        prepared = self.mllib.transform(frame).select("id", "day", "features")
        prepared.write.partitionBy("day").parquet(f"{self.root}/{name}", "overwrite")


def daily(spark, shape):
    """The fit on a range of days, and the transform that runs every day."""
    jobs = _Jobs(spark, shape)
    frame, pipeline = jobs.frame(), jobs.config().pipeline
    fit_mllib = faster_of_cached_and_not(jobs.fit_mllib, frame)
    fingerprint, model = jobs.fit().fingerprint, pipeline.fit(through_spark(frame))
    assert fingerprint == model.fingerprint
    measurements = len(set(jobs.columns[0]) & set(model.feature_names))
    peers.require_same_features(model, jobs.mllib, frame, measurements)
    times = race(
        {
            "job": jobs.fit,
            "scan": lambda: pipeline.fit(frame),
            "other": lambda: pipeline.fit(through_spark(frame)),
            "MLlib fit": fit_mllib,
            "columns": jobs.transform,
            "vector": lambda: jobs.transform("features"),
            "MLlib write": lambda: jobs.write_mllib(jobs.frame()),
            "drained columns": lambda: drain(model.transform(frame)),
            "drained vector": lambda: drain(model.transform(frame, vector="features")),
            "MLlib drained": lambda: drain(
                jobs.mllib.transform(frame).select("id", "day", "features")
            ),
        },
        warm=["other", "MLlib fit", "MLlib write"],
    )
    rows = [
        ("Fit job, `where` on the day", "job", "MLlib fit"),
        ("`fit` on a Parquet scan", "scan", "MLlib fit"),
        ("`fit` on any other DataFrame", "other", "MLlib fit"),
        ("Transform job, to columns", "columns", "MLlib write"),
        ("Transform job, to a vector", "vector", "MLlib write"),
        ("`transform` to columns, no-op sink", "drained columns", "MLlib drained"),
        ("`transform` to a vector, no-op sink", "drained vector", "MLlib drained"),
    ]
    title = f"{jobs.title}, {len(model.feature_names)} features"
    table(title, HEADER, (versus(label, times[x], times[y]) for label, x, y in rows))
    sizes = {name: _megabytes(tables.FOLDER / name) for name in ("columns", "features", "theirs")}
    worker = max(timing.megabytes.get("worker", 0) for timing in times.values())
    print(f"\nThe features agree. Megabytes written: {sizes}. The largest worker held {worker} MB.")


def _megabytes(folder):
    return sum(file.stat().st_size for file in folder.rglob("*.parquet")) // 10**6


def split(spark, shape):
    """The fit job with a split, alone and then with train and test written as vectors."""
    jobs = _Jobs(spark, shape)
    train, test = jobs.frame().randomSplit([1 - _SPLIT.test_size, _SPLIT.test_size], seed=0)
    # Test rows hold rare values that no training row has.
    jobs.steps = peers.prepspark_pipeline(*jobs.columns, unknown="ignore").steps
    fit_mllib = faster_of_cached_and_not(partial(jobs.fit_mllib, unknown="keep"), train)

    def write_mllib():
        jobs.write_mllib(train)
        jobs.write_mllib(test, "theirs-test")

    times = race(
        {
            "fit": lambda: jobs.fit(split=_SPLIT),
            "no ids": lambda: jobs.fit(split=_SPLIT, ids=[], keep=["id", "day"]),
            "MLlib fit": fit_mllib,
            "whole": lambda: jobs.fit(split=_SPLIT, output=jobs.output("split", "features")),
            "MLlib write": write_mllib,
        },
        warm=["MLlib fit", "MLlib write"],
    )
    rows = [
        versus("Fit job with `split`", times["fit"], times["MLlib fit"]),
        versus(
            "The same, and write both parts",
            times["whole"],
            times["MLlib fit"] + times["MLlib write"],
        ),
        versus("Fit job with `split` and no `ids`", times["no ids"], times["MLlib fit"]),
    ]
    table(jobs.title, HEADER, rows)


def text(spark, kind, shape="events"):
    """A third of the rows. MLlib's side infers the schema, as a user's script would."""
    make, rows, columns = SHAPES[shape]
    path, steps = tables.as_text(kind, make, rows // 3), peers.prepspark_pipeline(*columns).steps
    config = Config(Input(path, format=kind), steps=steps, model=str(tables.FOLDER / "model"))

    def theirs():
        frame = spark.read.load(path, kind, header=True, inferSchema=True).cache()
        peers.fit_mllib(frame, *columns)
        frame.unpersist(blocking=True)

    times = race({"ours": lambda: fit.run(spark, config), "MLlib": theirs})
    results = [versus(f"Fit job from {kind.upper()}", times["ours"], times["MLlib"])]
    table(f"{shape} as {kind.upper()}: {rows // 3:,} rows", HEADER, results)


def append(spark, shape="events"):
    """An append reads its input once more, for the hash by which a rerun is known."""
    jobs = _Jobs(spark, shape)
    jobs.fit()

    def appending():
        shutil.rmtree(tables.FOLDER / "appended", ignore_errors=True)
        transform.run(spark, jobs.config(output=replace(jobs.output("appended"), mode="append")))

    times = race({"overwrite": jobs.transform, "append": appending})
    row = ["Transform job", *times.values(), ratio(times["append"], times["overwrite"])]
    table(jobs.title, ["work", "overwrite", "append", "slower by"], [row])


def one_machine(spark, shape):
    """Polars and DuckDB by hand, from files and in memory. No side has the two filters."""
    import polars as pl  # the other sections also run where these two are not installed

    from benchmarks import by_hand

    jobs = _Jobs(spark, shape)
    jobs.steps = jobs.steps[:-2]
    polars, duck = by_hand.Polars(*jobs.columns), by_hand.DuckDB(*jobs.columns)
    pipeline, arrow = jobs.config().pipeline, pq.read_table(jobs.path)
    model, frame = pipeline.fit(arrow), pl.from_arrow(arrow).lazy()
    folders = {name: tables.FOLDER / name for name in ("polars", "duckdb", "columns")}
    times = race(
        {
            ("Fit, from Parquet", 0): jobs.fit,
            ("Fit, from Parquet", 1): lambda: polars.fit(polars.scan(jobs.path)),
            ("Fit, from Parquet", 2): lambda: duck.fit(duck.scan(jobs.path)),
            ("Transform, Parquet to Parquet", 0): jobs.transform,
            ("Transform, Parquet to Parquet", 1): lambda: polars.write(
                jobs.path, folders["polars"]
            ),
            ("Transform, Parquet to Parquet", 2): lambda: duck.write(jobs.path, folders["duckdb"]),
            ("Fit, in memory", 0): lambda: pipeline.fit(arrow),
            ("Fit, in memory", 1): lambda: polars.fit(frame),
            ("Transform, in memory", 0): lambda: model.transform(arrow),
            ("Transform, in memory", 1): lambda: polars.transform(frame).collect(),
        }
    )
    expected = model.transform(arrow[:1_000])
    for folder in folders.values():
        first = pq.read_table(folder, filters=[("id", "<", 1_000)]).sort_by("id")
        for name in model.feature_names:
            np.testing.assert_allclose(first[name], expected[name], rtol=1e-6, atol=1e-9)
    works = dict.fromkeys(work for work, _ in times)
    rows = ([work, *(times.get((work, side), "") for side in range(3))] for work in works)
    table(f"{jobs.title}, on one machine", ["work", "prepspark", "Polars", "DuckDB"], rows)
    sizes = {name: _megabytes(folder) for name, folder in folders.items()}
    print(f"\nThe features agree. Megabytes written: {sizes}.")


def ten_times(spark, shape="events"):
    """Time and the largest worker's memory, once each, with ten links to each of the files."""
    jobs = _Jobs(spark, shape)
    works = {
        "Fit job": jobs.fit,
        "Transform job, to columns": jobs.transform,
        "Transform job, to a vector": partial(jobs.transform, "features"),
    }
    usual, source, jobs.path = race(works, repeats=1), Path(jobs.path), f"{jobs.path}-ten-times"
    for file, copy in product(source.glob("*/*.parquet"), range(10)):
        link = Path(jobs.path, file.parent.name, f"{copy}-{file.name}")
        link.parent.mkdir(parents=True, exist_ok=True)
        link.unlink(missing_ok=True)
        link.hardlink_to(file)
    large = race(works, repeats=1, warm=works)
    rows = (
        [name, *(x for t in (usual, large) for x in (t[name], t[name].megabytes["worker"]))]
        for name in works
    )
    table(jobs.title, ["work", "seconds", "worker, MB", "ten times the rows", "worker, MB"], rows)


def cold_start():
    """What `make run` does: start Java and Python, fit on Adult, and write all its results."""
    command = [Path(sys.executable).with_name("spark-submit"), "jobs/fit.py", "conf/adult.yaml"]
    variables = os.environ | {"PYSPARK_PYTHON": sys.executable}
    run = partial(subprocess.run, command, cwd=tables.ROOT, env=variables, capture_output=True)
    times = race({"run": lambda: run().check_returncode()}, warm=["run"])
    table("cold start", ["work", "seconds"], [["The Adult job through spark-submit", times["run"]]])
