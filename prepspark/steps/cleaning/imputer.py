from __future__ import annotations

import typing
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, get_args

import numpy as np
import pyarrow as pa

from prepspark.columns.selectors import OfType, Selector
from prepspark.columns.table import TARGET, Field, Table
from prepspark.errors import PrepError
from prepspark.expr import ops, types
from prepspark.expr.lookup import Position
from prepspark.expr.nodes import Expr, Literal, unlearned
from prepspark.options import boolean, one_of, option, per_column, real
from prepspark.stats.base import Ask, NotYet, Statistic
from prepspark.stats.counts import Counts, CountValues
from prepspark.stats.mode import GroupMode
from prepspark.stats.moments import Moments
from prepspark.stats.quantiles import Quantiles
from prepspark.steps import sklearn_checks
from prepspark.steps.base import later_option
from prepspark.steps.by_group import ByGroup, of_groups
from prepspark.steps.checks import for_columns, require_kinds, typed
from prepspark.steps.learned import Learned, Values
from prepspark.steps.registry import register

Strategy = typing.Literal["mean", "median", "most_frequent", "constant"]


def _scalar(value: Any) -> Any:
    if isinstance(value, (list, tuple, set)):
        raise PrepError(f"expected one value, or a mapping from column to value, not {value!r}.")
    return value.item() if isinstance(value, np.generic) else value


@register("imputer")
@dataclass(frozen=True, repr=False)
class Imputer(ByGroup):
    """Fill missing values with the column's mean, median or commonest value, or a constant.

    Parameters
    ----------
    columns : str, list of str or Selector, optional
        By default, `numeric()`, or every plain feature for "most_frequent".
    strategy : {"mean", "median", "most_frequent", "constant"}, default "mean"
        What to fill with. Of equally common values, the smallest is taken.
    fill_value : value or dict, optional
        For "constant": one value, or one for each column. By default 0, or "missing_value"
        for text.
    add_indicator : bool, default False
        Add `<column>_missing` for each column that had a missing value at fit.
    by : str or list of str, optional
        Learn for each group of these columns. A group that is new gets the overall values.
    relative_error : float, optional
        Accept quantiles that are off by this share of the rows, which can save a pass. By
        default they are exact.
    indicators_last : bool, default False
        Put the indicators after the last of the columns, as scikit-learn does. By default, each
        follows its own column.
    keep_empty_features : bool, default True
        For "constant": False refuses a column that has no values at fit. The other strategies
        always refuse one.
    fill_text_only : bool, default False
        For "constant", if a column is text and `fill_value` is text or not given: fill only the
        text columns, and refuse any other column that has a missing value at fit.
    suffix : str, optional
        Keep each column, and add the result as `<column><suffix>`.

    Examples
    --------
    >>> df = pd.DataFrame({"x": [1, 2, 9, None]})
    >>> prep.Imputer(strategy="median").fit_transform(df)["x"].tolist()
    [1.0, 2.0, 9.0, 2.0]
    """

    strategy: Strategy = option("mean", one_of(*get_args(Strategy)))
    fill_value: Any = option(None, per_column(_scalar))
    add_indicator: bool = option(False, boolean)
    relative_error: float | None = option(None, real(0, 1))
    indicators_last: bool = later_option(False, boolean)
    keep_empty_features: bool = later_option(True, boolean)
    fill_text_only: bool = later_option(False, boolean)

    accepts = types.CATEGORIES
    summary_columns = ("fill",)
    keeps_units = True

    def check_options(self) -> None:
        if self.fill_value is not None and self.strategy != "constant":
            raise PrepError("fill_value goes with strategy='constant'. Set that, or leave it out.")

    def _selector(self) -> Selector:
        if self.columns is None and self.strategy == "most_frequent":
            return OfType("scalar")
        return super()._selector()

    def _needs(self, field: Field, grouped: bool) -> Statistic:
        if self.strategy == "most_frequent":
            value = ops.clean(field.expr)
            return GroupMode(value) if grouped else Counts(value, top=1)
        if self.strategy == "median":
            return Quantiles(ops.number(field.expr), (0.5,), relative_error=self.relative_error)
        return Moments(ops.number(field.expr))

    def _measure(self, stats: Any) -> dict[str, Any]:
        if isinstance(stats, CountValues):
            return {"fill": stats.values.take(stats.commonest(1))}
        if self.strategy == "most_frequent":
            return {"fill": stats.mode}
        return {"fill": stats.mean if self.strategy == "mean" else stats.quantiles[:, 0]}

    def learn(self, fields: Sequence[Field], table: Table, ask: Ask) -> Learned:
        if self.strategy in ("mean", "median"):
            require_kinds(fields, types.NUMBERS)
            if coded := [field.name for field in fields if field.role == TARGET and field.is_code]:
                raise PrepError(
                    f"the target {coded[0]!r} holds classes, whose {self.strategy} is no class. "
                    "Use strategy='most_frequent', or DropMissing."
                )
        unfilled = self._unfilled(fields)
        marked = [
            f for f in fields if self.add_indicator and f.role != TARGET and f.name not in unfilled
        ]
        shares = [Moments(ops.number(_indicator(field))) for field in marked]
        fills = self._constants if self.strategy == "constant" else super().learn
        learned, stats = NotYet.together(lambda: fills(fields, table, ask), lambda: ask(shares))
        for field, missing in zip(marked, stats, strict=True):
            learned.columns[field.name]["indicator"] = bool(missing.maximum[0])
        return learned

    def relearn(self, fields: Sequence[Field], table: Table, ask: Ask, earlier: Learned) -> Learned:
        learned = self.learn(fields, table, ask)
        for name, values in learned.columns.items():
            if earlier.columns.get(name, {}).get("indicator"):
                values["indicator"] = True
        return learned

    def _unfilled(self, fields: Sequence[Field]) -> dict[str, Field]:
        """The columns that `fill_text_only` passes over, by name."""
        if not self.fill_text_only or self.strategy != "constant":
            return {}
        is_text = self.fill_value is None or isinstance(self.fill_value, str)
        fills_text = is_text and any(field.kind == "string" for field in fields)
        return {f.name: f for f in fields if fills_text and f.kind not in ("string", "void")}

    def _constants(self, fields: Sequence[Field], table: Table, ask: Ask) -> Learned:
        columns, unfilled = {}, self._unfilled(fields)
        given = for_columns(self.fill_value, fields, "fill_value")
        for field, value in zip(fields, given, strict=True):
            if field.name in unfilled:
                columns[field.name] = {"fill": pa.scalar(None, field.expr.type)}
                continue
            if value is None:
                value = "missing_value" if field.kind == "string" else 0
            columns[field.name] = {"fill": _constant(value, field)}
        filled = [field for field in fields if field.name not in unfilled]
        NotYet.together(
            lambda: sklearn_checks.refuse_empty([] if self.keep_empty_features else filled, ask),
            lambda: sklearn_checks.refuse_gaps_beside_text(list(unfilled.values()), ask),
        )
        return Learned(columns)

    def apply(self, table: Table, learned: Learned) -> Table:
        position = self._position([field.expr for field in table.get(self._by)], learned)
        fields, outputs = table.get(learned.columns), {}
        for field in fields:
            if field.role == TARGET and not table.training:
                continue
            filled = self._filled(field.expr, learned.columns[field.name], position)
            outputs[field.name] = [replace(field, expr=filled, steps=(*field.steps, self._name))]
        features = [field for field in fields if field.role != TARGET]
        for field in features:
            if learned.columns[field.name].get("indicator"):
                name = f"{field.name}_missing"
                place = outputs[(features[-1] if self.indicators_last else field).name]
                place.append(field.after(self._name, _indicator(field), name, True))
        return table.replacing(outputs)

    def _filled(self, value: Expr, values: Values, position: Position | None) -> Expr:
        """The filled column, in its own type if that can hold the fill and else as a double."""
        value, fill, groups = ops.clean(value), values["fill"], of_groups(values, "fill")
        fills = pa.array([fill.as_py()], fill.type) if isinstance(fill, pa.Scalar) else None
        if fills is not None:
            fills = fills if groups is None else pa.concat_arrays([fills, groups])
            if value.type == types.VOID:
                value = Literal(None, fills.type)
            try:
                fills = types.cast(fills, value.type)
            except pa.ArrowInvalid:
                value, fills = ops.number(value), types.cast(fills, types.DOUBLE)
            fill, groups = fills[0].as_py(), None if groups is None else fills[1:]
        else:
            value = ops.number(value)
        return ops.coalesce(value, self._parameter(Literal(fill, value.type), groups, position))

    def preview(self, fields: Sequence[Field], table: Table) -> Table:
        outputs = {}
        for field in fields:
            keeps_type = self.strategy in ("most_frequent", "constant")
            value = ops.clean(field.expr) if keeps_type else ops.number(field.expr)
            fill = self._pending(value, table) if self.by else unlearned(value.type)
            outputs[field.name] = [replace(field, expr=ops.coalesce(value, fill))]
        return replace(table.replacing(outputs), is_guess=table.is_guess or self.add_indicator)


def _indicator(field: Field) -> Expr:
    return ops.flag(ops.is_missing(field.expr))


def _constant(value: Any, field: Field) -> pa.Scalar:
    """The fill in the column's type; as a double if the column's numbers are too narrow for it."""
    as_double = replace(field, expr=Literal(None))
    try:
        is_plain_number = field.kind == "void" and not isinstance(value, str)
        return typed([value], as_double if is_plain_number else field, "fill_value")[0]
    except PrepError:
        if field.kind != "number":
            raise
        return typed([value], as_double, "fill_value")[0]
