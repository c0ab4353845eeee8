"""The stage for MLlib pipelines."""

import subprocess
import sys

import numpy as np
import pyarrow as pa
import pytest
from chispa import assert_df_equality

import prepspark as prep
from tests.conftest import ROOT
from tests.tables import to_spark


def test_the_import_names_the_extra_if_it_is_absent():
    code = (
        "import sys; sys.modules['pyspark'] = None\n"
        "try: import prepspark.mllib\n"
        "except ImportError as error: print(error)"
    )
    told = subprocess.check_output([sys.executable, "-c", code], cwd=ROOT, text=True)
    assert "Install prepspark's `spark` extra" in told


def test_an_estimator_that_0_1_saved_still_fits():
    from prepspark.mllib import PrepEstimator

    saved = '[[{"imputer": {"strategy": "median"}}, {"min_max_scaler": {}}], "y", [], []]'
    table = pa.table({"x": [0, 1, 4, None], "y": [0, 1, 0, 1]})
    assert PrepEstimator(saved).fit(table).model.transform_row({"x": None}) == {"x": 0.25}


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
