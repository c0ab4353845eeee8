"""How SQL refers to a DataFrame's columns. Names that prepspark adds start with an underscore."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from functools import cached_property

from pyspark.sql import DataFrame

_PLAIN = re.compile(r"[A-Za-z]\w*", re.ASCII)
_COLLATED = re.compile(r"\w+(\(\d+\))? collate ")


class Identifiers:
    """A safe SQL identifier for each column name.

    A dot, a backtick, `${x}` or two names that differ only in case can break SQL or `mapInArrow`.
    So if any name is not a plain word, every column gets a numbered name. Otherwise none is
    renamed, because renaming costs one call to the JVM for each column.
    """

    def __init__(self, names: Sequence[str], prefix: str) -> None:
        self._names = names
        distinct = len({name.lower() for name in names}) == len(names)
        self._plain = distinct and all(map(_PLAIN.fullmatch, names))
        self.sql = [f"`{x}`" if self._plain else f"_{prefix}{at}" for at, x in enumerate(names)]

    def applied(self, frame: DataFrame) -> DataFrame:
        """Renames the frame's columns from the names to the identifiers."""
        return frame if self._plain else frame.toDF(*self.sql)

    def restored(self, frame: DataFrame) -> DataFrame:
        return frame if self._plain else frame.toDF(*self._names)


class SqlColumns:
    """A DataFrame with safe column names, and the SQL for each column by its original name."""

    def __init__(self, frame: DataFrame, sql_types: Mapping[str, str]) -> None:
        self._original, self._identifiers = frame, Identifiers(list(sql_types), "c")
        self.sql = dict(zip(sql_types, self._identifiers.sql, strict=True))
        # Steps compare strings by their bytes on every engine, so they must not see a collation.
        self.uncollated = {
            name: f"collate({sql}, 'UTF8_BINARY')" if _COLLATED.match(sql_types[name]) else sql
            for name, sql in self.sql.items()
        }

    @cached_property
    def frame(self) -> DataFrame:
        return self._identifiers.applied(self._original)

    def selected(self, sql: Sequence[str]) -> DataFrame:
        """The input for `mapInArrow`. With nothing to select, a constant keeps the row count."""
        return self.frame.selectExpr(*sql or ["true AS c"])
