"""Quotes a malformed file in error messages, masked if it may hold a dropped or hashed column."""

from __future__ import annotations

import re
from collections.abc import Iterator
from contextlib import contextmanager

from prepspark.errors import unwrap
from prepspark.expr import literals

_EXCERPT = re.compile("«(.*)»", re.DOTALL)


def excerpt(text: str) -> str:
    """Marks raw text in a task's error, so that the driver can mask it if it may be private."""
    return f"«{text}»"


def masked(text: str) -> str:
    """The form of a text without its content: 'Ann, 42' becomes 'xxx, 99'."""
    return re.sub(r"\d", "9", re.sub(r"(?<!\\)[^\W\d]", "x", text))


def refusal_sql(before: str, value: str, after: str, is_private: bool) -> str:
    """SQL that fails with a message around a column's `value`, which is masked if it is private."""
    if is_private:
        for pattern, mask in ((r"\p{L}", "x"), (r"\p{N}", "9")):
            value = f"regexp_replace(string({value}), {literals.string(pattern)}, '{mask}')"
        before += "a value of the form "
    return literals.refusal(before, value, after)


@contextmanager
def showing_excerpts(may_be_private: bool) -> Iterator[None]:
    """Rewrites an error's excerpts: all are masked if `may_be_private`, and else all shown.

    A malformed row cannot be split into columns, so the private cells cannot be masked alone.
    """

    def shown(found: re.Match[str]) -> str:
        if may_be_private:
            return f"{masked(found[1])} (masked, as the steps drop or hash a column)"
        return found[1]

    try:
        yield
    except Exception as error:
        if (ours := unwrap(error)) and _EXCERPT.search(str(ours)):
            ours.args = (_EXCERPT.sub(shown, str(ours)),)
            raise ours from None
        raise
