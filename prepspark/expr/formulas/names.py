"""How a formula finds a column by its name."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Mapping
from typing import Generic, TypeVar

T = TypeVar("T")


class CaseInsensitive(Generic[T]):
    """Finds what has the same name, or else the only one whose name differs by letter case."""

    def __init__(self, named: Mapping[str, T]) -> None:
        self._spellings: defaultdict[str, dict[str, T]] = defaultdict(dict)
        for name, value in named.items():
            self.put(name, value)

    def put(self, name: str, value: T) -> None:
        self._spellings[name.casefold()][name] = value

    def get(self, name: str) -> T | None:
        alike = self._spellings[name.casefold()]
        return next(iter(alike.values())) if len(alike) == 1 else alike.get(name)
