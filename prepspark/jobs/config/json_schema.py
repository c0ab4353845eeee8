"""The JSON Schema of a config file, with which an editor can complete and check one.

It is made from the declarations of the settings and of the steps' options. A field's annotation
gives its shape, its parser may add choices or a range, and the class's docstring describes it.
Rules that relate two settings are left to `prepspark check`.
"""

from __future__ import annotations

import dataclasses
import inspect
import math
import re
import types
import typing
from collections.abc import Iterable, Mapping
from typing import Any

from prepspark.columns.selectors import COLUMN_TYPES, Selector
from prepspark.jobs.config.schema import Config
from prepspark.options import JsonSchema, number_schema, parsers_of
from prepspark.steps.base import Step
from prepspark.steps.registry import registered

# A job reads every value as text, but an editor takes 2024, true and null for other types.
_TEXT = {"type": ["string", "number", "boolean", "null"]}
_NAMES = {"type": [*_TEXT["type"], "array"], "items": _TEXT}
_NULL = {"type": "null"}
_COLUMNS = {"$ref": "#/definitions/columns"}
_BY_ANNOTATION: dict[Any, JsonSchema] = {
    str: _TEXT,
    bool: {"enum": [True, False, "true", "false", "yes", "no", "on", "off"]},
    int: number_schema("integer"),
    float: number_schema("number"),
    type(None): _NULL,
    Step: {"$ref": "#/definitions/step"},
}
_PLUGIN_KEY = r"^\w+(\.\w+)+$"


def config_schema() -> JsonSchema:
    """The schema, in draft 7, which is the one that most editors know."""
    return {
        "$schema": "http://json-schema.org/draft-07/schema#",
        "title": "prepspark config",
        "description": _summary(Config),
        **_object(Config, parsers_of(Config)),
        "definitions": {"step": _step(), "columns": _columns()},
    }


def _object(owner: type, names: Iterable[str]) -> JsonSchema:
    """A mapping whose keys are some fields of a dataclass."""
    try:
        annotations = typing.get_type_hints(owner)
    except NameError:  # a plugin may import a type only for its type checker
        annotations = {}
    parsers, descriptions, properties = parsers_of(owner), _descriptions(owner), {}
    for name in names:
        field = owner.__dataclass_fields__[name]  # type: ignore[attr-defined]
        own = getattr(parsers.get(name), "json_schema", None)
        schema = own or _of_type(annotations.get(name))
        # A null removes any setting, but a step takes one only for an option that is optional.
        if field.default is None or not issubclass(owner, Step):
            schema = _any_of(schema, _NULL)
        if name in descriptions:
            schema = {"description": descriptions[name], **schema}
        if isinstance(field.default, (str, int, float)) and field.default not in (
            "",
            math.inf,
            -math.inf,
        ):
            schema = {**schema, "default": field.default}
        properties[name] = schema
    return {"type": "object", "properties": properties, "additionalProperties": False}


def _of_type(annotation: Any) -> JsonSchema:
    """The values that a config can give for a type. An unknown type allows any value."""
    origin, args = typing.get_origin(annotation), typing.get_args(annotation)
    if origin in (typing.Union, types.UnionType):
        return _COLUMNS if Selector in args else _any_of(*map(_of_type, args))
    if origin is typing.Literal:
        return {"enum": [*args, None] if "null" in args else list(args)}
    if isinstance(origin, type) and issubclass(origin, Mapping) and args:
        return {"type": "object", "additionalProperties": _of_type(args[-1])}
    if isinstance(origin, type) and issubclass(origin, Iterable) and args:
        item = _of_type(args[0])
        many = {"type": "array", "items": item}
        # A list of one word may be written without its brackets.
        return _any_of(item, many) if item == _TEXT or "enum" in item else many
    if annotation in _BY_ANNOTATION:
        return _BY_ANNOTATION[annotation]
    if isinstance(annotation, type) and annotation.__module__.startswith("prepspark.jobs."):
        return _object(annotation, parsers_of(annotation))
    return {}


def _any_of(*schemas: JsonSchema) -> JsonSchema:
    choices = [choice for schema in schemas for choice in schema.get("anyOf", [schema])]
    choices = [choice for at, choice in enumerate(choices) if choice not in choices[:at]]
    if _TEXT in choices and _NULL in choices:
        choices.remove(_NULL)
    return {} if {} in choices else choices[0] if len(choices) == 1 else {"anyOf": choices}


def _step() -> JsonSchema:
    """An entry of `steps`: a step's key alone, or with its columns or its options under it."""
    # The steps that only `from_sklearn` makes are not for a user to write.
    steps = {
        key: step
        for key, step in sorted(registered().items())
        if not step.__module__.startswith("prepspark.sklearn.")
    }
    with_settings = {
        "type": "object",
        "minProperties": 1,
        "maxProperties": 1,
        "properties": {key: _under_key(step) for key, step in steps.items()},
        "patternProperties": {_PLUGIN_KEY: {}},
        "additionalProperties": False,
    }
    return _any_of({"enum": list(steps)}, with_settings, {"type": "string", "pattern": _PLUGIN_KEY})


def _under_key(step: type[Step]) -> JsonSchema:
    names = [field.name for field in dataclasses.fields(step) if field.init]
    options = _object(step, names)
    # Derive has no columns, and its formulas stand directly under its key.
    is_direct = "columns" not in names and len(names) == 1
    schema = options["properties"][names[0]] if is_direct else _any_of(options, _NAMES)
    return {**schema, "description": _summary(step)}


def _columns() -> JsonSchema:
    """Names, or a selector in the form that `as_selector` reads."""
    several = {"type": "array", "items": _COLUMNS, "minItems": 1}
    keys = {
        "type": {"description": "The features of this type.", "enum": list(COLUMN_TYPES)},
        "matches": {"description": "The features in whose name this regex is found.", **_TEXT},
        "any": {"description": "The columns that any of these selectors picks.", **several},
        "all": {"description": "The columns that all of these selectors pick.", **several},
        "exclude": {"description": "Columns to leave out.", "allOf": [_COLUMNS]},
    }
    return _any_of(_NAMES, {"type": "object", "properties": keys, "additionalProperties": False})


def _summary(owner: type) -> str:
    return " ".join((inspect.getdoc(owner) or "").partition("\n\n")[0].split())


def _descriptions(owner: type) -> dict[str, str]:
    """What the Parameters sections of the class's docstring and its bases' say of each name."""
    found: dict[str, str] = {}
    for base in reversed(owner.__mro__):
        parameters = inspect.cleandoc(base.__doc__ or "").partition("Parameters\n----------\n")[2]
        entries = re.split(r"\n\n(?=\w)", parameters)[0]
        for names, text in re.findall(r"^(\w[\w, ]*) : .*((?:\n .*)+)", entries, re.MULTILINE):
            found |= dict.fromkeys(names.split(", "), " ".join(text.split()))
    return found
