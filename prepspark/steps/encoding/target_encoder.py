from __future__ import annotations

import typing
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, get_args

import numpy as np
import pyarrow as pa

from prepspark.columns.decoding import Decoding
from prepspark.columns.selectors import categorical
from prepspark.columns.table import TARGET, Field, Table
from prepspark.errors import PrepError
from prepspark.expr import ops, types
from prepspark.expr.hashes import Hash
from prepspark.expr.lookup import Position, Take
from prepspark.expr.nodes import Expr, Literal
from prepspark.expr.text import GroupKey
from prepspark.options import integer, one_of, option, real
from prepspark.stats.base import Ask, Groupable, Groups, NotYet
from prepspark.stats.grouped import Grouped
from prepspark.stats.mode import GroupCounts, Tally
from prepspark.stats.moments import Moments, MomentValues
from prepspark.steps import sklearn_checks
from prepspark.steps import target as targets
from prepspark.steps.base import ColumnStep, later_option
from prepspark.steps.by_group import key_labels
from prepspark.steps.checks import require_exact, require_finite
from prepspark.steps.encoding.vocabulary import is_unknown, require_few_enough
from prepspark.steps.learned import SPREAD, Learned, Values
from prepspark.steps.registry import register

TargetType = typing.Literal["auto", "continuous", "binary", "multiclass"]


@register("target_encoder")
@dataclass(frozen=True, repr=False)
class TargetEncoder(ColumnStep):
    """Replace each category with the target's mean for it, shrunk towards the overall mean.

    A training row gets the mean from the other folds, so its own target does not leak into
    it. A target of more than two classes gives one column for each, `<column>_<class>`. Classes
    are text, codes such as `LabelEncoder` gives, or pandas' `category`. The pipeline must name the
    target and the ids.

    Parameters
    ----------
    columns : str, list of str or Selector, optional
        By default, `categorical()`.
    smooth : float or "auto", default 20
        How many rows the overall mean counts for. "auto" follows scikit-learn.
    cv : int, default 5
        How many folds there are. A row's fold is a hash of its ids.
    target_type : {"auto", "continuous", "binary", "multiclass"}, optional
        Refuse the target unless the step reads it as this type. "auto" is the type that
        scikit-learn would infer. The option never changes how the target is read.
    suffix : str, optional
        Keep each column, and add the result as `<column><suffix>`.

    Examples
    --------
    >>> df = pd.DataFrame({"id": range(4), "size": list("SLSM"), "sold": [1, 0, 1, 0]})
    >>> pipeline = prep.Pipeline([prep.TargetEncoder(smooth=2)], target="sold", ids="id")
    >>> pipeline.fit(df).transform_row({"size": "S"})
    {'size': 0.75}
    """

    smooth: float | typing.Literal["auto"] = option(
        20.0, lambda value: value if value == "auto" else real(0)(value)
    )
    cv: int = option(5, integer(2, 100))
    target_type: TargetType | None = later_option(None, one_of(*get_args(TargetType)))

    default_columns = categorical()
    accepts = types.CATEGORIES
    summary_columns = ("target_mean", "n_categories")
    needs_roles = ("target", "ids")

    def select(self, table: Table) -> list[Field]:
        fields = super().select(table)
        require_exact(fields)
        if any(field.role == TARGET for field in fields):
            raise PrepError("the target cannot be encoded by itself. Leave it out of `columns`.")
        if not table.ids or any(types.kind(each.type) == "other" for each in table.ids):
            raise PrepError(
                "it needs ids, to put each row in the same fold every time. Name the plain "
                "columns that identify a row with Pipeline(..., ids=[...])."
            )
        targets.required_target(table)
        return fields

    def _fold(self, table: Table) -> Expr:
        return Hash(GroupKey(table.ids), self.cv, salt="fold:")

    def learn(self, fields: Sequence[Field], table: Table, ask: Ask) -> Learned:
        return self.relearn(fields, table, ask, Learned({}))

    def relearn(self, fields: Sequence[Field], table: Table, ask: Ask, earlier: Learned) -> Learned:
        target = targets.required_target(table)
        _, learned = NotYet.together(
            lambda: sklearn_checks.refuse_other_target(self.target_type, target, ask),
            lambda: self._learn_from(target, fields, table, ask, earlier),
        )
        return learned

    def _learn_from(
        self, target: Field, fields: Sequence[Field], table: Table, ask: Ask, earlier: Learned
    ) -> Learned:
        def by_category(*parts: Groupable) -> list[Any]:
            return ask([Grouped(GroupKey([field.expr]), parts) for field in fields])

        fold = self._fold(table)
        origin, unit = 0.0, 1.0
        labels: Sequence[str | None] = [None]
        if targets.is_amount(target):
            outcome = ops.number(target.expr)
            parts = [Moments(ops.only_where(ops.equal(fold, at), outcome)) for at in range(self.cv)]
            # Two numbers count as 0 and 1. That is linear, so it need not wait for another pass.
            classes, stats = NotYet.together(
                lambda: targets.classes_of(target, ask),
                lambda: by_category(*parts),
            )
            if classes is not None and len(classes) == 2:
                low, high = types.cast(classes, types.DOUBLE).to_pylist()
                origin, unit = low, high - low
            require_finite([target], [MomentValues.concat(stats[0].parts)])
            outcomes: Iterable[Any] = ([groups.parts] for groups in stats)
        else:
            classes = targets.classes_of(target, ask)
            if classes is None:
                raise PrepError(
                    f"the target {target.name!r} has more than {targets.MOST_CLASSES} classes. "
                    "Cast it to a number if it is one, or pool its rare classes."
                )
            # A class that this data lacks keeps its column. It gets an index that no row has.
            outputs_before = next(iter(earlier.columns.values()), {}).get("outputs", [])
            before = [x["class"] for x in outputs_before if x["class"] is not None]
            labels = list(dict.fromkeys([*targets.class_names(target, classes), *before]))
            encoded, labels = (range(len(labels)), labels) if len(labels) > 2 else ([1], [None])
            # Only the pairs of a class and a fold that occur are counted. Most do not.
            cell = ops.total(
                [ops.number(fold), ops.multiply(Position(target.expr, classes), self.cv)]
            )
            stats = by_category(GroupCounts(cell))
            outcomes = (self._class_moments(groups.parts[0], encoded) for groups in stats)

        require_few_enough(fields, stats)
        columns = {}
        for field, groups, of_field in zip(fields, stats, outcomes, strict=True):
            outputs: list[Values] = [
                {"class": label} | self._encodings(folds, origin, unit)
                for label, folds in zip(labels, of_field, strict=True)
            ]
            columns[field.name] = {
                "categories": groups.keys,
                "n_categories": len(groups.keys),
                "outputs": outputs,
                SPREAD: max(output.pop(SPREAD) for output in outputs),
            }
        return Learned(columns)

    def _class_moments(self, tally: Tally, classes: Iterable[int]) -> Iterator[list[MomentValues]]:
        """For each class and fold, each category's moments of 1 for that class and 0 otherwise."""
        class_of, fold_of = np.divmod(tally.values.to_numpy().astype(np.intp), self.cv)
        cells = fold_of * tally.size + tally.groups

        def rows(chosen: Any) -> np.ndarray:
            counts = np.bincount(cells[chosen], tally.counts[chosen], self.cv * tally.size)
            return counts.reshape(self.cv, tally.size)

        totals = rows(slice(None))
        for index in classes:
            yield list(map(MomentValues.of_flags, totals, rows(class_of == index)))

    def _encodings(self, folds: list[MomentValues], origin: float, unit: float) -> Values:
        """Encodings and priors: for the training rows of each fold, and last for new rows."""
        if sum(bool(fold.count.any()) for fold in folds) < 2:
            raise PrepError(
                "every training row with a target fell in one fold. Check that `ids` tell rows "
                "apart."
            )
        size = len(folds[0].count)
        encodings, priors = [], []
        for held_out in range(self.cv + 1):
            used = folds[:held_out] + folds[held_out + 1 :]
            stats = MomentValues.concat(used).pooled(
                Groups(np.tile(np.arange(size), len(used)), size)
            )
            overall = stats.pooled()
            if self.smooth == "auto":
                evidence, doubt = stats.count * overall.variance(), stats.variance()
            else:
                evidence, doubt = stats.count, np.full(size, self.smooth)
            weight = np.divide(evidence, evidence + doubt, out=np.zeros(size), where=evidence > 0)
            encoding = weight * stats.mean + (1 - weight) * overall.mean
            encodings.append(pa.array((encoding - origin) / unit))
            priors.append(float((overall.mean[0] - origin) / unit))
        spread = float(np.sqrt(overall.variance()[0]) / unit)
        return {"encodings": encodings, "priors": priors, SPREAD: spread}

    def apply(self, table: Table, learned: Learned) -> Table:
        outputs: dict[str, list[Field]] = {}
        for field in table.get(learned.columns):
            values = learned.columns[field.name]
            position = Position(GroupKey([field.expr]), values["categories"])
            outputs[field.name] = [
                self.output(
                    field,
                    self._encoded(position, output, table),
                    None if output["class"] is None else f"{field.name}_{output['class']}",
                )
                for output in values["outputs"]
            ]
        return table.replacing(outputs)

    def _encoded(self, position: Position, output: Values, table: Table) -> Expr:
        def for_fold(fold: int) -> Expr:
            prior = Literal(output["priors"][fold])
            return ops.coalesce(Take(position, output["encodings"][fold]), prior)

        if not table.training:
            return for_fold(self.cv)
        value = for_fold(0)
        for fold in range(1, self.cv):
            value = ops.choose(ops.equal(self._fold(table), fold), for_fold(fold), value)
        return value

    def preview(self, fields: Sequence[Field], table: Table) -> Table:
        return replace(super().preview(fields, table), is_guess=True)

    def invert(self, columns: Decoding, learned: Learned, before: Table, after: Table) -> Decoding:
        return columns.closing([*learned.columns, *(after.plain.keys() - before.plain.keys())])

    def unseen(self, field: Field, values: Values) -> tuple[Expr, float]:
        unknown = is_unknown(GroupKey([field.expr]), values["categories"])
        return ops.both(unknown, ops.is_present(field.expr)), 0

    def summarise(self, values: Values) -> Values:
        means = [output["priors"][-1] for output in values["outputs"]]
        mean = means[0] if len(means) == 1 else means
        return {"target_mean": mean, "n_categories": values["n_categories"]}

    def comparable(self, values: Values) -> Values:
        """Without each fold's encodings, which only training rows get."""
        encodings = {x["class"] or "": x["encodings"][-1] for x in values["outputs"]}
        shown = {"categories": key_labels(values["categories"], 1), "encoding": encodings}
        return super().comparable(values) | shown | {"outputs": None}
