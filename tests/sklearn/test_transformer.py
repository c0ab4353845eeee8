"""PrepTransformer, by scikit-learn's own checks and inside its tools."""

from unittest import SkipTest

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from scipy import sparse
from sklearn import config_context
from sklearn.base import clone
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils import estimator_checks

import prepspark as prep
from prepspark.sklearn import PrepTransformer
from tests.sklearn.cases import people

X = people(200)
Y = (X["fare"] > 20).map({True: "high", False: "low"})
NUMBERS = X[["age", "fare", "weight"]]


def wrapped(*steps, **roles):
    return PrepTransformer(prep.Pipeline(steps, **roles))


CHECKED = [
    wrapped(prep.Imputer(), prep.StandardScaler()),
    wrapped(prep.MinMaxScaler(), prep.SelectKBest(k=1)),
]


@estimator_checks.parametrize_with_checks(CHECKED)
def test_scikit_learns_checks(estimator, check):
    """All pass, but for two that cannot apply."""
    name = check.func.__name__
    if name == "check_array_api_input":
        # It is for the arrays of other libraries, and runs only if SciPy was imported for those.
        with pytest.raises(SkipTest, match="SCIPY_ARRAY_API"):
            check(estimator)
    elif name == "check_fit2d_1sample" and estimator.__sklearn_tags__().target_tags.required:
        # It wants one row to be refused in scikit-learn's own words.
        with pytest.raises(prep.PrepError, match="only one value"):
            check(estimator)
    else:
        check(estimator)


@pytest.mark.parametrize(
    "check",
    [
        estimator_checks.check_get_feature_names_out_error,
        estimator_checks.check_transformer_get_feature_names_out,
        estimator_checks.check_transformer_get_feature_names_out_pandas,
        estimator_checks.check_set_output_transform,
        estimator_checks.check_set_output_transform_pandas,
        estimator_checks.check_global_output_transform_pandas,
    ],
)
def test_scikit_learns_checks_of_names_and_containers(check):
    check("PrepTransformer", CHECKED[0])


def test_a_grid_search_scores_as_with_scikit_learns_own_steps():
    def scores(*steps, grid):
        search = GridSearchCV(make_pipeline(*steps, Ridge()), grid, cv=3)
        return search.fit(NUMBERS, X["kids"]).cv_results_["mean_test_score"]

    choices = ["mean", "median", "constant"]
    ours = wrapped(prep.Imputer(), prep.StandardScaler())
    found = scores(ours, grid={"preptransformer__imputer__strategy": choices})
    expected = scores(SimpleImputer(), StandardScaler(), grid={"simpleimputer__strategy": choices})
    np.testing.assert_allclose(found, expected)
    assert len(set(found)) == 3


def test_steps_that_share_a_key_are_numbered():
    first = wrapped(prep.Imputer("age"), prep.Imputer("fare"), target="y", time_zone="Asia/Seoul")
    options = {"imputer-2__fill_value": 7, "imputer-2__strategy": "constant"}
    second = clone(first).set_params(**options)
    steps = [prep.Imputer("age"), prep.Imputer("fare", strategy="constant", fill_value=7)]
    assert second.pipeline == prep.Pipeline(steps, target="y", time_zone="Asia/Seoul")
    assert first.get_params()["imputer-2__strategy"] == "mean"
    with pytest.raises(ValueError, match=r"Did you mean 'imputer-.__strategy' or 'imputer-"):
        first.set_params(imputer__strategy="median")


def test_training_rows_are_encoded_out_of_fold_without_ids():
    names = pd.DataFrame({"row": [f"n{at}" for at in range(200)], "y": "same"})
    transformer = wrapped(prep.TargetEncoder(smooth=1))
    # Each name is unique, so only a leak could tie its encoding to its target.
    training, again = transformer.fit_transform(names, Y)[:, 0], transformer.transform(names)[:, 0]
    assert abs(np.corrcoef(training, Y == "low")[0, 1]) < 0.3
    assert np.corrcoef(again, Y == "low")[0, 1] > 0.99
    assert list(names) == transformer.model_.feature_names == ["row", "y"]


@pytest.mark.parametrize("kind", [pd.DataFrame, pa.table], ids=["pandas", "arrow"])
def test_y_is_matched_by_position_and_roles_are_no_features(kind):
    frame = X[["port", "deck", "kids"]].assign(id=range(200))
    pipeline = prep.Pipeline([prep.TargetEncoder()], target="label", ids="id", keep="deck")
    found = PrepTransformer(pipeline).fit_transform(kind(frame), Y.set_axis(Y.index[::-1]))
    expected = pipeline.fit_transform(frame.assign(label=Y))[["port", "kids"]]
    np.testing.assert_array_equal(found, expected)


def test_arrays_and_lists_go_by_position_and_frames_by_name():
    transformer = wrapped(prep.Imputer(), prep.OneHotEncoder())
    expected = transformer.fit_transform(X)
    for same in X[X.columns[::-1]], X.to_numpy(), X.to_numpy().tolist():
        np.testing.assert_array_equal(transformer.transform(same), expected)
    names = transformer.get_feature_names_out()
    np.testing.assert_array_equal(transformer.fit_transform(X.to_numpy()), expected)
    assert transformer.get_feature_names_out()[:2].tolist() == ["x0", "x1_C"]
    np.testing.assert_array_equal(transformer.get_feature_names_out(X.columns), names)


def test_text_stays_text_for_a_later_step():
    frame = X[["port", "age"]].set_axis(X.index + 5)
    with config_context(transform_output="pandas"):
        found = wrapped(prep.Imputer(strategy="constant", columns="port")).fit_transform(frame)
    pd.testing.assert_frame_equal(found, frame.fillna({"port": "missing_value"}))


def test_a_sparse_matrix_feeds_a_learner():
    transformer = wrapped(prep.Imputer(), prep.MaxAbsScaler(), prep.OneHotEncoder())
    whole = make_pipeline(transformer.set_params(sparse_output=True), LogisticRegression(C=100))
    assert whole.fit(X, Y).score(X, Y) > 0.9
    assert sparse.issparse(transformer.transform(X))


@pytest.mark.parametrize(
    ("transformer", "message"),
    [
        (wrapped(prep.Imputer("age"), prep.DropMissing()), r"DropMissing\(\) drops training rows"),
        (wrapped(prep.OutlierFilter()), "action='clip'"),
        (wrapped(prep.Log1p("y"), target="y"), "TransformedTargetRegressor"),
        (PrepTransformer(prep.Imputer()), "takes a prep.Pipeline"),
    ],
)
def test_what_a_transformer_cannot_do_is_refused(transformer, message):
    with pytest.raises(prep.PrepError, match=message):
        transformer.fit_transform(NUMBERS, X["kids"])


def test_y_must_have_a_value_for_each_row():
    with pytest.raises(prep.PrepError, match="X has 200 rows, and y has 3"):
        wrapped(prep.SelectKBest()).fit(NUMBERS, [0, 1, 0])
