"""A result that is one file, such as a model or a report."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from prepspark.storage.place import Place


class SingleFile(NamedTuple):
    place: Place
    data: bytes
    outdated: Sequence[Place] = ()  # what it makes needless

    def put(self) -> None:
        """Publish it alone. It also outranks what an unfinished commit has staged for its place."""
        leftovers = [*self.place.staged(), *self.outdated]
        self.place.put(self.data)
        for place in leftovers:
            place.delete()
