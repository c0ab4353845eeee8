"""`prepspark schema`, as the jsonschema library reads it."""

import json
import re
import subprocess
import sys

import pytest
import yaml
from jsonschema import Draft7Validator

import prepspark as prep
from prepspark.cli import main
from prepspark.jobs.config.json_schema import config_schema
from prepspark.jobs.config.schema import parse_config
from tests.conftest import ROOT

SCHEMA = config_schema()


def is_valid(text, schema=SCHEMA):
    """The YAML is read as an editor reads it: with numbers and booleans, and dates as text."""
    config = json.loads(json.dumps(yaml.safe_load(text), default=str))
    return Draft7Validator(schema).is_valid(config)


def examples():
    for path in sorted([*ROOT.glob("conf/*.yaml"), *ROOT.glob("examples/**/*.yaml")]):
        yield pytest.param(path.read_text(), id=str(path.relative_to(ROOT)))
    for page in [ROOT / "README.md", *sorted(ROOT.glob("docs/**/*.md"))]:
        for at, block in enumerate(re.findall(r"```yaml\n(.*?)```", page.read_text(), re.DOTALL)):
            yield pytest.param(block, id=f"{page.name}-{at}")


def test_the_command_prints_a_schema(capsys):
    main(["schema"])
    printed = json.loads(capsys.readouterr().out)
    Draft7Validator.check_schema(printed)
    assert printed == config_schema()


@pytest.mark.parametrize("text", list(examples()))
def test_an_example_is_valid(text):
    assert is_valid(text)


@pytest.mark.parametrize(
    "text",
    [
        "{target: 2027, ids: id, keep: [1, true, null], model: null, split: null}",
        "split: {test_size: '0.1', seed: 7, by: null}",
        "input: {path: a.csv, null_values: {age: [-1, n/a], sex: '?'}, options: {header: true}}",
        "output: {table: a.b, mode: append, shrink: 'yes', batch_id: 2027-01-01}",
        "drift: {max_psi: 1e-1, limits: {age: 0.5}, by: []}",
        "steps: [imputer, {drop: a}, {drop: [a, 7]}, {pca: null}, {derive: {one: 1, b: a + 1}}]",
        "steps: [{select: {columns: {any: [{type: numeric, exclude: a}, {matches: ^b}, [c]]}}}]",
        "steps: [{outlier_filter: {action: null}}, {date_parts: {parts: year}}]",
        "steps: [{target_encoder: {smooth: auto}}, {pca: {n_components: 0.9}}]",
        "steps: [{k_bins_discretizer: {edges: {a: [-inf, 0, inf]}}}]",
        "steps: [{replace: {columns: a, mapping: {-999: null}}}]",
    ],
)
def test_what_a_job_takes_is_valid(text):
    parse_config(text.encode(), "job.yaml")
    assert is_valid(text)


@pytest.mark.parametrize(
    "text",
    [
        "ouput: {path: o}",
        "output: {pth: o}",
        "output: out/data",
        "output: {path: o, mode: replace}",
        "output: {path: o, shrink: maybe}",
        "input: {path: [a, b]}",
        "input: {path: a.csv, skip_rows: -1}",
        "input: {path: a.csv, moment: 1}",
        "input: {path: a.csv, types: [string]}",
        "split: {test_size: 25}",
        "split: {test_size: 1}",
        "split: {test_size: 25%}",
        "split: {seed: 0.5}",
        "drift: {limits: 0.5}",
        "spark: {sql: {shuffle: 8}}",
        "given: [model]",
        "steps: imputer",
        "steps: {imputer: {strategy: mean}}",
        "steps: [standard_scalar]",
        "steps: [{standard_scalar: [a]}]",
        "steps: [{imputer: null, strategy: mean}]",
        "steps: [{imputer: {stratgy: mean}}]",
        "steps: [{imputer: {strategy: mode}}]",
        "steps: [{imputer: {strategy: null}}]",
        "steps: [{imputer: {columns: {type: number}}}]",
        "steps: [{drop: {type: numeric}}]",
        "steps: [{derive: [a + 1]}]",
        "steps: [{date_parts: {parts: [years]}}]",
        "steps: [{k_bins_discretizer: {n_bins: 1}}]",
        "steps: [{min_max_scaler: {feature_range: [0, 1, 2]}}]",
        "steps: [{robust_scaler: {quantile_range: [25, 175]}}]",
    ],
)
def test_a_mistake_is_invalid_as_it_is_for_a_job(text):
    with pytest.raises(prep.PrepError):
        parse_config(text.encode(), "job.yaml")
    assert not is_valid(text)


def properties_in(schema, path=()):
    for choice in schema.get("anyOf", [schema]):
        for name, inner in choice.get("properties", {}).items():
            if "." not in name:  # a step that another test has registered
                yield (*path, name), inner
                yield from properties_in(inner, (*path, name))


def test_every_setting_step_and_option_is_described():
    steps = dict(properties_in(SCHEMA["definitions"]["step"]))
    found = dict(properties_in(SCHEMA)) | steps
    assert [path for path, schema in found.items() if not schema.get("description")] == []
    assert sum(len(path) == 1 for path in steps) == len(prep.steps.__all__)
    assert found["output", "mode"]["default"] == "overwrite"
    assert found["imputer", "by"]["description"].startswith("Learn for each group")


PLUGIN = """
from dataclasses import dataclass
from prepspark.extend import Step, option, real, register

@register("acme.trim")
@dataclass(frozen=True, repr=False)
class Trim(Step):
    share: float = option(0.05, real(0, 0.5))
    note: object = None
"""


def test_a_plugins_options_are_checked_once_it_is_named(tmp_path):
    (tmp_path / "acme.py").write_text(PLUGIN)
    code = f"import sys; sys.path += [{str(tmp_path)!r}]; from prepspark.cli import main; main()"
    command = [sys.executable, "-c", code, "schema", "--plugin", "acme"]
    schema = json.loads(subprocess.check_output(command, cwd=ROOT))
    assert is_valid("steps: [acme.trim, {acme.trim: {share: 0.1, note: [a]}}]", schema)
    assert not is_valid("steps: [{acme.trim: {share: 0.9}}]", schema)
    assert is_valid("steps: [other.trim, {other.trim: {share: 0.9}}]", schema)
