"""PCA and SelectKBest against MLlib, and the power and quantile fits against scikit-learn."""

from functools import partial

import numpy as np
import pandas as pd
import pyarrow as pa
from pyspark.ml import feature
from sklearn import preprocessing

import prepspark as prep
from benchmarks import tables
from benchmarks.timing import drain, race, ratio, seconds_of, table

ROWS, WIDTH, KEPT = 200_000, 500, 10
# scikit-learn fits a power for one column after another, so its time on these is scaled up.
POWER_SAMPLE = 10


def measurements(rng, rows, width):
    """Skewed and symmetric columns that share a few factors, and a number to predict."""
    factors = rng.normal(size=(KEPT, rows))
    mixing = np.random.default_rng(0).normal(size=(width, KEPT)) / np.arange(2, KEPT + 2)
    values = mixing @ factors + rng.normal(size=(width, rows))
    values[::2] = np.exp(values[::2] / 2)
    y = pa.array(factors[0] + rng.normal(size=rows))
    return {f"n{at}": pa.array(x) for at, x in enumerate(values)} | {"y": y}


def _pca(frame, names):
    vectors = feature.VectorAssembler(inputCols=names, outputCol="all").transform(frame)

    def agree(ours, theirs):
        loadings = np.array(ours.steps[0].summary()["loadings"].tolist())
        assert np.allclose(np.abs(loadings), np.abs(theirs.pc.toArray()), atol=1e-6)

    pipeline = prep.Pipeline([prep.PCA(names, n_components=KEPT)])
    return pipeline, lambda: feature.PCA(k=KEPT, inputCol="all").fit(vectors), agree


def _k_best(frame, names):
    vectors = feature.VectorAssembler(inputCols=names, outputCol="all").transform(frame)
    selector = feature.UnivariateFeatureSelector(featuresCol="all", labelCol="y")
    selector.setFeatureType("continuous").setLabelType("continuous").setSelectionThreshold(KEPT)

    def agree(ours, theirs):
        # MLlib ranks by p-values, and on so many rows most are 0. Its choices must score high.
        scores = ours.steps[0].summary()["score"].to_numpy()
        assert (scores[theirs.selectedFeatures] > 30).all()

    pipeline = prep.Pipeline([prep.SelectKBest(names, k=KEPT)], target="y")
    return pipeline, lambda: selector.fit(vectors), agree


def _against_mllib(frame, name, pipeline, fit, agree):
    agree(pipeline.fit(frame), fit())
    contenders = {"ours": lambda: pipeline.fit(frame), "MLlib": fit}
    times = race(contenders, warm=contenders)
    return [name, times["ours"], times["MLlib"], ratio(times["MLlib"], times["ours"])]


def _against_sklearn(frame, numbers, step, estimator, learned, width):
    # scikit-learn gathers no drift baseline, so neither do these fits.
    fit, sample = partial(prep.Pipeline([step]).fit, baseline=False), numbers.iloc[:, :width]
    model = fit(numbers)
    ours = np.array(model.steps[0].summary().iloc[:width, 0].tolist())
    assert np.allclose(ours, getattr(estimator.fit(sample), learned).T, rtol=0, atol=1e-5)
    fit(frame.select(frame.columns[:2]))
    contenders = {
        "pandas": lambda: fit(numbers),
        "Spark": lambda: fit(frame),
        "theirs": lambda: estimator.fit(sample),
    }
    times = race(contenders, warm=contenders)
    theirs = times.pop("theirs")
    theirs.seconds = [seconds * WIDTH / width for seconds in theirs.seconds]
    cells = (f"{each}: {ratio(theirs, each)}" for each in times.values())
    return [f"`{step!r}`", model.passes, theirs, *cells]


def _transform(spark, step, rows):
    path = tables.parquet(measurements, rows, WIDTH)
    numbers, frame = pd.read_parquet(path).drop(columns="y"), spark.read.parquet(path).drop("y")
    model, row = step.fit(numbers), numbers.iloc[0].to_dict()
    model.transform_row(row)
    works = [
        lambda: [model.transform_row(row) for _ in range(1_000)],
        lambda: model.transform(numbers),
        lambda: drain(model.transform(frame, vector="features")),
        lambda: drain(model.transform(frame)),
    ]
    return [f"`{step!r}`", f"{rows:,}", *(f"{seconds_of(work):.2g}" for work in works)]


def against_mllib(frame):
    names = frame.columns[:WIDTH]
    pairs = {"`PCA`": _pca(frame, names), "`SelectKBest`": _k_best(frame, names)}
    rows = (_against_mllib(frame, name, *pair) for name, pair in pairs.items())
    table(f"fit on {ROWS:,} rows of {WIDTH}", ["step", "ours", "MLlib", "faster by"], rows)


def against_sklearn(frame, path):
    names = frame.columns[:WIDTH]
    numbers = pd.read_parquet(path, columns=names)
    quantiles = preprocessing.QuantileTransformer(subsample=None)
    pairs = [
        (prep.PowerTransformer(), preprocessing.PowerTransformer(), "lambdas_", POWER_SAMPLE),
        (prep.QuantileTransformer(), quantiles, "quantiles_", WIDTH),
    ]
    rows = (_against_sklearn(frame.select(names), numbers, *pair) for pair in pairs)
    header = ["step", "passes", "scikit-learn", "ours on pandas", "ours on Spark"]
    table(f"fit on {ROWS:,} rows of {WIDTH}", header, rows)


def transforms(spark):
    cases = [
        (prep.PCA(n_components=KEPT), 20_000),
        (prep.PCA(), 1_000),
        (prep.PowerTransformer(), 20_000),
        (prep.QuantileTransformer(), 20_000),
    ]
    header = ["step", "rows", "one row, ms", "pandas", "Spark, a vector", "Spark, columns"]
    table(f"transform {WIDTH} columns, once", header, (_transform(spark, *x) for x in cases))


def run(spark):
    path = tables.parquet(measurements, ROWS, WIDTH)
    frame = spark.read.parquet(path)
    against_mllib(frame)
    against_sklearn(frame, path)
    transforms(spark)
