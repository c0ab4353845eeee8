"""Takes a frame's columns back through a model's steps."""

from __future__ import annotations

from collections.abc import Mapping

import pyarrow as pa

from prepspark.columns.decoding import Decoded, Decoding
from prepspark.columns.names import distinct
from prepspark.columns.table import names_of
from prepspark.errors import NothingToInvertError, PrepError, listed, suggestion
from prepspark.expr import types
from prepspark.expr.nodes import Column, Expr, Pending, columns_of, walk
from prepspark.model.precision import as_fitted
from prepspark.model.state import Fitted


def inverse_outputs(
    fitted: Fitted, schema: Mapping[str, pa.DataType], aliases: Mapping[str, str]
) -> list[tuple[str, Expr]]:
    """The frame's columns, with those that can be undone replaced in place."""
    outputs = names_of(fitted.output.entries).to_pylist()
    for alias, output in aliases.items():
        if alias not in schema:
            raise PrepError(f"The frame has no column {alias!r}. {suggestion(alias, schema)}")
        if output not in outputs:
            raise PrepError(f"The model has no output {output!r}. {suggestion(output, outputs)}")

    own = {name: name for name in outputs if name in schema and name not in aliases}
    restored = _by_origins(_undone(fitted, schema, own))
    # Each round gives every output at most one alias, and the frame's own columns supply `by`.
    waiting = dict(aliases)
    while waiting:
        standing = {output: alias for alias, output in waiting.items()}
        for origins, columns in _by_origins(_undone(fitted, schema, own | standing)).items():
            if set(origins) <= set(standing.values()):
                keeps_name = len(origins) == len(columns) == 1
                restored[origins] = [(origins[0], columns[0][1])] if keeps_name else columns
        waiting = {alias: out for alias, out in waiting.items() if standing[out] != alias}

    if not any(column.inverted for columns in restored.values() for _, column in columns):
        raise NothingToInvertError(
            "Nothing to invert: the frame has no column that was last made by a step with an "
            "inverse, such as a scaler. Say which output a column stands for, as in "
            "columns={'prediction': 'income'}."
        )
    replaced = {origin: origins for origins in restored for origin in origins}
    fields: list[tuple[bool, str, Expr]] = []
    placed = set()  # what came from several columns stands where the first of them stood
    for name, dtype in schema.items():
        origins = replaced.get(name, (name,))
        columns = restored.get(origins, [(name, Decoded(Column(name, dtype), origins))])
        for new_name, column in () if origins in placed else columns:
            expr = column.expr if column.inverted else Column(name, dtype)
            fields.append((name in replaced, new_name, expr))
        placed.add(origins)
    changed = pa.array([name for is_new, name, _ in fields if is_new], types.STRING)
    others = pa.array([name for is_new, name, _ in fields if not is_new], types.STRING)
    names = iter(distinct(changed, [others]).to_pylist())
    return [(next(names) if is_new else name, expr) for is_new, name, expr in fields]


def _by_origins(
    columns: list[tuple[str, Decoded]],
) -> dict[tuple[str, ...], list[tuple[str, Decoded]]]:
    """The columns that take the place of each set of the frame's. PCA gives several for several."""
    grouped: dict[tuple[str, ...], list[tuple[str, Decoded]]] = {}
    for name, column in columns:
        grouped.setdefault(tuple(dict.fromkeys(column.origins)), []).append((name, column))
    return grouped


def _undone(
    fitted: Fitted, schema: Mapping[str, pa.DataType], sources: Mapping[str, str]
) -> list[tuple[str, Decoded]]:
    """Undo the steps, where `sources` gives the frame's column for each of the model's outputs."""
    arrived: dict[str, Expr] = {out: Column(name, schema[name]) for out, name in sources.items()}
    # A `by` column passes through, and must find its group as it did on the way there.
    passed = {
        field.expr.name: output
        for output, field in fitted.output.plain.items()
        if output in sources and isinstance(field.expr, Column)
    }
    stand_ins = as_fitted(fitted, {source: arrived[out] for source, out in passed.items()})
    arrived |= {passed[source]: expr for source, expr in stand_ins.items()}
    # Where text stands for a number, a mark takes its place, which shows if a step would read it.
    for field in fitted.output.get(list(sources)):
        is_number = field.kind in types.NUMBERS and not isinstance(field.expr, Column)
        if is_number and types.kind(arrived[field.name].type) not in (*types.NUMBERS, "void"):
            arrived[field.name] = Pending(arrived[field.name], types.DOUBLE)
    columns = Decoding({out: Decoded(expr, (sources[out],)) for out, expr in arrived.items()})
    stages = zip(fitted.steps, fitted.tables, fitted.tables[1:], strict=False)
    for step, before, after in reversed(list(stages)):
        columns = step.invert(columns, before, after)
    undone = [*columns.open.items(), *columns.closed]

    read = walk(column.expr for _, column in undone if column.inverted)
    if wrong := [x.name for x in columns_of(node for node in read if isinstance(node, Pending))]:
        raise PrepError(
            f"Cannot invert {listed(wrong)}: the model's output is a number, and this is not. "
            "It may be decoded already; leave it out of the frame."
        )
    return undone
