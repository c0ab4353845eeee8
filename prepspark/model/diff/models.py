"""Compares two models' inputs, steps and features."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Mapping
from difflib import SequenceMatcher
from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from prepspark.columns.table import names_of
from prepspark.expr import types
from prepspark.expr.lookup import positions
from prepspark.model.diff.changes import Changes
from prepspark.model.diff.values import learned_changes
from prepspark.model.privacy import has_private_name, private_columns, shown_name, shown_steps
from prepspark.model.state import Fitted
from prepspark.steps.registry import key_of, plain_options

_NOT_SHOWN = "(not shown)"


def compare(old: Fitted, new: Fitted) -> list[Changes]:
    # A column that only one of them drops or hashes is private too: that may be the very change.
    private = private_columns(old.tables) | private_columns(new.tables)
    found = [*_inputs(old, new), *_features(old, new, private), *_steps(old, new, private)]
    return [changes for changes in found if len(changes)]


def _inputs(old: Fitted, new: Fitted) -> Iterator[Changes]:
    def settings(fitted: Fitted) -> dict[str, Any]:
        roles = {"target": fitted.target, "ids": list(fitted.ids), "keep": list(fitted.keep)}
        return roles | {"time_zone": fitted.time_zone}

    def read(fitted: Fitted) -> dict[str, str]:
        return {name: types.sql_name(dtype) for name, dtype in fitted.inputs.items()}

    for name, before, after in _differences(settings(old), settings(new)):
        yield Changes("", "", name, before, after)
    for name, before, after in _differences(read(old), read(new)):
        what = "type" if before and after else "added" if after else "removed"
        yield Changes("", name, f"input {what}", before, after)
    for name, before, after in _differences(old.derivation.formulas, new.derivation.formulas):
        yield Changes("", name, "input.derive", before, after)


def _differences(old: Mapping[str, Any], new: Mapping[str, Any]) -> Iterator[tuple[str, Any, Any]]:
    for name in {**old, **new}:
        if old.get(name) != new.get(name):
            yield name, old.get(name), new.get(name)


def _features(old: Fitted, new: Fitted, private: Collection[str]) -> Iterator[Changes]:
    """`old` and `new` are a feature's slots in the vector."""
    before, after = names_of(old.output.features), names_of(new.output.features)
    slots, found = pa.array(np.arange(len(before))), positions(before, after)
    gone, moved = found.is_null(), pc.not_equal(slots, found)
    added = pa.array(np.delete(np.arange(len(after)), found.drop_null().to_numpy()))
    before, after = _shown_names(old, private), _shown_names(new, private)
    of_slots = partial(Changes, "", unit="slot")
    yield of_slots(before.filter(gone), "feature removed", slots.filter(gone))
    yield of_slots(before.filter(moved), "feature moved", slots.filter(moved), found.filter(moved))
    yield of_slots(after.take(added), "feature added", new=added)


def _shown_names(fitted: Fitted, private: Collection[str]) -> pa.Array:
    entries = fitted.output.features
    masks = [shown_name(entry) if has_private_name(entry, private) else None for entry in entries]
    places = np.repeat(np.arange(len(entries)), np.array([entry.width for entry in entries], int))
    return pc.coalesce(pa.array(masks, types.STRING).take(places), names_of(entries))


def _steps(old: Fitted, new: Fitted, private: Collection[str]) -> Iterator[Changes]:
    """Steps are paired by their kind, in order, so that adding one leaves the others paired."""
    first, second = ([key_of(each.step) for each in fitted.steps] for fitted in (old, new))
    shown = {
        step: each
        for fitted in (old, new)
        for step, each in zip(fitted.steps, shown_steps(fitted, private), strict=True)
    }
    for tag, *span in SequenceMatcher(None, first, second, autojunk=False).get_opcodes():
        olds, news = old.steps[slice(*span[:2])], new.steps[slice(*span[2:])]
        if tag != "equal":
            yield from (Changes("", "", "step removed", old=repr(x.step)) for x in olds)
            yield from (Changes("", "", "step added", new=repr(x.step)) for x in news)
            continue
        for before, after in zip(olds, news, strict=True):
            name = type(after.step).__name__
            options = (plain_options(each.step, every=True) for each in (before, after))
            for option, *both in _differences(*options):
                yield Changes(name, "", f"option {option}", *both)
            told = list(learned_changes(shown[before].step, shown[after].step))
            yield from told
            hidden = shown[after].hidden or shown[before].hidden
            if hidden and sum(map(len, learned_changes(before, after))) > sum(map(len, told)):
                yield Changes(name, ", ".join(hidden), "private values", _NOT_SHOWN, _NOT_SHOWN)
