"""The examples in the README, the docs and examples/ run as written."""

import doctest
import json
import re
import runpy
import shlex
import sys
from types import SimpleNamespace

import pandas as pd
import pytest

import prepspark as prep
from prepspark.jobs.config.schema import parse_config
from tests.conftest import ROOT
from tests.processes import output_of

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
LOOSELY = doctest.ELLIPSIS | doctest.NORMALIZE_WHITESPACE


def marked(page):
    """A page that runs commands starts Spark anew for each."""
    marks = [pytest.mark.slow] if "```console" in page.read_text() else []
    return pytest.param(page, id=page.name, marks=marks)


@pytest.fixture
def folder(tmp_path, monkeypatch):
    (tmp_path / "examples").symlink_to(ROOT / "examples")
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(tmp_path)
    return tmp_path


@pytest.mark.parametrize("page", list(map(marked, PAGES)))
def test_a_page(page, request, folder):
    text, names = page.read_text(), {"__name__": __name__}
    if re.search(r"\bspark\.(read|range|create|table|sql\()", text):
        names["spark"] = request.getfixturevalue("spark")
    for language, code in re.findall(r"```(\w+)\n(.*?)```", text, re.DOTALL):
        if file := re.match(r"# (\w+\.\w+)\n", code):
            (folder / file[1]).write_text(code)
        elif language == "yaml":
            parse_config(code.encode(), page.name)
        elif language == "console":
            for command, shown in re.findall(r"^\$ (.*)\n((?:[^$].*\n)*)", code, re.MULTILINE):
                printed = output_of(sys.executable, "-m", *shlex.split(command))
                assert doctest.OutputChecker().check_output(shown, printed, LOOSELY), printed
        elif language == "python":
            exec(code, names)
        elif language == "pycon":
            example = doctest.DocTestParser().get_doctest(code, names, page.name, None, 0)
            runner = doctest.DocTestRunner(optionflags=LOOSELY)
            assert not runner.run(example, clear_globs=False).failed
            names = example.globs


def anchors_of(page):
    """As GitHub makes them from the headings."""
    prose = re.sub(r"```.*?```", "", page.read_text(), flags=re.DOTALL)
    headings = re.findall(r"^#+ (.*)", prose, re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}


def test_every_link_leads_to_its_file_and_heading():
    broken = []
    for page in [*PAGES, ROOT / "CHANGELOG.md"]:
        for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
            target = page.parent / path if path else page
            if not target.exists() or (anchor and anchor not in anchors_of(target)):
                broken.append(f"{page.name}: {path}#{anchor}")
    assert broken == []


def test_every_step_has_an_example():
    text = "".join(page.read_text() for page in PAGES)
    assert [name for name in prep.steps.__all__ if f"prep.{name}(" not in text] == []


def test_the_notebook(spark, folder, monkeypatch):
    monkeypatch.chdir(ROOT / "examples")
    names = {}
    for cell in json.loads((ROOT / "examples" / "tour.ipynb").read_text())["cells"]:
        if cell["cell_type"] == "code":
            exec("".join(cell["source"]), names)
    assert names["seen"].value_counts("gender")["Female"] == 10_771


def test_the_databricks_notebook(spark, folder, monkeypatch):
    monkeypatch.setenv("PREPSPARK_FOLDER", str(folder))
    dbutils = SimpleNamespace(library=SimpleNamespace(restartPython=lambda: None))
    names = runpy.run_path(
        str(ROOT / "examples" / "databricks" / "prepare.py"), {"dbutils": dbutils}
    )
    prepared = spark.table("orders_prepared")
    assert prepared.columns == [
        "order_id",
        "amount",
        "country_de",
        "country_kr",
        "country_us",
        "returned",
    ]
    assert prepared.count() == names["test"].count() > 0


def test_the_databricks_job_prepares_the_day_that_has_ended(jobs, config, tmp_path):
    job = json.loads((ROOT / "examples" / "databricks" / "job.json").read_text())
    command, _, _, setting = job["tasks"][0]["python_wheel_task"]["parameters"]
    config["input"]["derive"] = {"day": "date_add('2026-12-29', int(id))"}
    jobs.run("fit", config, "output=null")
    jobs.run(command, config, setting.replace("{{job.parameters.today}}", "2027-01-01"))
    assert pd.read_parquet(tmp_path / "out")["day"].astype(str).tolist() == ["2026-12-31"]
