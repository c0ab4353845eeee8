"""The expression base class, its leaves, and the walk over a graph of expressions."""

from __future__ import annotations

import hashlib
import math
from collections.abc import Callable, Container, Iterable, Sequence
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from prepspark.expr import literals
from prepspark.expr.types import DOUBLE

# Gives a value a name in generated Python, so that no value is ever written as source text.
Constant = Callable[[Any], str]
# Past this total `planning_cost`, Arrow evaluates a model. Spark plans one plain operation in about
# a millisecond, and SQL is worth some seconds of that because it needs no Python on the executors.
MOST_PLANNING_COST = 16_000


class Expr:
    """How a column is computed. `ops` builds one from others, and every engine can evaluate it.

    It never changes, and two that compute the same thing are equal.

    Attributes
    ----------
    type : pyarrow.DataType
        The type of its values.

    Examples
    --------
    >>> from prepspark.extend import ops
    >>> ops.add(ops.number(1), 2) == ops.add(ops.number(1), 2)
    True
    """

    null_in_null_out = True
    # Whether the SQL form writes an argument more than once.
    repeats_args = False
    # Whether the Arrow form needs a constant argument spread into an array.
    needs_arrays = True
    # Whether it is sure never to be infinite.
    finite = False
    # Whether engines may differ in its last bits, as they do in a logarithm and what follows it.
    is_approximate = False

    def __init__(
        self, dtype: pa.DataType, args: Sequence[Expr] = (), *settings: object, known: bool = True
    ) -> None:
        self.type = dtype
        self.args = tuple(args)
        self.nullable: bool = not args or any(arg.nullable for arg in args)
        # False while the node depends on something that an earlier step has yet to learn.
        self.known: bool = known and all(arg.known for arg in args)
        # Whether it is the same for every row.
        self.is_constant: bool = known and bool(args) and all(arg.is_constant for arg in args)
        if dtype == DOUBLE and any(arg.is_approximate for arg in args):
            self.is_approximate = True
        # A digest, because comparing graphs with shared nodes as trees takes exponential time.
        identity = repr((type(self).__name__, dtype.id, settings)).encode()
        self.key: bytes = hashlib.blake2b(
            identity + b"".join(arg.key for arg in args), digest_size=16
        ).digest()

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Expr) and self.key == other.key

    def __hash__(self) -> int:
        return hash(self.key)

    def sql(self, *args: str) -> str:
        raise NotImplementedError

    def arrow(self, *args: Any) -> Any:
        raise NotImplementedError

    def python(self, constant: Constant, *args: str) -> str:
        raise NotImplementedError

    def simplified(self) -> Expr | None:
        """The same values from simpler nodes, for a node whose `sql` only Spark can run."""
        return None

    @property
    def planning_cost(self) -> float:
        """What the node's `sql` costs Spark, counted in plain operations."""
        return 1 if self.args else 0


class Column(Expr):
    """A column of the input, as it arrived. Each back end binds it to its own data."""

    def __init__(self, name: str, dtype: pa.DataType) -> None:
        super().__init__(dtype, (), name, str(dtype))
        self.name = name


class Literal(Expr):
    def __init__(self, value: Any, dtype: pa.DataType = DOUBLE, known: bool = True) -> None:
        if dtype == DOUBLE and value is not None:
            value = float(value)
        super().__init__(dtype, (), value, str(dtype), known, known=known)
        self.value = value
        self.is_constant = known
        self.nullable = value is None
        self.finite = value not in (math.inf, -math.inf)

    def sql(self, *args: str) -> str:
        return literals.scalar(self.value, self.type)

    def arrow(self, *args: Any) -> pa.Scalar:
        return pa.scalar(self.value, self.type)

    def python(self, constant: Constant, *args: str) -> str:
        return constant(self.value)


class Pending(Expr):
    """Stands for an output that cannot be written down until its step is fitted."""

    def __init__(self, source: Expr, dtype: pa.DataType, *others: Expr) -> None:
        super().__init__(dtype, [source, *others], known=False)


def unlearned(dtype: pa.DataType = DOUBLE) -> Literal:
    """Stands for a constant that its step has yet to learn."""
    return Literal(None, dtype, known=False)


def walk(roots: Iterable[Expr], stop: Container[Expr] = ()) -> list[Expr]:
    """Every node under `roots` once, arguments first, leaving out those at and below `stop`."""
    order: dict[Expr, None] = {}
    stack = [(root, False) for root in roots][::-1]
    while stack:
        node, expanded = stack.pop()
        if expanded:
            order[node] = None
        elif node not in order and node not in stop:
            stack.append((node, True))
            stack.extend((arg, False) for arg in reversed(node.args))
    return list(order)


def columns_of(roots: Iterable[Expr]) -> list[Column]:
    return [node for node in walk(roots) if isinstance(node, Column)]


def digest(values: pa.Array) -> bytes:
    """A hash of an array's values, whatever their layout in memory."""
    hasher = hashlib.blake2b(str(values.type).encode(), digest_size=16)
    if values.null_count:
        hasher.update(values.is_null().to_numpy(zero_copy_only=False).tobytes())
        values = values.drop_null()
    if pa.types.is_floating(values.type) or pa.types.is_integer(values.type):
        hasher.update(values.to_numpy().tobytes())
    elif len(values):
        text = values.cast(pa.large_string()).cast(pa.large_binary())
        whole = pa.LargeListArray.from_arrays([0, len(text)], text)
        hasher.update(pc.binary_length(text).to_numpy().tobytes())
        hasher.update(pc.binary_join(whole, pa.scalar(b"", text.type))[0].as_buffer())
    return hasher.digest()
