"""Compares what two fits of one step learned, whatever the step is."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from prepspark.expr import types
from prepspark.expr.lookup import positions
from prepspark.expr.text import join_text, label_array
from prepspark.model.diff.changes import Changes
from prepspark.options import options_of
from prepspark.steps.by_group import key_labels
from prepspark.steps.fitted import FittedStep
from prepspark.steps.learned import SPREAD, Values, as_python

# Two fits of the same rows differ by less than this, as a share of a value's scale.
_NOISE = 1e-9


class Series(NamedTuple):
    """Learned values that each belong to a key, such as a category or a group."""

    keys: pa.Array
    values: pa.Array


def learned_changes(old: FittedStep, new: FittedStep) -> Iterator[Changes]:
    step, before, after = type(new.step).__name__, old.learned.columns, new.learned.columns
    for what, names, others in (("removed", before, after), ("added", after, before)):
        only = pa.array([name for name in names if name not in others], types.STRING)
        yield Changes(step, only, f"column {what}")
    groups = _groups(old), _groups(new)
    shared = [
        _leaves(x.learned.shared | {"groups": y}) for x, y in zip((old, new), groups, strict=True)
    ]
    yield from _changes(step, "", shared[0], shared[1], 0.0)
    for name in (name for name in before if name in after):
        old_codes, new_codes = old.step.code_labels(before[name]), new.step.code_labels(after[name])
        if old_codes is not None and new_codes is not None:
            yield _codes(step, name, old_codes, new_codes)
        leaves = _of_column(old, before[name], groups[0]), _of_column(new, after[name], groups[1])
        yield from _changes(step, name, *leaves, before[name].get(SPREAD, 0.0))


def _groups(fitted: FittedStep) -> Any:
    """The groups of a step with `by`, as people write them."""
    keys, by = fitted.learned.shared.get("groups"), options_of(fitted.step).get("by")
    return key_labels(keys, len(by)) if by and isinstance(keys, pa.Array) else keys


def _codes(step: str, column: str, old: pa.Array, new: pa.Array) -> Changes:
    """The codes of the old model that stand for something else in the new, or for nothing."""
    new = pa.concat_arrays([new, pa.nulls(len(old), new.type)])[: len(old)]
    codes = pc.indices_nonzero(pc.not_equal(old, new).fill_null(True))
    keys = codes.cast(types.STRING)
    return Changes(step, column, "meaning of code", old.take(codes), new.take(codes), keys)


def _of_column(fitted: FittedStep, values: Values, groups: Any) -> dict[str, Any]:
    """One column's learned values and summary, by name."""
    values = fitted.step.comparable(values)
    by_group = values.get("groups") if groups is not None else None
    leaves = _leaves(values | {"groups": None} if by_group else values, values.get("categories"))
    return leaves | _leaves({"group": by_group or {}}, groups)


def _leaves(value: Any, keys: Any = None, path: str = "") -> dict[str, Any]:
    """Nested values as single ones, sets of labels, and series of numbers, by their path.

    An array as long as `keys` is taken to hold a value for each key.
    """
    if isinstance(value, list) and all(isinstance(x, (int, float)) for x in value):
        value = np.array(value, float)
    if isinstance(value, (Mapping, list)):
        items = value.items() if isinstance(value, Mapping) else enumerate(value)
        parts = (_leaves(x, keys, f"{path} {k}".strip()) for k, x in items if k != SPREAD)
        return {name: leaf for part in parts for name, leaf in part.items()}
    if not isinstance(value, (pa.Array, np.ndarray)):
        return {path: as_python(value)}
    shape = value.shape if isinstance(value, np.ndarray) else (len(value),)
    array = pa.array(value.ravel()) if isinstance(value, np.ndarray) else value
    if path in ("categories", "rare", "groups"):
        return {path: label_array(array)}
    if isinstance(keys, pa.Array) and shape == (len(keys),):
        return {f"{path} of": Series(label_array(keys), array)}
    places = [pa.array(x.ravel()).cast(types.STRING) for x in np.indices(shape or (1,))]
    index = join_text(*(part for place in places for part in (", ", place)))
    return {f"{path} at": Series(pc.utf8_slice_codeunits(index, 2, 2**31), array)}


def _changes(
    step: str, column: str, old: Mapping[str, Any], new: Mapping[str, Any], spread: float
) -> Iterator[Changes]:
    for what in {**old, **new}:
        before, after = old.get(what), new.get(what)
        if isinstance(before, Series) and isinstance(after, Series):
            yield _moved(step, column, what, *_aligned(before, after, what.endswith(" at")), spread)
        elif isinstance(before, pa.Array) and isinstance(after, pa.Array):
            gone, come = _absent(before, after), _absent(after, before)
            yield Changes(step, column, f"{what} removed", old=gone)
            yield Changes(step, column, f"{what} added", new=come)
        elif isinstance(before, float) and isinstance(after, float):
            yield _moved(step, column, what, None, pa.array([before]), pa.array([after]), spread)
        elif any(isinstance(x, (Series, pa.Array)) for x in (before, after)):
            yield Changes(step, column, what.removesuffix(" of"), _brief(before), _brief(after))
        elif before != after:
            yield Changes(step, column, what, before, after)


def _brief(leaf: Any) -> Any:
    values = leaf.values if isinstance(leaf, Series) else leaf
    return f"{len(values):,} values" if isinstance(values, pa.Array) else values


def _absent(labels: pa.Array, others: pa.Array) -> pa.Array:
    return (
        labels[:0] if labels.equals(others) else labels.filter(positions(labels, others).is_null())
    )


def _aligned(old: Series, new: Series, keeps_all: bool) -> tuple[pa.Array, pa.Array, pa.Array]:
    """The keys that both have, and the values of each. `keeps_all` adds those that one lacks."""
    if old.keys.equals(new.keys):
        return old.keys, old.values, new.values
    if keeps_all:
        keys = pa.concat_arrays([old.keys, _absent(new.keys, old.keys)])
        before, after = (x.values.take(positions(keys, x.keys)) for x in (old, new))
        return keys, before, after
    found = positions(old.keys, new.keys)
    both = found.is_valid()
    return old.keys.filter(both), old.values.filter(both), new.values.take(found.drop_null())


def _moved(
    step: str, column: str, what: str, keys: Any, old: pa.Array, new: pa.Array, spread: float
) -> Changes:
    """The values that differ. A move is measured by the column's spread, or else by their size."""
    if all(types.kind(types.from_arrow(x.type)) == "number" for x in (old, new)):
        a, b = (types.cast(x, types.DOUBLE).to_numpy(zero_copy_only=False) for x in (old, new))
        largest = np.nan_to_num(np.fmax(np.abs(a), np.abs(b)), posinf=0).max(initial=0)
        with np.errstate(all="ignore"):
            distance = np.where((a == b) | (np.isnan(a) & np.isnan(b)), 0, np.abs(a - b))
            sizes = np.nan_to_num(distance / (spread or largest), nan=1.0)
        at = np.flatnonzero(~(distance <= _NOISE * max(largest, spread)))
    else:
        a, b = (label_array(x).to_numpy(zero_copy_only=False) for x in (old, new))
        at, sizes = np.flatnonzero(a != b), np.ones(len(a))
    keys = None if keys is None else keys.take(at)
    return Changes(step, column, what, old.take(at), new.take(at), keys, sizes=sizes[at])
