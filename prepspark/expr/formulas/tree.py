"""The form in which a model saves a formula. It is plain JSON.

A tree is a constant (null, a boolean, a number or a string), `["column", name]`, or a list of a
function's name and its arguments, which are trees. `a + 1` is `["+", ["column", "a"], 1]`.
"""

from __future__ import annotations

import math
import reprlib
from collections.abc import Iterator
from typing import Any, TypeAlias

from prepspark.errors import PrepError, counted
from prepspark.expr.formulas.functions import FUNCTIONS, OPERATORS

Tree: TypeAlias = bool | int | float | str | list[Any] | None

COLUMN = "column"
MOST_CHARACTERS = 10_000
MOST_LEVELS = 100
MOST_PARTS = 2_000
CALLS = FUNCTIONS | OPERATORS


def too_large(what: str) -> PrepError:
    return PrepError(f"the formula has more than {what}. Split it into several that have names.")


def checked(tree: Any) -> Tree:
    """The tree, once it is sure to be well formed and within the limits."""
    for count, (part, level) in enumerate(_parts(tree), 1):
        if count > MOST_PARTS:
            raise too_large(f"{MOST_PARTS:,} parts")
        if level > MOST_LEVELS:
            raise too_large(f"{MOST_LEVELS} levels")
        if not _is_well_formed(part):
            raise PrepError(f"{reprlib.repr(part)} cannot be part of a formula.")
        if isinstance(part, list) and part[0] != COLUMN:
            _check_count(part[0], len(part) - 1)
    return tree


def names_in(tree: Tree) -> list[str]:
    """The columns that a formula reads, in the order in which it first names them."""
    parts = (part for part, _ in _parts(tree) if isinstance(part, list))
    return list(dict.fromkeys(part[1] for part in parts if part[0] == COLUMN))


def _parts(tree: Any) -> Iterator[tuple[Any, int]]:
    stack = [(tree, 0)]
    while stack:
        part, level = stack.pop()
        yield part, level
        if isinstance(part, list) and part[0] != COLUMN:
            # Each WHEN lies inside the one before it.
            inner = level + (max(len(part) // 2 - 1, 1) if part[0] == "case" else 1)
            stack += [(arg, inner) for arg in reversed(part[1:])]


def _is_well_formed(part: Any) -> bool:
    if isinstance(part, list):
        if not part or not isinstance(part[0], str):
            return False
        return len(part) == 2 and _is_text(part[1]) if part[0] == COLUMN else part[0] in CALLS
    if isinstance(part, float):
        return math.isfinite(part)
    return -(2**63) <= part < 2**63 if isinstance(part, int) else part is None or _is_text(part)


def _is_text(value: Any) -> bool:
    is_short = isinstance(value, str) and len(value) <= MOST_CHARACTERS
    return is_short and not any("\ud800" <= character <= "\udfff" for character in value)


def _check_count(name: str, count: int) -> None:
    counts = CALLS[name].counts
    if count not in counts:
        more = " or more" if len(counts) > 2 else f" or {counts[-1]}" if len(counts) == 2 else ""
        wanted = f"{counts[0]}{more} arguments" if more else counted(counts[0], "argument")
        raise PrepError(f"{name} takes {wanted}, not {count}.")
