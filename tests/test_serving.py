"""A model away from where it was fitted: saved, in pandas, on one row, on a stream, in MLlib."""

import json
import pickle
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from chispa import assert_df_equality

import prepspark as prep
from tests.conftest import ROOT
from tests.tables import NAN, assert_close, columns, to_spark

TABLE = pa.table({"x": [0.1, 0.7, None, 1 / 3], "s": ["a", "b", "a", None]})
MODEL = prep.Pipeline([prep.StandardScaler(), prep.OneHotEncoder()]).fit(TABLE)
FIXTURES = ROOT / "tests" / "data"


def test_f19_a_new_process_gives_the_same_bits(tmp_path):
    MODEL.save(tmp_path / "model")
    code = (
        "import prepspark, sys; print(prepspark.load(sys.argv[1]).transform_row(dict(x=.3, s='b')))"
    )
    out = subprocess.check_output([sys.executable, "-c", code, tmp_path / "model"], text=True)
    assert out.strip() == str(MODEL.transform_row({"x": 0.3, "s": "b"}))


def test_a_model_of_format_1_still_opens():
    """It holds every step. Never write these files again: add new ones for a new format."""
    model = prep.load(FIXTURES / "model_v1")
    known = json.loads((FIXTURES / "model_v1.json").read_text())
    assert model.fingerprint == known["fingerprint"]
    assert model.fitted.baseline
    assert_close(columns(model.transform(pa.table(known["input"]), True)), known["training"], 1e-15)
    assert_close(columns(model.transform(pa.table(known["input"]))), known["output"], 1e-15)


def test_a_model_can_be_pickled():
    assert pickle.loads(pickle.dumps(MODEL)).transform(TABLE) == MODEL.transform(TABLE)


@pytest.mark.parametrize(
    "dtypes",
    [
        {"s": "string", "x": "Float64"},
        {"s": "category"},
        {"s": "string[pyarrow]", "x": pd.ArrowDtype(pa.float64())},
        {"s": object, "x": object},
    ],
    ids=str,
)
def test_every_pandas_dtype(dtypes):
    index = pd.MultiIndex.from_tuples([("a", 1), ("a", 1), ("b", 0), ("c", 2)])
    table = TABLE.to_pandas().astype(dtypes).set_axis(index)
    model = prep.Pipeline([prep.StandardScaler(), prep.OneHotEncoder()]).fit(table)
    assert model.fingerprint == MODEL.fingerprint
    assert columns(model.transform(table)) == columns(MODEL.transform(TABLE))
    assert model.transform(table).index.equals(index)


def test_a_matrix_is_sparse_with_nan_for_missing():
    matrix = MODEL.to_matrix(TABLE.to_pandas())
    assert matrix.format == "csr"
    np.testing.assert_array_equal(
        matrix.toarray(), MODEL.transform(TABLE).to_pandas().to_numpy(float)
    )


@pytest.mark.parametrize(
    ("row", "message"),
    [
        ({"x": 1}, "needs the column 's'"),
        ({"x": "1", "s": "a"}, "'x' was double at fit, but this row has the str '1'"),
        ({"x": 1, "s": "new"}, "unknown category 'new'"),
        ([1, "a"], "mapping"),
    ],
)
def test_a_bad_row(row, message):
    with pytest.raises(prep.PrepError, match=message):
        MODEL.transform_row(row)


def test_rows_from_many_threads():
    model = pickle.loads(pickle.dumps(MODEL))
    rows = [{"x": np.float32(at) if at % 3 else NAN, "s": "ab"[at % 2]} for at in range(2_000)]
    with ThreadPoolExecutor(8) as pool:
        prepared = pd.DataFrame(pool.map(model.transform_row, rows))
    assert columns(prepared) == columns(model.transform(pd.DataFrame(rows)))


@pytest.mark.parametrize("vector", [None, "features"])
def test_a_stream(spark, tmp_path, vector):
    batch = spark.range(21_000).selectExpr("id", "string(id) big", "string(id % 3) s")
    batch.write.parquet(str(tmp_path / "in"))
    model = prep.Pipeline([prep.LabelEncoder("big"), prep.OneHotEncoder()], ids="id").fit(batch)
    stream = spark.readStream.schema(batch.schema).parquet(str(tmp_path / "in"))
    writer = model.transform(stream, vector=vector).writeStream.trigger(availableNow=True)
    writer.start(
        str(tmp_path / "out"), checkpointLocation=str(tmp_path / "state")
    ).awaitTermination()
    out = spark.read.parquet(str(tmp_path / "out"))
    assert out.count() == 21_000
    expected = model.transform(batch.where("id < 50"), vector=vector)
    assert columns(out.where("id < 50"), order="id") == columns(expected, order="id")


class TestMLlib:
    @pytest.fixture
    def table(self, spark):
        """`user` tells nothing, unless a row's own target leaks into its encoding."""
        rng = np.random.default_rng(0)
        x = rng.normal(size=600)
        label = (x + rng.normal(0, 0.7, 600) > 0) * 1.0
        x = pa.array(x, mask=np.arange(600) < 10)
        return to_spark(
            spark,
            {"id": range(600), "user": [f"u{at}" for at in range(600)], "x": x, "label": label},
        )

    @pytest.fixture
    def stages(self):
        from pyspark.ml.classification import DecisionTreeClassifier

        from prepspark.mllib import PrepEstimator

        steps = [prep.DropMissing(), prep.TargetEncoder(smooth=1)]
        return [
            PrepEstimator(prep.Pipeline(steps, "label", "id")),
            DecisionTreeClassifier(maxDepth=1),
        ]

    def test_the_classifier_gets_training_rows(self, table, stages, tmp_path):
        from pyspark.ml import Pipeline, PipelineModel

        fitted = Pipeline(stages=stages).fit(table)
        scored = fitted.transform(table)
        slots = scored.schema["features"].metadata["ml_attr"]["attrs"]["numeric"]
        importances = fitted.stages[1].featureImportances
        assert {slot["name"]: importances[slot["idx"]] for slot in slots} == {"user": 0, "x": 1}
        assert scored.count() == 600

        fitted.save(str(tmp_path / "model"))
        loaded = PipelineModel.load(str(tmp_path / "model"))
        assert loaded.stages[0].model.fingerprint == fitted.stages[0].model.fingerprint
        assert_df_equality(
            *(x.select("id", "prediction") for x in (loaded.transform(table), scored))
        )

    def test_each_fold_is_refitted(self, table, stages):
        from pyspark.ml import Pipeline
        from pyspark.ml.evaluation import MulticlassClassificationEvaluator
        from pyspark.ml.tuning import CrossValidator

        useless = prep.Pipeline([prep.Select("user"), prep.TargetEncoder()], "label", "id")
        validator = CrossValidator(
            estimator=Pipeline(stages=stages),
            estimatorParamMaps=[{stages[0].pipeline: useless}, {}],
            evaluator=MulticlassClassificationEvaluator(metricName="accuracy"),
            numFolds=2,
            collectSubModels=True,
        ).fit(table)
        assert validator.avgMetrics[0] < 0.6 < 0.7 < validator.avgMetrics[1]
        assert sum(fold[0].stages[0].model.fitted.rows for fold in validator.subModels) == 600
