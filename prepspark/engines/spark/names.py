"""How a DataFrame's columns are named in SQL. prepspark's own names start with an underscore."""

from __future__ import annotations

import re
from collections.abc import Sequence

from pyspark.sql import DataFrame

_PLAIN = re.compile(r"[A-Za-z]\w*", re.ASCII)


class Identifiers:
    """SQL for some names. Dots, backticks, ${x} and twins by case all break SQL and mapInArrow.

    So unless every name is plain, all have stand-ins. Renaming costs a call to the JVM a column.
    """

    def __init__(self, names: Sequence[str], prefix: str) -> None:
        self._names = names
        distinct = len({name.lower() for name in names}) == len(names)
        self._plain = distinct and all(map(_PLAIN.fullmatch, names))
        self.sql = [f"`{x}`" if self._plain else f"_{prefix}{at}" for at, x in enumerate(names)]

    def applied(self, frame: DataFrame) -> DataFrame:
        """A frame that has the names, as one that has the identifiers."""
        return frame if self._plain else frame.toDF(*self.sql)

    def restored(self, frame: DataFrame) -> DataFrame:
        return frame if self._plain else frame.toDF(*self._names)
