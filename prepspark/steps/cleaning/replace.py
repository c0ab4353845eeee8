from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import pyarrow as pa

from prepspark.columns.table import Field, Table
from prepspark.errors import PrepError
from prepspark.expr import ops, types
from prepspark.expr.formulas.values import require_typed
from prepspark.expr.lookup import Position, Take
from prepspark.expr.nodes import Expr, Literal
from prepspark.expr.text import label_of
from prepspark.options import option
from prepspark.stats.base import Ask
from prepspark.steps.base import ColumnStep
from prepspark.steps.checks import is_collection, typed
from prepspark.steps.learned import Learned, Values
from prepspark.steps.registry import register

# Up to so many values are each compared with the column, which is quicker than a lookup.
_MOST_COMPARED = 8


def _is_missing(value: Any) -> bool:
    return value is None or (isinstance(value, float) and math.isnan(value))


def _mapping(given: Any) -> dict[str, str | None]:
    if not isinstance(given, Mapping) or not given:
        raise PrepError(
            f"expected a mapping from value to value, such as {{-999: None}}, not {given!r}."
        )
    if any(map(_is_missing, given)):
        raise PrepError("to replace what is missing, use Imputer(strategy='constant').")
    if nested := [value for value in (*given, *given.values()) if is_collection(value)]:
        raise PrepError(f"expected single values, not {nested[0]!r}.")
    # As text, which is how a config file gives them and how a model saves them.
    labels = {
        label_of(old): None if _is_missing(new) else label_of(new) for old, new in given.items()
    }
    if len(labels) < len(given):
        raise PrepError("two of its keys are the same value.")
    return labels


@register("replace")
@dataclass(frozen=True, repr=False)
class Replace(ColumnStep):
    """Replace some values with others, or with missing. A replacement is not replaced again.

    Parameters
    ----------
    columns : str, list of str or Selector
        The columns to work on.
    mapping : dict
        From each value to its replacement, or to None. Both are read in the column's type.
    suffix : str, optional
        Keep each column as it is, and add the result after it as `<column><suffix>`.

    Examples
    --------
    >>> readings = pd.DataFrame({"depth": [3.5, -999.0]})
    >>> prep.Replace("depth", mapping={-999: None}).fit_transform(readings)["depth"].tolist()
    [3.5, nan]
    """

    mapping: Mapping[Any, Any] = option(None, _mapping)

    accepts = types.CATEGORIES
    keeps_units = True

    def check_options(self) -> None:
        if self.columns is None or self.mapping is None:
            raise PrepError(
                "give the columns and a mapping, as in Replace('x', mapping={-1: None})."
            )

    def learn(self, fields: Sequence[Field], table: Table, ask: Ask) -> Learned:
        require_typed({field.name: field.expr.type for field in fields})
        return Learned({field.name: self._in_type_of(field) for field in fields})

    def _in_type_of(self, field: Field) -> Values:
        old = typed(list(self.mapping), field, "mapping")
        if len(set(old.to_pylist())) < len(old):
            raise PrepError(f"mapping has two keys that are the same value of {field.name!r}.")
        given = typed([new for new in self.mapping.values() if new is not None], field, "mapping")
        present = iter(given.to_pylist())
        new = [None if each is None else next(present) for each in self.mapping.values()]
        return {"old": old, "new": pa.array(new, old.type)}

    def outputs(self, field: Field, values: Values) -> list[Field]:
        key = value = ops.clean(field.expr)
        try:
            new = types.cast(values["new"], value.type)
        except pa.ArrowInvalid:  # the column's own type is too narrow for a replacement
            value, new = ops.number(value), types.cast(values["new"], types.DOUBLE)
        replaced = _replaced(key, value, values["old"], new)
        return [replace(field, expr=replaced, steps=(*field.steps, self._name))]


def _replaced(key: Expr, value: Expr, old: pa.Array, new: pa.Array) -> Expr:
    if len(old) > _MOST_COMPARED or not all(map(_is_alike_in_any_width, old.to_pylist())):
        position = Position(key, old)
        return ops.choose(ops.is_present(position), Take(position, new), value)
    for each, replacement in zip(old.to_pylist(), new.to_pylist(), strict=True):
        value = ops.choose(ops.equal(key, each), Literal(replacement, value.type), value)
    return value


def _is_alike_in_any_width(value: Any) -> bool:
    """Whether a plain comparison finds the value, though a batch may bring floats for doubles."""
    if isinstance(value, (int, float)):
        return math.isinf(value) or (abs(value) < 2**24 and value == int(value))
    return isinstance(value, str)
