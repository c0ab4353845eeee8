"""What a model computes from one table, as expressions that an engine has yet to run."""

from __future__ import annotations

from typing import NamedTuple

import pyarrow as pa

from prepspark.backends.matrix import Layout
from prepspark.columns.table import FEATURE, names_of
from prepspark.engines.base import Frame, Outputs
from prepspark.errors import PrepError
from prepspark.expr.nodes import Expr
from prepspark.model.binding import bind, layout_of, named
from prepspark.model.state import Fitted


class Plan(NamedTuple):
    outputs: Outputs  # the columns to give, apart from the vector
    rows: Expr | None  # which rows to keep, if a step drops some
    vector: tuple[str, Layout, pa.Array] | None  # its name, its layout and its slots' names


def plan_of(fitted: Fitted, source: Frame, training: bool, vector: str | None) -> Plan:
    """The plan of `Model.transform`. It refuses a table that does not fit the model."""
    table = bind(fitted, source.schema, source.has_values, training, vector is not None).output
    if vector is None:
        return Plan(named(table.entries), table.rows, None)
    carried = named([entry for entry in table.entries if entry.role != FEATURE])
    if not isinstance(vector, str) or vector.lower() in (name.lower() for name, _ in carried):
        raise PrepError(f"vector={vector!r} must be a name that no other output column has.")
    return Plan(carried, table.rows, (vector, layout_of(table.features), names_of(table.features)))
