"""Refusals of a table on which scikit-learn would give other values than a step does.

A step makes one only if an option asks for it, and `from_sklearn` sets those options.
"""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial

from prepspark.columns.table import Field
from prepspark.errors import PrepError, listed
from prepspark.expr import ops, types
from prepspark.stats.base import Ask, NotYet, RowCount
from prepspark.stats.moments import Moments
from prepspark.steps import target as targets


def names_with_gaps(fields: Sequence[Field], ask: Ask) -> list[str]:
    """The names of the columns that have a missing value."""
    missing = ask([Moments(ops.number(ops.is_missing(field.expr))) for field in fields])
    return [field.name for field, x in zip(fields, missing, strict=True) if x.maximum[0]]


def refuse_empty(fields: Sequence[Field], ask: Ask) -> None:
    """scikit-learn's imputer would drop a column that has no values."""
    present = ask([Moments(ops.number(ops.is_present(field.expr))) for field in fields])
    if empty := [f.name for f, x in zip(fields, present, strict=True) if not x.maximum[0]]:
        raise PrepError(
            f"no values in {listed(empty)}. Leave the column out, or set keep_empty_features=True."
        )


def refuse_gaps_beside_text(fields: Sequence[Field], ask: Ask) -> None:
    if names := names_with_gaps(fields, ask):
        raise PrepError(
            f"scikit-learn would fill {listed(names)} with text too. Give text and numbers an "
            "imputer each."
        )


def refuse_sampling(subsample: int | None, ask: Ask) -> None:
    if subsample is not None and (rows := ask([RowCount()])[0]) > subsample:
        raise PrepError(
            f"scikit-learn would learn from a random {subsample:,} of the {rows:,} rows, "
            "and prepspark learns from them all. Set subsample=None."
        )


def refuse_float32(fields: Sequence[Field]) -> None:
    """scikit-learn computes in float32 unless one of the columns needs a wider type."""
    dtypes = {field.expr.type for field in fields}
    if types.FLOAT in dtypes and not dtypes & {types.DOUBLE, types.LONG, types.CODE}:
        raise PrepError(
            "scikit-learn would round the edges to float32, which moves the values on them to "
            f"other bins. Cast {listed([field.name for field in fields])} to double."
        )


def refuse_estimated_components(n_components: float | None, rows: int, width: int) -> None:
    """Refuse a shape for which scikit-learn's svd_solver="auto" chooses its randomized solver."""
    is_tall, is_small = width <= 1_000 and rows >= 10 * width, max(rows, width) <= 500
    keeps_few = 1 <= (n_components or 0) < 0.8 * min(rows, width)
    if keeps_few and not (is_tall or is_small):
        raise PrepError(
            f"for {rows:,} rows of {width:,} columns, scikit-learn would estimate the "
            "components at random, and prepspark computes them. Set svd_solver='full'."
        )


def refuse_other_target(target_type: str | None, target: Field, ask: Ask) -> None:
    """Refuse a target that scikit-learn, given this `target_type`, would read in another way."""
    if target_type is None:
        return
    fractions = []
    if target.kind in types.NUMBERS:
        is_fraction = ops.both(ops.is_present(target.expr), ops.is_missing(ops.whole(target.expr)))
        fractions = [Moments(ops.number(is_fraction))]
    classes, shares = NotYet.together(
        partial(targets.classes_of, target, ask), partial(ask, fractions)
    )
    count = targets.MOST_CLASSES + 1 if classes is None else len(classes)
    ours = "binary" if count == 2 else "continuous" if targets.is_amount(target) else "multiclass"
    theirs = target_type
    if theirs == "auto":
        has_fraction = any(share.maximum[0] for share in shares)
        theirs = "continuous" if has_fraction else "binary" if count <= 2 else "multiclass"
    is_flag = classes is not None and classes.to_pylist() == [0, 1]
    if theirs != ours and not (is_flag and theirs == "continuous"):
        raise PrepError(
            f"scikit-learn would read the target {target.name!r} as {theirs}, and prepspark "
            f"reads it as {ours}. Set target_type={ours!r}; or, for classes, cast it to text."
        )
