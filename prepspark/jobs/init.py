"""`prepspark init`: profiles the data, and writes a commented starter config that suits it."""

from __future__ import annotations

import json
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import fields, replace
from pathlib import PurePosixPath
from typing import Any

from pyspark.sql import SparkSession

from prepspark.expr import types
from prepspark.jobs.config.schema import Config
from prepspark.jobs.config.settings import Input
from prepspark.jobs.init_input import holds_measures, settled
from prepspark.report.columns import ColumnProfile
from prepspark.report.findings import Finding
from prepspark.report.profile import Profile
from prepspark.stats.spellings import DATE_SHAPES, NUMBER_SHAPES

_MOST_ONE_HOT = 50
_MOST_NOTES = 30
# Placeholders that surely mean missing. "-", "none" and "NA" can be real categories.
_SURELY_MISSING = re.compile(r"\?+|n/a|null|nan|\\N|#.+", re.IGNORECASE)
# A repeated extreme means missing only if it is negative or all nines. Another could be a cap.
_MARK_AMONG_NUMBERS = re.compile(r"-.+|[9.]+")
# The reader's options that may be printed. Any other option's value may be a secret.
_HARMLESS_OPTION = re.compile(
    r"multiline|header|quote|escape|comment|sep|delimiter|encoding|charset|mode|nullvalue|allow\w+|"
    r"linesep|mergeschema|recursivefilelookup|pathglobfilter",
    re.IGNORECASE,
)


def run(session: SparkSession, config: Config) -> str:
    settings, source, seen = settled(session, config)
    target = config.target
    roles: dict[str, list[str]] = {x: [] for x in ("ids", "keep", "drop", "number", "few", "many")}
    measures, has_classes = [], False
    for name, column in seen.columns.items():
        findings = {finding.kind for finding in seen.findings if finding.column == name}
        if is_measure := _is_measure_as_text(column, findings, name in source.unclear):
            measures.append(name)
        if name == target:
            has_classes = column.kind == "string" and not is_measure
        else:
            roles[_role(column, findings, is_measure)].append(name)
    # Columns whose values could not be read as one type are declared as text. Those in `keep` are
    # left undeclared, so that an `input.date_format` that the user adds later applies to them.
    texts = [name for name in source.unclear if name not in roles["keep"]]
    settings = replace(settings, types={**settings.types, **dict.fromkeys(texts, "string")})

    many = _yaml(roles["many"])
    categories = [*roles["few"], *roles["many"]]
    mends = _mending_steps(seen, roles["number"], categories)
    dates = [name for name in roles["keep"] if seen.columns[name].kind in types.TIMES]
    # A placeholder such as 99999 may carry information, so an indicator marks the rows that had it.
    is_marked = any(x.kind == "placeholder" and x.column in roles["number"] for x in seen.findings)
    imputer = f"strategy: median{', add_indicator: true' if is_marked else ''}"
    scaler, one_hot = "standard_scaler", "handle_unknown: ignore"
    # Numbers that are really codes must be named, or they would be scaled and not encoded.
    if codes := [name for name in categories if seen.columns[name].kind == "number"]:
        numbers = f"columns: {{type: numeric, exclude: {_yaml(codes)}}}"
        imputer, scaler = f"{numbers}, {imputer}", f"{scaler}: {{{numbers}}}  # all but the codes"
        one_hot = f"columns: {_yaml(roles['few'])}, {one_hot}"
    steps = {
        f"drop: {_yaml(roles['drop'])}  # empty or constant": roles["drop"],
        **mends,
        f"date_parts: {_yaml(dates)}  # month, day, weekday and hour": dates,
        f"imputer: {{{imputer}}}": roles["number"] or dates,
        scaler: roles["number"] or dates,
        f"frequency_encoder: {many}  # too many values to one-hot": roles["many"],
        f"imputer: {{columns: {many}, strategy: constant, fill_value: 0}}": roles["many"],
        f"one_hot_encoder: {{{one_hot}}}  # a new category gives zeros": roles["few"],
        f"label_encoder: {_yaml([target])}": has_classes,
        "variance_threshold  # drops features that turn out constant": True,
    }
    notes = [
        *(f"{name!r} is not encoded, since its text is mostly numbers." for name in measures),
        *map(str, source.unclear.values()),
        *(str(x) for x in seen.findings if x.column != target or x.kind not in ("id", "code")),
    ]
    if len(notes) > _MOST_NOTES:
        notes[_MOST_NOTES:] = [f"`prepspark report` has {len(notes) - _MOST_NOTES:,} more."]
    stem = re.sub(r"\W+", "_", PurePosixPath(settings.name).name.split(".")[0]).strip("_") or "data"
    target_line = f"target: {_yaml(target)}" if target else "# target: name"
    lines = [
        f"# {seen.rows:,} rows and {len(seen.columns):,} columns. Run: prepspark fit THIS_FILE",
        "# Later: prepspark transform THIS_FILE --set input.path=BATCH --set output.path=FOLDER",
        *(f"# Note: {note}" for note in notes),
        "input:",
        *_input_lines(settings),
        f"{target_line}  # what a model will predict; never a feature",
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


def _mending_steps(
    seen: Profile, measures: Sequence[str], categories: Sequence[str]
) -> dict[str, object]:
    """The cleaning steps that the profile's findings call for, each with whether it applies.

    They are steps, and not `input` settings, so that the model also cleans the rows that it serves.
    """

    def found(kind: str, among: Sequence[str] = (*measures, *categories)) -> list[Finding]:
        return [each for each in seen.findings if each.kind == kind and each.column in among]

    marks: defaultdict[str, list[str]] = defaultdict(list)
    for name, _, _, values in found("placeholder"):
        column = seen.columns[name]
        mark = _SURELY_MISSING if column.kind == "string" else _MARK_AMONG_NUMBERS
        marks[name] += filter(mark.fullmatch, values) if column.distinct > 2 else ()
    alike = defaultdict(list)
    for name, values in marks.items():
        alike[_yaml(dict.fromkeys(values))].append(name)
    alike.pop("{}", None)
    spelled = [each.column for each in found("spelling")]
    skewed = {each.column: seen.columns[each.column].numbers for each in found("skew", measures)}
    # A logarithm needs no pass, but only shortens a tail of large positive values.
    logged = [
        name
        for name, numbers in skewed.items()
        if numbers
        and numbers.skew > 0
        and numbers.quantiles[0] >= 0
        and numbers.quantiles[-1] > 100
    ]
    powered = [name for name in skewed if name not in logged]
    return {
        **{
            f"replace: {{columns: {_yaml(names)}, mapping: {mapping}}}  # taken for missing": True
            for mapping, names in alike.items()
        },
        f"clean_text: {_yaml(spelled)}  # one spelling, whatever the case and spaces": spelled,
        f"log1p: {_yaml(logged)}  # a long tail": logged,
        f"power_transformer: {_yaml(powered)}  # a long tail": powered,
    }


def _is_measure_as_text(column: ColumnProfile, findings: set[str], is_unclear: bool) -> bool:
    """Whether a text column holds measurements. A few values such as 1, 2 and 3+ are categories."""
    is_numbers = "number as text" in findings or (is_unclear and column.shapes.rows(NUMBER_SHAPES))
    return holds_measures(column) or (bool(is_numbers) and column.distinct > _MOST_ONE_HOT)


def _role(column: ColumnProfile, findings: set[str], is_measure: bool) -> str:
    """The list in `run` that a column joins. One that cannot safely be a feature goes in `keep`."""
    is_few = column.distinct <= _MOST_ONE_HOT
    # A constant column that has missing values is a flag, so it is not dropped.
    if "empty" in findings or ("constant" in findings and not column.missing):
        return "drop"
    if column.shapes.rows(DATE_SHAPES) > column.present / 2 or "infinite" in findings:
        return "keep"
    if is_measure:
        return "keep"
    if "id" in findings:
        return "ids"
    if column.kind in ("string", "boolean") or (
        column.kind == "number" and findings & {"constant", "code"}
    ):
        return "few" if is_few else "many"
    return "number" if column.kind == "number" else "keep"


def _input_lines(settings: Input) -> Iterator[str]:
    notes = {
        "columns": "the file has no header: give these better names",
        "decimal": 'with ".", 1,100 is 1100; with ",", it is 1.1',
        "null_values": "missing, beside the empty cell",
        "types": "overrides what is inferred",
        "units": "taken off each number, so 12% is 12",
    }
    values = {
        field.name: getattr(settings, field.name) for field in fields(settings) if field.compare
    }
    values["format"] = None if settings.table else settings.file_format
    values["options"] = {k: v for k, v in settings.options.items() if _HARMLESS_OPTION.fullmatch(k)}
    for key, value in values.items():
        if value or value == 0:
            yield f"  {key}: {_yaml(value)}" + (f"  # {notes[key]}" if key in notes else "")
    for key in settings.options.keys() - values["options"].keys():
        yield f"  # Give options.{key!r} with --set."


def _yaml(value: Any) -> str:
    """A value as YAML: its JSON, with escapes for characters that YAML forbids or ends lines at."""
    text = json.dumps(value, ensure_ascii=False)
    return re.sub("[\x7f-\x9f\u2028\u2029\ufffe\uffff]", lambda x: f"\\u{ord(x[0]):04x}", text)
