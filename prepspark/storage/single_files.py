"""A result that is one file, such as a model or a report."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from prepspark.storage.place import Place


class SingleFile(NamedTuple):
    place: Place
    data: bytes
    outdated: Sequence[Place] = ()  # files to delete once this one is in place

    def put(self) -> None:
        """Publish the file without a commit, and drop any version that a stopped one staged."""
        leftovers = [*self.place.staged(), *self.outdated]
        self.place.put(self.data)
        for place in leftovers:
            place.delete()
