"""Checks that a formula only computes on its table's columns, and runs or reads nothing else.

It looks at tokens and not at a syntax tree, since another parser could read the text differently
from Spark's, and so miss a call.
"""

from __future__ import annotations

import re
from collections.abc import Sequence

from prepspark.jobs.sql import clock, functions
from prepspark.jobs.sql.tokens import Token, arguments_of, in_context, tokens_of

_MARKS = set("()[],.:+-*/%<>=!&|^~")
_HARMLESS = {
    *functions.KEYWORDS,
    *functions.STEADY,
    *functions.OVER_WINDOWS,
    *functions.RANDOM,
    *functions.TAKE_A_TYPE,
    *clock.READINGS,
}
# A query word shows a subquery wherever it stands, and a query start does so after a parenthesis.
_QUERY_WORDS, _QUERY_STARTS = {"SELECT", "USING"}, {"FROM", "TABLE", "VALUES", "WITH"}
# In a raw string, r'...', a backslash does not escape a quote. So where this string ends depends on
# whether Spark reads the `r` as a prefix.
_UNCLEAR_END = re.compile(r"""[rR]('[^']*\\'|"[^"]*\\")""")
_TYPE_IN_SQL = re.compile(r"""(['"])[\w\s<>():,`.-]*\1""")
# Spark casts these texts to the present day or time.
_CLOCK_TEXT = re.compile(r"""['"]\s*(now|today|tomorrow|yesterday)\s*['"]""", re.IGNORECASE)


def impurity_of(sql: str) -> str | None:
    """A phrase for the part of a formula that could run code or read other data, or else None."""
    if "${" in sql:  # Spark substitutes a variable even in quotes and in comments
        return "a ${variable}"
    if _UNCLEAR_END.search(sql):
        return "a raw text that ends in a backslash"
    tokens = tokens_of(sql)
    for at, (before, token, after) in enumerate(in_context(tokens)):
        written = sql[token.start : token.end]
        if token.kind == "mark":
            if token.value not in _MARKS:
                return repr(written)
        elif token.value in _QUERY_WORDS or (
            # Alone between brackets or commas, such a word is a column's name.
            before.value == "(" and token.value in _QUERY_STARTS and after.value not in (")", ",")
        ):
            return "a subquery"
        elif after.value == "(":
            if before.value == "." or token.value not in _HARMLESS or not written.isascii():
                return f"the function {written}"
            if token.value in functions.TAKE_A_TYPE and not _has_plain_type(tokens, at):
                return f"{written} with a type that is not written out in SQL"
    return None


def _has_plain_type(tokens: Sequence[Token], at: int) -> bool:
    place, (arguments, _) = functions.TAKE_A_TYPE[tokens[at].value], arguments_of(tokens, at)
    # Refuse casts and named arguments, which could hide which argument is the schema. For example,
    # the comma in x::map<int, int> does not end an argument.
    earlier = "".join(x.value for each in arguments[:place] for x in each if x.kind == "mark")
    if "::" in earlier or "=>" in earlier:
        return False
    return all(
        len(given) == 1 and _TYPE_IN_SQL.fullmatch(given[0].value)
        for given in arguments[place : place + 1]
    )


def is_type(text: str) -> bool:
    """Whether text is safe to write into a CAST, because it can only be read as a type's name."""
    return bool(re.fullmatch(r"(?:[\w <>:,]|\(\d+(,\d+)?\))*", text))


def _calls_in(sql: str) -> set[str]:
    return {token.value for _, token, after in in_context(tokens_of(sql)) if after.value == "("}


def is_random(sql: str) -> bool:
    return not functions.RANDOM.isdisjoint(_calls_in(sql))


def is_steady(sql: str) -> bool:
    """Whether a formula is sure to give a row the same value on each run with the same job time."""
    may_vary = is_random(sql) or "OVER" in _calls_in(sql) or _CLOCK_TEXT.search(sql)
    return not may_vary and impurity_of(sql) is None
