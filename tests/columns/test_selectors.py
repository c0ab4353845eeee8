"""Which columns a step gets."""

import pytest

import prepspark as prep
from tests.every_role import TABLE, fit


@pytest.mark.parametrize(
    ("selector", "picked"),
    [
        (prep.numeric(), ["a", "zip"]),
        (prep.categorical(), ["s", "b"]),
        (prep.numeric() - ["zip"], ["a"]),
        (prep.matches("^[aiys]"), ["a", "s"]),
        (prep.matches("z|s") & prep.numeric() | "b", ["zip", "b"]),
        ("y", ["y"]),
    ],
    ids=repr,
)
def test_selectors_pass_over_the_roles(selector, picked):
    assert fit(prep.DropMissing(selector)).steps[0].columns == picked


@pytest.mark.filterwarnings("ignore:KBinsDiscretizer")
def test_numeric_skips_codes():
    steps = [prep.Imputer(add_indicator=True), prep.KBinsDiscretizer("zip"), prep.LabelEncoder("b")]
    model = fit(*steps, prep.OneHotEncoder(), prep.StandardScaler(), prep.VarianceThreshold())
    assert model.steps[4].columns == ["a"]
    assert model.steps[5].columns == ["a", "a_missing", "zip", "s_x", "s_y", "b"]


def test_a_selector_that_matches_nothing_does_nothing():
    model = fit(prep.StandardScaler(prep.matches("none")))
    assert model.transform(TABLE) == TABLE
    assert model.passes == 0
    assert "matched no column" in model.explain()


@pytest.mark.parametrize(
    ("steps", "message"),
    [
        ([prep.StandardScaler("zipp")], "StandardScaler: no column 'zipp'.*Did you mean 'zip'"),
        ([prep.StandardScaler(["s", "a"])], "wrong type: 's' is string"),
        ([prep.Drop("a"), prep.Imputer("a")], "dropped by Drop"),
        ([prep.Imputer(by="y")], "`by` names the target"),
        ([prep.OneHotEncoder("s", categories=["x"])], "'y', which `categories` does not list"),
    ],
)
def test_a_wrong_column_is_named(steps, message):
    with pytest.raises(prep.PrepError, match=message):
        fit(*steps)
