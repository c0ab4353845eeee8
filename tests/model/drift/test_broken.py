"""Broken data is refused by a rule of its own, however far the seasons move a column."""

import re

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

import prepspark as prep
from prepspark.model.drift.column_baselines import HashedBaseline
from tests.conftest import ROOT

SCALE = prep.Pipeline([prep.StandardScaler()], keep="day")


def temperatures(seed, per_day=24):
    """A year, in which one day fills about one decile."""
    random, day = np.random.default_rng(seed), np.repeat(np.arange(366), per_day)
    season = 15 - 12 * np.cos(2 * np.pi * day / 366) + random.normal(0, 2, 366)[day]
    return pd.DataFrame({"day": day, "x": season + random.normal(0, 1, len(day))})


def rules(model, values, **limits):
    summary = model.drift(pd.DataFrame({"x": values}), **limits).summary()
    return set(filter(None, summary.rules["x"].split(", ")))


def every(step, values, fault):
    return np.where(np.arange(len(values)) % step == 0, fault, values)


@pytest.fixture(scope="module")
def by_day():
    return SCALE.fit(temperatures(0), drift_by="day")


@pytest.fixture(scope="module")
def days():
    return [rows.x.to_numpy() for _, rows in temperatures(1).groupby("day")][::6]


@pytest.mark.parametrize("by", [None, "day"])
@pytest.mark.parametrize(
    ("fault", "side"), [(-999, "below 60"), (np.inf, "above 1"), (-np.inf, "below 60")]
)
def test_a_fifth_of_a_batch_far_outside_the_range_is_drift(by, fault, side):
    x = np.random.default_rng(0).uniform(80, 120, 6_000)
    model = SCALE.fit(pd.DataFrame({"x": x[:5_000], "day": np.arange(5_000) // 500}), drift_by=by)
    assert rules(model, x[5_000:]) == set()
    assert rules(model, every(100, x[5_000:], fault)) == set()
    drift = model.drift(pd.DataFrame({"x": every(5, x[5_000:], fault)}))
    told = f"is far outside its training range in 20% of its values (limit 2.0%): {side}"
    assert told in repr(drift)
    assert told in drift.to_html()
    assert '<span class="tag">out of range</span>' in drift.to_html()


def test_the_days_of_another_year_pass(by_day, days):
    assert [rules(by_day, day) for day in days] == [set()] * len(days)


@pytest.mark.parametrize(
    ("spoil", "rule", "told"),
    [
        (lambda x: x * 0 - 999, "out of range", "far outside its training range in 100%"),
        (lambda x: x * 41, "out of range", "far outside its training range"),
        (lambda x: every(2, x, np.nan), "missing values", "is 50% missing; it was 0% (limit"),
        (lambda x: x * 0 + 12.5, "stuck", "is stuck on one value, 12.5, in 24 rows"),
        (lambda x: x / 41, "stuck", "is almost stuck, or in a larger unit"),
    ],
    ids=["sentinel", "smaller unit", "half missing", "stuck", "larger unit"],
)
def test_a_broken_day_is_refused_in_any_season(by_day, days, spoil, rule, told):
    assert all(rule in rules(by_day, spoil(day)) for day in days[::3])
    assert told in repr(by_day.drift(pd.DataFrame({"x": spoil(days[30])})))


def test_a_limit_on_the_index_does_not_let_broken_data_in(by_day, days):
    broken = every(2, days[0] * 0 - 999, np.nan)
    all_three = {"out of range", "missing values", "stuck"}
    plain = SCALE.fit(temperatures(0))
    assert rules(plain, days[0], max_psi=99) == set()
    assert rules(plain, broken, max_psi=99) == all_three
    assert rules(by_day, broken, limits={"x": 99}) == all_three
    # Without `by`, a column's own limit is the way to say that it is often patchy or constant.
    assert rules(plain, broken, limits={"x": 99}) == {"out of range"}


@pytest.mark.parametrize("fault", [-999, np.inf, np.nan])
def test_a_broken_training_day_does_not_excuse_the_next(fault, days):
    train = temperatures(0)
    train.loc[train.day == 100, "x"] = fault
    model = prep.Pipeline([], keep="day").fit(train, drift_by="day")
    assert rules(model, days[9]) == set()
    assert rules(model, every(3, days[9], fault)) & {"out of range", "missing values"}


def test_an_amount_that_turns_negative_is_out_of_range_and_a_temperature_is_not():
    random = np.random.default_rng(0)
    prices, summer = random.lognormal(9, 1, 2_000), random.uniform(1, 30, 2_000)
    model = prep.StandardScaler().fit(pd.DataFrame({"x": prices}))
    assert rules(model, every(10, prices, -1)) == {"out of range"}
    model = prep.StandardScaler().fit(pd.DataFrame({"x": summer}))
    assert rules(model, every(10, summer, -1)) == set()


@pytest.mark.parametrize("trained", [5, 50, 5_000])
def test_a_long_tail_is_seldom_out_of_range(trained):
    random, refused = np.random.default_rng(0), 0
    for size in [3, 30, 300] * 10:
        model = prep.StandardScaler().fit(pd.DataFrame({"x": random.lognormal(0, 2, trained)}))
        refused += "out of range" in rules(model, random.lognormal(0, 2, size))
    assert refused <= 2


def test_a_column_may_be_stuck_where_training_batches_were():
    random, day = np.random.default_rng(0), np.repeat(np.arange(120), 24)
    rain = np.where((day % 3 == 0), random.exponential(1, len(day)), 0)
    train = pd.DataFrame({"day": day, "rain": rain, "month": day // 30, "year": 2026})
    model = SCALE.fit(train, drift_by="day")
    dry = train[day == 1]
    assert model.drift(dry).drifted == []
    assert "stuck" not in repr(model.drift(dry.assign(month=4, year=2027)))
    assert model.drift(dry.assign(rain=0.7)).summary().rules.tolist() == ["stuck", "", ""]


@pytest.mark.parametrize("by", [None, "day"])
@pytest.mark.parametrize("step", [prep.LabelEncoder(), prep.HashEncoder()], ids=repr)
def test_a_category_that_is_stuck_on_a_rare_value_is_refused(by, step):
    rows = np.arange(20_000)
    train = pd.DataFrame({"day": rows // 2_000, "x": (rows % 2_000).astype(str)})
    model = prep.Pipeline([step, prep.MaxAbsScaler("x")], keep="day").fit(train, drift_by=by)
    drift = model.drift(pd.DataFrame({"x": ["777"] * 100}))
    assert "'x' is stuck on one value in 100 rows." in repr(drift)
    assert rules(model, ["777"]) == set()


def test_a_rare_flag_that_rests_is_not_stuck():
    model = prep.StandardScaler().fit(
        pd.DataFrame({"x": [1] + [0] * 49}).sample(5_000, replace=True, random_state=0)
    )
    assert rules(model, [0] * 2_000) == set()


def test_missing_values_are_judged_against_the_training_batches():
    random, day = np.random.default_rng(0), np.repeat(np.arange(70), 600)
    x = random.normal(size=len(day))
    x[(day % 7 == 0) & (np.arange(len(day)) % 3 == 0)] = np.nan
    model = SCALE.fit(pd.DataFrame({"day": day, "x": x}), drift_by="day")
    assert rules(model, every(3, x[day == 1], np.nan)) == set()
    assert "missing values" in rules(model, every(2, x[day == 0], np.nan))


def test_a_private_columns_range_names_no_value():
    day = np.repeat(np.arange(30), 50)
    train = pd.DataFrame({"day": day, "pay": 76_543.0 + 1_111 * (np.arange(len(day)) % 50)})
    steps = prep.Pipeline([prep.Derive({"x": "pay > 0"}), prep.Drop("pay")], keep="day")
    model = steps.fit(train, drift_by="day")
    for spoiled in (train.pay * 12, 87_654.0, 87_654 + train.pay / 1e6):
        drift = model.drift(train.assign(pay=spoiled))
        assert re.search("out of range|stuck", drift.summary().rules["pay"])
        assert not re.search(r"\d\d,?\d{3}", repr(drift) + str(drift.details("pay").index))
    # Any table whose values lie between the same points of the grid gives the same figures.
    other = steps.fit(train.assign(pay=train.pay * 1.001 + 3), drift_by="day")
    ours, theirs = (each.fitted.baseline["pay"] for each in (model, other))
    assert ours.bounds and ours.least_span
    assert (ours.bounds, ours.least_span) == (theirs.bounds, theirs.least_span)
    hashed = prep.Pipeline([prep.HashEncoder("pay")], keep="day").fit(train, drift_by="day")
    assert isinstance(hashed.fitted.baseline["pay"], HashedBaseline)


def test_a_model_that_is_too_old_for_a_rule_skips_it():
    folder = ROOT / "tests" / "data" / "version_0_2"
    batch = pd.read_parquet(folder / "input.parquet").assign(a=[-999, None] * 30)
    assert prep.load(folder / "from_sklearn").drift(batch).summary().rules["a"] == "distribution"


def test_by_learns_from_weeks_of_daily_rows():
    train, later = (temperatures(seed, 1).eval("day = day // 7") for seed in (0, 1))
    weeks = [rows.x.to_numpy() for _, rows in later.groupby("day") if len(rows) == 7]
    plain, model = SCALE.fit(train), SCALE.fit(train, drift_by="day")
    assert sum(bool(rules(plain, week)) for week in weeks) > 5
    assert not any(rules(model, week) for week in weeks)
    assert all("out of range" in rules(model, every(7, week, -999)) for week in weeks[::5])


@pytest.mark.parametrize("day", [0, range(100)], ids=["one batch", "one row each"])
def test_by_says_when_it_can_learn_nothing(day):
    train = pd.DataFrame({"x": np.arange(100.0), "day": day})
    with pytest.warns(UserWarning, match="learns nothing from `by`: 'day' makes only one") as told:
        model = SCALE.fit(train, drift_by="day")
    assert told[0].filename == __file__
    assert model.drift(train).summary().equals(SCALE.fit(train).drift(train).summary())


@pytest.mark.parametrize("by", [None, "day"])
@pytest.mark.parametrize("second_visit", [0, 1], ids=["on the same day", "on the next day"])
def test_users_who_are_barely_common_enough_are_as_new_as_usual(by, second_visit):
    def visits(days):
        rows = [(day, f"once {day} {at}") for day in days for at in range(10)]
        rows += [
            (d, f"{d - ago} {at}") for d in days for ago in (0, second_visit) for at in range(20)
        ]
        return pd.DataFrame(rows, columns=["day", "x"])

    encoder = prep.LabelEncoder(min_frequency=2, handle_unknown="infrequent")
    model = prep.Pipeline([encoder], keep="day").fit(visits(range(30)), drift_by=by)
    assert model.drift(visits([30])).drifted == []


@pytest.mark.parametrize("by", [None, "day"])
@pytest.mark.parametrize("values", [["a", "b", "c"], [1.5, 2.5, 3.5]])
def test_categories_that_a_list_leaves_out_are_as_unknown_as_in_training(by, values):
    train = pd.DataFrame({"day": np.arange(3_000) // 300, "x": values * 1_000})
    encoder = prep.OneHotEncoder("x", categories=values[:2], handle_unknown="ignore")
    model = prep.Pipeline([encoder], keep="day").fit(train, drift_by=by)
    assert rules(model, values * 100) == set()
    assert "unknown categories" in rules(model, [*values, values[2]] * 100)


@pytest.mark.parametrize("dtype", ["timestamp[us]", "date32", "string", "bool", "decimal"])
def test_a_column_of_any_type_can_be_stuck(dtype):
    rows = np.arange(600)
    x = pa.array(rows % 7, "int32", mask=rows < 12)
    through = {"timestamp[us]": "int64"}.get(dtype, "int32")
    x = x.cast(through).cast(pa.decimal128(12, 0) if dtype == "decimal" else dtype)
    steps = prep.Pipeline([prep.HashEncoder("x")] if dtype == "decimal" else [], keep="day")
    model = steps.fit(pa.table({"day": rows // 60, "x": x}), drift_by="day")
    assert model.drift(pa.table({"x": x[60:160]})).drifted == []
    assert "stuck" in model.drift(pa.table({"x": x.take([99] * 100)})).summary().rules["x"]
    assert "missing values" in model.drift(pa.table({"x": x.take([0] * 100)})).summary().rules["x"]


@pytest.mark.parametrize("as_dictionary", [False, True])
def test_one_other_value_in_any_row_is_enough_not_to_be_stuck(as_dictionary):
    model = prep.LabelEncoder().fit(pd.DataFrame({"x": list("abcde") * 100}))
    for other in ("a", "b"):
        x = pa.array(["a"] * 77 + [other, None] + ["a"] * 50)
        drift = model.drift(pa.table({"x": x.dictionary_encode() if as_dictionary else x}))
        assert ("stuck" in drift.summary().rules["x"]) == (other == "a")
