"""Each step alone that MLlib also has, on as many cells at each width."""

import numpy as np
from pyspark.ml import Pipeline, feature

import prepspark as prep
from benchmarks import tables
from benchmarks.peers import suffixed
from benchmarks.session import through_spark
from benchmarks.timing import drain, race, ratio, table

CELLS = 10_000_000


def _on_vector(kind, **options):
    def stages(names):
        stage = kind(**options)
        inputs = "featuresCol" if stage.hasParam("featuresCol") else "inputCol"
        stage.setParams(**{inputs: "all"}, outputCol="out")
        return [feature.VectorAssembler(inputCols=names, outputCol="all"), stage], ["out"]

    return stages


def _on_columns(kind, **options):
    def stages(names):
        outputs = suffixed(names, "out")
        return [kind(inputCols=names, outputCols=outputs, **options)], outputs

    return stages


_indexer = _on_columns(feature.StringIndexer, stringOrderType="alphabetAsc")


def _on_codes(kind, **options):
    def stages(names):
        first, indexed = _indexer(names)
        second, outputs = _on_columns(kind, **options)(indexed)
        return first + second, outputs

    return stages


def _target_means(names):
    options = {"labelCol": "y", "targetType": "continuous", "smoothing": 20}
    return _on_codes(feature.TargetEncoder, **options)(names)  # from Spark 4


def _hasher(names):
    return [feature.FeatureHasher(inputCols=names, outputCol="out")], ["out"]


def _best_three(names):
    stages, outputs = _on_vector(feature.UnivariateFeatureSelector, labelCol="y")(names)
    stages[1].setFeatureType("continuous").setLabelType("continuous").setSelectionThreshold(3)
    return stages, outputs


NUMBERS, GAPPY, STRINGS = (tables.numbers,), (tables.numbers, 0.1), (tables.strings, 4)
# The table, our step, MLlib's stages, and the share of cells in which they may differ by over 0.05.
# The two hash functions differ, so their cells are not compared.
PAIRS = [
    (GAPPY, prep.Imputer(), _on_columns(feature.Imputer), 0),
    (GAPPY, prep.Imputer(strategy="median"), _on_columns(feature.Imputer, strategy="median"), 0),
    (NUMBERS, prep.StandardScaler(), _on_vector(feature.StandardScaler, withMean=True), 0),
    (NUMBERS, prep.MinMaxScaler(), _on_vector(feature.MinMaxScaler), 0),
    (NUMBERS, prep.MaxAbsScaler(), _on_vector(feature.MaxAbsScaler), 0),
    (NUMBERS, prep.RobustScaler(), _on_vector(feature.RobustScaler, withCentering=True), 0),
    (NUMBERS, prep.Normalizer(), _on_vector(feature.Normalizer), 0),
    (
        NUMBERS,
        prep.KBinsDiscretizer(),
        _on_columns(feature.QuantileDiscretizer, numBuckets=5),
        0.03,
    ),
    (NUMBERS, prep.VarianceThreshold(), _on_vector(feature.VarianceThresholdSelector), 0),
    (STRINGS, prep.LabelEncoder(), _indexer, 0),
    (STRINGS, prep.OneHotEncoder(), _on_codes(feature.OneHotEncoder, dropLast=False), 0),
    (STRINGS, prep.HashEncoder(), _hasher, None),
    ((tables.numbers_and_target,), prep.CorrelationSelector(k=3), _best_three, 0),
    ((tables.strings_and_target,), prep.TargetEncoder(), _target_means, 0),
]


def _cells(frame):
    rows = frame.head(50)
    return np.array(
        [np.hstack([getattr(x, "toArray", lambda x=x: x)() for x in row]) for row in rows]
    )


def _compare(spark, width, source, step, mllib, leeway):
    frame = spark.read.parquet(tables.parquet(source[0], CELLS // width, width, *source[1:]))
    roles = {role: name for role, name in [("target", "y"), ("ids", "id")] if name in frame.columns}
    stages, outputs = mllib(frame.columns[:width])
    pipeline, outputs = prep.Pipeline([step], **roles), [*outputs, *roles.values()]
    ours, theirs = pipeline.fit(frame), Pipeline(stages=stages).fit(frame)
    if leeway is not None:
        expected = _cells(theirs.transform(frame).select(outputs))
        assert (np.abs(_cells(ours.transform(frame)) - expected) > 0.05).mean() <= leeway
    contenders = {
        "fit": lambda: pipeline.fit(through_spark(frame)),
        "MLlib fit": lambda: Pipeline(stages=stages).fit(frame),
        "transform": lambda: drain(ours.transform(frame)),
        "MLlib transform": lambda: drain(theirs.transform(frame).select(outputs)),
    }
    times = race(contenders, warm=["fit", "MLlib fit"])
    fit, transform = (
        f"{ratio(times[f'MLlib {work}'], times[work])} ({times[work].median:.2f})"
        for work in ("fit", "transform")
    )
    return [fit if ours.passes else "no pass", transform]


def run(spark, widths=(5, 50, 500), pairs=PAIRS):
    header = [f"{work}, {width}" for width in widths for work in ("fit", "transform")]
    rows = (
        [f"`{pair[1]!r}`", *(cell for width in widths for cell in _compare(spark, width, *pair))]
        for pair in pairs
    )
    table(f"single steps on {CELLS:,} cells: faster by (our seconds)", ["step", *header], rows)
