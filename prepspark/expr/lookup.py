"""Lookups: a value's position among learned keys, and what was learned for that position."""

from __future__ import annotations

from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from prepspark.errors import PrepError
from prepspark.expr import literals
from prepspark.expr.key_index import KeyIndex
from prepspark.expr.nodes import Constant, Expr, digest
from prepspark.expr.text import label_of, text, text_array
from prepspark.expr.types import CODE, count_true, from_arrow

_MOST_SCANNED = 2**18


class Position(Expr):
    """The index of a value among distinct `keys`; null if it is missing or not among them.

    It has no SQL of its own: the SQL back end chooses a map, a hash table or a join by its size.
    """

    _was_scanned = False
    # The chunks of one row group share a dictionary, which then need be looked up only once.
    _latest: tuple[pa.Array, pa.Array] | None = None

    def __init__(self, value: Expr, keys: pa.Array) -> None:
        self.keys = text_array(keys)
        super().__init__(CODE, [text(value)], digest(self.keys))
        self.nullable = True

    def arrow(self, *args: Any) -> pa.Array:
        [values] = args
        if (latest := self._latest) is None or not latest[0].equals(values):
            latest = values, self._positions(values)
            self._latest = latest if len(values) <= len(self.keys) + 1 else None
        return latest[1]

    def _positions(self, values: pa.Array) -> pa.Array:
        if len(self.keys) > max(4 * len(values), _MOST_SCANNED) and len(values):
            # For one chunk, a scan of the keys costs less than an index of them.
            if self._was_scanned:
                return self._index.positions(values)
            self._was_scanned = True
        return positions(values, self.keys)

    @cached_property
    def _index(self) -> KeyIndex:
        return KeyIndex(self.keys)

    def __getstate__(self) -> dict[str, Any]:
        return {name: x for name, x in vars(self).items() if name not in ("_index", "_latest")}

    def python(self, constant: Constant, *args: str) -> str:
        indices = {key: index for index, key in enumerate(literals.python_list(self.keys))}
        return f"{constant(indices.get)}({args[0]})"


def positions(values: pa.Array, keys: pa.Array) -> pa.Array:
    if len(keys) <= len(values):
        return pc.index_in(values, value_set=keys)
    # `index_in` hashes its value set anew on each call, so make that the smaller side.
    encoded = values.dictionary_encode()
    found = pc.index_in(keys, value_set=encoded.dictionary)
    of_distinct = np.full(len(encoded.dictionary), -1, np.int32)
    of_distinct[found.drop_null().to_numpy()] = pc.indices_nonzero(found.is_valid()).to_numpy()
    return pa.array(of_distinct, mask=of_distinct < 0).take(encoded.indices)


class Take(Expr):
    """`values[position]`: what was learned for a key, a bin or a hash bucket."""

    finite = True

    def __init__(self, position: Expr, values: pa.Array) -> None:
        super().__init__(values.type, [position], digest(values))
        self.values = values

    def sql(self, *args: str) -> str:
        packed = literals.string(literals.to_json(self.values))
        return f"{literals.from_json(packed, self.type)}[{args[0]}]"

    def arrow(self, *args: Any) -> pa.Array:
        return self.values.take(args[0])

    def python(self, constant: Constant, *args: str) -> str:
        return f"{constant(literals.python_list(self.values))}[{args[0]}]"


def lookup(value: Expr, keys: pa.Array, results: pa.Array | np.ndarray | Sequence[Any]) -> Expr:
    """What was learned for a value: the result in its key's place, or null if it has none.

    Parameters
    ----------
    value : Expr
        What to look up.
    keys : pyarrow.Array
        Distinct values, such as those that `Counts` gives. There can be millions.
    results : array or list
        A number or a string for each key.

    Returns
    -------
    Expr
        Of the results' type.

    Examples
    --------
    >>> from prepspark.extend import lookup, ops
    >>> def outputs(self, field, values):
    ...     rows = lookup(field.expr, values["categories"], values["counts"])
    ...     return [self.output(field, ops.coalesce(rows, 0))]
    """
    keys, results = pa.array(keys), pa.array(results, from_pandas=True)
    if len(keys) != len(results):
        raise PrepError(f"lookup has {len(keys):,} keys and {len(results):,} results.")
    return Take(Position(value, keys), results.cast(from_arrow(results.type)))


class Required(Expr):
    """`result`, which must not be null where `subject` is present and `applies` holds.

    The error is the two parts of `message` around the subject's value.
    """

    null_in_null_out = False

    def __init__(self, result: Expr, subject: Expr, applies: Expr, message: Sequence[str]) -> None:
        super().__init__(result.type, [result, subject, applies], tuple(message))
        self.before, self.after = message

    def _fail(self, value: Any) -> None:
        raise PrepError(f"{self.before}'{label_of(value)}'{self.after}")

    def sql(self, *args: str) -> str:
        result, subject, applies = args
        error = literals.refusal(self.before, subject, self.after)
        return f"coalesce({result}, IF({subject} IS NOT NULL AND {applies}, {error}, NULL))"

    def arrow(self, *args: Any) -> pa.Array:
        result, subject, applies = args
        if result.null_count:
            failing = pc.and_(pc.and_(result.is_null(), subject.is_valid()), applies)
            if count_true(failing):
                self._fail(subject.filter(failing)[0].as_py())
        return result

    def python(self, constant: Constant, *args: str) -> str:
        result, subject, applies = args
        passes = f"{result} is not None or {subject} is None or not {applies}"
        return f"{result} if {passes} else {constant(self._fail)}({subject})"
