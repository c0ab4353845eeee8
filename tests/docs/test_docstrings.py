"""Every public name has a numpydoc docstring, whose example runs; and its types check."""

import dataclasses
import doctest
import importlib
import inspect
import pkgutil
import re
import subprocess
import sys

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from numpydoc.docscrape import NumpyDocString

import prepspark as prep
from prepspark import extend
from prepspark.steps.fitted import FittedStep
from tests.conftest import ROOT

MODULES = [
    "prepspark",
    "prepspark.extend",
    "prepspark.mlflow",
    "prepspark.mllib",
    "prepspark.sklearn",
]
# Users get these from prepspark, and never construct one.
RESULTS = (prep.Profile, extend.Ask, extend.Expr, extend.Field, extend.Table)


def public_names():
    for module in map(importlib.import_module, MODULES):
        for name in module.__all__:
            if not inspect.ismodule(getattr(module, name)):
                yield pytest.param(getattr(module, name), id=name)
    methods = {
        **{cls: vars(cls) for cls in (prep.Pipeline, prep.Model, prep.Profile)},
        extend.Step: ["fit", "fit_transform"],
        prep.Drift: ["summary", "details", "to_html"],
        FittedStep: ["summary", "groups"],
    }
    for cls, names in methods.items():
        for name in names:
            if not name.startswith("_") and name != "fitted":
                yield pytest.param(getattr(cls, name), id=f"{cls.__name__}.{name}")


def parameters_of(subject):
    is_error = inspect.isclass(subject) and issubclass(subject, Exception)
    if is_error or isinstance(subject, property) or subject in RESULTS:
        return set()
    function = subject.__init__ if inspect.isclass(subject) else subject
    return set(inspect.signature(function).parameters) - {"self"}


@pytest.mark.parametrize("subject", list(public_names()))
def test_a_docstring_has_every_parameter_and_a_true_example(
    subject, request, tmp_path, monkeypatch
):
    text = inspect.cleandoc(subject.__doc__)
    parsed = NumpyDocString(text)
    documented = {
        name.strip("* ") for each in parsed["Parameters"] for name in each.name.split(",")
    }
    assert parsed["Summary"]
    assert documented == parameters_of(subject)
    if inspect.isroutine(subject):
        assert bool(parsed["Returns"]) == (inspect.signature(subject).return_annotation != "None")

    monkeypatch.chdir(tmp_path)
    names = {"prep": prep, "pd": pd, "np": np, "pa": pa, "__name__": __name__}
    if "spark." in "".join(parsed["Examples"]).replace("prepspark.", ""):
        names["spark"] = request.getfixturevalue("spark")
    example = doctest.DocTestParser().get_doctest(text, names, request.node.name, None, 0)
    runner = doctest.DocTestRunner(optionflags=doctest.ELLIPSIS | doctest.NORMALIZE_WHITESPACE)
    result = runner.run(example)
    assert result.attempted and not result.failed


def test_the_reference_has_every_public_name():
    text = "".join(page.read_text() for page in (ROOT / "docs").glob("api*.md"))
    listed = [pkgutil.resolve_name(name) for name in re.findall(r"^::: (.*)", text, re.M)]
    assert [
        f"{module.__name__}.{name}"
        for module in map(importlib.import_module, MODULES)
        for name in module.__all__
        if getattr(module, name) not in listed
    ] == []


def test_every_operation_says_what_it_does():
    assert [name for name in extend.ops.__all__ if not getattr(extend.ops, name).__doc__] == []


@pytest.mark.parametrize("name", prep.steps.__all__)
def test_a_step_shows_only_its_options_and_the_hooks(name):
    step = getattr(prep, name)
    shown = {each for each in dir(step) if not each.startswith("_")}
    assert shown - set(dir(extend.Step)) <= {field.name for field in dataclasses.fields(step)}


USER_CODE = """
from pyspark.sql import DataFrame
import prepspark as prep

def prepare(frame: DataFrame) -> None:
    model = prep.Pipeline([prep.Imputer(strategy="median", by=["city"])], target="y").fit(frame)
    model.transform(frame).selectExpr("1")
    model.transform(frame).iloc_of_pandas()  # wrong
    prep.train_test_split(frame)[0].count() + "1"  # wrong
    prep.Imputer(strategy="medium")  # wrong
    prep.OneHotEncoder(sparse_output=False)  # wrong
    prep.SimpleImputer()  # wrong
    model.transform({"x": 1})  # wrong
    model.feature_name  # wrong
"""


def test_mypy_finds_the_mistakes_in_a_users_code_and_nothing_else(tmp_path):
    (tmp_path / "user.py").write_text(USER_CODE)
    command = [sys.executable, "-m", "mypy", tmp_path / "user.py"]
    out = subprocess.run(command, cwd=ROOT, capture_output=True, text=True).stdout
    found = {int(line.split(":")[1]) for line in out.splitlines() if ": error:" in line}
    assert found == {at for at, line in enumerate(USER_CODE.split("\n"), 1) if "# wrong" in line}
