"""SelectKBest gives scikit-learn's scores, in one pass where it can."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from sklearn import feature_selection as sk
from sklearn.metrics import mutual_info_score

import prepspark as prep
from prepspark import pipeline
from prepspark.fitting.rules import crosstabs
from prepspark.stats import scan

pytestmark = pytest.mark.filterwarnings("ignore:Features .* are constant", "ignore:invalid value")

ROWS = 600
rng = np.random.default_rng(2)
SIGNAL = rng.gamma(2, 1, ROWS)
NUMBERS = pd.DataFrame(
    {
        "strong": SIGNAL + rng.random(ROWS),
        "flat": 4.0,
        "counts": rng.poisson(SIGNAL / 4),
        "zeros": 0.0,
        "skewed": rng.lognormal(0, 4, ROWS),
        "noise": rng.random(ROWS),
    }
)
TARGETS = {
    "real": SIGNAL,
    "two numbers": (SIGNAL > 2) * 5,
    "boolean": SIGNAL > 2,
    "text": np.array(["low", "mid", "high"])[np.digitize(SIGNAL, [1, 3])],
    "codes": np.digitize(SIGNAL, [1, 2, 3]),
}
MIXED = NUMBERS.assign(
    gappy=(SIGNAL + rng.normal(size=ROWS) + 9) * np.where(rng.random(ROWS) < 0.2, np.nan, 1),
    city=pd.Series(rng.poisson(SIGNAL).clip(0, 6)).map("c{}".format).mask(rng.random(ROWS) < 0.1),
)


@pytest.fixture(autouse=True)
def small_chunks(monkeypatch):
    monkeypatch.setattr(scan, "rows_per_chunk", lambda *_: 250)


def fitted(table, target, *before, **options):
    steps = [*before, prep.SelectKBest(**options)]
    return prep.Pipeline(steps, target="y").fit(table.assign(y=target))


def scores(model):
    return model.steps[-1].summary()["score"]


@pytest.mark.parametrize(
    ("score", "target", "oracle"),
    [
        (None, "real", sk.f_regression),
        (None, "codes", sk.f_regression),
        (None, "two numbers", sk.f_classif),
        (None, "boolean", sk.f_classif),
        (None, "text", sk.f_classif),
        ("f_classif", "codes", sk.f_classif),
        ("chi2", "text", sk.chi2),
        ("chi2", "codes", sk.chi2),
    ],
)
def test_scores_and_choice_equal_scikit_learn_in_one_pass(score, target, oracle):
    model = fitted(NUMBERS, TARGETS[target], k=3, score=score)
    theirs = sk.SelectKBest(oracle, k=3).fit(NUMBERS, TARGETS[target])
    assert_allclose(scores(model).fillna(0), np.nan_to_num(theirs.scores_), 1e-9, 1e-12)
    assert model.feature_names == list(theirs.get_feature_names_out())
    assert model.passes == 1


@pytest.mark.parametrize(
    ("score", "target", "oracle"),
    [(None, "real", sk.f_regression), (None, "text", sk.f_classif), ("chi2", "text", sk.chi2)],
)
def test_it_shares_the_pass_of_an_imputer_a_scaler_and_an_encoder(score, target, oracle):
    before = [prep.Imputer(), prep.MinMaxScaler(), prep.OneHotEncoder(max_categories=5)]
    before.insert(0, prep.VarianceThreshold())
    model = fitted(MIXED, TARGETS[target], *before, k=4, score=score)
    encoded = prep.Pipeline(before).fit_transform(MIXED)
    assert_allclose(scores(model), oracle(encoded.astype(float), TARGETS[target])[0], 1e-9)
    assert model.passes == 1
    steps = prep.Pipeline([step.step for step in model.steps], target="y")
    shuffled = MIXED.assign(y=TARGETS[target]).sample(frac=1, random_state=0)
    assert pipeline.fit(steps, shuffled, shortcuts=False).fingerprint == model.fingerprint


def test_a_column_of_many_values_before_its_encoder_costs_a_second_pass(monkeypatch):
    arguments = (MIXED[["city"]], TARGETS["text"], prep.OneHotEncoder(max_categories=3))
    expected = scores(fitted(*arguments))
    monkeypatch.setattr(crosstabs, "_MOST_RAW_CELLS", 5)
    model = fitted(*arguments)
    assert model.passes == 2
    assert_allclose(scores(model), expected)


@pytest.mark.parametrize(
    ("score", "target", "oracle"),
    [(None, "real", sk.f_regression), (None, "text", sk.f_classif), ("chi2", "codes", sk.chi2)],
)
def test_a_feature_is_judged_on_the_rows_that_have_it_and_a_target(score, target, oracle):
    y = pd.Series(TARGETS[target]).mask(np.arange(ROWS) % 7 == 0)
    table = MIXED[["gappy", "city"]].assign(empty=np.nan)
    found = scores(fitted(table, y, prep.OneHotEncoder(), score=score))
    encoded = prep.OneHotEncoder().fit_transform(table)
    for name in ("gappy", "city_c1"):
        rows = encoded[name].notna() & y.notna()
        expected = oracle(encoded.loc[rows, [name]].astype(float), y[rows])[0]
        assert_allclose(found[name], expected, 1e-9)
    assert np.isnan(found["empty"])


@pytest.mark.parametrize("target", ["real", "text"])
def test_a_large_offset_changes_no_score(target):
    shifted = NUMBERS + 1e9
    found, exact = (scores(fitted(x, TARGETS[target])) for x in (shifted, shifted - 1e9))
    assert_allclose(found, exact, 1e-9)


@pytest.mark.parametrize("target", ["real", "boolean"])
def test_a_copy_of_the_target_is_best_and_of_equals_the_later_is_kept(target):
    y = TARGETS[target]
    table = pd.DataFrame({"copy": y * 0.1, "first": NUMBERS["strong"], "later": NUMBERS["strong"]})
    model = fitted(table, y, k=2)
    assert (model.feature_names, scores(model)["copy"]) == (["copy", "later"], np.inf)
    assert fitted(table, y, k=9).feature_names == list(table)


@pytest.mark.filterwarnings("ignore:KBinsDiscretizer")
@pytest.mark.parametrize("target", ["real", "text"])
def test_mutual_information_bins_numbers_and_takes_strings_and_missing_values(target):
    table = MIXED.assign(y=TARGETS[target], flag=SIGNAL > 1)
    model = fitted(table, table["y"], score="mutual_info")
    many = [name for name in table if table[name].nunique() > 20]
    binned = prep.KBinsDiscretizer(many, n_bins=20).fit_transform(table)
    binned = binned.astype("string").fillna("missing")
    expected = binned.drop(columns="y").apply(mutual_info_score, args=(binned["y"],))
    assert list(scores(model).index) == list(expected.index)
    assert_allclose(scores(model), expected, 1e-9, 1e-12)
    assert model.passes <= 3


@pytest.mark.parametrize(
    ("table", "target", "options", "message"),
    [
        (NUMBERS - 1, "text", {"score": "chi2"}, "chi2 is for counts.*'strong'.*negative"),
        (NUMBERS, "text", {"score": "f_regression"}, "more than two classes.*f_classif"),
        (NUMBERS.assign(noise=np.inf), "text", {}, "infinite value.* in 'noise'"),
        (NUMBERS.assign(noise=np.inf), "real", {}, "infinite value.* in 'noise'"),
        (MIXED, "real", {"columns": "city"}, "'city' is string"),
    ],
)
def test_what_it_cannot_score_is_refused(table, target, options, message):
    with pytest.raises(prep.PrepError, match=message):
        fitted(table, TARGETS[target], **options)


@pytest.mark.parametrize("score", [None, "f_classif", "chi2", "mutual_info"])
@pytest.mark.parametrize(("target", "message"), [(1.0, "only one value"), (np.nan, "no values")])
def test_a_target_that_tells_nothing_is_refused(score, target, message):
    with pytest.raises(prep.PrepError, match=message):
        fitted(MIXED, target, prep.OneHotEncoder(), score=score)


def test_a_target_of_too_many_classes_is_refused():
    table = pd.DataFrame({"x": np.arange(1_500.0)})
    with pytest.raises(prep.PrepError, match=r"more than 1,000 values.*f_regression"):
        fitted(table, table["x"], prep.StandardScaler(), score="f_classif")
