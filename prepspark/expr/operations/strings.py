"""Operations on text. Positions count characters, from 1."""

from __future__ import annotations

import re
from collections.abc import Callable
from functools import lru_cache
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from prepspark.expr import literals
from prepspark.expr.operations.base import Op, by_python
from prepspark.expr.types import CODE, STRING

# The characters at which Python's `str.split` splits.
_SPACE = r"[\t-\r\x1c- \x85\xa0\u1680\u2000-\u200a\u2028\u2029\u202f\u205f\u3000]+"
_LIKE_PART = re.compile(r"\\?.", re.DOTALL)


def _case(name: str, convert: Callable[[str], str], ascii_only: Callable[..., Any]) -> Op:
    def arrow(values: pa.Array) -> pa.Array:
        if pc.all(pc.string_is_ascii(values), min_count=0).as_py():
            return ascii_only(values)
        # Arrow maps one character to one, while Spark and Python make "SS" of a sharp s.
        return by_python(convert, STRING)(values)

    return Op(f"{name}({{0}})", arrow, convert)


def _single_spaced(text: str) -> str:
    return " ".join(text.split())


def _substr(text: str, position: int, length: int) -> str:
    start = position - 1 if position > 0 else len(text) + position if position else 0
    return text[max(start, 0) : max(start + length, 0)]


def _substrings(values: Any, position: Any, length: Any) -> pa.Array:
    first, count = (
        arg.as_py() if isinstance(arg, pa.Scalar) else None for arg in (position, length)
    )
    if first is None or count is None or first < 1 or count < 1:
        return by_python(_substr, STRING)(values, position, length)
    stop = None if count >= 2**31 - 1 else first - 1 + count
    return pc.utf8_slice_codeunits(values, first - 1, stop)


def _replace(text: str, old: str, new: str) -> str:
    return text.replace(old, new) if old else text


def _split_part(text: str, delimiter: str, position: int) -> str:
    parts = text.split(delimiter) if delimiter else [text]
    return parts[position - (position > 0)] if abs(position) <= len(parts) else ""


@lru_cache(maxsize=1_024)
def _like_regex(pattern: str) -> re.Pattern[str]:
    wildcards = {"%": ".*", "_": "."}
    parts = (wildcards.get(part) or re.escape(part[-1]) for part in _LIKE_PART.findall(pattern))
    return re.compile(f"^(?s:{''.join(parts)})$")


OPERATIONS = {
    "lower": _case("lower", str.lower, pc.ascii_lower),
    "upper": _case("upper", str.upper, pc.ascii_upper),
    "trim": Op("trim({0})", lambda values: pc.ascii_trim(values, " "), "{0}.strip(' ')"),
    "single_spaced": Op(
        f"trim(regexp_replace({{0}}, {literals.string(_SPACE)}, ' '))",
        by_python(_single_spaced, STRING),
        _single_spaced,
    ),
    "length": Op("length({0})", lambda values: pc.utf8_length(values).cast(CODE), "len({0})"),
    "substr": Op("substr({0}, {1}, {2})", _substrings, _substr),
    "concat": Op(
        "concat({0}, {1})",
        lambda left, right: pc.binary_join_element_wise(left, right, pa.scalar("", STRING)),
        "{0} + {1}",
    ),
    "replace": Op("replace({0}, {1}, {2})", by_python(_replace, STRING), _replace),
    # It must not be given a position of zero, or the least int.
    "split_part": Op("split_part({0}, {1}, {2})", by_python(_split_part, STRING), _split_part),
    "like": Op(
        "({0} LIKE {1})",
        lambda values, pattern: pc.match_substring_regex(values, _like_regex(pattern).pattern),
        lambda text, pattern: _like_regex(pattern).fullmatch(text) is not None,
    ),
}
