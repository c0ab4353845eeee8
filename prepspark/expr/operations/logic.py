"""Comparison, logic and choice, for values of any one type."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from prepspark.expr.operations.base import Op


def _never_null(symbol: str, compare: Callable[..., Any]) -> Op:
    return Op(
        f"coalesce({{0}} {symbol} {{1}}, false)",
        lambda left, right: compare(left, right).fill_null(False),
        f"{{0}} is not None and {{1}} is not None and {{0}} {symbol} {{1}}",
        null_in_null_out=False,
    )


def _comparison(symbol: str, compare: Callable[..., Any]) -> Op:
    return Op(f"({{0}} {symbol} {{1}})", compare, f"{{0}} {symbol} {{1}}")


def _extreme(name: str, symbol: str, beats: Callable[..., Any]) -> Op:
    """Skips a null. Of two equal values it gives the first, which tells 0.0 from -0.0."""

    def arrow(left: pa.Array, right: pa.Array) -> pa.Array:
        return pc.coalesce(pc.if_else(beats(right, left), right, left), left, right)

    python = f"{{1}} if {{0}} is None or {{1}} is not None and {{1}} {symbol} {{0}} else {{0}}"
    return Op(f"{name}({{0}}, {{1}})", arrow, python, null_in_null_out=False)


def _three_valued(name: str, arrow: Callable[..., Any], decisive: bool) -> Op:
    python = (
        f"{decisive} if {{0}} is {decisive} or {{1}} is {decisive}"
        " else None if {0} is None else {1}"
    )
    return Op(f"({{0}} {name} {{1}})", arrow, python, null_in_null_out=False)


OPERATIONS = {
    # The conditions of steps, which are false where a value is missing.
    "less": _never_null("<", pc.less),
    "equal": _never_null("==", pc.equal),
    "both": Op("({0} AND {1})", pc.and_, "{0} and {1}"),
    # The conditions of formulas, which are null where they cannot be told, as in SQL.
    "=": _comparison("==", pc.equal),
    "!=": _comparison("!=", pc.not_equal),
    "<": _comparison("<", pc.less),
    "<=": _comparison("<=", pc.less_equal),
    ">": _comparison(">", pc.greater),
    ">=": _comparison(">=", pc.greater_equal),
    "and": _three_valued("AND", pc.and_kleene, decisive=False),
    "or": _three_valued("OR", pc.or_kleene, decisive=True),
    "not": Op("(NOT {0})", pc.invert, "not {0}"),
    "is_null": Op("({0} IS NULL)", pc.is_null, "{0} is None", null_in_null_out=False),
    # Its setting is a set of values.
    "is_in": Op(
        "({0} IN ({1}))",
        lambda values, among: pc.if_else(
            values.is_valid(), pc.is_in(values, pa.array(list(among), values.type)), None
        ),
        "{0} in {1}",
    ),
    "choose": Op(
        "IF({0}, {1}, {2})",
        lambda condition, then, otherwise: pc.if_else(
            pc.coalesce(condition, False), then, otherwise
        ),
        "{1} if {0} else {2}",
        null_in_null_out=False,
    ),
    "coalesce": Op(
        "coalesce({0}, {1})", pc.coalesce, "{1} if {0} is None else {0}", null_in_null_out=False
    ),
    "greatest": _extreme("greatest", ">", pc.greater),
    "least": _extreme("least", "<", pc.less),
}
