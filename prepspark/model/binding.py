"""Matches a batch's columns with those that a model was fitted on."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from itertools import groupby
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from prepspark.backends.matrix import Layout, Part
from prepspark.columns.names import matched
from prepspark.columns.table import (
    FEATURE,
    MOST_COLUMNS,
    Block,
    Entry,
    Field,
    Table,
    expr_of,
    fields_of,
)
from prepspark.errors import PrepError, listed, suggestion
from prepspark.expr import ops, types
from prepspark.expr.basic import Indicator
from prepspark.expr.nodes import Column, Expr, Literal, columns_of
from prepspark.model.precision import as_fitted
from prepspark.model.state import Fitted

EXTRA = "extra"


class Binding(NamedTuple):
    """A batch's columns, matched with a model's."""

    fitted: Fitted
    training: bool
    found: Mapping[str, Column]  # the batch's column for each of the model's that it has
    output: Table  # the model's outputs in terms of the batch's columns, then its extra columns

    def inputs(self) -> dict[str, Expr]:
        """The batch's column for each of the model's; null if it is absent or of another kind."""
        schema = self.fitted.schema
        nulls: dict[str, Expr] = {name: Literal(None, dtype) for name, dtype in schema.items()}
        return nulls | {name: x for name, x in self.found.items() if _fits(schema[name], x.type)}

    def tables(self) -> list[Table]:
        """The batch before each step and after the last, to measure. No value is refused."""
        inputs = self.inputs()
        inputs |= as_fitted(self.fitted, inputs)
        return self.fitted.replay(inputs, self.training, checks_values=False)


def bind(
    fitted: Fitted,
    schema: Mapping[str, pa.DataType],
    has_values: Callable[[str], bool],
    training: bool,
    as_numbers: bool = False,
) -> Binding:
    """Refuses a batch that lacks a column that the model needs, or has it as another kind."""
    found = matched(fitted.schema, schema)
    arrived = {name: Column(own, schema[own]) for name, own in found.items()}
    used = set(found.values())
    extras = [name for name in schema if name not in used]
    alike = {name for name in found if _fits(fitted.schema[name], arrived[name].type)}
    inputs: dict[str, Expr] = {name: arrived[name] for name in alike}
    table = _replayed(fitted, inputs, training)

    # Outputs that are only carried along are left out if their sources are absent.
    absent = fitted.schema.keys() - found.keys()
    entries = [
        entry
        for entry in table.entries
        if entry.role == FEATURE or absent.isdisjoint(c.name for c in columns_of([expr_of(entry)]))
    ]
    roots = [*map(expr_of, entries), *filter(None, [table.rows])]
    if lacking := [column.name for column in columns_of(roots) if column.name in absent]:
        hint = suggestion(lacking[0], extras) if extras else "Add it, with nulls if need be."
        if formula := fitted.derivation.formulas.get(lacking[0]):
            hint = f"input.derive made it at fit, as {formula!r}. Add it, or use the transform job."
        raise PrepError(f"The model needs the column {listed(lacking)}, which is absent. {hint}")

    if unlike := found.keys() - alike:
        computed = [expr for expr in roots if not isinstance(expr, Column)]
        computed += [expr_of(entry) for entry in table.features if as_numbers]
        read = [column.name for column in columns_of(computed) if column.name in unlike]
        _require_all_null(read, fitted.schema, arrived, has_values)
        nulls = {name: Literal(None, _literal_type(fitted.schema[name])) for name in read}
        wanted = {id(entry) for entry in entries}
        again = _replayed(fitted, inputs | nulls, training)
        pairs = zip(table.entries, again.entries, strict=True)
        entries = [_as_arrived(new, unlike, arrived) for old, new in pairs if id(old) in wanted]
        table = again

    fields = [Field(name, Column(name, schema[name]), (name,), EXTRA) for name in extras]
    return Binding(fitted, training, arrived, replace(table, entries=tuple(entries)).adding(fields))


def _fits(fitted: pa.DataType, arrived: pa.DataType) -> bool:
    return types.kind(fitted) == types.kind(arrived)


def _literal_type(dtype: pa.DataType) -> pa.DataType:
    return types.BOOLEAN if dtype == types.OPAQUE else types.widest(dtype)


def _replayed(fitted: Fitted, inputs: Mapping[str, Expr], training: bool) -> Table:
    if not training and all(x == Column(name, fitted.schema[name]) for name, x in inputs.items()):
        return fitted.output
    table = fitted.replay(inputs, training)[-1]
    if not (stand_ins := as_fitted(fitted, inputs)):
        return table
    matching = fitted.replay({**inputs, **stand_ins}, training)[-1]
    # A column that only passes through stays as it arrived.
    pairs = zip(table.entries, matching.entries, strict=True)
    entries = (old if isinstance(expr_of(old), Column) else new for old, new in pairs)
    return replace(matching, entries=tuple(entries))


def _as_arrived(entry: Entry, unlike: set[str], arrived: Mapping[str, Column]) -> Entry:
    """A column that only passes through may have any type."""
    if isinstance(entry, Field) and isinstance(entry.expr, Column) and entry.expr.name in unlike:
        return replace(entry, expr=arrived[entry.expr.name])
    return entry


def _require_all_null(
    names: Sequence[str],
    fitted: Mapping[str, pa.DataType],
    arrived: Mapping[str, Column],
    has_values: Callable[[str], bool],
) -> None:
    changes = [
        f"{name!r} was {types.sql_name(fitted[name])} at fit and is now "
        f"{types.sql_name(arrived[name].type)}"
        for name in names
        if arrived[name].type != types.VOID and has_values(arrived[name].name)
    ]
    if changes:
        raise PrepError(f"Column {'; '.join(changes[:10])}. Cast to the type that it had at fit.")


def named(entries: Sequence[Entry]) -> list[tuple[str, Expr]]:
    """The entries as output columns."""
    if (width := sum(entry.width for entry in entries)) > MOST_COLUMNS:
        widths: Counter[str] = Counter()
        for entry in entries:
            sources = (entry.code if isinstance(entry, Block) else entry).sources
            widths.update(dict.fromkeys(sources, entry.width))
        widest = [f"{name!r} ({count:,})" for name, count in widths.most_common(5) if count > 1]
        raise PrepError(
            f"The output would have {width:,} columns, more than the limit of {MOST_COLUMNS:,}. "
            f"Most come from {', '.join(widest) or 'the input'}. List a column that identifies "
            "rows in `ids`, set max_categories, or ask for a vector or a matrix."
        )
    return [(field.name, field.expr) for field in fields_of(entries)]


def layout_of(features: Sequence[Entry]) -> Layout:
    if not features:
        raise PrepError("The model has no features to put in a vector. See model.lineage().")
    fields = (entry for entry in features if isinstance(entry, Field))
    if wrong := [field.name for field in fields if field.kind not in (*types.NUMBERS, "void")]:
        raise PrepError(
            f"A vector holds only numbers, and {listed(wrong)} is not one. Encode it, drop it, "
            "or list it in `keep` or `ids`."
        )

    def code_of(entry: Entry) -> Expr | None:
        is_one_hot = isinstance(entry, Field) and isinstance(entry.expr, Indicator)
        return expr_of(entry).args[0] if is_one_hot else None

    parts = []
    for code, run in groupby(features, key=code_of):
        if code is not None:
            exprs = map(expr_of, run)
            parts.append(Part(code, np.array([e.slot for e in exprs if isinstance(e, Indicator)])))
            continue
        for entry in run:
            if isinstance(entry, Block):
                parts.append(Part(entry.code.expr, entry.slots))
            else:
                parts.append(Part(ops.number(entry.expr)))
    return Layout(parts)
