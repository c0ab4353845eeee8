"""Steps from outside the package: their keys, their saved form, and their authors' mistakes."""

import datetime as dt
import json
import os
import pickle
import subprocess
import sys
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pytest

import prepspark as prep
from prepspark.extend import (
    ColumnStep,
    ContractError,
    Counts,
    Learned,
    Moments,
    Quantiles,
    Step,
    check_step,
    lookup,
    ops,
    option,
    real,
    register,
)
from prepspark.model import from_files
from tests.conftest import ROOT
from tests.job_fixtures import snapshot
from tests.tables import NAN, columns

TABLE = pa.table({"a": [1.0, 2, 6, NAN], "b": [10, 20, 60, None], "c": [0.0, 0, 3, 1]})
step_class = dataclass(frozen=True, repr=False)


@register("tests.centre")
@step_class
class Centre(ColumnStep):
    """It asks in a loop, and leaves NaN and integers to the statistic."""

    to: float = option(0.0, real())

    def learn(self, fields, table, ask):
        return Learned({f.name: {"mean": ask([Moments(f.expr)])[0].mean[0]} for f in fields})

    def outputs(self, field, values):
        return [self.output(field, ops.subtract(field.expr, values["mean"] - self.to))]

    def undo(self, value, values):
        return ops.add(value, values["mean"] - self.to)


def test_asking_in_a_loop_shares_one_pass_with_later_steps():
    model = prep.Pipeline([Centre(), prep.OneHotEncoder()]).fit(
        TABLE.append_column("s", [[*"xyxy"]])
    )
    assert model.passes == 1
    assert columns(model.transform(TABLE.append_column("s", [[*"xyxy"]])))["a"] == [-2, -1, 3, None]


def test_exact_quantiles_in_a_loop_share_both_their_passes():
    class Medians(Centre):
        def learn(self, fields, table, ask):
            medians = {f.name: ask([Quantiles(f.expr, [0.5])])[0].quantiles[0, 0] for f in fields}
            return Learned({name: {"mean": median} for name, median in medians.items()})

    data = np.random.default_rng(0).normal(size=(4, 60_001))
    model = Medians().fit(pa.table(list(data), names=list("abcd")))
    assert model.passes == 2
    assert [x["mean"] for x in model.steps[0].learned.columns.values()] == [*np.median(data, 1)]


@pytest.mark.parametrize("caught", [Exception, BaseException])
def test_catching_the_interruption_cannot_give_a_wrong_model(caught):
    class Careless(Centre):
        def learn(self, fields, table, ask):
            try:
                return super().learn(fields, table, ask)
            except caught:
                return Learned({field.name: {"mean": 0.0} for field in fields})

    assert Careless().fit_transform(TABLE) == Centre().fit_transform(TABLE)


def test_a_step_that_makes_new_names_can_be_followed_by_one_that_uses_them():
    class Beside(Step):
        learn = Centre.learn

        def outputs(self, field, values):
            return [field, self.output(field, ops.subtract(field.expr, values["mean"]), "new")]

    model = prep.Pipeline([Beside("a"), prep.MaxAbsScaler("new")]).fit(TABLE)
    assert model.transform_row({"a": 6, "b": 0, "c": 0})["new"] == 1


def test_a_subclass_is_refused_before_anything_is_replaced(tmp_path):
    class StandardScaler(prep.StandardScaler):
        def _onto_range(self, scaled):
            return ops.multiply(scaled, 2)

    good, impostor = prep.StandardScaler().fit(TABLE), StandardScaler().fit(TABLE)
    good.save(tmp_path / "model")
    before = snapshot(tmp_path)
    assert impostor.fingerprint != good.fingerprint
    with pytest.raises(prep.PrepError, match="not registered"):
        impostor.save(tmp_path / "model", overwrite=True)
    with pytest.raises(prep.PrepError, match="not registered"):
        pickle.dumps(impostor)
    assert snapshot(tmp_path) == before


@pytest.mark.parametrize(
    ("key", "decorator", "message"),
    [
        ("centre", step_class, "needs a dot"),
        ("standard_scaler", step_class, "needs a dot"),
        ("tests.centre", step_class, "belongs to tests.extend.test_own_steps.Centre"),
        ("tests.bare", lambda cls: cls, "with @dataclass"),
    ],
)
def test_a_bad_registration_is_refused(key, decorator, message):
    with pytest.raises(prep.PrepError, match=message):
        register(key)(decorator(type("Other", (Step,), {"__module__": __name__})))


def test_changing_a_default_changes_no_saved_model():
    def define(default):
        @register("tests.changing")
        @step_class
        class Changing(Centre):
            to: float = option(default, real())

        return Changing

    old = define(0.0)().fit(TABLE)
    new = define(5.0)().fit(TABLE)
    assert from_files(old.to_files()).transform(TABLE) == old.transform(TABLE)
    assert new.fingerprint != old.fingerprint


def test_a_built_in_step_saves_its_defaults_too():
    [step] = json.loads(prep.StandardScaler().fit(TABLE).to_files()["model.json"])["steps"]
    assert {"with_mean": True, "ddof": 0}.items() <= step["step"]["standard_scaler"].items()


def test_an_option_that_would_load_as_another_value_is_refused():
    @register("tests.dated")
    @step_class
    class Dated(Centre):
        since: dt.date = dt.date(2020, 1, 1)

    with pytest.raises(prep.PrepError, match="would load as '2020-01-01'"):
        Dated().fit(TABLE).to_files()


@pytest.mark.parametrize(
    ("learned", "message"),
    [
        ({"a": {}}, "must return Learned"),
        (Learned({"a": 1.0}), "must return Learned"),
        (Learned({"a": {"f": len}}), "cannot save"),
        (Learned({"a": {"codes": {1: 2}}}), "keys that are not text"),
    ],
)
def test_what_could_not_be_saved_is_refused_at_fit(learned, message):
    step = type("Odd", (Centre,), {"learn": lambda *_: learned})()
    with pytest.raises(prep.PrepError, match=f"Odd: .*{message}"):
        step.fit(TABLE)


PLUGIN = """
from dataclasses import dataclass
from prepspark.extend import Step, ops, register

@register("acme.halve")
@dataclass(frozen=True, repr=False)
class Halve(Step):
    def outputs(self, field, values):
        return [self.output(field, ops.divide(field.expr, 2))]
"""


def test_another_process_imports_only_what_its_user_chose(tmp_path):
    variables = os.environ | {"PYTHONPATH": str(ROOT)}

    def run(code):
        command = [sys.executable, "-c", f"import pickle, sys, prepspark as prep\n{code}"]
        done = subprocess.run(command, cwd=tmp_path, env=variables, capture_output=True, text=True)
        return done.stdout + done.stderr

    (tmp_path / "acme_steps.py").write_text(PLUGIN)
    assert not run(
        "import acme_steps, pyarrow; model = acme_steps.Halve().fit(pyarrow.table({'x': [1]}))\n"
        "model.save('model'); open('pickled', 'wb').write(pickle.dumps(model))"
    )
    serve = "print(prep.load('model').transform_row({'x': 3}))"
    assert "unknown step 'acme.halve'. Import the module 'acme_steps' first" in run(serve)
    explain = "from prepspark.cli import main; main(['explain', 'model', '--plugin', 'acme_steps'])"
    assert "1. Halve()" in run(explain)
    assert (
        run("print(pickle.load(open('pickled', 'rb')).transform_row({'x': 3}))") == "{'x': 1.5}\n"
    )

    installed = tmp_path / "acme-1.0.dist-info"
    installed.mkdir()
    (installed / "METADATA").write_text("Name: acme\nVersion: 1.0\n")
    (installed / "entry_points.txt").write_text("[prepspark.steps]\na = absent\nb = acme_steps\n")
    assert run(serve) == "{'x': 1.5}\n"


def test_a_config_imports_its_plugins_wherever_it_lists_them(commands, tmp_path, monkeypatch):
    (tmp_path / "listed_steps.py").write_text(PLUGIN.replace("acme", "listed"))
    monkeypatch.syspath_prepend(tmp_path)
    config = tmp_path / "own.yaml"
    config.write_text("input: {path: a.csv}\nmodel: m\nsteps: [listed.halve]\n")
    assert "list it under `plugins`" in commands.fail("check", config)
    assert "cannot import the plugin absent" in commands.fail("check", config, "plugins=absent")
    assert "valid for: fit" in commands.run("check", config, "plugins=[listed_steps]")


class TestCheckStep:
    def test_a_sound_step_passes(self):
        @register("tests.count")
        @step_class
        class Count(ColumnStep):
            def learn(self, fields, table, ask):
                pairs = zip(fields, ask([Counts(f.expr) for f in fields]), strict=True)
                return Learned({f.name: {"keys": x.values, "rows": x.counts} for f, x in pairs})

            def outputs(self, field, values):
                return [self.output(field, lookup(field.expr, values["keys"], values["rows"]))]

        for step in Centre(to=2), Count(suffix="_rows"):
            check_step(step, TABLE.to_pandas())
        assert columns(Count("c").fit_transform(TABLE))["c"] == [2, 2, 1, 1]

    @pytest.mark.parametrize(
        ("fault", "promise"),
        [
            ({"undo": lambda self, value, values: value}, "is undone by its inverse"),
            (
                {"learn": lambda *_: Learned({"a": {"mean": np.random.random()}})},
                "learns the same whatever the order of the rows",
            ),
            (
                {"outputs": lambda self, f, _: [self.output(f, ops.add(f.expr, id(self)))]},
                "is the same once saved and loaded",
            ),
        ],
    )
    def test_a_broken_promise_is_named(self, fault, promise):
        broken = type("Broken", (Centre,), {**fault, "__module__": __name__})
        with pytest.raises(
            ContractError, match=f"tests.broken: a step {promise}, but 'a' in row 0"
        ):
            check_step(register("tests.broken")(step_class(broken))(), TABLE)

    def test_a_table_with_nothing_for_the_step_proves_nothing(self):
        with pytest.raises(prep.PrepError, match="picks no column"):
            check_step(Centre(), pa.table({"s": ["a"]}))
