from __future__ import annotations

import typing
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, get_args

import numpy as np
import pyarrow as pa

from prepspark.columns.decoding import Decoded, Decoding
from prepspark.columns.table import MOST_COLUMNS, Block, Field, Table
from prepspark.expr import ops, types
from prepspark.expr.nodes import Expr, Literal
from prepspark.expr.text import join_text, label_array
from prepspark.options import boolean, one_of, option
from prepspark.stats.counts import CountValues
from prepspark.steps.base import later_option
from prepspark.steps.encoding.vocabulary import (
    Vocabulary,
    categories_before,
    category_codes,
    category_of,
)
from prepspark.steps.learned import Learned, Values
from prepspark.steps.registry import register

Dropped = typing.Literal["first", "if_binary"]
HandleMissing = typing.Literal["column", "category"]


@register("one_hot_encoder")
@dataclass(frozen=True, repr=False)
class OneHotEncoder(Vocabulary):
    """Replace a column with one 0 or 1 column for each category, named `<column>_<value>`.

    Then come `<column>_missing`, if the training data had a missing value, and
    `<column>_infrequent`, if there is a pool.

    Parameters
    ----------
    columns : str, list of str or Selector, optional
        By default, `categorical()`.
    categories : list, list of lists or dict, optional
        The categories in order: one list for all the columns, or one for each. By default,
        the sorted training values.
    min_frequency : int or float, optional
        Pool the values that have fewer rows than this, or a smaller share of the rows.
    max_categories : int, optional
        Pool the rarest values, to leave this many categories. The pool counts as one.
    handle_unknown : {"error", "ignore", "infrequent"}, default "error"
        For a value that was not seen at fit: refuse it, give no category, or pool it.
    drop : {"first", "if_binary"}, optional
        Leave out the first category's column: always, or only where there are two.
    handle_missing : {"column", "category"}, default "column"
        With "category", missing is a category like any other, as in scikit-learn. It counts towards
        `max_categories`, and is pooled if it is rare. If the fit met none, or `categories` is
        given, it gives zeros, or the pool with handle_unknown="infrequent".
    keep_empty_pool : bool, default True
        With handle_unknown="infrequent": whether the pool exists even if no training value is
        rare. Without a pool, an unknown value gives zeros.

    Examples
    --------
    >>> df = pd.DataFrame({"size": ["S", "L"]})
    >>> prep.OneHotEncoder().fit_transform(df)
       size_L  size_S
    0       0       1
    1       1       0
    """

    drop: Dropped | None = option(None, one_of(*get_args(Dropped)))
    handle_missing: HandleMissing = later_option("column", one_of(*get_args(HandleMissing)))
    keep_empty_pool: bool = later_option(True, boolean)

    def _learn_column(
        self, field: Field, tally: CountValues, given: Any, earlier: Values | None
    ) -> Values:
        if self.handle_missing == "column" or (given is None and not tally.missing):
            return super()._learn_column(field, tally, given, earlier)
        if given is not None:
            return super()._learn_column(field, tally, given, earlier) | {"has_missing": False}
        if self._is_missing_rare(tally):
            had_column = bool(earlier and earlier["has_missing"])
            pooled = {"has_missing": had_column, "has_rare": True, "pools_missing": True}
            return super()._learn_column(field, tally, given, earlier) | pooled
        # Missing takes one of the places.
        places = self.max_categories and self.max_categories - 1
        others = replace(self, handle_missing="column", max_categories=places)
        return others._learn_column(field, tally, given, earlier)

    def _is_missing_rare(self, tally: CountValues) -> bool:
        least = self.min_frequency or 0
        if tally.missing < (least * (tally.count + tally.missing) if least < 1 else least):
            return True
        # Missing sorts last, so it wins a tie.
        rank = np.count_nonzero(tally.counts > tally.missing)
        return self.max_categories is not None and bool(rank >= self.max_categories - 1)

    def _has_pool(self, values: Values) -> bool:
        return super()._has_pool(values) if self.keep_empty_pool else values["has_rare"]

    def _code(self, field: Field, values: Values, table: Table) -> Expr:
        code = super()._code(field, values, table)
        is_pooled = self.handle_unknown == "infrequent" or values.get("pools_missing")
        if self.handle_missing == "column" or values["has_missing"] or not is_pooled:
            return code
        pool = Literal(categories_before(values, "pool_after"), types.CODE)
        return ops.choose(ops.is_missing(field.expr), pool, code)

    def apply(self, table: Table, learned: Learned) -> Table:
        fields = table.get(learned.columns)
        return table.replacing(
            {f.name: [self._block(f, learned.columns[f.name], table)] for f in fields}
        )

    def _block(self, field: Field, values: Values, table: Table) -> Block:
        """A code for each row, and the code for which each output column is 1.

        The categories and the pool have the first codes. The next two stand for a missing value,
        and for a row whose columns are all 0.
        """
        count = len(values["categories"])
        missing, nothing = Literal(count + 1, types.CODE), Literal(count + 2, types.CODE)
        otherwise: Expr = nothing
        extras = {}  # each one's code, and how many categories come before it
        if values["has_missing"]:
            otherwise = ops.choose(ops.is_missing(field.expr), missing, nothing)
            extras["missing"] = (count + 1, categories_before(values, "missing_after"))
        if self._has_pool(values):
            extras["infrequent"] = (categories_before(values, "pool_after"),) * 2
        code = ops.coalesce(self._code(field, values, table), otherwise)

        labels = [label_array(values["categories"]), pa.array(list(extras), types.STRING)]
        codes, places = np.array(list(extras.values()), int).reshape(-1, 2).T
        # In the order in which they were added, so that of two with one name the older keeps it.
        order = np.insert(np.arange(count), places, count + np.arange(len(extras)))
        names = join_text(f"{field.name}_", pa.concat_arrays(labels)).take(order)
        slots = np.append(category_codes(values), codes)[order]
        first = int(self._drops_first(values))
        return Block(self.output(field, code), names[first:], slots[first:])

    def _extras(self, values: Values) -> list[tuple[str, int]]:
        missing = [("(missing)", categories_before(values, "missing_after"))]
        extras = missing * values["has_missing"] + super()._extras(values)
        return sorted(extras, key=lambda extra: extra[1])

    def _width(self, values: Values) -> int:
        return len(values["categories"]) + len(self._extras(values)) - self._drops_first(values)

    def caution(self, learned: Learned) -> str | None:
        widths = Counter({name: self._width(values) for name, values in learned.columns.items()})
        if widths.total() <= MOST_COLUMNS:
            return None
        [(name, width)] = widths.most_common(1)
        return (
            f"it gives {widths.total():,} columns, {width:,} of them from {name!r}. `transform` "
            f"refuses more than {MOST_COLUMNS:,}, unless as a vector. If the column identifies "
            "rows, list it in `ids`. Otherwise set max_categories, or use a vector or a matrix."
        )

    def _drops_first(self, values: Values) -> bool:
        levels = len(values["categories"]) + values["has_rare"] + values["has_missing"]
        drops = self.drop == "first" or (self.drop == "if_binary" and levels == 2)
        return values.get("drops_first", drops)

    def _keeping_codes(self, values: Values, earlier: Values) -> Values:
        values, dropped = super()._keeping_codes(values, earlier), self._drops_first(earlier)
        return values if self._drops_first(values) == dropped else values | {"drops_first": dropped}

    def preview(self, fields: Sequence[Field], table: Table) -> Table:
        return replace(super().preview(fields, table), is_guess=True)

    def invert(self, columns: Decoding, learned: Learned, before: Table, after: Table) -> Decoding:
        # Each block stands where its source stood.
        places = zip(before.expanded(learned.columns).entries, after.entries, strict=True)
        restored, consumed = {}, []
        for source, block in places:
            if isinstance(source, Field) and isinstance(block, Block):
                slots = dict(zip(block.names.to_pylist(), block.slots.tolist(), strict=True))
                if present := [name for name in slots if name in columns.open]:
                    flags = {slots[name]: columns.open[name] for name in present}
                    values = learned.columns[source.name]
                    restored[source.name] = self._decode(flags, len(present) == len(slots), values)
                    consumed += present
        return columns.updating(restored, consumed)

    def _decode(self, flags: dict[int, Decoded], complete: bool, values: Values) -> Decoded:
        # Anything but 0 or 1 counts as two hot columns, which tell nothing.
        bits = {slot: _bit(flag.expr) for slot, flag in flags.items()}
        hot = ops.total(list(bits.values()))
        code = ops.total([ops.multiply(bit, slot) for slot, bit in bits.items()])
        # All zeros mean the dropped category, whose code is 0, unless they can mean an unknown one.
        zeros_tell = complete and self._drops_first(values) and self.handle_unknown != "ignore"
        code = ops.only_where(ops.less(hot, 2) if zeros_tell else ops.equal(hot, 1), code)
        category = category_of(code, values)
        was_missing = ops.equal(code, len(values["categories"]) + 1)
        origins = tuple(origin for flag in flags.values() for origin in flag.origins)
        unsure = ops.both(ops.is_missing(category), ops.negate(was_missing))
        return Decoded(category, origins, True, unsure)


def _bit(value: Expr) -> Expr:
    whole = ops.whole(value)
    return ops.choose(ops.less(ops.absolute(ops.subtract(whole, 0.5)), 1), whole, Literal(2))
