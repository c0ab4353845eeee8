"""Column names and letter case: finding a name in any case, and making new names distinct."""

from __future__ import annotations

from collections.abc import Collection, Mapping, Sequence
from itertools import count
from typing import Generic, TypeVar

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from prepspark.expr.types import STRING

T = TypeVar("T")


class CaseInsensitive(Generic[T]):
    """The rule for finding a name: take the same one, or else the only one that differs by case."""

    def __init__(self, named: Mapping[str, T]) -> None:
        self._spellings: dict[str, dict[str, T]] = {}
        for name, value in named.items():
            self.put(name, value)

    def put(self, name: str, value: T) -> None:
        self._spellings.setdefault(name.casefold(), {})[name] = value

    def get(self, name: str) -> T | None:
        alike = self._spellings.get(name.casefold(), {})
        return next(iter(alike.values())) if len(alike) == 1 else alike.get(name)


def matched(fitted: Collection[str], batch: Collection[str]) -> dict[str, str]:
    """The batch's name for each fitted column. No column of the batch is matched twice."""
    found = {name: name for name in fitted if name in batch}
    if lacking := {name: name for name in fitted if name not in found}:
        in_batch = CaseInsensitive({name: name for name in batch if name not in found})
        in_fitted = CaseInsensitive(lacking)
        for name in lacking:
            if (own := in_batch.get(name)) is not None and in_fitted.get(own) == name:
                found[name] = own
    return found


def respelled(names: Sequence[str], known: Collection[str]) -> list[str]:
    """The names, each in the letter case that it has in `known`, if it is found there."""
    spellings = {own: name for name, own in matched(known, set(names)).items()}
    return [spellings.get(name, name) for name in names]


def distinct(wanted: pa.Array, taken: Sequence[pa.Array]) -> pa.Array:
    """The `wanted` names, with _2, _3, ... after any that is taken or that came earlier."""
    everything = _as_spark_compares(pa.concat_arrays([*taken, wanted])).dictionary_encode()
    # Dictionary codes are handed out in order, so a name is new exactly when its code is a record.
    codes = everything.indices.to_numpy()
    highest = np.maximum.accumulate(np.concatenate([[-1], codes]))[:-1]
    clashes = (codes <= highest)[len(codes) - len(wanted) :]
    if not clashes.any():
        return wanted

    used = set(everything.dictionary.to_pylist())
    renamed = []
    for name in wanted.filter(pa.array(clashes)).to_pylist():
        stem = _as_spark_compares(pa.array([name]))[0].as_py()
        suffix = next(number for number in count(2) if f"{stem}_{number}" not in used)
        used.add(f"{stem}_{suffix}")
        renamed.append(f"{name}_{suffix}")
    return pc.replace_with_mask(wanted, pa.array(clashes), pa.array(renamed, STRING))


def _as_spark_compares(names: pa.Array) -> pa.Array:
    """Spark ignores case one letter at a time, so unlike `casefold` it tells Maße from Masse.

    Loading a model makes its output names again, so this cannot change.
    """
    return pc.utf8_lower(pc.utf8_upper(names))
