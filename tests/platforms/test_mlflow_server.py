"""A logged model, in an environment that has only the model's own requirements."""

import tests.mlflow_settings  # noqa: F401  # isort: skip

import json
import os
import sys

import pytest

from tests.conftest import ROOT
from tests.platforms.conftest import Environment
from tests.processes import output_of

pytestmark = pytest.mark.platform

PLUGIN = """
from dataclasses import dataclass
from prepspark.extend import Step, ops, register

@register("acme.halve")
@dataclass(frozen=True, repr=False)
class Halve(Step):
    def outputs(self, field, values):
        return [self.output(field, ops.divide(field.expr, 2))]
"""
TRAIN = """
import pandas as pd, prepspark as prep
from acme.steps import Halve
from prepspark.mlflow import save_model
from sklearn.linear_model import LinearRegression

frame = pd.DataFrame({"x": [2, 4, 12]})
model = prep.Pipeline([prep.Derive({"x": "x + 2"}), prep.Imputer(), Halve()]).fit(frame)
save_model(model, "saved", LinearRegression().fit(model.to_matrix(frame), [20, 30, 70]))
"""
SERVE = """
import importlib.util, json, mlflow
assert not any(map(importlib.util.find_spec, ["pyspark", "prepspark", "acme"]))
pyfunc = mlflow.pyfunc.load_model("saved")
print(json.dumps(pyfunc.predict([{"x": 10}, {"x": None}]).tolist()))
"""


def test_a_pyfunc_needs_no_spark_and_carries_its_code(tmp_path):
    (tmp_path / "project" / "acme").mkdir(parents=True)
    for name, text in {"__init__.py": "", "steps.py": PLUGIN, ".env": "KEY=1"}.items():
        (tmp_path / "project" / "acme" / name).write_text(text)
    paths = os.pathsep.join(map(str, [ROOT, tmp_path / "project"]))
    output_of(sys.executable, "-c", TRAIN, cwd=tmp_path, env=os.environ | {"PYTHONPATH": paths})
    assert not (tmp_path / "saved" / "code" / "acme" / ".env").exists()

    requirements = (tmp_path / "saved" / "requirements.txt").read_text().split()
    server = Environment(ROOT / ".venvs" / "mlflow", packages=("--no-compile", *requirements))
    told = output_of(server.python, "-I", "-c", SERVE, cwd=tmp_path)
    assert json.loads(told) == pytest.approx([60, 40])
