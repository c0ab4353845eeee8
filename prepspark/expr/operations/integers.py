"""Operations on 64-bit integers. A result that does not fit is null."""

from __future__ import annotations

from collections.abc import Callable

import pyarrow as pa
import pyarrow.compute as pc

from prepspark.errors import PrepError
from prepspark.expr import types
from prepspark.expr.operations.base import Op
from prepspark.expr.types import DOUBLE, LONG

_FITS = f"{-(2**63)} <= {{}} < {2**63}"


class NotAnInteger(PrepError):
    """A row has a fraction in a column of integers, and so must be read with doubles there."""


def is_long(value: object) -> bool:
    return type(value) is int and -(2**63) <= value < 2**63


def _as_long(value: float) -> int:
    if not -(2**63) <= value < 2**63 or value != int(value):
        raise NotAnInteger(
            f"A formula was fitted on integers, and this row has {value!r}. Round the value, or "
            "fit with the column as a double."
        )
    return int(value)


def _checked(name: str, symbol: str) -> Op:
    wrapping, failing = getattr(pc, name), getattr(pc, f"{name}_checked")

    def arrow(left: pa.Array, right: pa.Array) -> pa.Array:
        try:
            return failing(left, right)
        except pa.ArrowInvalid:
            # A result that wrapped around is at least 2**64 away from the true one.
            results = wrapping(left, right)
            roughly = wrapping(types.cast(left, DOUBLE), types.cast(right, DOUBLE))
            error = pc.abs(pc.subtract(roughly, types.cast(results, DOUBLE)))
            return pc.if_else(pc.less(error, 2.0**62), results, None)

    python = f"result if {_FITS.format(f'(result := {{0}} {symbol} {{1}})')} else None"
    return Op(f"try_{name}({{0}}, {{1}})", arrow, python)


def _remainder(left: pa.Array, right: pa.Array) -> pa.Array:
    # The least long divided by -1 overflows, and 1 leaves the same remainder.
    right = pc.abs(right)
    return pc.subtract(left, pc.multiply(pc.divide(left, right), right))


def _rounded(sql: str, arrow: Callable[..., pa.Array], python: str) -> Op:
    """A double as a long, or null if it is too large for one."""

    def round_all(values: pa.Array) -> pa.Array:
        return arrow(pc.if_else(pc.less(pc.abs(values), 2.0**63), values, None)).cast(LONG)

    return Op(
        sql.format(f"IF(abs({{0}}) < {2.0**63}D, {{0}}, NULL)"),
        round_all,
        f"{python}({{0}}) if abs({{0}}) < {2.0**63} else None",
        repeats_args=True,
    )


_truncate = _rounded("CAST({} AS bigint)", pc.trunc, "int")

OPERATIONS = {
    # A column of integers, as a formula reads it. In a row it may hold any number.
    "long": Op(
        "CAST({0} AS bigint)",
        lambda values: values.cast(LONG),
        lambda value: value if is_long(value) else _as_long(value),
        is_cheap=True,
    ),
    # The same, where a table brings the column as doubles.
    "long_of_double": _truncate,
    "truncate": _truncate,
    "floor": _rounded("floor({})", pc.floor, "math.floor"),
    "ceil": _rounded("ceil({})", pc.ceil, "math.ceil"),
    "add_longs": _checked("add", "+"),
    "subtract_longs": _checked("subtract", "-"),
    "multiply_longs": _checked("multiply", "*"),
    # It must not be given a divisor of zero. The result has the dividend's sign, as in Java.
    "remainder_of_longs": Op(
        "({0} % {1})", _remainder, "{0} % abs({1}) if {0} >= 0 else -(-{0} % abs({1}))"
    ),
}
