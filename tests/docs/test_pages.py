"""The examples in the README, the docs and examples/ run as written."""

import json
import re
import runpy
from types import SimpleNamespace

import pandas as pd
import pytest

import prepspark as prep
from tests.conftest import ROOT
from tests.docs import pages
from tests.docs.pages import PAGES

USES_SPARK = r"\bspark\.(read|range|create|table|sql\()"
STARTS_A_JOB = r"\bprepspark (fit|transform|report|init)\b"


def pages_to_run():
    for page in PAGES:
        text = page.read_text()
        if pages.blocks_of(text) and page not in pages.DELTA_PAGES:
            is_slow = "spark-submit" in pages.code_of(text, "sh", "console")
            yield pytest.param(page, id=page.name, marks=[pytest.mark.slow] if is_slow else [])


@pytest.mark.parametrize("page", list(pages_to_run()))
def test_a_page(page, request, tmp_path):
    text = page.read_text()
    has_jobs = re.search(STARTS_A_JOB, pages.code_of(text, "sh", "console"))
    if has_jobs and request.config.getoption("--connect"):
        pytest.skip("a Connect server resolves the page's relative paths in its own folder")
    uses_spark = has_jobs or re.search(USES_SPARK, pages.code_of(text, "python", "pycon"))
    pages.run(text, tmp_path, request.getfixturevalue("spark") if uses_spark else None)


@pytest.mark.parametrize(
    "text",
    [
        "```pycon\n>>> 1 + 1\n3\n```",
        "```pycon\n1 + 1\n```",
        "```sh\ntrue\nfalse\n```",
        "```sh\nprepspark check absent.yaml\n```",
        "```console\n$ prepspark check conf/iris.yaml\nIt is not valid.\n```",
        "```console\n$ prepspark check absent.yaml\n...\n$ echo $?\n3\n```",
        "```console\nprepspark --version\n```",
        "<!-- from: conf/iris.yaml -->\n```yaml\ntarget: genus\n```",
    ],
)
def test_a_wrong_example_fails(text, tmp_path):
    with pytest.raises(AssertionError):
        pages.run(text, tmp_path)


def test_every_block_names_its_language():
    """One that does not would go unchecked."""
    openings = {page.name: re.findall(r"^ *```.*", page.read_text(), re.M)[::2] for page in PAGES}
    known = r"```(python|pycon|sh|console|yaml|json|toml|properties|sql|csv|text)"
    assert [
        (name, fence)
        for name, fences in openings.items()
        for fence in fences
        if not re.fullmatch(known, fence)
    ] == []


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


def test_every_page_is_in_the_sites_menu():
    listed = re.findall(r"([\w-]+\.md)$", (ROOT / "mkdocs.yml").read_text(), re.M)
    assert sorted(listed) == sorted([page.name for page in PAGES[1:]] + ["CHANGELOG.md"])


def test_every_step_has_an_example():
    text = "".join(page.read_text() for page in PAGES)
    assert [name for name in prep.steps.__all__ if f"prep.{name}(" not in text] == []


def test_the_notebook(spark, monkeypatch):
    monkeypatch.chdir(ROOT / "examples")
    names = {}
    for cell in json.loads((ROOT / "examples" / "tour.ipynb").read_text())["cells"]:
        if cell["cell_type"] == "code":
            exec("".join(cell["source"]), names)
    assert names["seen"].value_counts("gender")["Female"] == 10_771


def test_the_databricks_notebook(spark, tmp_path, monkeypatch):
    monkeypatch.setenv("PREPSPARK_FOLDER", str(tmp_path))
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
