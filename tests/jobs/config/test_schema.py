"""Config files, `--set`, and the commands that need no Spark."""

import subprocess
import sys

import pyarrow as pa
import pytest

import prepspark as prep
from prepspark.jobs.config.schema import parse_config
from tests.conftest import ROOT

BASE = "input: {path: a.csv}\nmodel: m\nsteps:\n  - imputer\n  - one_hot_encoder: [a]\n"


def config(text=BASE, *overrides):
    return parse_config(text.encode(), "job.yaml", overrides)


@pytest.mark.parametrize("path", sorted((ROOT / "conf").glob("*.yaml")), ids=lambda path: path.name)
def test_the_examples_are_valid(commands, path):
    assert "valid for: fit, transform" in commands.run("check", path)
    assert prep.Pipeline.from_yaml(path).steps


def test_check_and_explain_import_neither_spark_nor_pandas(tmp_path):
    code = "import sys; from prepspark import cli; cli.main(sys.argv[1:]); print(*sys.modules)"
    prep.StandardScaler().fit(pa.table({"x": [1, 3]})).save(tmp_path / "model")
    for arguments in (["check", ROOT / "conf" / "adult.yaml"], ["explain", tmp_path / "model"]):
        out = subprocess.check_output([sys.executable, "-c", code, *arguments], text=True)
        assert "pyspark" not in out.split()
        assert (
            "mean 2; scale 1" in out if arguments[0] == "explain" else "pandas" not in out.split()
        )


def test_categories_stay_text():
    [step] = config("steps: [{label_encoder: {categories: [NO, 007, null, 1e3]}}]").steps
    assert step.categories == ("NO", "007", "null", "1e3")


def test_set_reaches_every_setting():
    changed = config(
        BASE,
        "input.where=day = '2027-01-01' # a: b",
        "input.options.fs.key=1",
        "output.path=/data/2027-01-01",
        "output.partition_by=[day]",
        "spark.sql.shuffle.partitions=8",
        "spark.spark.driver.memory=2g",
        "steps.0.strategy=median",
        "steps.one_hot_encoder.handle_unknown=ignore",
        "model=null",
    )
    assert (changed.input.where, changed.input.options) == (
        "day = '2027-01-01' # a: b",
        {"fs.key": "1"},
    )
    assert changed.spark == {"spark.sql.shuffle.partitions": "8", "spark.driver.memory": "2g"}
    steps = [prep.Imputer(strategy="median"), prep.OneHotEncoder("a", handle_unknown="ignore")]
    assert changed.pipeline == prep.Pipeline(steps, keep=["day"])
    assert "model" not in changed.given


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (BASE + "ouput: {path: o}", "ouput: unknown key. Did you mean 'output'"),
        (BASE + "output: {pth: o}", "output.pth: unknown key. Did you mean 'path'"),
        (
            BASE + "  - standard_scalar",
            "unknown step 'standard_scalar'. Did you mean 'standard_scaler'",
        ),
        (
            BASE + "  - imputer: {stratgy: mean}",
            "unknown option 'stratgy'. Did you mean 'strategy'",
        ),
        (BASE + "  - imputer: {strategy: mode}", "Imputer: strategy: 'mode' is not a choice"),
        (BASE + "  - target_encoder", "TargetEncoder needs target and ids"),
        (BASE + "split: {test_size: 25}", "split.test_size: expected a number above 0 and below 1"),
        (BASE + "output: {path: o, table: t}", "either path or table"),
        (BASE + "output: {table: 't; DROP TABLE u'}", "not a table's name"),
        (BASE + "model: again", "line 6.*'model' is given twice"),
        (BASE + "spark:\n\tkey: hunter2", "line 7.*Indent with spaces"),
        (BASE.replace("model: m\n", ""), "lacks 'model'"),
        ("", "is not a config"),
    ],
)
def test_a_mistake_is_named(commands, tmp_path, text, message):
    import re

    (tmp_path / "job.yaml").write_text(text)
    told = commands.fail("check", tmp_path / "job.yaml")
    assert re.search(message, told)
    assert "hunter2" not in told


def test_a_missing_config_is_named(commands):
    assert "Cannot read the config nowhere/job.yaml" in commands.fail("fit", "nowhere/job.yaml")


def test_a_list_of_null_values_without_brackets_is_not_taken_for_one_value():
    with pytest.raises(prep.PrepError, match="brackets"):
        parse_config(b"input:\n  path: x.csv\n  null_values: NA, n/a", "job.yaml")


def test_the_first_five_mistakes_are_named_together():
    text = "input: {pth: a, skip_rows: x}\nsplit: 1\nmodel: ''\noutput: {mode: no}\nmore: 1"
    with pytest.raises(prep.PrepError) as raised:
        config(text)
    keys = [line.split(": ")[1] for line in str(raised.value).splitlines()]
    assert keys == ["input.pth", "input.skip_rows", "split", "model", "output.mode"]
