"""Derives a column type and a regex from a Spark date pattern, such as d-MMM-yy."""

from __future__ import annotations

import re

from prepspark.stats.spellings import DAY, MONTH, MONTH_NAME

_TOKEN = re.compile(r"'(?P<quoted>[^']*)'|(?P<letter>[A-Za-z])(?P=letter)*|.", re.DOTALL)
_ZONE_LETTERS = "VzOXxZ"
# The regex for each token of a pattern. A token that is not listed uses that of its letter.
_REGEXES = {
    "yy": r"\d\d",
    "y": r"\d{4}",
    "M": MONTH,
    "MM": "(0[1-9]|1[0-2])",
    "MMM": MONTH_NAME,
    "MMMM": f"{MONTH_NAME}[a-z]*",
    "d": DAY,
    "dd": r"(0[1-9]|[12]\d|3[01])",
    "a": "[ap]m",
    "[": "(",
    "]": ")?",
    **dict.fromkeys("HhKkms", r"\d\d?"),
    **dict.fromkeys("DS", r"\d+"),
}


def _fields(pattern: str) -> set[str]:
    return {token[0] for token in _TOKEN.finditer(pattern) if token["letter"]}


def lacks_century(pattern: str) -> bool:
    return "yy" in _fields(pattern)


def type_of(pattern: str) -> str:
    letters = {field[0] for field in _fields(pattern)}
    if letters & set(_ZONE_LETTERS):
        return "timestamp"
    return "timestamp_ntz" if letters & set("HhKk") else "date"


def regex_of(pattern: str) -> str:
    """A loose regex for the pattern. It only detects date columns, which Spark then parses."""
    parts, depth = [], 0
    for token in _TOKEN.finditer(pattern):
        text = token[0].replace("L", "M")  # L also means the month
        if token["letter"]:
            parts.append(_REGEXES.get(text) or _REGEXES.get(text[0], ".+"))
        elif text == "[" or (text == "]" and depth):
            depth += 1 if text == "[" else -1
            parts.append(_REGEXES[text])
        else:
            parts.append(re.escape(token["quoted"] or token[0][0]))
    return "".join(parts) + _REGEXES["]"] * depth
