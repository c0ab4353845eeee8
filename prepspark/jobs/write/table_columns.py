"""Compares a batch's columns with those of the table that it goes into."""

from __future__ import annotations

from typing import NamedTuple

from pyspark.sql import DataFrame
from pyspark.sql.types import StructField

from prepspark.jobs.write.input_rows import column

# In each chain, a type holds every value of the types before it.
_WIDENINGS = (
    ("tinyint", "smallint", "int", "bigint"),
    ("tinyint", "smallint", "float", "double"),
    ("int", "double"),
)
_SLOTS = "ml_attr"  # the metadata in which MLlib finds a vector's size and its slots' names


class Changes(NamedTuple):
    """What would have to change in a table's columns, for it to hold a frame's rows."""

    added: list[str]
    dropped: list[str]
    retyped: list[str]  # the table's type cannot hold every value of the frame's
    other_slots: list[str]  # the table's metadata describes another model's vector

    @property
    def replaced(self) -> list[str]:
        return [*self.retyped, *self.other_slots]

    @property
    def differing(self) -> list[str]:
        return sorted(name for names in self for name in names)


def changes_to(table: DataFrame, frame: DataFrame) -> Changes:
    own, theirs = fields_of(frame), fields_of(table)
    shared = [(field, theirs[key]) for key, field in own.items() if key in theirs]
    return Changes(
        [field.name for key, field in own.items() if key not in theirs],
        [field.name for key, field in theirs.items() if key not in own],
        [old.name for new, old in shared if not _fits(new, old)],
        [old.name for new, old in shared if _fits(new, old) and _has_other_slots(new, old)],
    )


def fields_of(frame: DataFrame) -> dict[str, StructField]:
    """The frame's fields, keyed by their names in lower case."""
    return {field.name.lower(): field for field in frame.schema}


def _fits(new: StructField, old: StructField) -> bool:
    own, theirs = new.dataType.simpleString(), old.dataType.simpleString()
    return own == theirs or any(theirs in x[x.index(own) :] for x in _WIDENINGS if own in x)


def _has_other_slots(new: StructField, old: StructField) -> bool:
    # A table with no slot metadata cannot mislead a reader, so it takes any vector.
    return _SLOTS in old.metadata and old.metadata[_SLOTS] != new.metadata.get(_SLOTS)


def fitted_to(table: DataFrame, frame: DataFrame) -> DataFrame:
    """The frame with the table's letter case, types and comments, for each shared column.

    If both have the same columns, the frame also takes the table's column order.
    """
    own, theirs = fields_of(frame), fields_of(table)
    selected = []
    for key in theirs if own.keys() == theirs.keys() else own:
        new, old = own[key], theirs.get(key, own[key])
        value, metadata = column(new.name), dict(new.metadata)
        if _fits(new, old) and new.dataType.simpleString() != old.dataType.simpleString():
            value = value.cast(old.dataType)
        if "comment" in old.metadata:
            metadata["comment"] = old.metadata["comment"]
        selected.append(value.alias(old.name, metadata=metadata))
    return frame.select(*selected)
