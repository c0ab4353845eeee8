"""The base of the encoders that number a column's categories, pooling the rare ones."""

from __future__ import annotations

import math
import typing
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any, get_args

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from prepspark.columns.selectors import Names, Selector, categorical
from prepspark.columns.table import Field, Table
from prepspark.errors import PrepError, counted, listed
from prepspark.expr import ops, types
from prepspark.expr.lookup import Position, Required, Take, positions
from prepspark.expr.nodes import Expr, Literal
from prepspark.expr.text import label_array, text_array
from prepspark.options import integer, one_of, option, per_column, real, sequence
from prepspark.stats.base import MOST_KEYS, Ask
from prepspark.stats.counts import Counts, CountValues
from prepspark.steps.base import Step
from prepspark.steps.checks import for_columns, is_collection, require_exact, require_values, typed
from prepspark.steps.learned import Learned, Values, as_python

_UNKNOWN_REMEDY = "Set handle_unknown to 'ignore' or 'infrequent', or fit on data that has it."

# What stands for the pool in a list of categories.
POOL = "(infrequent)"

HandleUnknown = typing.Literal["error", "ignore", "infrequent"]


def _count_or_share(value: Any) -> float:
    number = real(0, strict=True)(value)
    return number if number < 1 else integer(1, 2**62)(value)


def _categories(value: Any) -> Any:
    """One list, a mapping from column to list, or as in scikit-learn "auto" or a list of lists."""
    if isinstance(value, Mapping):
        return per_column(sequence)(value)
    if isinstance(value, str) and value == "auto":
        return None
    values = sequence(value)
    is_nested = all(is_collection(each) and not isinstance(each, Mapping) for each in values)
    return tuple(map(sequence, values)) if is_nested else values


def require_few_enough(fields: Sequence[Field], tallies: Sequence[Any], remedy: str = "") -> None:
    if large := [f.name for f, values in zip(fields, tallies, strict=True) if values.too_many]:
        raise PrepError(
            f"more than {MOST_KEYS:,} categories in {listed(large)}. If it identifies rows, list "
            f"it in `ids`. Otherwise use HashEncoder{remedy}."
        )


def lookup_keys(field: Field, values: pa.Array) -> pa.Array:
    """The values, once it is sure that a lookup can tell them apart."""
    if pa.types.is_decimal(values.type) and len(text_array(values).unique()) < len(values):
        raise PrepError(
            f"{field.name!r} has fractions that differ only past their 15th digit. Cast it to a "
            "string to use it as a category."
        )
    return values


@dataclass(frozen=True, repr=False)
class Vocabulary(Step):
    categories: Iterable[Any] | Mapping[str, Iterable[Any]] | None = option(None, _categories)
    min_frequency: float | None = option(None, _count_or_share)
    max_categories: int | None = option(None, integer(1))
    handle_unknown: HandleUnknown = option("error", one_of(*get_args(HandleUnknown)))

    default_columns = categorical()
    accepts = types.CATEGORIES
    summary_columns = ("categories",)
    gives_codes = True

    def _selector(self) -> Selector:
        if self.columns is None and isinstance(self.categories, Mapping):
            return self.default_columns | Names(tuple(self.categories))
        return super()._selector()

    def _arranged(self, frequent: CountValues, given: bool) -> pa.Array:
        """The categories in the order of their codes."""
        return frequent.values

    def learn(self, fields: Sequence[Field], table: Table, ask: Ask) -> Learned:
        return self.relearn(fields, table, ask, Learned({}))

    def relearn(self, fields: Sequence[Field], table: Table, ask: Ask, earlier: Learned) -> Learned:
        require_exact(fields)
        lists = for_columns(self._by_name(fields), fields, "categories")
        tallies = ask([self._counts(f, given) for f, given in zip(fields, lists, strict=True)])
        unlisted = [at for at, given in enumerate(lists) if given is None]
        require_values([fields[at] for at in unlisted], [tallies[at] for at in unlisted])
        require_few_enough(fields, tallies, ", or max_categories with handle_unknown='infrequent'")
        return Learned(
            {
                field.name: self._learn_column(
                    field, counts, given, earlier.columns.get(field.name)
                )
                for field, counts, given in zip(fields, tallies, lists, strict=True)
            }
        )

    def _by_name(self, fields: Sequence[Field]) -> Any:
        """`categories`, with a list of lists matched to the columns in the order given."""
        lists = self.categories
        if not isinstance(lists, tuple) or not lists or not all(type(x) is tuple for x in lists):
            return lists
        names = self.columns.names if isinstance(self.columns, Names) else [f.name for f in fields]
        if len(lists) != len(names):
            raise PrepError(
                f"categories has {counted(len(lists), 'list')} for {counted(len(names), 'column')}"
                f", {listed(names)}. Give one for each, or a mapping from column to list."
            )
        return dict(zip(names, lists, strict=True))

    def _counts(self, field: Field, given: Any) -> Counts:
        value, least = ops.clean(field.expr), self.min_frequency or 1
        # A rare value must be remembered to be told from an unknown one, unless both are pooled.
        if self.handle_unknown != "infrequent" or given is not None:
            return Counts(value)
        tops = [self.max_categories, math.ceil(1 / least) if least < 1 else None]
        top = min(filter(None, tops), default=None)
        return Counts(value, top, max(int(least), 1), "descending" if top else "ascending")

    def _learn_column(
        self, field: Field, tally: CountValues, given: Any, earlier: Values | None
    ) -> Values:
        rows = tally.count + tally.missing
        if given is not None:
            tally = self._as_listed(field, tally, typed(given, field, "categories"))
        lookup_keys(field, tally.values)
        kept = pooled = tally.values[:0]
        if earlier:
            tally = tally.take(np.flatnonzero(~_is_among(tally.values, earlier["categories"])))
            is_absent = pa.array(~_is_among(earlier["rare"], tally.values))
            kept, pooled, values = _in_one_type(
                field, earlier["categories"], earlier["rare"].filter(is_absent), tally.values
            )
            tally = replace(tally, values=values)

        least = self.min_frequency or 0
        is_frequent = tally.counts >= (least * rows if least < 1 else least)
        if self.max_categories is not None:
            # Of equally common values the later ones stay, as in scikit-learn.
            room = max(self.max_categories - 1 - len(kept), 0)
            is_frequent[np.argsort(tally.counts, kind="stable")[::-1][room:]] = False
        added = self._arranged(tally.take(np.flatnonzero(is_frequent)), given is not None)
        rare = pa.concat_arrays([pooled, tally.values.filter(pa.array(~is_frequent))])
        values = {
            "categories": pa.concat_arrays([kept, added]),
            "rare": rare[:0] if self.handle_unknown == "infrequent" else rare,
            "rare_share": float(tally.counts[~is_frequent].sum() + tally.rest) / rows,
            "has_rare": bool(len(rare) or tally.rest),
            "has_missing": tally.missing > 0,
        }
        return self._keeping_codes(values, earlier) if earlier else values

    def _keeping_codes(self, values: Values, earlier: Values) -> Values:
        """The pool and the missing values keep their places, though categories were added."""
        values = values | {key: values[key] or earlier[key] for key in ("has_rare", "has_missing")}
        had = {"pool_after": self._has_pool(earlier), "missing_after": earlier["has_missing"]}
        for key in filter(had.get, had):
            if (place := categories_before(earlier, key)) < len(values["categories"]):
                values[key] = place
        return values

    def _as_listed(self, field: Field, tallies: CountValues, categories: pa.Array) -> CountValues:
        if len(categories.unique()) < len(categories) or not len(categories):
            raise PrepError(f"categories for {field.name!r} must be distinct, and at least one.")
        found = positions(text_array(tallies.values), text_array(categories))
        if found.null_count and self.handle_unknown == "error":
            unknown = label_array(tallies.values.filter(found.is_null())).to_pylist()
            raise PrepError(
                f"{field.name!r} has {listed(unknown)}, which `categories` does not list. Add to "
                "it, or set handle_unknown to 'ignore' or 'infrequent'."
            )
        counts = np.zeros(len(categories), np.int64)
        counts[found.drop_null().to_numpy()] = tallies.counts[pc.indices_nonzero(found.is_valid())]
        return CountValues(categories, counts, tallies.missing)

    def unseen(self, field: Field, values: Values) -> tuple[Expr, float]:
        known = pa.concat_arrays([values["categories"], values["rare"]])
        return is_unknown(field.expr, known), 0 if len(values["rare"]) else values["rare_share"]

    def summarise(self, values: Values) -> Values:
        """Each category in the place of its code. After a refit, the pool may lie between."""
        listed_in_place = as_python(values["categories"])
        for label, place in reversed(self._extras(values)):
            if place < len(values["categories"]):
                listed_in_place.insert(place, label)
        return {"categories": listed_in_place}

    def comparable(self, values: Values) -> Values:
        """Without the places of the pool and of missing, which show as codes and slots."""
        return {key: x for key, x in values.items() if key not in ("pool_after", "missing_after")}

    def _extras(self, values: Values) -> list[tuple[str, int]]:
        """What has a place though it is no category, in order, after how many categories each."""
        return [(POOL, categories_before(values, "pool_after"))] if self._has_pool(values) else []

    def _has_pool(self, values: Values) -> bool:
        return values["has_rare"] or self.handle_unknown == "infrequent"

    def _code(self, field: Field, values: Values, table: Table) -> Expr:
        """The code of a value's category, or of the pool. Null if it is missing or ignored."""
        value, categories, rare = ops.clean(field.expr), values["categories"], values["rare"]
        position = Position(value, pa.concat_arrays([categories, rare]))
        code: Expr = position
        pool = categories_before(values, "pool_after")
        if len(rare) or pool < len(categories):
            codes = np.append(category_codes(values), np.full(len(rare), pool))
            code = Take(position, pa.array(codes, types.CODE))
        if self.handle_unknown == "infrequent":
            pooled = ops.only_where(ops.is_present(value), Literal(pool, types.CODE))
            return ops.coalesce(code, pooled)
        if self.handle_unknown == "ignore" or not table.checks_values:
            return code
        message = (
            f"{self._name}: {field.name!r} has the unknown category ",
            f". {_UNKNOWN_REMEDY}",
        )
        return Required(code, value, table.rows or Literal(True, types.BOOLEAN), message)


def is_unknown(value: Expr, categories: pa.Array) -> Expr:
    return ops.both(ops.is_missing(Position(value, categories)), ops.is_present(value))


def categories_before(values: Values, key: str) -> int:
    """How many categories come before the pool, or the missing column. A refit adds more after."""
    return values.get(key, len(values["categories"]))


def category_codes(values: Values) -> np.ndarray:
    """Each category's code. They count up from 0, and pass over the pool's."""
    codes = np.arange(len(values["categories"]))
    return codes + (codes >= categories_before(values, "pool_after"))


def category_of(code: Expr, values: Values) -> Expr:
    """The category that a code stands for; null for the pool and for what is no code."""
    return Take(Position(code, pa.array(category_codes(values))), values["categories"])


def _is_among(values: pa.Array, others: pa.Array) -> np.ndarray:
    found = positions(text_array(values), text_array(others))
    return found.is_valid().to_numpy(zero_copy_only=False)


def _in_one_type(field: Field, *arrays: pa.Array) -> list[pa.Array]:
    """Earlier and later values in a type that holds them all, as 1 and 1.5 need."""
    for dtype in dict.fromkeys(array.type for array in arrays):
        with suppress(pa.ArrowException):
            cast = [array.cast(dtype) for array in arrays]
            if all(text_array(a).equals(text_array(b)) for a, b in zip(arrays, cast, strict=True)):
                return cast
    raise PrepError(
        f"{field.name!r} is {types.sql_name(field.expr.type)}, which does not go with the earlier "
        f"model's {types.sql_name(arrays[0].type)}. Cast it back."
    )
