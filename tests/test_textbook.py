"""Workflows with known results. T1 to T17."""

import numpy as np
import pandas as pd
import pytest
from chispa import assert_df_equality
from sklearn.linear_model import LogisticRegression
from sklearn.tree import DecisionTreeClassifier

import prepspark as prep
from tests.conftest import DATA, ROOT
from tests.tables import columns

AB = {"A": [10, 20, -10, 0, 25], "B": [1, 2, 3, 1, 0]}
SKEWED = {"x": [-0.1, 0, 0.1, 0.2, 0.3, 0.4, 1.0, 1.1, 5.0]}


def near(values):
    return pytest.approx(values, abs=1e-6)


@pytest.mark.parametrize(
    ("given", "sizes", "thomas"),
    [
        (None, ["large", "medium", "small"], [0, 0, 1]),
        (["small", "medium", "large"], ["small", "medium", "large"], [1, 0, 0]),
    ],
)
def test_t1_t2_one_hot(engine, given, sizes, thomas):
    table = engine(pd.read_csv(DATA / "long_jump.csv"))
    out = columns(prep.OneHotEncoder("Jersey Size", categories=given).fit_transform(table))
    names = [name for name in out if name.startswith("Jersey Size")]
    assert names == [f"Jersey Size_{size}" for size in sizes]
    assert [out[name][out["Person"].index("Thomas")] for name in names] == thomas


def test_t3_label_codes(engine):
    numbers = prep.LabelEncoder("x").fit_transform(engine({"x": [1, 2, 5, 2, 4, 2, 5]}))
    assert columns(numbers) == {"x": [0, 1, 3, 1, 2, 1, 3]}
    colours = engine({"x": ["blue", "red", "blue", "green", "red", "red"]})
    assert columns(prep.LabelEncoder().fit_transform(colours)) == {"x": [0, 2, 0, 1, 2, 2]}


def test_t4_label_inverse(engine):
    table = engine({"x": list("abcab")})
    model = prep.LabelEncoder().fit(table)
    assert columns(model.transform(table)) == {"x": [0, 1, 2, 0, 1]}
    assert model.steps[0].summary().loc["x", "categories"] == ["a", "b", "c"]
    assert columns(model.inverse_transform(engine({"x": [1, 2, 1, 1, 0]}))) == {"x": list("bcbba")}


def test_t5_variance(engine):
    table = engine(pd.read_csv(DATA / "iris.csv"))
    model = prep.VarianceThreshold(threshold=0.6).fit(table)
    variances = model.steps[0].summary()["variance"].tolist()
    assert variances == near([0.68112222, 0.18675067, 3.09242489, 0.57853156])
    assert model.feature_names == ["sepal length in cm", "petal length in cm", "species"]


def test_t6_correlation(engine):
    boston = pd.read_csv(ROOT / "tests" / "data" / "boston.csv")
    table = engine(boston)
    model = prep.Pipeline([prep.CorrelationSelector(threshold=0.6)], target="MEDV").fit(table)
    r = model.steps[0].summary()["correlation"]
    assert r[["RM", "LSTAT", "CRIM"]].tolist() == near([0.695360, -0.737663, -0.385832])
    assert list(columns(model.transform(table))) == ["RM", "LSTAT", "MEDV"]
    pd.testing.assert_frame_equal(prep.profile(table).correlation(), boston.corr(), rtol=1e-9)


def test_t7_min_max(engine):
    model = prep.MinMaxScaler().fit(engine(AB))
    learned = {"data_min": [-10, 0], "data_max": [25, 3], "data_range": [35, 3]}
    assert model.steps[0].summary().to_dict("list") == learned
    scaled = model.transform(engine(AB))
    assert columns(scaled)["A"] == near([0.57142857, 0.85714286, 0, 0.28571429, 1])
    assert columns(model.inverse_transform(scaled)) == {k: near(v) for k, v in AB.items()}


def test_t8_standard(engine):
    model = prep.StandardScaler().fit(engine(AB))
    learned = {"mean": near([9, 1.4]), "scale": near([12.80624847, 1.0198039])}
    assert model.steps[0].summary().to_dict("list") == learned
    assert columns(model.transform(engine(AB)))["A"][0] == near(0.07808688)


def test_t9_robust_and_its_box_plot(engine):
    learned = prep.RobustScaler().fit(engine(SKEWED)).steps[0].summary()
    assert learned.loc["x"].tolist() == near([0.3, 0.9])
    comparison = prep.compare_scalers(engine(SKEWED), "x")
    boxes = comparison.summary()
    assert boxes.loc["RobustScaler"].tolist() == near([-4 / 9, -2 / 9, 0, 7 / 9, 47 / 9])
    assert boxes.loc["MinMaxScaler", ["min", "max"]].tolist() == [0, 1]
    [axes] = comparison.figure().axes
    labels = [label.get_text() for label in axes.get_yticklabels()]
    assert labels == ["unscaled", "StandardScaler", "MinMaxScaler", "RobustScaler"]
    assert [bar.get_width() for bar in axes.patches] == near((boxes["75%"] - boxes["25%"]).tolist())


def test_t10_value_counts(engine, adult):
    counts = prep.profile(engine(adult[["gender"]])).value_counts("gender")
    assert list(counts.items()) == [("Male", 21_790), ("Female", 10_771)]


def test_t11_adult_scores(spark, adult):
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


def test_t12_adult_trains_both_libraries(spark, adult):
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


def test_t13_numbers_are_categories_only_when_named(engine):
    table = engine({"n": [0, 1, 2, 1], "s": list("abab")})
    assert prep.OneHotEncoder().fit(table).feature_names == ["n", "s_a", "s_b"]
    both = prep.OneHotEncoder(["n", "s"]).fit(table)
    assert both.feature_names == ["n_0", "n_1", "n_2", "s_a", "s_b"]


def test_t14_drop_first(engine):
    table = engine({"x": list("abca")})
    model = prep.OneHotEncoder(drop="first").fit(table)
    assert columns(model.transform(table)) == {"x_b": [0, 1, 0, 0], "x_c": [0, 0, 1, 0]}
    assert columns(model.inverse_transform(model.transform(table))) == {"x": list("abca")}


def test_t15_nothing_is_refitted(spark):
    model = prep.MinMaxScaler().fit(spark.range(11))
    expected = spark.createDataFrame([(at / 10,) for at in range(6)], "id double")
    assert_df_equality(model.transform(spark.range(6)), expected, ignore_nullable=True)


def test_t16_later_steps_see_the_rows_that_remain(engine):
    table = engine({"x": [*np.linspace(0, 10, 41).tolist(), 1_000.0]})
    steps = [prep.StandardScaler(), prep.OutlierFilter(), prep.MinMaxScaler(feature_range=(-1, 1))]
    model = prep.Pipeline(steps).fit(table)
    assert columns(model.transform(table, training=True))["x"] == near(
        np.linspace(-1, 1, 41).tolist()
    )
    assert columns(model.transform(table))["x"][-1] == near(199)


def test_t17_normalizer(engine):
    table = engine({"a": [3, 0], "b": [4, 0]})
    assert columns(prep.Normalizer().fit_transform(table)) == {"a": [0.6, 0], "b": [0.8, 0]}
