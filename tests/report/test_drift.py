"""What the drift check sees, and what its baseline may hold."""

import json

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import prepspark as prep
from prepspark import pipeline
from prepspark.model import drift
from tests.conftest import ROOT

LIMIT = 0.25


def fit(steps, table):
    return pipeline.fit(prep.Pipeline(steps), pa.table(table), drift.baseline)


def psi(model, values):
    return drift.measure(model, pa.table({"x": values}))["x"].psi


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


def test_a_job_stops_for_a_flag_that_turns_off(jobs, config):
    pq.write_table(pa.table({"flag": [1] * 95 + [0] * 5}), config["input"]["path"])
    jobs.run("fit", config, "ids=null", "keep=null", "output=null")
    pq.write_table(pa.table({"flag": [0] * 100}), config["input"]["path"])
    assert "'flag': PSI" in jobs.fail("transform", config, "drift.action=fail", status=3)


PEOPLE = {
    "ssn": [f"secret-{at % 30}" for at in range(300)],
    "pay": [7_654_321.0] * 300,
    "city": ["Oslo"] * 200 + ["secret-village"] * 100,
    "age": range(300),
}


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
    held = str(
        [array.to_pylist() for bins in model.fitted.baseline.values() for array in bins.values()]
    )
    assert "secret" not in held
    assert "7654321" not in held
    assert model.passes == 1
    assert max(each.psi for each in drift.measure(model, pa.table(PEOPLE)).values()) < 0.01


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
    assert list(drift.measure(model, pa.table(PEOPLE), ["ssn", "age"])) == ["age"]
    assert "drops 'ssn'" in caplog.text


def test_the_baseline_of_format_1_still_works():
    model = prep.load(ROOT / "tests" / "data" / "model_v1")
    table = pa.table(json.loads((ROOT / "tests" / "data" / "model_v1.json").read_text())["input"])
    assert max(each.psi for each in drift.measure(model, table).values()) < 0.01
    assert max(each.psi for each in drift.measure(model, table[:1]).values()) > LIMIT
