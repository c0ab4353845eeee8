"""Known results on the Adult census table, from end to end."""

import pytest
from sklearn.linear_model import LogisticRegression
from sklearn.tree import DecisionTreeClassifier

import prepspark as prep


def test_the_selection_scores(spark, adult):
    features = ["age", "hours-per-week", "workclass", "education", "gender", "occupation"]
    table = spark.createDataFrame(adult)
    model = prep.Pipeline([prep.Select(features), prep.OneHotEncoder()], target="income").fit(table)
    assert len(model.feature_names) == 44
    assert not any("income" in name for name in model.feature_names)
    train, test = (model.transform(part).toPandas() for part in prep.train_test_split(table))
    assert len(train) + len(test) == 32_561
    learner = LogisticRegression(solver="liblinear").fit(
        train[model.feature_names], train["income"]
    )
    assert learner.score(test[model.feature_names], test["income"]) == pytest.approx(0.81, abs=0.01)


def test_the_output_trains_both_libraries(spark, adult):
    from pyspark.ml import classification

    steps = [prep.DropMissing(), prep.LabelEncoder("income"), prep.OneHotEncoder()]
    table = spark.createDataFrame(adult).replace("?", None)
    model = prep.Pipeline(steps, target="income").fit(table)
    vectors = model.transform(table, training=True, vector="features").localCheckpoint()
    assert vectors.count() == 30_162
    for learner in (
        classification.DecisionTreeClassifier(labelCol="income"),
        classification.LogisticRegression(labelCol="income", maxIter=8),
    ):
        scored = learner.fit(vectors).transform(vectors)
        assert scored.where("prediction = income").count() > 0.8 * 30_162

    local = adult.mask(adult == "?")
    matrix, labels = model.to_matrix(local, training=True), model.transform(local, True)["income"]
    for learner in (DecisionTreeClassifier(max_depth=5), LogisticRegression(solver="liblinear")):
        assert learner.fit(matrix, labels).score(matrix, labels) > 0.78
