"""What the drift check sees, and what its baseline may hold."""

import json
import pickle
import re

import numpy as np
import pyarrow as pa
import pytest

import prepspark as prep
from prepspark import pipeline
from prepspark.stats.batches import MOST_BATCHES
from prepspark.steps.learned import as_python
from tests.conftest import ROOT
from tests.contract_cases import CASES, ROLES

LIMIT = 0.25


def fit(steps, table):
    return pipeline.fit(prep.Pipeline(steps), pa.table(table), "always")


def psi(model, values):
    return model.drift(pa.table({"x": values})).summary().psi["x"]


@pytest.mark.parametrize("repeats", [1, 3_000])
@pytest.mark.parametrize(
    ("before", "after"),
    [
        ([1] * 95 + [0] * 5, [0] * 100),
        ([0] * 95 + [1] * 5, [1] * 100),
        ([0] * 60 + list(range(1, 41)), [-999] * 60 + list(range(1, 41))),
        ([1] * 95 + [0] * 5, [1] * 95 + [-999] * 5),
        ([5] * 100, [-300] * 100),
        ([np.inf] * 50 + [0] * 50, [0] * 100),
    ],
    ids=["flag off", "flag on", "zeros", "few zeros", "constant", "infinite"],
)
def test_a_tied_value_that_changes_is_drift(before, after, repeats):
    model = fit([], {"x": np.tile(before, repeats)})
    assert psi(model, before) < 0.01
    assert psi(model, after) > LIMIT


PEOPLE = {
    "ssn": [f"secret-{at % 30}" for at in range(300)],
    "pay": [7_654_321.0] * 300,
    "city": ["Oslo"] * 200 + ["secret-village"] * 100,
    "age": range(300),
}


def held_by(model):
    return str(
        [as_python(x) for each in model.fitted.baseline.values() for x in vars(each).values()]
    )


@pytest.mark.parametrize(
    "steps",
    [
        [prep.Drop(["ssn", "pay", "city"]), prep.StandardScaler()],
        [prep.StandardScaler("age"), prep.Select("age")],
        [prep.HashEncoder(["ssn", "pay", "city"]), prep.StandardScaler()],
        [prep.Drop("pay"), prep.HashEncoder(n_buckets=4), prep.OneHotEncoder(["ssn", "city"])],
        [
            prep.Drop("pay"),
            prep.LabelEncoder("city", max_categories=2, handle_unknown="infrequent"),
        ],
        [
            prep.Drop("pay"),
            prep.OneHotEncoder("city", categories=["Oslo"], handle_unknown="ignore"),
        ],
    ],
    ids=["dropped", "not selected", "hashed", "hashed and encoded", "pooled", "not listed"],
)
def test_a_baseline_holds_no_value_that_the_model_does_not(steps):
    model = fit(steps, PEOPLE)
    assert model.passes == 1
    assert model.drift(pa.table(PEOPLE)).summary().psi.max() < 0.01
    assert not re.search("secret|7,?654,?321", held_by(model))


@pytest.mark.parametrize("step", [prep.StandardScaler, prep.Imputer])
def test_the_baseline_of_a_by_column_costs_no_pass(step):
    assert fit([step(by="city")], PEOPLE).passes == 1


@pytest.mark.parametrize("distinct", [2, 200, 100_000])
@pytest.mark.parametrize("label", ["{}@a.test".format, int], ids=["text", "number"])
def test_drift_in_a_hashed_column_is_seen(distinct, label):
    train, batch = np.random.default_rng(0).integers(0, distinct, (2, 2_000)).tolist()
    model = fit([prep.HashEncoder("x")], {"x": list(map(label, train))})
    assert psi(model, list(map(label, batch))) < 0.1
    assert psi(model, [label(0)] * 2_000) > LIMIT
    if distinct <= 200:
        assert psi(model, [label(each + distinct) for each in batch]) > LIMIT


def test_a_dropped_column_cannot_be_checked(caplog):
    model = fit([prep.Drop("ssn")], PEOPLE)
    assert list(model.drift(pa.table(PEOPLE), columns=["ssn", "age"]).columns) == ["age"]
    assert "drops 'ssn'" in caplog.text


def test_the_baseline_of_format_1_still_works():
    model = prep.load(ROOT / "tests" / "data" / "model_v1")
    table = pa.table(json.loads((ROOT / "tests" / "data" / "model_v1.json").read_text())["input"])
    assert model.drift(table).summary().psi.max() < 0.01
    assert model.drift(table[:1]).summary().psi.max() > LIMIT


def test_the_baseline_of_version_0_1_gives_words_and_a_page():
    model = prep.load(ROOT / "tests" / "data" / "version_0_1" / "model")
    batch = pa.table({"x": [1e6] * 50, "s": ["new"] * 50})
    drift = model.drift(batch)
    assert "has an unknown category in 100% of the rows" in repr(drift)
    assert drift.details("x").seen.idxmax().startswith("above")
    assert "new" in drift.to_html()


def test_psi_follows_its_formula():
    model = fit([prep.LabelEncoder()], {"s": ["a"] * 50 + ["b"] * 50, "x": np.arange(100.0)})
    batch = pa.table({"s": ["a"] * 7 + ["b", "new", None], "x": np.arange(5.0, 100, 10)})
    expected, actual = np.array([0.5, 0.5, 1e-4, 1e-4]), np.array([0.7, 0.1, 0.1, 0.1])
    index = ((actual - expected) * np.log(actual / expected)).sum()
    measured = model.drift(batch).summary()[["psi", "unknown_share"]]
    assert measured.to_numpy().ravel() == pytest.approx([index, 0.1, 0, 0])


def test_random_halves_never_drift(adult):
    steps = prep.Pipeline([prep.OneHotEncoder()], target="income")
    for seed in range(3):
        first, second = prep.train_test_split(adult, 0.5, seed)
        assert steps.fit(first).drift(second).summary().psi.max() < 0.02


@pytest.mark.parametrize("cycle", [1, 2, 10, 32, 100_000])
@pytest.mark.parametrize("dtype", ["int64", "string"])
def test_the_baseline_of_a_long_table_is_fair_to_cycles_and_counts_the_missing(cycle, dtype):
    rows = np.arange(2**18)
    values = pa.array(rows % cycle, mask=rows >= 0.75 * len(rows)).cast(dtype)
    model = fit([], {"x": values})
    assert model.fitted.baseline["x"].shares[-1] == pytest.approx(0.25)
    assert psi(model, values) < (0.02 if dtype == "string" else 0.005)


def test_a_fit_in_python_has_a_baseline_only_where_it_costs_no_pass():
    table, scaler = pa.table(PEOPLE), prep.Pipeline([prep.StandardScaler()])
    assert scaler.fit(table).passes == 1
    assert list(scaler.fit(table).drift(table).columns) == list(PEOPLE)
    assert scaler.fit(table).fingerprint == scaler.fit(table, drift_by="city").fingerprint
    hashed = prep.HashEncoder().fit(table)
    assert hashed.passes == 0
    for model in (hashed, scaler.fit(table, baseline=False)):
        with pytest.raises(prep.PrepError, match="no drift baseline"):
            model.drift(table)


@pytest.mark.parametrize(
    ("settings", "told"),
    [
        ({"drift_by": "cty"}, "Did you mean 'city'"),
        ({"drift_by": "tags"}, "holds no plain values"),
        ({"drift_by": "city", "baseline": False}, "needs a baseline"),
    ],
)
def test_a_wrong_by_is_refused(settings, told):
    with pytest.raises(prep.PrepError, match=told):
        prep.Pipeline([]).fit(pa.table(PEOPLE | {"tags": [[1]] * 300}), **settings)


def test_by_takes_one_pass_and_no_room_however_many_batches_it_makes():
    rows = np.arange(300_000)
    steps = prep.Pipeline([prep.StandardScaler()], keep=["few", "many"])
    table = pa.table({"x": rows % 7, "few": rows // 30_000, "many": rows % (10 * MOST_BATCHES)})
    few, many = (steps.fit(table, drift_by=by) for by in ("few", "many"))
    assert few.passes == many.passes == 2
    assert many.fitted.baseline["x"].usual_psi is not None
    assert many.fitted.baseline["x"].shares.tolist() == few.fitted.baseline["x"].shares.tolist()
    assert len(held_by(many)) < 1_000


def test_a_date_is_only_watched_for_going_missing():
    days = pa.array(np.arange(300).astype("datetime64[D]"))
    model = fit([], {"x": days})
    assert psi(model, pa.array(np.arange(300, 600).astype("datetime64[D]"))) == 0
    assert "'x' is 100% missing" in repr(model.drift(pa.table({"x": pa.nulls(300, days.type)})))


def test_every_engine_gives_the_same_check(engine):
    random = np.random.default_rng(0)
    day = np.repeat(np.arange(10), 100)
    train = {"day": day, "x": random.integers(0, 9, 1_000) + day % 2, "flag": day % 3 == 0}
    train |= dict.fromkeys(["kept", "hashed", "plain"], random.choice(list("abc"), 1_000))
    steps = prep.Pipeline([prep.LabelEncoder("kept"), prep.HashEncoder("hashed")], keep="day")
    batch = pa.table(train | {"kept": ["a", "new"] * 500})
    expected = steps.fit(pa.table(train), drift_by="day").drift(batch)
    model = pickle.loads(pickle.dumps(steps.fit(engine(pa.table(train)), drift_by="day")))
    found = model.drift(engine(batch))
    assert found.summary().equals(expected.summary())
    assert (repr(found), found.drifted) == (repr(expected), ["kept"])


@pytest.mark.parametrize("case", CASES, ids=lambda case: repr(case.step))
def test_every_step_gets_a_baseline_without_a_pass(case):
    steps = prep.Pipeline([case.step, prep.MaxAbsScaler("id")], **ROLES)
    model = steps.fit(case.table)
    assert model.passes == steps.fit(case.table, baseline=False).passes
    assert model.drift(case.table).drifted == []
    emptied = model.drift(pa.table(dict.fromkeys(case.table.column_names, pa.nulls(200))))
    assert set(emptied.drifted) == set(emptied.columns)
