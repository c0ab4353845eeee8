"""Ports a graph of expressions from Spark SQL to DuckDB or PostgreSQL.

sqlglot translates a node's Spark SQL wherever the translation gives the same values. Any other node
has a form, which is SQL written for the dialect, or is first replaced with simpler nodes. Users'
names and values never pass through sqlglot.
"""

from __future__ import annotations

import re
from abc import abstractmethod
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from functools import lru_cache
from typing import Any, ClassVar

import pyarrow as pa

from prepspark.backends.dialects.base import Dialect, Unsupported
from prepspark.backends.dialects.forms import INFINITY, Form, bytewise, double
from prepspark.errors import MARK_END, MARK_START
from prepspark.expr import hashes, linear, literals, text, types
from prepspark.expr.basic import Apply, Bucket, Cast, Indicator
from prepspark.expr.curves import Polynomial
from prepspark.expr.lookup import Position, Required, Take
from prepspark.expr.nodes import Column, Expr, Literal, walk
from prepspark.expr.types import BOOLEAN, CODE, DATE, DOUBLE, FLOAT, INSTANT, STRING

_COMPARISONS = frozenset(
    {"=", "!=", "<", "<=", ">", ">=", "less", "equal", "greatest", "least", "is_in", "like"}
)
# The operations that sqlglot translates correctly. A dialect's own form still comes first.
BY_SQLGLOT = _COMPARISONS | {
    *("both", "and", "or", "not", "is_null", "choose", "coalesce"),
    *("add", "subtract", "multiply", "abs", "finite"),
    *("length", "replace", "instant", "wall_clock", "date", "long"),
}
_PLACE = re.compile("\0(\\d+)\0")  # an argument's placeholder; no real text may hold a NUL
_TYPE_NAMES = {
    types.FLAG: "int2",
    DOUBLE: "float8",
    FLOAT: "float4",
    STRING: "text",
    INSTANT: "timestamptz",
    types.WALL_CLOCK: "timestamp",
    types.VOID: "text",
}


class _Written(Expr):
    """A translated node: the dialect's SQL, with a placeholder for each argument."""

    def __init__(self, dtype: pa.DataType, args: Sequence[Expr], template: str) -> None:
        super().__init__(dtype, args, template)
        self._template = template
        self.repeats_args = any(count > 1 for count in Counter(_PLACE.findall(template)).values())

    def sql(self, *args: str) -> str:
        return _PLACE.sub(lambda place: args[int(place[1])], self._template)


class Ported(Dialect):
    # The form of each operation, and of the helpers "bits", "micros", "date_text" and "crc32".
    forms: ClassVar[Mapping[str, Form]]
    type_names: ClassVar[Mapping[pa.DataType, str]] = _TYPE_NAMES

    @abstractmethod
    def position(self, keys: list[str], value: str) -> str:
        """The index of a string among `keys`, or null."""

    @abstractmethod
    def take(self, values: list[str | None], dtype: pa.DataType, index: str) -> str:
        """The entry of `values` at `index`, cast from text to `dtype`."""

    @abstractmethod
    def error(self, message: str) -> str:
        """A SQL condition that raises an error. `message` is a SQL expression."""

    def string(self, value: str) -> str:
        _refuse_nul([value])
        return "'{}'".format(value.replace("'", "''"))

    def json(self, values: Any) -> str:
        _refuse_nul(each for each in values if isinstance(each, str))
        return self.string(literals.compact_json(values))

    def identifier(self, name: str) -> str:
        if not name or "\0" in name:
            raise Unsupported(f"the name {name!r} is empty or holds a NUL. Rename it.", name)
        return '"{}"'.format(name.replace('"', '""'))

    def cast(self, value: str, dtype: pa.DataType) -> str:
        return f"{value}::{self.type_names.get(dtype) or types.sql_name(dtype)}"

    def failure(self, before: str, value: str, after: str) -> str:
        start, end = self.string(f"{MARK_START}{before}'"), self.string(f"'{after}{MARK_END}")
        return self.error(f"{start} || {value}::text || {end}")

    def read(self, column: Column, value: str) -> str:
        value = super().read(column, value)
        return bytewise(f"{value}::text") if column.type == STRING else value

    def constant(self, literal: Literal) -> str:
        value = literal.value
        return self.cast("NULL" if value is None else self.string(str(value)), literal.type)

    def translated(self, roots: Sequence[Expr]) -> list[Expr]:
        done: dict[Expr, Expr] = {}

        def translate(root: Expr) -> Expr:
            for node in walk([root], stop=done):
                try:
                    # A matrix product needs no SQL: its simplified elements do not read it.
                    if isinstance(node, (Column, linear.MatrixProduct)):
                        done[node] = node
                    elif (simpler := node.simplified()) is not None:
                        done[node] = translate(simpler)
                    else:
                        done[node] = self._written(node, done)
                except Unsupported as error:
                    raise Unsupported(str(error), node) from None
            return done[root]

        return [translate(root) for root in roots]

    def _written(self, node: Expr, done: Mapping[Expr, Expr]) -> Expr:
        variables = list(dict.fromkeys(arg for arg in node.args if not isinstance(arg, Literal)))
        places = {arg: f"\0{at}\0" for at, arg in enumerate(variables)}
        args = [self.constant(x) if isinstance(x, Literal) else places[x] for x in node.args]
        return _Written(node.type, [done[x] for x in variables], f"({self.sql_of(node, *args)})")

    def sql_of(self, node: Expr, *args: str) -> str:
        match node:
            case Literal():
                return self.constant(node)
            case Apply():
                return self._applied(node, *args)
            case Cast():
                return self._converted(args[0], node.args[0].type, node.type)
            case Indicator():
                return self._converted(f"({args[0]} = {node.slot})", BOOLEAN, node.type)
            case Position():
                keys = literals.python_list(node.keys)
                return self.position(keys, args[0]) if keys else self.cast("NULL", CODE)
            case Take():
                return self.take(literals.python_list(node.values.cast(STRING)), node.type, args[0])
            case Required():
                result, subject, applies = args
                passes = f"{result} IS NOT NULL OR {subject} IS NULL OR {applies} IS NOT TRUE"
                failure = self.failure(node.before, subject, node.after)
                return f"CASE WHEN {passes} THEN {result} WHEN {failure} THEN {result} END"
            case text.Text():
                return self._text(args[0], node.args[0].type)
            case text.GroupKey():
                parts = [
                    *(f"length({x})::text || ':' || {x}" for x in args[:-1]),
                    f"':' || {args[-1]}",
                ]
                return " || ".join(f"coalesce({part}, '-')" for part in parts)
            case hashes.QuickHash():
                crc = self._form("crc32", node, args[0])
                return f"({crc} * {hashes.MULTIPLIER} % {hashes.PRIME} % {node.buckets})::int"
            case linear.WeightedSum():
                terms = [f"{x} * {double(w)}" for x, w in zip(args, node.weights, strict=True)]
                return " + ".join(f"({' + '.join(terms[at])})" for at in linear.blocks(len(terms)))
            case Bucket() | Polynomial():
                return self._by_sqlglot(node, args)
        return self._form(type(node).__name__, node, *args)

    def _applied(self, node: Apply, *args: str) -> str:
        if node.op in _COMPARISONS and node.args[0].type == STRING:
            args = tuple(map(bytewise, args))
        if node.op in BY_SQLGLOT and node.op not in self.forms:
            return self._by_sqlglot(node, args)
        settings = (
            node.setting if isinstance(node.setting, frozenset) else filter(None, [node.setting])
        )
        return self._form(node.op, node, *args, ", ".join(sorted(map(self.constant, settings))))

    def _form(self, name: str, node: Expr | None, *args: str) -> str:
        if name not in self.forms:
            raise Unsupported(f"it has no form of the operation {name!r}.")
        form = self.forms[name]
        if isinstance(form, str):
            return form.format(*args)
        return form(node, *filter(None, args))

    def _by_sqlglot(self, node: Expr, args: Sequence[str]) -> str:
        template = _transpiled(node.sql(*(f"_a{at}" for at in range(len(args)))), self.name)
        return template.format(*args)

    def _converted(self, value: str, source: pa.DataType, dtype: pa.DataType) -> str:
        if pa.types.is_decimal(source):  # go by way of text, as DuckDB's cast may round wrongly
            value = self.cast(value, STRING)
        return self.cast(f"{value}::int" if source == BOOLEAN else value, dtype)

    def _text(self, value: str, dtype: pa.DataType) -> str:
        """A value as the text that `expr.text` defines, on which lookups and hashes depend."""
        if dtype == DOUBLE:
            return self._float_text(value)
        if pa.types.is_decimal(dtype):
            whole = f"floor({value})"
            fraction = self._float_text(self._converted(value, dtype, DOUBLE))
            return f"CASE WHEN {value} = {whole} THEN {whole}::text ELSE {fraction} END"
        if dtype == DATE:
            return self._form("date_text", None, value)
        return (
            f"{self._form('micros', None, value) if pa.types.is_timestamp(dtype) else value}::text"
        )

    def _float_text(self, value: str) -> str:
        bits, whole = self._form("bits", None, value), f"trunc({value})::bigint::text"
        exponent, fraction = f"(({bits} >> 52) & 2047)", f"({bits} & {2**52 - 1})"
        digits = f"rtrim(lpad(lower(to_hex({fraction})), 13, '0'), '0')"
        size = (
            f"CASE WHEN abs({value}) = {INFINITY} THEN 'Infinity' ELSE '0x' || least({exponent}, 1)"
            f" || '.' || coalesce(nullif({digits}, ''), '0')"
            f" || 'p' || greatest({exponent}, 1) - 1023 END"
        )
        units, smallest = double(text.UNITS), double(text.SMALLEST)
        return (
            f"CASE WHEN {value} <> 0 AND (abs({value}) < {smallest} OR abs({value}) >= {units})"
            f" THEN CASE WHEN {value} < 0 THEN '-' ELSE '' END || {size}"
            f" WHEN {value} = trunc({value}) THEN {whole}"
            f" ELSE {whole} || '+' || trunc(({value} - trunc({value})) * {units})::bigint END"
        )


def _refuse_nul(texts: Iterable[str]) -> None:
    if any("\0" in each for each in texts):
        raise Unsupported("a value holds the character NUL. Replace it before you fit.")


@lru_cache(maxsize=256)
def _transpiled(spark_sql: str, dialect: str) -> str:
    """Translate Spark SQL with the arguments `_a0`, `_a1`, ... into a `str.format` template."""
    from sqlglot import ErrorLevel, exp, parse_one

    tree = parse_one(f"({spark_sql})", read="spark")
    for cast in list(tree.find_all(exp.Cast)):
        # sqlglot would write TRY_CAST, though none of these casts can fail. A number is quoted, for
        # the reason that `forms.double` gives.
        value = exp.Literal.string(cast.this.sql()) if cast.this.is_number else cast.this
        cast.replace(exp.Cast(this=value, to=cast.to))
    sql = tree.this.sql(dialect, copy=False, unsupported_level=ErrorLevel.RAISE)
    return re.sub(r"\b_a(\d+)\b", r"{\1}", sql)
