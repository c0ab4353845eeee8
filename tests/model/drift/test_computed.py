"""Drift in a raw column that reaches the features through cleaning or a formula."""

import re
from dataclasses import dataclass

import numpy as np
import pandas as pd
import pytest

import prepspark as prep
from prepspark.extend import Step
from prepspark.steps.learned import as_python

CITIES = pd.DataFrame(
    {"city": [" Oslo", "OSLO", "Bergen", None] * 250, "day": np.arange(1_000) // 100}
)


@pytest.mark.parametrize("by", [None, "day"])
def test_a_cleaned_column_is_judged_as_its_encoder_sees_it(by):
    steps = [prep.CleanText(), prep.Imputer(strategy="most_frequent"), prep.OneHotEncoder()]
    model = prep.Pipeline(steps, keep="day").fit(CITIES, drift_by=by)
    respelled = model.drift(CITIES.assign(city=CITIES.city.str.title()))
    assert respelled.details("city").expected.to_dict() == {
        "oslo": 0.5,
        "bergen": 0.25,
        "(missing)": 0.25,
    }
    assert respelled.summary().psi["city"] == 0
    renamed = repr(model.drift(CITIES.replace({"Bergen": "BJORGVIN"})))
    assert re.search("'city' no longer has 'bergen'.*: 'bjorgvin' 25%", renamed)


def test_an_unknown_result_of_a_formula_counts_for_each_of_its_sources():
    train = pd.DataFrame({"a": ["p", "q"] * 100, "b": ["p", "q"] * 100})
    steps = [prep.Derive({"route": "concat(a, b)"}), prep.LabelEncoder()]
    drift = prep.Pipeline(steps).fit(train).drift(train.assign(b=["q", "p"] * 100))
    assert drift.summary().unknown_share.to_dict() == {"a": 1, "b": 1}
    assert "'a' gives 'route' an unknown category in 100% of the rows" in repr(drift)


def test_a_timestamp_that_goes_missing_is_seen_through_its_parts():
    train = pd.DataFrame({"at": pd.date_range("2026-01-01", periods=500, freq="7min")})
    model = prep.Pipeline([prep.DateParts(parts=["hour"]), prep.MinMaxScaler()]).fit(train)
    assert model.drift(train + pd.Timedelta(days=90)).drifted == []
    assert model.drift(train.mask(train.index.to_series() < 200, axis=0)).drifted == ["at"]


STAFF = pd.DataFrame(
    {
        "E-mail": [f"secret{at % 9}@{'ab'[at % 2]}.test" for at in range(900)],
        "Pay": [76_543.0, 87_654.0, 98_765.0] * 300,
        "hours": [30, 35, 40, 45] * 225,
    }
)
RATE = prep.Derive({"rate": "Pay / hours", "host": "split_part(`E-mail`, '@', 2)"})


@dataclass(frozen=True, repr=False)
class OwnNames(prep.CleanNames):
    pass


@dataclass(frozen=True, repr=False)
class Shout(Step):
    """Renames each number, as a user might."""

    def outputs(self, field, values):
        return [self.output(field, field.expr, field.name.upper())]


@pytest.mark.parametrize(
    "hiding",
    [
        [prep.Drop(["E-mail", "Pay"]), prep.OneHotEncoder()],
        [prep.LabelEncoder("host"), prep.Select(["rate", "host"])],
        [prep.CleanNames(), prep.Drop(["e_mail", "pay"]), prep.FrequencyEncoder()],
        [OwnNames(), prep.Drop(["e_mail", "pay"]), prep.FrequencyEncoder()],
        [Shout(), prep.CleanNames(), prep.Imputer("pay"), prep.Drop(["e_mail", "pay"])],
        [prep.HashEncoder(["E-mail", "Pay"]), prep.LabelEncoder("host")],
    ],
    ids=["dropped", "not selected", "renamed", "by a subclass", "by an own step", "hashed"],
)
def test_a_column_that_only_a_formula_read_is_checked_and_never_shown(hiding):
    model = prep.Pipeline([RATE, *hiding]).fit(STAFF)
    assert (model.passes, model.drift(STAFF).drifted) == (1, [])
    drift = model.drift(STAFF.assign(**{"Pay": STAFF.Pay * 1.6, "E-mail": "x@secret.test"}))
    assert sorted(drift.drifted) == ["E-mail", "Pay"]
    held = [as_python(x) for each in model.fitted.baseline.values() for x in vars(each).values()]
    shown = [repr(drift), drift.to_html(), *(drift.details(x).index for x in ("E-mail", "Pay"))]
    assert not re.search("secret|76,?543|87,?654|98,?765|122,?46|140,?24", str([held, shown]))


def test_dropping_a_copy_or_a_formulas_result_hides_nothing_of_the_column_that_stays():
    steps = [RATE, prep.CleanNames(), prep.MinMaxScaler("pay", suffix="_unit")]
    model = prep.Pipeline([*steps, prep.Drop(["pay_unit", "rate"])]).fit(STAFF)
    assert model.fitted.baseline["Pay"].median == STAFF.Pay.median()


def test_a_value_that_a_formula_replaced_is_not_kept():
    steps = [prep.Derive({"E-mail": "split_part(`E-mail`, '@', 2)"}), prep.OneHotEncoder()]
    model = prep.Pipeline(steps).fit(STAFF)
    assert model.fitted.baseline["E-mail"].values.to_pylist() == ["a.test", "b.test"]


def test_a_formulas_result_that_is_dropped_is_not_shown():
    steps = [prep.Derive({"name": "upper(city)"}), prep.LabelEncoder("name"), prep.Drop("name")]
    model = prep.Pipeline(steps).fit(CITIES)
    assert not re.search("OSLO|TROMSO", model.drift(CITIES.fillna("tromso")).to_html())


def test_text_that_is_filled_by_group_has_a_baseline():
    steps = [prep.Imputer("city", strategy="most_frequent", by="day"), prep.OneHotEncoder()]
    model = prep.Pipeline(steps, keep="day").fit(CITIES)
    assert model.drift(CITIES).drifted == []
    assert model.drift(CITIES.replace({"Bergen": "Bonn"})).drifted == ["city"]
