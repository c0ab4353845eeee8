"""The DuckDB dialect of `to_sql`."""

from __future__ import annotations

from functools import cache
from typing import ClassVar

import pyarrow as pa

from prepspark.backends.dialects.forms import (
    CRC_START,
    CRC_TABLE,
    INFINITY,
    SHARED_FORMS,
    Form,
    bytewise,
    checked_longs,
    double,
)
from prepspark.backends.dialects.ported import Ported
from prepspark.expr import types
from prepspark.expr.basic import Apply, Bucket
from prepspark.expr.nodes import Expr
from prepspark.expr.operations import doubles

_MOST_SCANNED = 64  # a lookup with more keys is written as a join
_MOST_NESTED = 32  # with more bin edges, nested CASEs take too long to plan

# DuckDB changes case one character at a time. Unlike Spark, it does not write a word's last Σ as ς,
# or ß as SS. The patterns and functions below add those rules.
_CASED = r"\p{Lu}\p{Ll}\p{Lt}\xaa\xba\x{2160}-\x{217f}\x{24b6}-\x{24e9}"
_CASED += r"\x{1f130}-\x{1f149}\x{1f150}-\x{1f169}\x{1f170}-\x{1f189}"
_IGNORED = r"\p{Mn}\p{Me}\p{Cf}\p{Lm}\p{Sk}\x27.:\xb7\x{387}\x{55f}\x{5f4}\x{2018}\x{2019}\x{2024}"
_IGNORED += r"\x{2027}\x{fe13}\x{fe52}\x{fe55}\x{ff07}\x{ff0e}\x{ff1a}"
_FINAL_SIGMA = rf"([{_CASED}][{_IGNORED}]*)Σ([{_IGNORED}]*(?:[^{_CASED}{_IGNORED}]|$))"


def _lower(node: Apply, value: str) -> str:
    final = f"regexp_replace({value}, '{_FINAL_SIGMA}', '\\1ς\\2', 'g')"
    return _unless_ascii("lower", value, f"lower(replace({final}, 'İ', '{'İ'.lower()}'))")


def _upper(node: Apply, value: str) -> str:
    each = f"lambda _x: coalesce({_longer_in_upper_case()}[_x], upper(_x))"
    letters = f"list_transform(string_split({value}, ''), {each})"
    return _unless_ascii("upper", value, f"array_to_string({letters}, '')")


def _unless_ascii(function: str, value: str, otherwise: str) -> str:
    is_wide = f"strlen({value}) <> length({value})"
    return f"CASE WHEN {is_wide} THEN {otherwise} ELSE {function}({value}) END"


@cache
def _longer_in_upper_case() -> str:
    letters = (letter for letter in map(chr, range(2**16)) if len(letter.upper()) > 1)
    return "MAP {{{}}}".format(", ".join(f"'{letter}': '{letter.upper()}'" for letter in letters))


def _round_half_up(node: Apply, value: str, setting: str) -> str:
    """Round half up, by the same steps as the operation's Python form in `operations.doubles`."""
    digits = node.setting.value  # type: ignore[union-attr]
    unit, size = double(10.0 ** abs(digits)), f"abs({value})"
    scale, unscale = "*/" if digits >= 0 else "/*"
    scaled = f"{size} {scale} {unit}"
    is_up = f"({size} >= (floor({scaled}) + 0.5) {unscale} {unit})::int"
    decimal = f"{value}::text::decimal(38, {max(digits + 4, 0)})"
    return (
        f"CASE WHEN {scaled} >= {double(doubles.NO_MORE_DIGITS)} THEN {value}"
        f" WHEN {scaled} >= {double(doubles.EXACT_TIES)}"
        f" THEN round({decimal}, {digits})::text::float8"
        f" ELSE sign({value}) * (floor({scaled}) + {is_up}) {unscale} {unit} + 0 END"
    )


_BYTES = "list_transform(regexp_extract_all(hex({0}), '..'), lambda _x: ('0x' || _x)::bigint)"
_CRC_STEP = f"lambda _s, _b: xor(('{CRC_TABLE}'::bigint[])[(xor(_s, _b) & 255) + 1], _s >> 8)"


class DuckDB(Ported):
    name = "duckdb"
    type_names: ClassVar = {**Ported.type_names, types.FLAG: "tinyint"}
    forms: ClassVar[dict[str, Form]] = {
        **SHARED_FORMS,
        **checked_longs("hugeint"),
        "square": "{0} * {0}",
        **dict.fromkeys(("divide", "try_divide"), "{0} / nullif({1}, 0)"),
        "remainder": "{0} % {1}",
        "power": "pow({0}, {1})",
        "exp": "exp({0})",
        "round_half_up": _round_half_up,
        "lower": _lower,
        "upper": _upper,
        "split_part": (
            "CASE WHEN {1} <> '' THEN split_part({0}, {1}, {2}) WHEN {1} = '' AND {2} IN (1, -1)"
            " THEN {0} WHEN {1} = '' AND {2} IS NOT NULL THEN left({0}, 0) END"
        ),
        "bits": "{0}::bit::bigint",
        "micros": "epoch_us({0})",
        "date_text": "{0}::text",
        "crc32": f"xor(list_reduce({_BYTES}, {_CRC_STEP}, {CRC_START}), {CRC_START})",
    }

    def error(self, message: str) -> str:
        return f"error({message})"

    def position(self, keys: list[str], value: str) -> str:
        value = bytewise(value)
        listed = f"{self.json(keys)}::json::text[]"
        if len(keys) <= _MOST_SCANNED:
            return f"list_position({listed}, {value}) - 1"
        rows = f"unnest({listed}) WITH ORDINALITY AS _keys(_key, _at)"
        return f"SELECT _at::int - 1 FROM {rows} WHERE _key = {value}"

    def take(self, values: list[str | None], dtype: pa.DataType, index: str) -> str:
        return f"({self.cast(self.json(values) + '::json::text[]', dtype)}[])[{index} + 1]"

    def sql_of(self, node: Expr, *args: str) -> str:
        if not isinstance(node, Bucket) or len(node.edges) <= _MOST_NESTED:
            return super().sql_of(node, *args)
        # A binary search, written as a loop. An index past the last edge gives null, and is not
        # taken.
        strides = [1 << bit for bit in reversed(range(len(node.edges).bit_length()))]
        edge = f"('{node.edges}'::float8[])[_at + _stride]"
        step = f"lambda _at, _stride: if({edge} <= {args[0]}, _at + _stride, _at)"
        return f"if({args[0]} <= {INFINITY}, list_reduce({strides}, {step}, 0), NULL)"
