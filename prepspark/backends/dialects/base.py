"""The base class of the SQL dialects, which assembles the SELECT that they all share."""

from __future__ import annotations

import re
from abc import ABC, abstractmethod
from collections.abc import Collection, Iterable, Mapping, Sequence
from itertools import chain

import pyarrow as pa

from prepspark.backends.sql import Layer, render
from prepspark.errors import PrepError
from prepspark.expr import types
from prepspark.expr.nodes import Column, Expr, columns_of

_OWN_NAME = re.compile(r"\b_[ct]\d+\b")
# The first four letters of the type names for each kind of column, in any of the dialects. A type
# that starts otherwise is taken for a number.
_TYPE_STARTS = {
    "string": ["'stri'", "'varc'", "'text'", "'char'", "'enum'"],
    "boolean": ["'bool'"],
    "date": ["'date'"],
    "timestamp": ["'time'"],
}


class Unsupported(PrepError):
    """A model cannot be written in a dialect. `subject` is the node or column at fault, if any."""

    def __init__(self, reason: str, subject: Expr | str | None = None) -> None:
        super().__init__(reason)
        self.subject = subject


class Dialect(ABC):
    name: str
    ignores_case = True  # whether names that differ only by case clash, even in quotes
    type_of = "typeof({})"  # SQL for the name of a value's type

    @abstractmethod
    def identifier(self, name: str) -> str:
        """A name in quotes."""

    @abstractmethod
    def cast(self, value: str, dtype: pa.DataType) -> str: ...

    @abstractmethod
    def failure(self, before: str, value: str, after: str) -> str:
        """A SQL condition that raises an error, with the SQL `value` inside its message."""

    def translated(self, roots: Sequence[Expr]) -> Sequence[Expr]:
        """The same expressions, as nodes whose `sql` method writes this dialect."""
        return roots

    def table(self, parts: Sequence[str]) -> str:
        return ".".join(map(self.identifier, parts))

    def column(self, name: str) -> str:
        return f"_source.{self.identifier(name)}"

    def select(self, items: Sequence[str], source: str) -> str:
        return "SELECT\n  {}\nFROM {}".format(",\n  ".join(items), source)

    def layer(self, carried: Sequence[str], layer: Layer, source: str) -> str:
        return self.select([*carried, *aliased(layer.temporaries.items())], source)

    def result(self, outputs: Mapping[str, str], source: str) -> str:
        named = ((self.identifier(name), sql) for name, sql in outputs.items())
        return self.select(aliased(named), source)

    def statement(
        self,
        table: Sequence[str],
        columns: Iterable[str],
        outputs: Mapping[str, Expr],
        derived: Collection[str],
    ) -> str:
        """One statement that computes `outputs` from `table`, which has `columns`.

        It is a chain of common table expressions, the first of which gives the inputs short
        aliases. The `derived` columns are those that a job's `input.derive` made.
        """

        def given(column: Column) -> str:
            return self._derived(column) if column.name in derived else self.column(column.name)

        computed = {name: expr for name, expr in outputs.items() if not isinstance(expr, Column)}
        passed = {name: expr for name, expr in outputs.items() if isinstance(expr, Column)}
        self._require_distinct(outputs)
        read = {column.name.lower() for column in columns_of(outputs.values())}
        self._require_distinct(name for name in columns if name.lower() in read)

        reads = {x.name: self.read(x, given(x)) for x in columns_of(computed.values())}
        as_it_is = {name: given(column) for name, column in passed.items()}
        inputs = dict.fromkeys([*as_it_is.values(), *reads.values()])
        aliases = {sql: f"_c{at}" for at, sql in enumerate(inputs)}
        names = {name: aliases[sql] for name, sql in reads.items()}
        query = render(self.translated(list(computed.values())), names, self.name == "spark")
        results = dict(zip(computed, query.results, strict=True))
        results |= {name: aliases[sql] for name, sql in as_it_is.items()}

        first = aliased((alias, sql) for sql, alias in aliases.items()) or ["1 AS _c0"]
        selects = [self.select(first, f"{self.table(table)} AS _source")]
        carried = _carried(aliases.values(), query.layers, results.values())
        for at, layer in enumerate(query.layers):
            selects.append(self.layer(carried[at], layer, f"_layer{at}"))
        layers = ", ".join(f"_layer{at} AS (\n{sql}\n)" for at, sql in enumerate(selects))
        last = self.result({name: results[name] for name in outputs}, f"_layer{len(selects) - 1}")
        return f"WITH {layers}\n{last}"

    def _derived(self, column: Column) -> str:
        """Read a column that `input.derive` made, and fail if it has another kind of type here.

        The table may hold the raw column under the same name, and a cast of that would give wrong
        values in silence.
        """
        value, kind = self.column(column.name), types.kind(column.type)
        start = f"substr(lower({self.type_of.format(value)}), 1, 4)"
        if kind in _TYPE_STARTS:
            fits = f"{start} IN ({', '.join(_TYPE_STARTS[kind])})"
        elif kind == "number":
            fits = f"{start} NOT IN ({', '.join(chain(*_TYPE_STARTS.values()))})"
        else:
            return value
        before = f"input.derive made {column.name!r} a {kind} at fit, and here it holds "
        failure = self.failure(before, value, ". Apply the formula first, as in a view.")
        return f"CASE WHEN {fits} OR {value} IS NULL THEN {value} WHEN {failure} THEN NULL END"

    def read(self, column: Column, value: str) -> str:
        """A column's `value` in the type that the expressions were built for."""
        if pa.types.is_floating(column.type):
            return self.cast(value, column.type)
        if not pa.types.is_integer(column.type):
            return value
        # A cast alone would round a fraction in silence.
        whole = self.cast(value, types.LONG)
        before = f"The SQL was written for integers in {column.name!r}, which holds "
        failure = self.failure(before, value, ". Fit with the column as a double.")
        return (
            f"CASE WHEN {value} IS NULL OR {value} = {whole} THEN {whole} WHEN {failure} THEN 0 END"
        )

    def _require_distinct(self, names: Iterable[str]) -> None:
        seen: dict[str, str] = {}
        for name in sorted(names) if self.ignores_case else ():
            if (twin := seen.setdefault(name.lower(), name)) != name:
                raise Unsupported(
                    f"the names {twin!r} and {name!r} differ only by case. Rename one.", name
                )


def aliased(items: Iterable[tuple[str, str]]) -> list[str]:
    return [f"{sql} AS {name}" for name, sql in items]


def _carried(
    inputs: Iterable[str], layers: Sequence[Layer], results: Iterable[str]
) -> list[list[str]]:
    """For each layer, the earlier columns that a later layer still reads.

    Carrying every column along could exceed a database's limit on columns.
    """
    last_read = dict.fromkeys(_OWN_NAME.findall(" ".join(results)), len(layers))
    for at, layer in reversed(list(enumerate(layers))):
        text = " ".join([*layer.temporaries.values(), *(join.value for join in layer.joins)])
        last_read = dict.fromkeys(_OWN_NAME.findall(text), at) | last_read
    carried, present = [], list(inputs)
    for at, layer in enumerate(layers):
        carried.append([name for name in present if last_read.get(name, 0) > at])
        joined = (name for join in layer.joins for name in join.columns)
        present = [*carried[-1], *joined, *layer.temporaries]
    return carried
