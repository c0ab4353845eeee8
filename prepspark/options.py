"""Parsers for the options of steps and jobs. Each also takes its value as a config file's text."""

from __future__ import annotations

import dataclasses
import math
import numbers
import zoneinfo
from collections.abc import Callable, Iterable, Mapping
from typing import Any

from prepspark.errors import PrepError, prefixed, suggestion

Parser = Callable[[Any], Any]
JsonSchema = dict[str, Any]


def option(default: Any, parser: Parser, **keywords: Any) -> Any:
    """Declare one of a step's options, or one of a job's settings. It is given by keyword.

    Parameters
    ----------
    default : object
        The value if none is given. A default of None is not parsed.
    parser : callable
        Takes what a user gave, which in a config is text, and returns the value or raises
        `PrepError`. It must take its own result too.
    **keywords
        For `dataclasses.field`, such as `repr=False`.

    Returns
    -------
    dataclasses.Field
        To assign to the annotated name in the class.

    Examples
    --------
    >>> from dataclasses import dataclass
    >>> from prepspark.extend import Step, option, real
    >>> @dataclass(frozen=True, repr=False)
    ... class Trim(Step):
    ...     share: float = option(0.05, real(0, 0.5))
    >>> Trim(share="0.1")
    Trim(share=0.1)
    """
    # A dataclass refuses a mutable default, so each instance gets a copy.
    start = {"default_factory": default.copy} if isinstance(default, dict) else {"default": default}
    return dataclasses.field(**{"kw_only": True, **start, **keywords}, metadata={"parser": parser})


def parsers_of(owner: Any) -> dict[str, Parser]:
    fields = dataclasses.fields(owner)
    return {field.name: field.metadata["parser"] for field in fields if "parser" in field.metadata}


def parse_options(owner: Any) -> None:
    for field in dataclasses.fields(owner):
        value = getattr(owner, field.name)
        if "parser" in field.metadata and not (value is None and field.default is None):
            with prefixed(field.name):
                object.__setattr__(owner, field.name, field.metadata["parser"](value))


def options_of(owner: Any) -> dict[str, Any]:
    return {f.name: getattr(owner, f.name) for f in dataclasses.fields(owner) if f.init}


def changed_options(owner: Any) -> dict[str, Any]:
    """The options that differ from their defaults."""
    defaults = {field.name: field.default for field in dataclasses.fields(owner)}
    return {name: value for name, value in options_of(owner).items() if value != defaults[name]}


def _accepting(schema: JsonSchema, parser: Parser) -> Parser:
    """Note on a parser what it accepts, for `prepspark schema`."""
    vars(parser)["json_schema"] = schema
    return parser


def number_schema(kind: str, **limits: float) -> JsonSchema:
    """The JSON Schema of a "number" or an "integer", which a config may also give in quotes."""
    fraction = r"^[-+]?(inf|(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?)$"
    pattern = r"^-?\d+$" if kind == "integer" else fraction
    finite = {name: limit for name, limit in limits.items() if math.isfinite(limit)}
    return {"type": [kind, "string"], "pattern": pattern, **finite}


def text(value: Any) -> str:
    if not isinstance(value, str) or not value:
        raise PrepError(f"expected text that is not empty, not {value!r}.")
    return value


def one_of(*choices: str) -> Parser:
    """Parse one of some words, in any letter case.

    Parameters
    ----------
    *choices : str
        The words, in lower case.

    Returns
    -------
    callable
        A parser, for `option`.

    Examples
    --------
    >>> from prepspark.extend import one_of
    >>> one_of("low", "high")("High")
    'high'
    """

    def parse(value: Any) -> str:
        if not isinstance(value, str) or value.lower() not in choices:
            raise PrepError(f"{value!r} is not a choice. {suggestion(str(value), choices)}")
        return value.lower()

    return _accepting({"enum": list(choices)}, parse)


def boolean(value: Any) -> bool:
    """Parse true or false, for `option`.

    Parameters
    ----------
    value : object
        A boolean, or one of true, yes, on, false, no and off.

    Returns
    -------
    bool
        What it means.

    Examples
    --------
    >>> from prepspark.extend import boolean
    >>> boolean("no")
    False
    """
    spellings = {"true": True, "yes": True, "on": True, "false": False, "no": False, "off": False}
    if str(value).lower() not in spellings:
        raise PrepError(f"expected true or false, not {value!r}.")
    return spellings[str(value).lower()]


def real(low: float = -math.inf, high: float = math.inf, strict: bool = False) -> Parser:
    """Parse a number within a range.

    Parameters
    ----------
    low, high : float, optional
        The ends of the range.
    strict : bool, default False
        Whether to refuse the ends themselves.

    Returns
    -------
    callable
        A parser, for `option`.

    Examples
    --------
    >>> from prepspark.extend import real
    >>> real(0, 1)("0.5")
    0.5
    """

    def parse(value: Any) -> float:
        try:
            number = math.nan if isinstance(value, bool) else float(value)
        except (TypeError, ValueError):
            number = math.nan
        if not (low < number < high if strict else low <= number <= high):
            ends = f" {'above' if strict else 'from'} {low:g}" if low > -math.inf else ""
            if high < math.inf:
                ends += f" {'and below' if strict else 'to'} {high:g}"
            raise PrepError(f"expected a number{ends}, not {value!r}.")
        return number

    if strict:
        return _accepting(
            number_schema("number", exclusiveMinimum=low, exclusiveMaximum=high), parse
        )
    return _accepting(number_schema("number", minimum=low, maximum=high), parse)


def integer(low: int, high: int = 2**31 - 1) -> Parser:
    """Parse a whole number within a range.

    Parameters
    ----------
    low, high : int
        The ends of the range, which are allowed.

    Returns
    -------
    callable
        A parser, for `option`.

    Examples
    --------
    >>> from prepspark.extend import integer
    >>> integer(1)("12")
    12
    """

    def parse(value: Any) -> int:
        is_whole = isinstance(value, numbers.Integral) and not isinstance(value, bool)
        is_digits = isinstance(value, str) and value.removeprefix("-").isdecimal()
        if not (is_whole or is_digits) or not low <= int(value) <= high:
            raise PrepError(f"expected a whole number from {low:,} to {high:,}, not {value!r}.")
        return int(value)

    return _accepting(number_schema("integer", minimum=low, maximum=high), parse)


def time_zone(value: Any) -> str:
    try:
        return value if value == "UTC" else zoneinfo.ZoneInfo(value).key
    except (zoneinfo.ZoneInfoNotFoundError, OSError, TypeError, ValueError):
        hint = suggestion(str(value), sorted(zoneinfo.available_timezones()))
        raise PrepError(f"{value!r} is no time zone's name, such as Asia/Seoul. {hint}") from None


def sequence(value: Any) -> tuple[Any, ...]:
    if isinstance(value, (str, Mapping, set)) or not isinstance(value, Iterable):
        raise PrepError(f"expected a list, not {value!r}.")
    return tuple(value.tolist() if hasattr(value, "tolist") else value)


def ascending(each: Parser, length: int | None = None) -> Parser:
    """Two or more numbers in strictly ascending order."""

    def parse(value: Any) -> tuple[float, ...]:
        values = tuple(map(each, sequence(value)))
        if (
            list(values) != sorted(set(values))
            or len(values) < 2
            or length not in (None, len(values))
        ):
            raise PrepError(f"expected {length or 'two or more'} ascending numbers, not {value!r}.")
        return values

    lengths = {"minItems": length, "maxItems": length} if length else {"minItems": 2}
    return _accepting(
        {"type": "array", "items": getattr(each, "json_schema", {}), **lengths}, parse
    )


def per_column(parser: Parser) -> Parser:
    """One value for every column, or a mapping from column to value."""

    def parse(value: Any) -> Any:
        if isinstance(value, Mapping):
            # Sorted, so that the order in which it was written sways no fingerprint.
            return {str(column): parser(value[column]) for column in sorted(value, key=str)}
        return parser(value)

    return parse
