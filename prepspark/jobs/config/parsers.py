"""Parsers for a job's settings, and for a section that holds several of them."""

from __future__ import annotations

import re
from collections.abc import Callable, Collection, Sequence
from typing import Any

from prepspark.columns.selectors import as_names
from prepspark.errors import PrepError, listed, suggestion
from prepspark.options import Parser, parsers_of, sequence
from prepspark.steps.base import Step
from prepspark.steps.registry import import_plugins, step_from_config


class SectionError(PrepError):
    """Every mistake in a section, as its dotted key and a message, so all are shown at once."""

    def __init__(self, mistakes: Sequence[tuple[str, str]]) -> None:
        super().__init__(mistakes)
        self.mistakes = mistakes


def section(kind: type, check: Callable[[Any, Collection[str]], None] | None = None) -> Parser:
    """Parse a mapping into the dataclass `kind`, whose options are its keys.

    A null counts as a key left out. `check` gets the result and the keys that were given, and
    refuses settings that do not go together.
    """
    parsers = parsers_of(kind)

    def parse(value: Any) -> Any:
        if not isinstance(value, dict):
            raise PrepError(f"expected a mapping with keys among {listed(parsers, 20)}.")
        given, mistakes = {}, []
        for key, each in value.items():
            try:
                if key not in parsers:
                    raise PrepError(f"unknown key. {suggestion(key, parsers)}")
                if each is not None:
                    given[key] = parsers[key](each)
            except SectionError as error:
                mistakes += [(f"{key}.{inner}", message) for inner, message in error.mistakes]
            except PrepError as error:
                mistakes.append((key, str(error)))
            except ValueError:  # as a plugin's parser may raise; its text could quote a secret
                mistakes.append((key, "not a valid value"))
        if mistakes:
            raise SectionError(mistakes)
        built = kind(**given)
        if check:
            check(built, given)
        return built

    return parse


def scalar(value: Any) -> str:
    if not isinstance(value, str):
        raise PrepError("expected one value. Quote it if it starts with [ or {.")
    return value


def filled(value: Any) -> str:
    if not scalar(value).strip():
        raise PrepError("it is empty. Give a value, or remove the key.")
    return value


def _scalars(value: Any) -> tuple[str, ...]:
    return tuple(map(scalar, [value] if isinstance(value, str) else sequence(value)))


def mapping(value: Any) -> dict[str, str]:
    if not isinstance(value, dict):
        raise PrepError("expected a mapping, as in {name: value}.")
    return {key: scalar(each) for key, each in value.items() if each is not None}


def null_marks(value: Any) -> tuple[str, ...] | dict[str, tuple[str, ...]]:
    def marks(given: Any) -> tuple[str, ...]:
        if isinstance(given, str) and re.search(r",(?!\d)", given):
            raise PrepError(
                "put the values in brackets, as in [NA, n/a], and quote one with a comma."
            )
        return _scalars(given)

    if isinstance(value, dict):
        return {name: marks(each) for name, each in value.items() if each is not None}
    return marks(value)


def distinct_names(value: Any) -> tuple[str, ...]:
    if len(as_names(value)) < len(_scalars(value)):
        raise PrepError("a name is listed twice.")
    return as_names(value)


def table_name(value: Any) -> str:
    """Accept only a plain table name, since it is written into SQL statements."""
    if not re.fullmatch(r"(?:(?:\w+|`[^`$]+`)\.){0,2}\w+", scalar(value), re.ASCII):
        raise PrepError(
            f"{value!r} is not a table's name. Write catalog.schema.name, with letters, digits and "
            "_ in the last part."
        )
    return value


def format_name(value: Any) -> str:
    """A format's short name goes into lower case. A Java class's name must keep its case."""
    return value if "." in filled(value) else value.lower()


def imported_plugins(value: Any) -> tuple[str, ...]:
    import_plugins(_scalars(value))
    return _scalars(value)


def step_list(value: Any) -> tuple[Step, ...]:
    if not isinstance(value, list):
        raise PrepError("expected a list, with '- ' before each step.")
    return tuple(map(step_from_config, value))
