"""The clicks pipeline three ways: prepspark, Spark MLlib and scikit-learn.

Impute medians, standardise, one-hot the small vocabularies, number the large ones, drop features
of almost no variance, and drop one of each pair of correlated measurements.
"""

import numpy as np
from pyspark.ml import Pipeline, PipelineModel, feature
from pyspark.ml.stat import Correlation
from sklearn import compose, feature_selection, impute, pipeline, preprocessing

import prepspark as prep

LEAST_VARIANCE = 1e-4
MOST_CORRELATION = 0.9


def suffixed(names, suffix):
    return [f"{name}_{suffix}" for name in names]


def prepspark_pipeline(numbers, small, large, unknown="error"):
    return prep.Pipeline(
        [
            prep.Imputer(numbers, strategy="median"),
            prep.StandardScaler(numbers),
            prep.OneHotEncoder(small, handle_unknown=unknown),
            prep.LabelEncoder(large, handle_unknown=unknown),
            prep.VarianceThreshold(threshold=LEAST_VARIANCE),
            prep.DropCorrelated(numbers, threshold=MOST_CORRELATION),
        ]
    )


def correlated(frame, column, names):
    """The indices that DropCorrelated would drop, from MLlib's correlation matrix."""
    matrix = np.abs(Correlation.corr(frame, column).head()[0].toArray())
    kept = []
    for at in sorted(range(len(names)), key=names.__getitem__):
        if not (matrix[at, kept] > MOST_CORRELATION).any():
            kept.append(at)
    return sorted(set(range(len(names))) - set(kept))


def fit_mllib(frame, numbers, small, large, unknown="error"):
    """Every stage in its multi-column form. The medians are approximate, as by default."""
    strings = small + large
    measuring = Pipeline(
        stages=[
            feature.Imputer(
                inputCols=numbers, outputCols=suffixed(numbers, "f"), strategy="median"
            ),
            feature.VectorAssembler(inputCols=suffixed(numbers, "f"), outputCol="filled"),
            feature.StandardScaler(inputCol="filled", outputCol="scaled", withMean=True),
        ]
    ).fit(frame)
    measured = measuring.transform(frame)
    dropped = correlated(measured, "scaled", numbers)
    kept = [at for at in range(len(numbers)) if at not in dropped]
    parts = ["kept", *suffixed(small, "h"), *suffixed(large, "i")]
    carried = [name for name in frame.columns if name not in numbers + strings]
    encoding = Pipeline(
        stages=[
            feature.VectorSlicer(inputCol="scaled", outputCol="kept", indices=kept),
            feature.StringIndexer(
                inputCols=strings,
                outputCols=suffixed(strings, "i"),
                stringOrderType="alphabetAsc",
                handleInvalid=unknown,
            ),
            feature.OneHotEncoder(
                inputCols=suffixed(small, "i"), outputCols=suffixed(small, "h"), dropLast=False
            ),
            # The vocabularies in these columns' metadata would be copied into every later plan.
            feature.SQLTransformer(
                statement="SELECT {} FROM __THIS__".format(
                    ", ".join(f"{p} + 0 AS {p}" if p.endswith("_i") else p for p in parts + carried)
                )
            ),
            feature.VectorAssembler(inputCols=parts, outputCol="all"),
            feature.VarianceThresholdSelector(
                featuresCol="all", outputCol="features", varianceThreshold=LEAST_VARIANCE
            ),
        ]
    ).fit(measured)
    return PipelineModel(measuring.stages + encoding.stages)


def sklearn_pipeline(numbers, small, large):
    """Without the correlation filter, which scikit-learn lacks."""
    measuring = pipeline.make_pipeline(
        impute.SimpleImputer(strategy="median"), preprocessing.StandardScaler()
    )
    columns = compose.make_column_transformer(
        (measuring, numbers),
        (preprocessing.OneHotEncoder(), small),
        (preprocessing.OrdinalEncoder(), large),
        sparse_threshold=1,
    )
    return pipeline.make_pipeline(columns, feature_selection.VarianceThreshold(LEAST_VARIANCE))


def require_same_features(ours, theirs, frame, exact_from):
    """Compare 1,000 rows. Measurements differ by MLlib's approximate medians and its ddof=1."""
    sample = frame.sparkSession.createDataFrame(frame.limit(1_000).collect(), frame.schema)
    left, right = (
        np.array([row[0].toArray() for row in prepared.select("features").collect()])
        for prepared in (ours.transform(sample, vector="features"), theirs.transform(sample))
    )
    np.testing.assert_allclose(left[:, :exact_from], right[:, :exact_from], atol=0.01, rtol=0.01)
    np.testing.assert_array_equal(left[:, exact_from:], right[:, exact_from:])
