"""The options that steps gained after their release, used without `from_sklearn`."""

import dataclasses
import json

import pandas as pd
import pytest

import prepspark as prep
from prepspark.extend import check_step
from prepspark.model import from_files
from prepspark.model.fingerprint import fingerprint_of
from prepspark.options import boolean
from prepspark.steps.base import later_option
from tests.conftest import ROOT
from tests.contract_cases import CITY, FLAG, ROLES, TABLE, TWIN, N, X
from tests.tables import columns

# The options that count in a fingerprint even at their defaults. Only a new step may add to these.
ALWAYS_COUNTED = {
    "CleanText": "lower",
    "DateParts": "parts cyclical",
    "Derive": "formulas",
    "DropCorrelated": "threshold",
    "HashEncoder": "n_buckets",
    "Imputer": "strategy add_indicator",
    "KBinsDiscretizer": "n_bins strategy",
    "LabelEncoder": "handle_unknown order",
    "MinMaxScaler": "feature_range clip",
    "Normalizer": "norm",
    "OneHotEncoder": "handle_unknown",
    "OutlierFilter": "method action",
    "PCA": "whiten",
    "PowerTransformer": "method standardize",
    "QuantileTransformer": "n_quantiles output_distribution",
    "RobustScaler": "quantile_range with_centering with_scaling",
    "SelectKBest": "k",
    "StandardScaler": "with_mean with_std ddof",
    "TargetEncoder": "smooth cv",
    "VarianceThreshold": "threshold",
}


@pytest.mark.parametrize("name", prep.steps.__all__)
def test_a_new_option_is_declared_with_later_option(name):
    fields = dataclasses.fields(getattr(prep, name))
    counted = [f.name for f in fields if f.default is not None and "is_later" not in f.metadata]
    assert counted == ALWAYS_COUNTED.get(name, "").split()


@pytest.mark.parametrize("folder", ["version_0_2", "format_3"])
def test_todays_steps_hash_as_they_did_before_they_gained_options(folder):
    saved = prep.load(ROOT / "tests" / "data" / folder / "every_step")
    assert fingerprint_of(saved.fitted) == saved.fingerprint


def test_a_later_option_counts_and_is_saved_only_if_it_is_set():
    def fitted(*fields, **options):
        cls = dataclasses.make_dataclass("Scaler", fields, bases=(prep.MaxAbsScaler,), frozen=True)
        cls.__module__ = __name__
        return prep.extend.register("tests.growing")(cls)(X, **options).fit(TABLE)

    gained = ("is_loud", bool, later_option(False, boolean))
    before, unset, changed = fitted(), fitted(gained), fitted(gained, is_loud=True)
    assert before.fingerprint == unset.fingerprint != changed.fingerprint
    assert json.loads(before.to_files()["model.json"]) == json.loads(unset.to_files()["model.json"])
    assert from_files(changed.to_files()).steps[0].step.is_loud


@pytest.mark.parametrize(
    "step",
    [
        prep.Imputer([X, N], add_indicator=True, indicators_last=True, suffix="_filled"),
        prep.Imputer([CITY, TWIN], strategy="constant", fill_text_only=True),
        prep.KBinsDiscretizer([X, N], one_hot=True, min_width=0.5, suffix="_bin"),
        prep.LabelEncoder(handle_unknown="ignore", unknown_value=-1, encoded_missing_value=-2),
        prep.OneHotEncoder(handle_missing="category", min_frequency=20),
        prep.OneHotEncoder(FLAG, handle_unknown="infrequent", keep_empty_pool=False),
        prep.PCA(TWIN, prefix="twin_"),
        prep.SelectKBest(percentile=50),
    ],
    ids=repr,
)
def test_a_step_keeps_the_contract_with_them(step):
    check_step(step, TABLE, **ROLES)


def test_indicators_come_after_the_last_feature_whether_or_not_the_target_is_filled():
    frame = pd.DataFrame({"a": [1, None], "b": [None, 2], "other": [3, 4], "y": [0, None]})
    step = prep.Imputer(["a", "b", "y"], add_indicator=True, indicators_last=True)
    model = prep.Pipeline([step], target="y").fit(frame)
    for training in (False, True):
        names = list(model.transform(frame, training))
        assert names == ["a", "b", "a_missing", "b_missing", "other", "y"]


def test_one_hot_bins_give_zeros_for_a_missing_value():
    step = prep.KBinsDiscretizer(edges=[0, 1, 2], one_hot=True)
    prepared = step.fit_transform(pd.DataFrame({"x": [0.5, 1.5, None]}))
    assert columns(prepared) == {"x_0": [1, 0, 0], "x_1": [0, 1, 0]}


def test_a_diff_shows_the_default_of_a_later_option():
    old, new = (prep.Imputer(X, indicators_last=each).fit(TABLE) for each in (False, True))
    assert old.diff(new).to_numpy().tolist() == [
        ["Imputer", "", "option indicators_last", False, True]
    ]


def test_k_and_percentile_do_not_go_together():
    with pytest.raises(prep.PrepError, match="SelectKBest: give k or percentile"):
        prep.SelectKBest(k=3, percentile=50)
