"""Whole pipelines, beside MLlib's."""

import numpy as np
import pandas as pd
from pyspark.ml import Pipeline, feature

import prepspark as prep
from benchmarks import peers, tables
from benchmarks.session import blas, fit_job, through_spark
from benchmarks.timing import drain, faster_of_cached_and_not, race, ratio, table

HEADER = ["work", "prepspark", "MLlib", "faster by"]


def versus(label, ours, theirs):
    return [label, ours, theirs, ratio(theirs, ours)]


def clicks(spark, rows=2_000_000):
    _mixed(spark, tables.clicks, rows, tables.CLICKS_COLUMNS)


def orders(spark, rows=500_000):
    _mixed(spark, tables.orders, rows, tables.ORDERS_COLUMNS)


def _mixed(spark, make, rows, columns):
    path = tables.parquet(make, rows)
    frame, pipeline = spark.read.parquet(path), peers.prepspark_pipeline(*columns)
    model, fitted = pipeline.fit(frame), []
    fit_mllib = faster_of_cached_and_not(
        lambda x: fitted.append(peers.fit_mllib(x, *columns)), frame
    )
    measurements = len(set(columns[0]) & set(model.feature_names))
    peers.require_same_features(model, fitted[0], frame, measurements)
    assert fit_job(spark, path, pipeline).fingerprint == model.fingerprint

    def theirs():
        return fitted[0].transform(frame).select("features")

    times = race(
        {
            "scan": lambda: drain(frame),
            "job": lambda: fit_job(spark, path, pipeline),
            "fit": lambda: pipeline.fit(through_spark(frame)),
            "MLlib fit": fit_mllib,
            "columns": lambda: drain(model.transform(frame)),
            "vector": lambda: drain(model.transform(frame, vector="features")),
            "MLlib vector": lambda: drain(theirs()),
            "whole": lambda: fit_job(spark, path, pipeline, writes=True),
            "MLlib write": lambda: theirs().write.parquet(
                str(tables.FOLDER / "theirs"), "overwrite"
            ),
        },
        warm=["job", "fit", "MLlib fit", "MLlib write", "whole"],
    )
    memory = {name: timing.megabytes.get("worker", 0) for name, timing in times.items()}
    times |= race(
        {"sklearn": lambda: peers.sklearn_pipeline(*columns).fit(pd.read_parquet(path))},
        warm=["sklearn"],
    )
    title = f"{make.__name__}: {rows:,} rows, {len(model.feature_names)} features"
    results = [
        ["Spark's bare scan", times["scan"], "", ""],
        versus("fit, Parquet job", times["job"], times["MLlib fit"]),
        versus("fit, any DataFrame", times["fit"], times["MLlib fit"]),
        versus("transform to columns", times["columns"], times["MLlib vector"]),
        versus("transform to a vector", times["vector"], times["MLlib vector"]),
        versus(
            "fit, then write a vector", times["whole"], times["MLlib fit"] + times["MLlib write"]
        ),
        versus("fit, Parquet job, beside scikit-learn", times["job"], times["sklearn"]),
    ]
    table(title, HEADER, results)
    print(f"\nThe features agree. Spark {spark.version}, {blas(spark)}.", end=" ")
    print(f"The largest Python worker held {max(memory.values())} MB.")


def wide(spark, rows=200_000, width=500):
    path = tables.parquet(tables.numbers, rows, width)
    frame, pipeline = spark.read.parquet(path), prep.Pipeline([prep.DropCorrelated()])
    assembler, dropped = feature.VectorAssembler(inputCols=frame.columns, outputCol="all"), []
    mllib = faster_of_cached_and_not(
        lambda x: dropped.append(peers.correlated(assembler.transform(x), "all", x.columns)), frame
    )
    kept = [name for at, name in enumerate(frame.columns) if at not in dropped[0]]
    assert pipeline.fit(frame).feature_names == kept != frame.columns
    times = race(
        {
            "scan": lambda: drain(frame),
            "job": lambda: fit_job(spark, path, pipeline),
            "fit": lambda: pipeline.fit(through_spark(frame)),
            "MLlib": mllib,
        },
        warm=["fit", "MLlib"],
    )
    results = [
        ["Spark's bare scan", times["scan"], "", ""],
        versus("Parquet job", times["job"], times["MLlib"]),
        versus("any DataFrame", times["fit"], times["MLlib"]),
    ]
    table(
        f"wide: correlation filter, {rows:,} rows of {width} numbers, {blas(spark)}",
        HEADER,
        results,
    )


def small(spark):
    tables.FOLDER.mkdir(parents=True, exist_ok=True)
    tables.adult().drop(columns="income").to_parquet(adult := str(tables.FOLDER / "adult.parquet"))
    sources = {
        "Adult": adult,
        "101 rows of 300 strings": tables.parquet(tables.strings, 101, 300, 4, files=1),
    }
    rows = (_encode_and_scale(name, spark.read.parquet(path)) for name, path in sources.items())
    table("small tables: scale, one-hot, and transform to a vector", HEADER, rows)


def _encode_and_scale(name, frame):
    strings = [column for column, dtype in frame.dtypes if dtype == "string"]
    numbers = [column for column in frame.columns if column not in strings]
    indexed, hot = peers.suffixed(strings, "i"), peers.suffixed(strings, "h")
    scaling = [
        feature.VectorAssembler(inputCols=numbers, outputCol="numbers"),
        feature.StandardScaler(inputCol="numbers", outputCol="scaled", withMean=True),
    ]
    stages = [
        *(scaling if numbers else []),
        feature.StringIndexer(inputCols=strings, outputCols=indexed, stringOrderType="alphabetAsc"),
        feature.OneHotEncoder(inputCols=indexed, outputCols=hot, dropLast=False),
        feature.VectorAssembler(inputCols=["scaled"] * bool(numbers) + hot, outputCol="features"),
    ]
    pipeline = prep.Pipeline([prep.StandardScaler(ddof=1), prep.OneHotEncoder()])
    frame = frame.select(*numbers, *strings)

    def ours(rows):
        return pipeline.fit(rows).transform(rows, vector="features")

    def theirs(rows):
        return Pipeline(stages=stages).fit(rows).transform(rows).select("features")

    left, right = ([row[0].toArray() for row in each(frame).head(100)] for each in (ours, theirs))
    np.testing.assert_allclose(left, right, rtol=1e-9)
    mllib = faster_of_cached_and_not(lambda rows: drain(theirs(rows)), frame)
    contenders = {"ours": lambda: drain(ours(frame)), "MLlib": mllib}
    race(contenders, repeats=5)  # work this short takes the JIT several runs to warm
    times = race(contenders, repeats=9, warm=contenders)
    return versus(name, times["ours"], times["MLlib"])
