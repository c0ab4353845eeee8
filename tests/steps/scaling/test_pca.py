"""PCA equals scikit-learn's, and is one model where rounding could choose among several."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import decomposition

import prepspark as prep
from prepspark import pipeline
from prepspark.expr import linear
from tests.tables import columns, to_spark


def correlated(rows=300, width=6, seed=0):
    rng = np.random.default_rng(seed)
    values = rng.normal(size=(rows, width)) @ rng.normal(size=(width, width)) + 3
    return pd.DataFrame(values).add_prefix("x")


def shuffled(table):
    return table.sample(frac=1, random_state=1)


@pytest.mark.parametrize("whiten", [False, True])
@pytest.mark.parametrize("n_components", [None, 1, 4, 0.5, 0.99])
def test_it_and_its_inverse_equal_scikit_learn(n_components, whiten):
    options, table = {"n_components": n_components, "whiten": whiten}, correlated(width=40)
    model = prep.PCA(**options).fit(table)
    theirs = decomposition.PCA(svd_solver="full", **options).fit(table)
    prepared = model.transform(table)
    assert list(prepared) == list(theirs.get_feature_names_out())
    assert_allclose(prepared, theirs.transform(table), 1e-9, 1e-9)
    restored = model.inverse_transform(prepared)
    assert list(restored) == list(table)
    assert_allclose(restored, theirs.inverse_transform(prepared.to_numpy()), 1e-9, 1e-9)
    assert_allclose(model.steps[0].summary()["loadings"].tolist(), theirs.components_.T, 0, 1e-9)
    assert_allclose(model.steps[0].learned.shared["share"], theirs.explained_variance_ratio_)
    assert model.passes == 1


def test_a_large_offset_or_unequal_scales_lose_no_component():
    table = correlated(width=3)
    offset = table + 1e9
    exact = decomposition.PCA(svd_solver="full").fit_transform(offset - 1e9)
    assert_allclose(prep.PCA().fit_transform(offset), exact, atol=1e-6)
    unequal = table * [1e6, 1, 1e-4]
    theirs = decomposition.PCA(whiten=True, svd_solver="full").fit_transform(unequal)
    assert_allclose(prep.PCA(whiten=True).fit_transform(unequal), theirs, atol=1e-5)


@pytest.mark.parametrize("whiten", [False, True])
def test_components_past_the_rank_are_zero_and_the_same_in_every_fit(whiten):
    table = correlated(width=3).eval("total = x0 + x1").eval("twin = x2").assign(flat=0.1)
    step = prep.PCA(n_components=6, whiten=whiten)
    with pytest.warns(UserWarning, match=r"only 3 directions.*pca3"):
        model, other = step.fit(table), step.fit(shuffled(table))
    prepared, new = model.transform(table), table + np.arange(6)
    theirs = decomposition.PCA(3, whiten=whiten, svd_solver="full").fit_transform(table)
    assert_allclose(prepared, np.pad(theirs, [(0, 0), (0, 3)]), atol=1e-9)
    assert other.fingerprint == model.fingerprint
    assert_allclose(other.transform(new), model.transform(new), atol=1e-9)
    assert_allclose(model.inverse_transform(model.transform(new)), new)


def test_equal_variances_and_equal_loadings_give_one_model():
    table = correlated(width=2)
    for first in (prep.StandardScaler(), prep.PCA(whiten=True)):
        steps = prep.Pipeline([first, prep.PCA()])
        fits = [steps.fit(table.sample(frac=1, random_state=seed)) for seed in range(8)]
        assert len({model.fingerprint for model in fits}) == 1
    assert steps.fit(table * [1, 1.001]).fingerprint != fits[0].fingerprint


def test_fewer_rows_than_columns_and_constant_tables():
    assert prep.PCA().fit(correlated(rows=4)).feature_names == [f"pca{at}" for at in range(4)]
    flat = pd.DataFrame({"a": [2.0], "b": [5.0]})
    assert prep.PCA(n_components=0.9, whiten=True).fit_transform(flat).to_numpy().tolist() == [[0]]


@pytest.mark.parametrize(
    ("step", "table", "message"),
    [
        (prep.PCA(), correlated().mask(lambda df: df > 9), "missing values in 'x.*Imputer"),
        (prep.PCA(), correlated().assign(x1=np.inf), "infinite value.* in 'x1'"),
        (prep.PCA(n_components=7), correlated(), "at most 6 components"),
        (prep.PCA(["x0", "y"]), correlated(), "'y' is no feature"),
        (prep.PCA(), pd.DataFrame(np.ones((2, 2_001))).add_prefix("x"), "limit of 2,000"),
    ],
)
def test_what_it_cannot_fit_is_refused(step, table, message):
    with pytest.raises(prep.PrepError, match=message):
        prep.Pipeline([step], target="y").fit(table.assign(y=1.0))


@pytest.mark.parametrize("value", [0, 1.0, -1, True, "mle", 2.5])
def test_n_components_is_a_count_or_a_share(value):
    assert [prep.PCA(n_components=x).n_components for x in ("3", "0.5")] == [3, 0.5]
    with pytest.raises(prep.PrepError, match="a count, or a share"):
        prep.PCA(n_components=value)


def test_it_shares_the_pass_of_an_imputer_a_scaler_and_an_encoder():
    table = correlated().mask(lambda df: df > 6).assign(city=list("abc") * 100)
    steps = prep.Pipeline([prep.Imputer(), prep.StandardScaler(), prep.OneHotEncoder(), prep.PCA()])
    model, plain = steps.fit(table), pipeline.fit(steps, table, shortcuts=False)
    assert (model.passes, model.fingerprint) == (1, plain.fingerprint)
    assert_allclose(model.transform(table), plain.transform(table), atol=1e-9)
    assert model.lineage().loc["pca1", "source"] == "x0, x1, x2, x3, x4, x5"


def test_the_inverse_goes_on_through_earlier_steps_and_past_a_taken_name():
    table = correlated(width=2).assign(city=list("abc") * 100, pca0="kept")
    everything = prep.numeric() | prep.matches("^city_")
    steps = [prep.StandardScaler(), prep.OneHotEncoder(), prep.PCA(everything)]
    model = prep.Pipeline(steps, keep="pca0").fit(table)
    restored = model.inverse_transform(model.transform(table))
    pd.testing.assert_frame_equal(restored, table, check_dtype=False)
    with pytest.raises(prep.PrepError, match="Nothing to invert"):
        model.inverse_transform(model.transform(table).drop(columns="pca1"))


def test_a_refit_that_extends_a_model_keeps_its_components():
    steps, table = prep.Pipeline([prep.PCA(n_components=2)]), correlated()
    old = steps.fit(table)
    new = steps.fit(correlated(seed=1), extend=old)
    assert_array_equal(new.transform(table), old.transform(table))


@pytest.mark.parametrize("n_components", [1, 70])
def test_a_wide_map_gives_the_same_bits_on_every_engine(spark, monkeypatch, n_components):
    table = correlated(rows=300, width=70)
    model = prep.PCA(n_components=n_components).fit(table)
    table.iloc[0, 0], table.iloc[1, 5] = np.nan, np.inf
    prepared, few = model.transform(table), table[:6]
    assert prepared[:2].isna().all(axis=None)
    assert_array_equal(model.transform(table[2:3]), prepared[2:3])
    rows = pd.DataFrame(map(model.transform_row, few.to_dict("records")))
    assert columns(rows) == columns(prepared[:6])
    assert columns(model.transform(to_spark(spark, few.to_dict("list")))) == columns(rows)
    monkeypatch.setattr(linear, "_einsum_adds_in_order", lambda: False)
    assert_array_equal(model.transform(table), prepared)
