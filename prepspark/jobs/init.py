"""`prepspark init`: a commented config that suits the data."""

from __future__ import annotations

import json
import re
from dataclasses import fields, replace
from pathlib import PurePosixPath
from typing import Any

from pyspark.sql import SparkSession

from prepspark.expr import types
from prepspark.jobs.config.schema import Config
from prepspark.jobs.config.settings import Input
from prepspark.jobs.read.csv_reader import NoHeader
from prepspark.jobs.read.reader import read
from prepspark.report.profile import Profile, profile

_MOST_ONE_HOT = 50


def run(session: SparkSession, config: Config) -> str:
    settings, seen = _settled(session, config.input, config.target)
    found = {(finding.kind, finding.column) for finding in seen.findings}
    roles: dict[str, list[str]] = {x: [] for x in ("ids", "keep", "drop", "number", "few", "many")}
    for name, column in seen.columns.items():
        if name == config.target:
            continue
        if {("empty", name), ("constant", name), ("infinite", name)} & found:
            role = "drop"
        elif ("id", name) in found:
            role = "ids"
        elif column.kind == "number":
            role = "number"
        elif column.kind in ("string", "boolean"):
            role = "few" if column.distinct <= _MOST_ONE_HOT else "many"
        else:
            role = "keep"
        roles[role].append(name)

    steps = {
        f"drop: {_yaml(roles['drop'])}  # empty, constant or infinite": roles["drop"],
        "imputer: {strategy: median}": roles["number"],
        "standard_scaler": roles["number"],
        f"frequency_encoder: {_yaml(roles['many'])}  # too many values to one-hot": roles["many"],
        "one_hot_encoder: {handle_unknown: ignore}  # a new category gives zeros": roles["few"],
        f"label_encoder: {_yaml([config.target])}": config.target
        and seen.columns[config.target].kind == "string",
        "variance_threshold  # drops features that turn out constant": True,
    }
    stem = re.sub(r"\W+", "_", PurePosixPath(settings.name).name.split(".")[0]).strip("_") or "data"
    target = f"target: {_yaml(config.target)}" if config.target else "# target: name"
    lines = [
        f"# {seen.rows:,} rows and {len(seen.columns):,} columns. Run: prepspark fit THIS_FILE",
        *(f"# Note: {finding}" for finding in seen.findings[:20]),
        "input:",
        *_input_lines(settings),
        f"{target}  # what a model will predict; never a feature",
        f"ids: {_yaml(roles['ids'])}  # identify a row; never features",
        f"keep: {_yaml(roles['keep'])}  # carried along; never features",
        "# split: {test_size: 0.25, seed: 0}",
        "steps:",
        *(f"  - {step}" for step, applies in steps.items() if applies),
        f"model: out/{stem}/model",
        "output:",
        f"  path: out/{stem}/data",
        "  # vector: features  # one column for pyspark.ml",
        f"# report: out/{stem}/report.html",
        "# drift: {max_psi: 0.25, max_unknown_share: 0.05}  # checked by `prepspark transform`",
    ]
    return "\n".join(lines)


def _settled(session: SparkSession, settings: Input, target: str | None) -> tuple[Input, Profile]:
    """Settings under which the input reads with no doubt left, and its profile."""
    unclear: list[str] = []

    def tolerates(name: str) -> bool:
        unclear.append(name)
        return True

    try:
        source = read(session, settings, tolerates=tolerates)
    except NoHeader as error:
        names = [f"column_{at}" for at in range(1, error.width + 1)]
        return _settled(session, replace(settings, columns=names), target)
    seen = profile(source.for_passes(), target=target)
    blanks = {
        value
        for finding in seen.findings
        if finding.kind == "placeholder" and seen.columns[finding.column].type == types.STRING
        for value in finding.values
        # A word such as "none" or "NA" can be a category, unless numbers surround it.
        if finding.column in unclear or not any(letter.isalpha() for letter in value)
    }
    if blanks - set(settings.null_values):
        more = replace(settings, null_values=sorted(blanks | set(settings.null_values)))
        return _settled(session, more, target)
    return replace(settings, types={**settings.types, **dict.fromkeys(unclear, "string")}), seen


def _input_lines(settings: Input) -> list[str]:
    notes = {
        "columns": "the file has no header: give these better names",
        "null_values": "missing, beside the empty cell",
        "types": "overrides what is inferred",
    }
    values = {field.name: getattr(settings, field.name) for field in fields(settings)}
    values["format"] = None if settings.table else settings.file_format
    lines = [
        f"  {key}: {_yaml(value)}" + (f"  # {notes[key]}" if key in notes else "")
        for key, value in values.items()
        if (value or value == 0) and key != "options"
    ]
    # Their values may be secrets.
    return lines + [f"  # Give options.{key!r} with --set." for key in settings.options]


def _yaml(value: Any) -> str:
    """JSON is YAML, once the characters that YAML forbids or takes for line ends are escaped."""
    text = json.dumps(value, ensure_ascii=False)
    return re.sub("[\x7f-\x9f\u2028\u2029\ufffe\uffff]", lambda x: f"\\u{ord(x[0]):04x}", text)
