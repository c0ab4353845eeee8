"""A model as one SELECT."""

from __future__ import annotations

import re
from collections.abc import Sequence

from prepspark.backends.dialects import DIALECTS
from prepspark.backends.dialects.base import Unsupported
from prepspark.columns.table import Table, expr_of, names_of
from prepspark.errors import PrepError, suggestion
from prepspark.expr.nodes import Expr, walk
from prepspark.model.binding import bind, named
from prepspark.model.state import Fitted

_PART = re.compile(r"""`(?:[^`]|``)+`|"(?:[^"]|"")+"|[\w$-]+""")
_QUALIFIED = re.compile(rf"(?:{_PART.pattern})(?:\.(?:{_PART.pattern}))*")


def to_sql(fitted: Fitted, table: str, dialect: str, exclude: str | Sequence[str]) -> str:
    if not isinstance(dialect, str) or dialect not in DIALECTS:
        raise PrepError(
            f"dialect: {dialect!r} is not a choice. {suggestion(str(dialect), DIALECTS)}"
        )
    parts = _parts_of(table)
    absent = [exclude] if isinstance(exclude, str) else list(exclude)
    for name in absent:
        if name not in fitted.schema:
            hint = suggestion(str(name), fitted.schema)
            raise PrepError(f"exclude: the model was fitted with no column {name!r}. {hint}")
        if name in fitted.inputs:
            raise PrepError(f"exclude: the features need {name!r}. Add it, with nulls if need be.")
    schema = {name: dtype for name, dtype in fitted.schema.items() if name not in absent}
    outputs = dict(named(bind(fitted, schema, lambda name: True, training=False).output.entries))
    if not outputs:
        raise PrepError("The model gives no column to select. See model.lineage().")
    try:
        return DIALECTS[dialect].statement(parts, schema, outputs, fitted.derivation.formulas)
    except Unsupported as error:
        subject = _step_with(fitted, error.subject) or "this model"
        raise PrepError(f"Cannot write {subject} for {dialect}: {error}") from None


def _parts_of(table: str) -> list[str]:
    if not isinstance(table, str) or not _QUALIFIED.fullmatch(table):
        raise PrepError(
            f"table: {table!r} is not a name, such as orders or shop.orders. Put a part that has "
            "other characters in double quotes or backticks. For a query, make a view of it."
        )
    return [
        part[1:-1].replace(part[0] * 2, part[0]) if part[0] in '`"' else part
        for part in _PART.findall(table)
    ]


def _step_with(fitted: Fitted, subject: Expr | str | None) -> str | None:
    """The step that first gave a node or a name. With neither, the one that added most columns."""

    def holds(table: Table) -> bool:
        if isinstance(subject, str):
            return subject in names_of(table.entries).to_pylist()
        return subject in walk(map(expr_of, table.entries))

    steps = zip(fitted.steps, fitted.tables, fitted.tables[1:], strict=False)
    if subject is None:
        growth = {
            type(each.step).__name__: len(after.fields) - len(before.fields)
            for each, before, after in steps
        }
        return max(
            (name for name in growth if growth[name] > 0), key=growth.__getitem__, default=None
        )
    found = (each for each, before, after in steps if holds(after) and not holds(before))
    return next((type(each.step).__name__ for each in found), None)
