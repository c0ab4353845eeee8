"""The nodes that `ops` builds: an operation of the table, a cast, an indicator and a bucket."""

from __future__ import annotations

import math
from bisect import bisect_right
from collections.abc import Sequence
from typing import Any

import numpy as np
import pyarrow as pa

from prepspark.expr import types
from prepspark.expr.nodes import Constant, Expr, Literal
from prepspark.expr.operations import OPERATIONS
from prepspark.expr.types import CODE, DOUBLE, FLAG

# What an operation needs that is the same for every row: a value, or a set of them.
Setting = Literal | frozenset[Literal]
# These drop the last bits, in which engines may differ.
_ROUNDINGS = ("as_float", "round", "round_half_up", "sign")


class Apply(Expr):
    """One of the operations in the table, which trusts that its arguments are of the right type."""

    def __init__(
        self,
        op: str,
        dtype: pa.DataType,
        *args: Expr,
        nullable: bool | None = None,
        setting: Setting | None = None,
    ) -> None:
        row = OPERATIONS[op]
        self.op, self.setting = op, setting
        super().__init__(dtype, args, op, *self._setting_sql())
        self.null_in_null_out = row.null_in_null_out
        self.repeats_args = row.repeats_args
        self.needs_arrays = row.needs_arrays
        self.is_approximate = row.is_approximate or (self.is_approximate and op not in _ROUNDINGS)
        self.finite = op == "finite" or (op == "coalesce" and all(arg.finite for arg in args))
        if nullable is not None:
            self.nullable = nullable

    def _setting_sql(self) -> list[str]:
        if isinstance(self.setting, frozenset):
            return [", ".join(sorted(each.sql() for each in self.setting))]
        return [] if self.setting is None else [self.setting.sql()]

    def _setting_values(self) -> list[Any]:
        if isinstance(self.setting, frozenset):
            return [frozenset(each.value for each in self.setting)]
        return [] if self.setting is None else [self.setting.value]

    def sql(self, *args: str) -> str:
        return OPERATIONS[self.op].sql.format(*args, *self._setting_sql())

    def arrow(self, *args: Any) -> Any:
        return OPERATIONS[self.op].arrow(*args, *self._setting_values())

    def python(self, constant: Constant, *args: str) -> str:
        form, names = OPERATIONS[self.op].python, [*args, *map(constant, self._setting_values())]
        return (
            form.format(*names)
            if isinstance(form, str)
            else f"{constant(form)}({', '.join(names)})"
        )

    @property
    def planning_cost(self) -> float:
        return len(self.setting) if isinstance(self.setting, frozenset) else super().planning_cost


class Cast(Expr):
    """A number or a boolean as a double, or as a small integer."""

    def __init__(self, value: Expr, dtype: pa.DataType) -> None:
        super().__init__(dtype, [value])

    def sql(self, *args: str) -> str:
        return f"CAST({args[0]} AS {types.sql_name(self.type)})"

    def arrow(self, *args: Any) -> pa.Array:
        return types.cast(args[0], self.type)

    def python(self, constant: Constant, *args: str) -> str:
        return f"{'float' if self.type == DOUBLE else 'int'}({args[0]})"


class Indicator(Expr):
    """1 where a code, which is never null, equals `slot`; else 0. One one-hot column."""

    planning_cost = 0  # an output column costs Spark as much when Arrow has computed it

    def __init__(self, code: Expr, slot: int) -> None:
        super().__init__(FLAG, [code], slot)
        self.slot = slot

    def sql(self, *args: str) -> str:
        return f"CAST({args[0]} = {self.slot} AS tinyint)"

    def arrow(self, *args: Any) -> pa.Array:
        return pa.array((args[0].to_numpy() == self.slot).view(np.int8))

    def python(self, constant: Constant, *args: str) -> str:
        return f"1 if {args[0]} == {self.slot} else 0"


class Bucket(Expr):
    """How many of the ascending `edges` a double has reached. `ops.bucket` builds one."""

    repeats_args = True

    def __init__(self, value: Expr, edges: Sequence[float]) -> None:
        self.edges = [float(edge) for edge in edges]
        super().__init__(CODE, [value], self.edges)

    def sql(self, *args: str) -> str:
        def search(low: int, high: int) -> str:
            if low == len(self.edges):  # null and NaN are below no edge, so they come here too
                return f"IF({args[0]} <= {Literal(math.inf).sql()}, {low}, NULL)"
            if low == high:
                return str(low)
            middle = (low + high) // 2
            test = f"{args[0]} < {Literal(self.edges[middle]).sql()}"
            return f"IF({test}, {search(low, middle)}, {search(middle + 1, high)})"

        return search(0, len(self.edges))

    def arrow(self, *args: Any) -> pa.Array:
        values = args[0].to_numpy(zero_copy_only=False)
        buckets = np.searchsorted(self.edges, values, side="right").astype(np.int32)
        return pa.array(buckets, mask=np.isnan(values))

    def python(self, constant: Constant, *args: str) -> str:
        return f"{constant(bisect_right)}({constant(self.edges)}, {args[0]})"

    @property
    def planning_cost(self) -> float:
        return len(self.edges)


def op_of(value: Expr) -> str | None:
    return value.op if isinstance(value, Apply) else None
