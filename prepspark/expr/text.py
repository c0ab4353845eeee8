"""A value's one spelling, on which lookups, group keys and hashes rest.

The text depends on the value and not on its type, so 1, 1.0 and Decimal("1.00") are one category.
Java, Arrow and Python print fractions differently, so a fraction is spelled by exact arithmetic:
its whole part, "+", and the rest in units of 2**-62. What is too small or too large for that is
spelled in hexadecimal.
"""

from __future__ import annotations

import datetime
import re
from collections.abc import Sequence
from decimal import Decimal
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from prepspark.expr import ops, types
from prepspark.expr.nodes import Constant, Expr
from prepspark.expr.operations.base import map_distinct
from prepspark.expr.types import DOUBLE, LONG, STRING

UNITS = 2.0**62
SMALLEST = 2.0**-10
_EPOCH = datetime.datetime(1970, 1, 1)


def text_of(value: Any) -> str:
    if isinstance(value, str):
        return value
    if isinstance(value, bool):
        return "true" if value else "false"
    if isinstance(value, datetime.datetime):
        epoch = _EPOCH.replace(tzinfo=value.tzinfo and datetime.timezone.utc)
        return str((value - epoch) // datetime.timedelta(microseconds=1))
    if isinstance(value, Decimal):
        return str(int(value)) if value == int(value) else text_of(float(value))
    if not isinstance(value, float):
        return str(value)
    if value == 0 or SMALLEST <= abs(value) < UNITS:
        whole = int(value)
        return str(whole) if value == whole else f"{whole}+{int((value - whole) * UNITS)}"
    # As Java's %a writes it.
    return re.sub(r"(\.\w+?)0*p\+?", r"\1p", value.hex()).replace("inf", "Infinity")


def number_of(text: str) -> float:
    """The number that `text_of` spells so."""
    if "x" in text or "Infinity" in text:
        return float.fromhex(text)
    whole, _, units = text.partition("+")
    return int(whole) + int(units or 0) / UNITS


def text_array(values: pa.Array) -> pa.Array:
    if pa.types.is_floating(values.type):
        return _float_text(values.to_numpy(zero_copy_only=False).astype(float, copy=False))
    if pa.types.is_decimal(values.type) and values.type.scale:
        return map_distinct(text_of, values, STRING)
    return (values.cast(LONG) if pa.types.is_timestamp(values.type) else values).cast(STRING)


def _float_text(values: np.ndarray) -> pa.Array:
    size = np.abs(values)
    usual = (values == 0) | ((size >= SMALLEST) & (size < UNITS))
    fraction, whole = np.modf(np.where(usual, values, 0))
    text = pa.array(whole.astype(np.int64), mask=~usual).cast(STRING)
    if fraction.any():
        units = pa.array((fraction * UNITS).astype(np.int64), mask=fraction == 0).cast(STRING)
        text = pc.coalesce(join_text(text, "+", units), text)
    if (rare := ~usual & ~np.isnan(values)).any():
        text = pc.coalesce(text, map_distinct(text_of, pa.array(values, mask=~rare), STRING))
    return text


def join_text(*parts: Any) -> pa.Array:
    if len(parts) == 2 and isinstance(parts[0], str):  # several times quicker
        return pc.binary_replace_slice(parts[1], 0, 0, parts[0])
    typed = (pa.scalar(part, STRING) if isinstance(part, str) else part for part in parts)
    return pc.binary_join_element_wise(*typed, pa.scalar("", STRING))


def label_of(value: Any) -> str:
    """A value as people write it, for column names and messages."""
    if isinstance(value, Decimal) and value != int(value):
        return format(value, "f").rstrip("0")
    if not isinstance(value, float) or (value.is_integer() and abs(value) < UNITS):
        return text_of(value)
    # A float column's 0.1 arrives as the double 0.10000000149011612.
    is_single = len(repr(value)) > 12 and abs(value) < 1e38 and float(np.float32(value)) == value
    return str(np.float32(value)) if is_single else repr(value)


def label_array(values: pa.Array) -> pa.Array:
    if pa.types.is_floating(values.type) or pa.types.is_decimal(values.type):
        return map_distinct(label_of, values, STRING)
    return text_array(values)


class Text(Expr):
    def __init__(self, value: Expr) -> None:
        super().__init__(STRING, [value])
        self.repeats_args = not pa.types.is_integer(value.type)

    def sql(self, *args: str) -> str:
        value, dtype = args[0], self.args[0].type
        if dtype == DOUBLE:
            return _float_sql(value)
        if pa.types.is_decimal(dtype) and dtype.scale:
            fraction = _float_sql(f"CAST({value} AS double)")
            return f"IF({value} = floor({value}), CAST(floor({value}) AS string), {fraction})"
        if dtype == types.INSTANT:
            value = f"unix_micros({value})"
        elif dtype == types.WALL_CLOCK:  # by its parts, since any cast would bring in a time zone
            hours = f"unix_date(CAST({value} AS date)) * 24L + hour({value})"
            micros = f"CAST(extract(SECOND FROM {value}) * 1000000 AS bigint)"
            value = f"(({hours}) * 60 + minute({value})) * 60000000 + {micros}"
        return f"CAST({value} AS string)"

    def arrow(self, *args: Any) -> pa.Array:
        return text_array(args[0])

    def python(self, constant: Constant, *args: str) -> str:
        return f"{constant(text_of)}({args[0]})"


def _float_sql(value: str) -> str:
    whole = f"CAST({value} AS bigint)"
    units = f"CAST(({value} - {whole}) * {UNITS!r}D AS bigint)"
    return (
        f"CASE WHEN {value} != 0 AND (abs({value}) < {SMALLEST!r}D OR abs({value}) >= {UNITS!r}D)"
        f" THEN format_string('%a', {value})"
        f" WHEN {value} = {whole} THEN CAST({whole} AS string)"
        f" ELSE concat({whole}, '+', {units}) END"
    )


def text(value: Expr) -> Expr:
    return value if value.type == STRING else Text(ops.clean(value))


class GroupKey(Expr):
    """One string for a row of texts, distinct for distinct rows, and never null.

    A null is written "-", and any other text as ":" and the text. All but the last are preceded
    by their length, so that no value can pass for a boundary.
    """

    null_in_null_out = False

    def __init__(self, values: Sequence[Expr]) -> None:
        super().__init__(STRING, [text(value) for value in values])
        self.nullable = False
        self.repeats_args = len(values) > 1

    def sql(self, *args: str) -> str:
        parts = [f"concat(string(length({arg})), ':', {arg})" for arg in args[:-1]]
        parts.append(f"concat(':', {args[-1]})")
        return "concat({})".format(", ".join(f"coalesce({part}, '-')" for part in parts))

    def arrow(self, *args: Any) -> pa.Array:
        if len(args) == 1:
            return join_text(":", args[0]).fill_null("-")
        last_marks = pc.if_else(args[-1].is_valid(), ":", "-").cast(STRING)
        marks = [*map(_length_marks, args[:-1]), last_marks]
        parts = [part for pair in zip(marks, args, strict=True) for part in pair]
        return pc.binary_join_element_wise(*parts, pa.scalar("", STRING), null_handling="replace")

    def python(self, constant: Constant, *args: str) -> str:
        return f"{constant(_group_key)}({', '.join(args)})"


def _length_marks(texts: pa.Array) -> pa.Array:
    """What precedes each text in a key. Few lengths occur, so each is spelled only once."""
    lengths = pc.utf8_length(texts).dictionary_encode(null_encoding="encode")
    return join_text(lengths.dictionary.cast(STRING), ":").fill_null("-").take(lengths.indices)


def _group_key(*texts: str | None) -> str:
    head = "".join("-" if part is None else f"{len(part)}:{part}" for part in texts[:-1])
    return head + ("-" if texts[-1] is None else f":{texts[-1]}")


def group_labels(key: str, width: int) -> list[str | None]:
    """The `width` values in a `GroupKey`, as text."""
    parts: list[str | None] = []
    for _ in range(width):
        if key.startswith("-"):
            part, key = None, key[1:]
        else:
            length, _, key = key.partition(":")
            end = int(length or len(key))
            part, key = key[:end], key[end:]
        parts.append(part)
    return parts
