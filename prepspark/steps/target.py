"""The target, as the numbers that supervised steps learn from."""

from __future__ import annotations

import pyarrow as pa

from prepspark.columns.table import Field, Table
from prepspark.errors import PrepError
from prepspark.expr import ops, types
from prepspark.expr.lookup import Position
from prepspark.expr.nodes import Expr
from prepspark.stats.base import Ask
from prepspark.stats.counts import Counts
from prepspark.steps.checks import require_kinds, require_values

MOST_CLASSES = 100


def required_target(table: Table) -> Field:
    if table.target is None:
        raise PrepError(
            "it needs a target that is one column. Name it with Pipeline(..., target=...), and "
            "neither drop it nor one-hot encode it before this step."
        )
    require_kinds([table.target], types.CATEGORIES)
    return table.target


def classes_of(target: Field, ask: Ask) -> pa.Array | None:
    """The target's sorted values, or None if there are too many for them to be classes."""
    [seen] = ask([Counts(ops.clean(target.expr), limit=MOST_CLASSES)])
    require_values([target], [seen])
    return None if seen.too_many else seen.values


def is_class(target: Field, classes: pa.Array, index: int) -> Expr:
    """1 for that class, 0 for the others, and null where the target is missing."""
    position = Position(target.expr, classes)
    hit = ops.number(ops.equal(position, index))
    return ops.only_where(ops.is_present(position), hit)


def as_number(target: Field, ask: Ask) -> Expr | None:
    """What to correlate with; None if the target is text with more than two values."""
    if target.kind in types.NUMBERS:  # r is the same for any two numbers as for 0 and 1
        return ops.number(target.expr)
    classes = classes_of(target, ask)
    return None if classes is None or len(classes) > 2 else is_class(target, classes, 1)
