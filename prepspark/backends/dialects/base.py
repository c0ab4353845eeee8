"""What a dialect must say for itself, and the statement that is the same in all."""

from __future__ import annotations

import re
from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping, Sequence

import pyarrow as pa

from prepspark.backends.sql import Layer, render
from prepspark.errors import PrepError
from prepspark.expr import types
from prepspark.expr.nodes import Column, Expr, columns_of

_OWN_NAME = re.compile(r"\b_[ct]\d+\b")


class Unsupported(PrepError):
    """What a dialect cannot do. `subject` is the node or the column's name at fault, if one is."""

    def __init__(self, reason: str, subject: Expr | str | None = None) -> None:
        super().__init__(reason)
        self.subject = subject


class Dialect(ABC):
    name: str
    ignores_case = True  # of names, even in quotes

    @abstractmethod
    def identifier(self, name: str) -> str:
        """A name in quotes."""

    @abstractmethod
    def cast(self, value: str, dtype: pa.DataType) -> str: ...

    @abstractmethod
    def failure(self, before: str, value: str, after: str) -> str:
        """A condition that fails with a message around `value`, which is SQL."""

    def translated(self, roots: Sequence[Expr]) -> Sequence[Expr]:
        """Expressions whose `sql` is this dialect's."""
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
        self, table: Sequence[str], columns: Iterable[str], outputs: Mapping[str, Expr]
    ) -> str:
        """A SELECT of `outputs` from a table of `columns`. The first layer names those read."""
        computed = {name: expr for name, expr in outputs.items() if not isinstance(expr, Column)}
        passed = {name: expr for name, expr in outputs.items() if isinstance(expr, Column)}
        self._require_distinct(outputs)
        read = {column.name.lower() for column in columns_of(outputs.values())}
        self._require_distinct(name for name in columns if name.lower() in read)

        reads = {column.name: self.read(column) for column in columns_of(computed.values())}
        as_it_is = {name: self.column(column.name) for name, column in passed.items()}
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

    def read(self, column: Column) -> str:
        """A column in the type that the expressions were built for."""
        value = self.column(column.name)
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
    """The earlier columns that each layer hands on. All of them could pass a limit on width."""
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
