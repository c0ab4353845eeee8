"""What differs between two models, as a table, as a command and in a report."""

import subprocess
import sys
from dataclasses import dataclass

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

import prepspark as prep
from prepspark.extend import Learned, Step
from prepspark.model import explain_diff
from tests.contract_cases import CASES


def rows(steps, old, new, **roles):
    before, after = (prep.Pipeline(steps, **roles).fit(pa.table(each)) for each in (old, new))
    return [tuple(row)[1:] for row in before.diff(after).to_numpy()]


def test_features_that_are_added_removed_or_moved():
    found = rows([prep.OneHotEncoder()], {"s": list("bcd")}, {"s": list("abd")})
    assert found[:3] == [
        ("s_c", "feature removed", 1, None),
        ("s_b", "feature moved", 0, 1),
        ("s_a", "feature added", None, 0),
    ]
    assert found[3:] == [
        ("s", "categories removed", "c", None),
        ("s", "categories added", None, "a"),
    ]


def test_codes_that_changed_meaning_include_the_pools():
    encoder = prep.LabelEncoder(handle_unknown="infrequent")
    assert rows([encoder], {"s": list("ac")}, {"s": list("abc")})[:-1] == [
        ("s", "meaning of code 1", "c", "b"),
        ("s", "meaning of code 2", "(infrequent)", "c"),
    ]
    shorter = rows([prep.LabelEncoder("s")], {"s": [1, 2]}, {"s": [1]})
    assert shorter[0] == ("s", "meaning of code 1", "2", None)


def test_values_come_furthest_first_as_their_columns_spread_measures_it():
    old = {"wide": [0.0, 2_000], "narrow": [0.0, 2], "same": [1.0, 2]}
    new = old | {"wide": [100.0, 2_100], "narrow": [3.0, 5]}
    assert rows([prep.StandardScaler()], old, new) == [
        ("narrow", "mean", 1, 4),
        ("wide", "mean", 1_000, 1_100),
    ]


def test_values_are_matched_by_category_and_by_group():
    old = {"id": range(4), "s": list("bbcc"), "y": [1.0, 1, 2, 4]}
    new = {"id": range(5), "s": list("abbcc"), "y": [9.0, 1, 1, 5, 5]}
    assert ("s", "frequencies of b", 0.5, 0.4) in rows([prep.FrequencyEncoder()], old, new)
    encoded = rows([prep.TargetEncoder(smooth=0)], old, new, target="y", ids="id")
    assert [row for row in encoded if "encoding" in row[1]] == [("s", "encoding of c", 3, 5)]
    grouped = rows([prep.Imputer("y", by="s")], old, new)
    assert ("", "groups added", None, "a") in grouped
    assert [row for row in grouped if "group fill" in row[1]] == [("y", "group fill of c", 3, 5)]


def test_edges_and_choices():
    found = rows([prep.KBinsDiscretizer(n_bins=2)], {"x": [0, 1, 2]}, {"x": [0, 1, 8]})
    assert found == [("x", "edges at 2", 2, 8)]
    found = rows([prep.VarianceThreshold()], {"x": [0, 2], "z": [0, 1]}, {"x": [1, 1], "z": [0, 1]})
    assert {("x", "kept", True, False), ("x", "variance", 1, 0)} < set(found)


def test_other_steps_options_and_types():
    table = pa.table({"x": [1, 2], "y": [0, 1]})
    old = prep.Pipeline([prep.Imputer(), prep.MaxAbsScaler()], target="y").fit(table)
    steps = [prep.DropMissing(), prep.Imputer(strategy="median"), prep.MaxAbsScaler()]
    new = prep.Pipeline(steps, keep="y").fit(table.set_column(0, "x", pa.array([1.0, 2.0])))
    assert old.diff(new)[["what", "old", "new"]].to_numpy().tolist() == [
        ["target", "y", None],
        ["keep", [], ["y"]],
        ["input type", "bigint", "double"],
        ["step added", None, "DropMissing()"],
        ["option strategy", "mean", "median"],
    ]
    with pytest.raises(prep.PrepError, match="takes a model"):
        old.diff("models/new")


@pytest.mark.parametrize("case", CASES, ids=lambda case: repr(case.step))
def test_every_step_differs_exactly_when_it_learned_something_else(case):
    pipeline = prep.Pipeline([case.step], target="y", ids="id")
    table = case.table
    model, half = pipeline.fit(table), pipeline.fit(table[: len(table) * 3 // 4])
    same = model.diff(pipeline.fit(table.take(np.arange(len(table))[::-1])))
    assert (list(same.columns), len(same)) == (["step", "column", "what", "old", "new"], 0)
    assert len(model.diff(half)) or model.fingerprint == half.fingerprint
    assert explain_diff(model, half).startswith(f"Model {model.fingerprint} -> ")


@dataclass(frozen=True, repr=False)
class Remembers(Step):
    value: float = 0.0

    def learn(self, fields, table, ask):
        values = {"matrix": np.array([[1, 2], [self.value, 4]]), "deep": [{"a": str(self.value)}]}
        return Learned({"x": values}, {"list": [1.0] * int(self.value)})

    def outputs(self, field, values):
        return [field]


def test_a_users_step_needs_no_code_for_it():
    old, new = (Remembers(value=value).fit(pa.table({"x": [1]})) for value in (1.0, 2.0))
    assert old.diff(new)[["what", "old", "new"]].to_numpy().tolist() == [
        ["option value", 1, 2],
        ["deep 0 a", "1.0", "2.0"],
        ["list at 1", None, 1],
        ["matrix at 1, 0", 1, 2],
    ]


def test_the_text_counts_what_it_leaves_out():
    old, new = (prep.LabelEncoder("s").fit(pa.table({"s": range(x, 50_000)})) for x in (1, 0))
    text = explain_diff(old, new)
    assert "LabelEncoder: 's': meaning of code 0: '1' -> '0'\n" in text
    assert "and 49,994 more like these" in text
    assert len(text.splitlines()) < 12
    assert len(old.diff(new)) == 50_000


def test_the_command_needs_no_spark_and_values_stay_text(tmp_path):
    attack = "<script>\n\x1b[2J"
    frames = [pd.DataFrame({attack: values}) for values in (["b"], [attack, "b"])]
    old, new = (prep.Pipeline([prep.FrequencyEncoder()]).fit(frame) for frame in frames)
    old.save(tmp_path / "old")
    new.save(tmp_path / "new")
    code = "import sys, prepspark.cli as c; c.main(); assert 'pyspark' not in sys.modules"
    command = [sys.executable, "-c", code, "diff", tmp_path / "old", tmp_path / "new"]
    told = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    assert f"FrequencyEncoder: {attack!r}: categories added: {attack!r}" in told
    assert "frequencies of b: 1 -> 0.5" in told
    assert "\x1b" not in told
    page = prep.profile(frames[1], model=new, previous=old).to_html()
    assert "categories added: &#39;&lt;script&gt;" in page


def test_an_extended_model_only_adds():
    options = {"handle_unknown": "infrequent"}
    steps = prep.Pipeline([prep.LabelEncoder("a", **options), prep.OneHotEncoder("b", **options)])
    old = steps.fit(pa.table(dict.fromkeys("ab", ("m", "z"))))
    new = steps.fit(pa.table(dict.fromkeys("ab", ("c", "m"))), extend=old)
    assert set(old.diff(new).what) == {"feature added", "categories added"}
