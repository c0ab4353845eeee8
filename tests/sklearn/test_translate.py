"""A translation gives scikit-learn's values in its order, or is refused by name."""

import itertools
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from sklearn import feature_selection as selection
from sklearn import preprocessing as pre
from sklearn.compose import ColumnTransformer, make_column_selector
from sklearn.compose import make_column_transformer as columns
from sklearn.decomposition import PCA
from sklearn.impute import KNNImputer, SimpleImputer
from sklearn.linear_model import Ridge
from sklearn.model_selection import KFold
from sklearn.pipeline import make_pipeline, make_union

import prepspark as prep
from tests.sklearn.cases import assert_same_values, people, quantile_bins

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")

X, NEW = people(300), people(60, seed=1)
Y = (X["fare"] * (1 + X["kids"]) > 30).astype(int)
FULL, GAPPY = ["kids", "fare", "deck"], ["weight", "fare", "age"]
# An unknown port, and a missing value where the fit met none.
STRANGE = pd.DataFrame(
    {"port": ["S", "new", np.nan, "z", "Q"], "sex": ["f", np.nan, "m", "?", "f"]}
)
SCALE = pre.StandardScaler()


@pytest.mark.parametrize(
    ("estimator", "names"),
    [
        (pre.StandardScaler(with_mean=False), GAPPY),
        (pre.MinMaxScaler((-1, 2), clip=True), GAPPY),
        (pre.MaxAbsScaler(), GAPPY),
        (pre.RobustScaler(quantile_range=(10, 80), with_centering=False), GAPPY),
        (pre.Normalizer("l1"), FULL),
        (pre.QuantileTransformer(n_quantiles=50, output_distribution="normal"), GAPPY),
        (pre.FunctionTransformer(np.log1p, np.expm1), GAPPY),
        (pre.FunctionTransformer(), GAPPY),
        (quantile_bins(), FULL),
        (pre.KBinsDiscretizer(40, strategy="uniform"), FULL),  # some bins are empty
        (quantile_bins(encode="ordinal"), FULL),
        (pre.OneHotEncoder(), ["deck", "port"]),
        (pre.OneHotEncoder(categories=[["m", "f"], [2, 10, 33, 40]]), ["sex", "deck"]),
        (pre.OrdinalEncoder(), ["port", "deck"]),
        (SimpleImputer(add_indicator=True), GAPPY),
        (SimpleImputer(strategy="constant", fill_value=-1, add_indicator=True), GAPPY),
        (SimpleImputer(missing_values=0, strategy="median"), FULL),
        (PCA(2, whiten=True), FULL),
        (PCA(0.9), FULL),
        (selection.VarianceThreshold(1), FULL),
        (selection.SelectKBest(k=2), FULL),
        (selection.SelectKBest(selection.f_regression, k="all"), FULL),
        (selection.SelectPercentile(selection.chi2, percentile=50), FULL),
        (pre.TargetEncoder(), ["port", "deck"]),
        (make_pipeline(pre.OneHotEncoder(sparse_output=False), SCALE), ["sex", "deck"]),
        (make_pipeline(pre.OrdinalEncoder(), SimpleImputer(), "passthrough", SCALE), ["port"]),
        (make_union(PCA(1), SCALE, make_pipeline(SCALE, PCA(2), pre.MinMaxScaler())), FULL),
    ],
    ids=lambda each: type(each).__name__,
)
def test_a_transformer_gives_the_same_values(estimator, names):
    assert_same_values(estimator, X[names], NEW[names], Y)


def test_edges_that_nearly_meet_are_merged():
    frame = pd.DataFrame({"x": [0, 1e-10, 2e-10, 3e-10, 5, 6, 7, 8]})
    assert len(assert_same_values(quantile_bins(4), frame).feature_names) == 3


@pytest.mark.parametrize("unknown", ["ignore", "infrequent_if_exist"])
def test_one_hot_pools_and_drops_as_scikit_learn_does(unknown):
    missing = int(X["port"].isna().sum())
    limits = itertools.product([None, missing, missing + 1, 0.02], [None, 1, 3, 4, 5, 7, 8])
    for (least, most), drop in zip(limits, itertools.cycle([None, "first", "if_binary"])):
        encoder = pre.OneHotEncoder(
            handle_unknown=unknown, min_frequency=least, max_categories=most, drop=drop
        )
        if (most, drop) != (1, "first"):  # which leaves no column
            assert_same_values(encoder, X[["port", "sex"]], STRANGE)


def test_missing_is_unknown_if_the_categories_are_given():
    encoder = pre.OneHotEncoder(categories=[["S", "Q"], ["m", "f"]], handle_unknown="ignore")
    assert_same_values(encoder, X[["port", "sex"]], STRANGE)


@pytest.mark.parametrize(
    "options",
    [
        {"unknown_value": -1},
        {"unknown_value": np.nan, "encoded_missing_value": -2},
        {"unknown_value": 99, "encoded_missing_value": -2, "max_categories": 3},
        {"unknown_value": -1, "min_frequency": 30},
        {"unknown_value": -1, "categories": [["S", "Q"], ["m", "f"]]},
    ],
    ids=str,
)
def test_ordinal_codes_tell_unknown_from_missing(options):
    encoder = pre.OrdinalEncoder(handle_unknown="use_encoded_value", **options)
    assert_same_values(encoder, X[["port", "sex"]], STRANGE)


@pytest.mark.parametrize(
    ("y", "target_type"),
    [
        (X["fare"], "auto"),
        (X["kids"], "continuous"),
        (Y, "continuous"),
        (X["sex"] + Y.map(str), "auto"),
    ],
    ids=["fractions", "counts", "flags", "classes"],
)
def test_a_target_is_read_alike(y, target_type):
    encoder = pre.TargetEncoder(target_type=target_type, smooth=5.0)
    assert_same_values(encoder, X[["port", "sex"]], STRANGE, y)


NUMBERS = make_column_selector(dtype_include=np.number)
HOT = pre.OneHotEncoder(sparse_output=False)


@pytest.mark.parametrize(
    "estimator",
    [
        columns((HOT, ["sex", "deck"]), (SCALE, ["weight", "age"])),
        columns((SCALE, ["fare", "age"]), (pre.MinMaxScaler(), ["age"]), ("passthrough", ["age"])),
        columns((HOT, ["sex"]), ("drop", ["port", "age"]), remainder="passthrough"),
        columns((HOT, [3, -6]), (SCALE, []), remainder=pre.MaxAbsScaler()),
        columns((SCALE, slice(4, None)), (HOT, slice("sex", "deck"))),
        columns((SCALE, (X.dtypes == "float64").to_numpy()), (HOT, X.columns[[3]])),
        columns((SCALE, NUMBERS), (HOT, make_column_selector("^s", dtype_exclude="number"))),
        columns((PCA(1), FULL), (make_pipeline(SimpleImputer(), PCA(2), SCALE), GAPPY)),
        columns((columns((HOT, ["sex"]), remainder=SCALE), ["age", "sex"]), (SCALE, ["kids"])),
        make_pipeline(columns((HOT, ["sex"]), (SCALE, FULL)), columns((PCA(2), [0, 2, 3]))),
        columns((HOT, ["sex"]), (PCA(1), FULL), verbose_feature_names_out=False),
    ],
    ids=[
        "order",
        "one column thrice",
        "drop and remainder",
        "positions",
        "slices",
        "mask",
        "selectors",
        "two PCAs",
        "nested",
        "in a row",
        "short names",
    ],
)
def test_columns_are_routed_and_named_alike(estimator):
    model = assert_same_values(estimator, X, NEW)
    names = estimator.fit(X).get_feature_names_out()
    assert model.feature_names == [name.replace("_nan", "_missing") for name in names]


def test_a_category_selector_follows_the_tables_dtypes():
    estimator = columns((HOT, make_column_selector(dtype_include="category")))
    assert_same_values(estimator, X.astype({"deck": "category", "sex": "category"}))


def test_a_constant_imputer_passes_over_whole_numbers_beside_text():
    estimator = make_pipeline(SimpleImputer(strategy="constant", fill_value="missing"), HOT)
    assert_same_values(estimator, X[["port", "sex", "deck"]])


def test_short_names_keep_a_large_vocabulary_in_one_block():
    frame = pd.DataFrame({"id": np.arange(30_000).astype(str)})
    estimator = columns((pre.OneHotEncoder(), ["id"]), verbose_feature_names_out=False)
    model = prep.from_sklearn(estimator).fit(frame)
    assert model.feature_names == list(estimator.fit(frame).get_feature_names_out())
    assert len(model.fitted.output.entries) == 1
    assert (model.to_matrix(frame) != estimator.transform(frame)).nnz == 0


def test_the_model_is_an_ordinary_one():
    estimator = columns((SCALE, ["fare"]), (HOT, ["sex"]), verbose_feature_names_out=False)
    pipeline = prep.from_sklearn(estimator, target="kids", keep="deck")
    model = pipeline.fit(X)
    assert (model.passes, list(model.inputs)) == (1, ["fare", "sex"])
    restored = model.inverse_transform(model.transform(X))
    pd.testing.assert_frame_equal(restored, X[["fare", "sex", "deck", "kids"]])
    assert model.drift(X.assign(fare=X["fare"] * 9)).drifted == ["fare"]
    extended = pipeline.fit(X.replace({"sex": {"m": "a"}}), extend=model)
    assert extended.feature_names == ["fare", "sex_f", "sex_m", "sex_a"]


class Custom(pre.StandardScaler):
    pass


@pytest.mark.parametrize(
    ("estimator", "message"),
    [
        (make_pipeline(SCALE, Ridge()), r"'ridge': Ridge is a learner.*\[:-1\]"),
        (columns((KNNImputer(), ["age"])), "'knnimputer': cannot match KNNImputer.*by="),
        (Custom(), "Custom, which is not scikit-learn's own"),
        (pre.StandardScaler, "expected one of scikit-learn's transformers"),
        (pre.RobustScaler(unit_variance=True), "unit_variance=True"),
        (pre.OneHotEncoder(drop=["f"]), r"drop=\['f'\]"),
        (pre.OneHotEncoder(categories=[["a", np.nan]]), "list no missing value"),
        (pre.KBinsDiscretizer(strategy="kmeans"), "strategy='kmeans'"),
        (pre.KBinsDiscretizer(quantile_method="linear"), "quantile_method='linear'"),
        (quantile_bins([2, 3]), "n_bins"),
        (pre.TargetEncoder(cv=KFold()), "cv=KFold"),
        (pre.TargetEncoder(random_state=0), "random_state=0"),
        (pre.TargetEncoder(), "needs target and ids"),
        (pre.FunctionTransformer(np.sqrt), "func=.*Derive"),
        (PCA(svd_solver="randomized"), "svd_solver='randomized'"),
        (selection.SelectKBest(selection.mutual_info_classif), "score_func"),
        (make_pipeline(pre.OneHotEncoder(), pre.QuantileTransformer()), "sparse_output=False"),
        (ColumnTransformer([("a", SCALE, [0])], transformer_weights={"a": 2}), "weights"),
        (ColumnTransformer([("a", SCALE, [0]), ("a_", SCALE, [1])]), "rename .* 'a_'"),
        (columns((SCALE, lambda frame: [0])), "Give a list"),
        (columns((SCALE, make_column_selector(dtype_include="int64"))), "dtype 'int64'"),
    ],
    ids=lambda each: each if isinstance(each, str) else "",
)
def test_what_cannot_match_is_refused_by_name(estimator, message):
    with pytest.raises(prep.PrepError, match=f"^from_sklearn: .*{message}"):
        prep.from_sklearn(estimator)


WIDE = pd.DataFrame(np.random.default_rng(0).random((501, 51))).add_prefix("x")


@pytest.mark.parametrize(
    ("estimator", "frame", "message"),
    [
        (quantile_bins(subsample=299), X[FULL], "random 299 of the 300 rows"),
        (pre.QuantileTransformer(n_quantiles=9, subsample=10), X[FULL], "subsample=None"),
        (PCA(2), WIDE, "svd_solver='full'"),
        (SimpleImputer(strategy="constant"), X[FULL].assign(x=np.nan), "no values in 'x'"),
        (SimpleImputer(), X[FULL].assign(x=np.nan), "no values in 'x'"),
        (SimpleImputer(strategy="constant"), X, "an imputer each"),
        (pre.TargetEncoder(), X[["sex"]], "as multiclass.*target_type='continuous'"),
        (SCALE, X, "'port' is string"),
        (columns((SCALE, ["agee"])), X, "Did you mean 'age'"),
        (columns((SCALE, [7])), X, "no position 7 among 7 features"),
        (columns((SCALE, [True])), X, "a mask of 1"),
        (columns((HOT, make_column_selector(dtype_include="category"))), X, "over 'port', 'sex'"),
        (pre.KBinsDiscretizer(strategy="uniform"), X[["fare"]].astype("float32"), "to double"),
        (
            columns((HOT, make_column_selector(dtype_include="object"))),
            pd.DataFrame({"flag": [True, None, False]}),
            "booleans in 'flag' have missing values",
        ),
        (
            make_pipeline(HOT, columns((SCALE, make_column_selector("_nan$")))),
            X[["port"]],
            "tells 'port_missing' from 'port_nan'",
        ),
        (
            make_pipeline(SimpleImputer(strategy="most_frequent"), columns((SCALE, NUMBERS))),
            X,
            "imputer may change the dtypes",
        ),
    ],
    ids=lambda each: each if isinstance(each, str) else "",
)
def test_a_difference_that_the_data_shows_is_refused_at_fit(estimator, frame, message):
    rows = np.arange(len(frame))
    with pytest.raises(prep.PrepError, match=message):
        prep.from_sklearn(estimator, target="y", ids="id").fit(frame.assign(y=rows % 3, id=rows))


def test_a_translated_model_loads_and_serves_without_scikit_learn(tmp_path):
    prep.from_sklearn(columns((HOT, ["sex"]))).fit(X).save(tmp_path / "model")
    code = f"""
import sys
sys.modules["sklearn"] = None
import prepspark
print(prepspark.load({str(tmp_path / "model")!r}).to_matrix({{"sex": "m"}}, sparse=False))
from prepspark.sklearn import PrepTransformer
"""
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    assert done.stdout == "[[0. 1.]]\n"
    assert "MissingExtraError: PrepTransformer needs scikit-learn. Install" in done.stderr
