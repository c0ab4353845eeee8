"""What a step learned, in the few kinds of value that a model can save."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pyarrow as pa

from prepspark.errors import PrepError

# What a step learned about one column, by name.
Values = dict[str, Any]
# An optional entry of those: the size of the column's variation, which tells digits from noise.
SPREAD = "spread"


@dataclass(frozen=True)
class Learned:
    """All that a model saves of a step, beside its options.

    A value is None, a number, a boolean, a string, a NumPy array of numbers, an Arrow array or
    scalar, or a list or a dict of those.

    Parameters
    ----------
    columns : dict
        For each column that the step works on, in the table's order, its values by name.
    shared : dict, optional
        Values that belong to no one column.

    Examples
    --------
    >>> from prepspark.extend import Learned
    >>> Learned({"age": {"low": 18.0, "high": 90.0}}).columns["age"]["high"]
    90.0
    """

    columns: dict[str, Values]
    shared: Values = field(default_factory=dict)


def as_saved(learned: object) -> Learned:
    """What `learn` returned, just as it will be after a save and a load."""
    if not isinstance(learned, Learned) or not all(
        isinstance(values, Mapping) for values in learned.columns.values()
    ):
        raise PrepError("`learn` must return Learned({column: {name: value, ...}, ...}).")
    return Learned(_as_saved(learned.columns), _as_saved(learned.shared))


def _as_saved(value: Any) -> Any:
    if isinstance(value, np.generic):
        value = value.item()
    if value is None or isinstance(value, (str, int, float, pa.Array, pa.Scalar)):
        return value
    if isinstance(value, Mapping) and all(isinstance(key, str) for key in value):
        return {key: _as_saved(each) for key, each in value.items()}
    if isinstance(value, (list, tuple)):
        return [_as_saved(each) for each in value]
    if isinstance(value, np.ndarray) and value.dtype.kind in "biuf":
        return value
    kind = (
        "dict with keys that are not text" if isinstance(value, Mapping) else type(value).__name__
    )
    raise PrepError(
        f"`learn` returned a {kind}, which a model cannot save. Keep numbers, strings, NumPy "
        "arrays of numbers, Arrow arrays, and lists and dicts of those."
    )


def as_python(value: Any) -> Any:
    if isinstance(value, pa.Array):
        return value.to_pylist()
    if isinstance(value, np.ndarray):
        return value.tolist()
    return value.as_py() if isinstance(value, pa.Scalar) else value
