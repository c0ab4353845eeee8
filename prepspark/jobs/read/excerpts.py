"""Quotes a malformed file in error messages, masked if it may hold a dropped or hashed column."""

from __future__ import annotations

import re
from collections.abc import Iterator
from contextlib import contextmanager

from prepspark.errors import PrepError, unwrap

_EXCERPT = re.compile("«(.*)»", re.DOTALL)


def excerpt(text: str) -> str:
    """Marks raw text in a task's error, so that the driver can mask it if it may be private."""
    return f"«{text}»"


def masked(text: str) -> str:
    """The form of a text without its content: 'Ann, 42' becomes 'xxx, 99'."""
    return re.sub(r"\d", "9", re.sub(r"(?<!\\)[^\W\d]", "x", text))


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
            raise PrepError(_EXCERPT.sub(shown, str(ours))) from None
        raise
