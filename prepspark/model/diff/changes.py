"""Changes in bulk, since a refit can move a million codes, and their table and their text."""

from __future__ import annotations

import heapq
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
import pyarrow as pa

from prepspark.errors import counted
from prepspark.expr.text import join_text, label_of

if TYPE_CHECKING:
    import pandas as pd

_LONGEST_VALUE = 60
_EXAMPLES = 5
_MOST_KINDS = 40
_MOST_VALUES = 20


@dataclass(frozen=True)
class Changes:
    """Changes of one kind. An array has an entry for each, and anything else goes for them all."""

    step: str
    column: str | pa.Array
    what: str
    old: Any = None
    new: Any = None
    keys: pa.Array | None = None  # the text that follows `what`, such as which code it is
    unit: str = ""  # what the text calls `old` and `new`
    sizes: np.ndarray | None = None  # how far each value moved; None if these are not measures

    def __len__(self) -> int:
        arrays = (x for x in (self.column, self.old, self.new) if isinstance(x, pa.Array))
        return next(map(len, arrays), 1)

    def cells(self) -> list[np.ndarray]:
        what = self.what if self.keys is None else join_text(f"{self.what} ", self.keys)
        return [_objects(x, len(self)) for x in (self.step, self.column, what, self.old, self.new)]

    def line(self, at: int) -> str:
        column, old, new, key = (
            x[at].as_py() if isinstance(x, pa.Array) else x
            for x in (self.column, self.old, self.new, self.keys)
        )
        what = self.what if key is None else f"{self.what} {_shown(key)[1:-1]}"
        # What was added or removed has one value. Anything else may have become nothing.
        both = [x for x in (old, new) if x is not None or not what.endswith(("added", "removed"))]
        values = f"{self.unit} {' -> '.join(map(_shown, both))}".strip()
        return ": ".join(filter(None, [self.step, column and _shown(column), what, values]))


def _objects(value: Any, count: int) -> np.ndarray:
    objects = np.empty(count, object)
    if not isinstance(value, pa.Array):
        objects.fill(value)
    else:
        is_valid = value.is_valid().to_numpy(zero_copy_only=False)
        objects[is_valid] = value.drop_null().to_numpy(zero_copy_only=False)
    return objects


def _shown(value: Any) -> str:
    """Text is quoted, so that no value can pass for a line of its own or steer a terminal."""
    if isinstance(value, str):
        return repr(value if len(value) <= _LONGEST_VALUE else f"{value[:_LONGEST_VALUE]}...")
    if value is None:
        return "none"
    if isinstance(value, float):
        return f"{value:.8g}"
    return repr(value) if isinstance(value, (list, dict)) else label_of(value)


def as_table(changes: Sequence[Changes]) -> pd.DataFrame:
    """A row for each change: first those of meaning, then the values that moved, furthest first."""
    import pandas as pd

    names = ["step", "column", "what", "old", "new"]
    if not changes:
        return pd.DataFrame(columns=names)
    sizes = [np.full(len(x), np.inf) if x.sizes is None else x.sizes for x in changes]
    order = np.argsort(-np.concatenate(sizes), kind="stable")
    cells = (np.concatenate(x)[order] for x in zip(*(x.cells() for x in changes), strict=True))
    return pd.DataFrame(dict(zip(names, cells, strict=True)), dtype=object)


def as_text(changes: Sequence[Changes], old: str, new: str) -> str:
    """The changes between the models with these fingerprints, in a few screens at most."""
    count = sum(map(len, changes))
    headline = f"Model {old} -> {new}: {counted(count, 'change') if count else 'no changes'}."
    meanings = [each for each in changes if each.sizes is None]
    lines = [line for each in meanings[:_MOST_KINDS] for line in _examples(each)]
    if rest := sum(map(len, meanings[_MOST_KINDS:])):
        lines.append(f"and {rest:,} more")
    parts = [[headline], lines, list(_furthest(changes))]
    return "\n\n".join("\n".join(part) for part in parts if part)


def _examples(changes: Changes) -> Iterator[str]:
    yield from map(changes.line, range(min(len(changes), _EXAMPLES)))
    if len(changes) > _EXAMPLES:
        yield f"  and {len(changes) - _EXAMPLES:,} more like these"


def _furthest(changes: Sequence[Changes]) -> Iterator[str]:
    moves, count = [], 0
    for each in changes:
        if each.sizes is not None:
            top = np.argsort(-each.sizes, kind="stable")[:_MOST_VALUES]
            moves += [(each.sizes[at], each, at) for at in top]
            count += len(each)
    if count:
        yield "Values that moved, furthest first:"
    for _, each, at in heapq.nlargest(_MOST_VALUES, moves, key=lambda move: move[0]):
        yield f"  {each.line(at)}"
    if count > _MOST_VALUES:
        yield f"  and {count - _MOST_VALUES:,} more"
