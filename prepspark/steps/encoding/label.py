from __future__ import annotations

import typing
from dataclasses import dataclass, replace
from typing import get_args

import numpy as np
import pyarrow as pa

from prepspark.columns.decoding import Decoding
from prepspark.columns.names import distinct
from prepspark.columns.table import TARGET, Field, Table
from prepspark.expr import ops, types
from prepspark.expr.nodes import Expr, Literal
from prepspark.expr.text import label_array
from prepspark.options import integer, one_of, option
from prepspark.stats.counts import CountValues
from prepspark.steps.base import ColumnStep, later_option
from prepspark.steps.encoding.vocabulary import POOL, Vocabulary, categories_before, category_of
from prepspark.steps.learned import Learned, Values
from prepspark.steps.registry import register

Order = typing.Literal["sorted", "frequency"]


@register("label_encoder")
@dataclass(frozen=True, repr=False)
class LabelEncoder(Vocabulary, ColumnStep):
    """Replace each category with its number. It takes features as well as the target.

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
    order : {"sorted", "frequency"}, default "sorted"
        Number the categories in sorted order, or commonest first. The pool comes last.
    unknown_value : int, optional
        With handle_unknown="ignore", the code of an unknown value, in place of null. A missing
        value is unknown too, unless the fit met one and `categories` is not given.
    encoded_missing_value : int, optional
        The code of a missing value that is not unknown in that sense, in place of null.
    suffix : str, optional
        Keep each column, and add the result as `<column><suffix>`.

    Examples
    --------
    >>> df = pd.DataFrame({"size": ["S", "L", "S", "S"]})
    >>> prep.LabelEncoder(categories=["S", "M", "L"]).fit_transform(df)["size"].tolist()
    [0, 2, 0, 0]
    """

    order: Order = option("sorted", one_of(*get_args(Order)))
    unknown_value: int | None = later_option(None, integer(-(2**31)))
    encoded_missing_value: int | None = later_option(None, integer(-(2**31)))

    def _arranged(self, frequent: CountValues, given: bool) -> pa.Array:
        if self.order == "sorted" or given:
            return frequent.values
        return frequent.values.take(np.argsort(-frequent.counts, kind="stable"))

    def _code(self, field: Field, values: Values, table: Table) -> Expr:
        code = super()._code(field, values, table)
        if self.unknown_value is None and self.encoded_missing_value is None:
            return code
        unknown = Literal(self.unknown_value, types.CODE)
        is_known = values["has_missing"] and self.categories is None
        missing = Literal(self.encoded_missing_value, types.CODE) if is_known else unknown
        return ops.coalesce(code, ops.choose(ops.is_missing(field.expr), missing, unknown))

    def apply(self, table: Table, learned: Learned) -> Table:
        outputs = {}
        for field in table.get(learned.columns):
            values = learned.columns[field.name]
            coded = self.output(field, self._code(field, values, table))
            if field.role == TARGET:  # later steps name their outputs after its classes
                coded = replace(coded, labels=self._labels(values, pool="infrequent"))
            outputs[field.name] = [coded]
        return table.replacing(outputs)

    def invert(self, columns: Decoding, learned: Learned, before: Table, after: Table) -> Decoding:
        restored = {}
        for name, values in learned.columns.items():
            if column := columns.open.get(name):
                category = category_of(ops.whole(column.expr), values)
                unsure = ops.is_missing(category)
                if self.handle_unknown != "ignore":  # then a null code can only be a missing value
                    unsure = ops.both(unsure, ops.is_present(column.expr))
                restored[name] = column.becomes(category, unsure)
        return columns.updating(restored)

    def code_labels(self, values: Values) -> pa.Array:
        return self._labels(values, POOL)

    def _labels(self, values: Values, pool: str) -> pa.Array:
        labels = label_array(values["categories"])
        if not self._has_pool(values):
            return labels
        place, name = categories_before(values, "pool_after"), pa.array([pool], labels.type)
        return pa.concat_arrays([labels[:place], distinct(name, [labels]), labels[place:]])
