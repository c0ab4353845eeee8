"""What the rest of the package needs of a table, wherever its rows are."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Sequence
from itertools import count
from typing import Any, Protocol, TypeVar

import pyarrow as pa

from prepspark.backends.matrix import Layout
from prepspark.errors import PrepError, listed
from prepspark.expr.nodes import Column, Expr
from prepspark.stats.scan import Partial, Scan
from prepspark.storage.sessions import is_connect  # noqa: F401

Outputs = Sequence[tuple[str, Expr]]


class FrameLike(Protocol):
    """For type checkers: a Spark, pandas or Polars DataFrame, or an Arrow table."""

    @property
    def columns(self) -> Any: ...


# A table that comes back as its own type.
FrameT = TypeVar("FrameT", bound=FrameLike)


class Frame:
    """A user's table. `project` and `vector` return the kind of table that it wraps."""

    parallelism = 1
    # The columns whose dtype declares them to be categories.
    categories: Sequence[str] = ()
    # Whether two passes could see different rows.
    can_change = True
    is_stream = False

    def __init__(self, names: Sequence[str], dtypes: Sequence[pa.DataType]) -> None:
        if repeated := [name for name, times in Counter(names).items() if times > 1]:
            raise PrepError(
                f"More than one column is named {listed(repeated)}. Rename or drop one."
            )
        self.schema = dict(zip(names, dtypes, strict=True))

    def unchanged(self, names: Iterable[str]) -> Outputs:
        """Outputs that hand these columns on."""
        return [(name, Column(name, self.schema[name])) for name in names]

    def gather(self, scan: Scan, label: str) -> Iterable[Partial]:
        """Make one pass: fold every row, and merge the partials."""
        raise NotImplementedError

    def project(self, outputs: Outputs, rows: Expr | None) -> Any:
        raise NotImplementedError

    def vector(
        self, outputs: Outputs, rows: Expr | None, name: str, layout: Layout, slots: pa.Array
    ) -> Any:
        """`project`, and last a column `name` that holds the features, whose names are `slots`."""
        raise NotImplementedError

    def has_values(self, name: str) -> bool:
        """Whether a column may hold anything but nulls."""
        raise NotImplementedError

    def is_redrawn(self, names: Iterable[str]) -> bool:
        """Whether these columns may come from the clock or from chance, anew for each read."""
        return False

    def with_digest(self, name: str) -> tuple[Frame, Expr]:
        """The table with one more column, which has a short text for each value of a nested one."""
        raise NotImplementedError

    def with_copy_numbers(self, key: Expr) -> tuple[Frame, Expr]:
        """The table with one more column, which numbers the rows of each key from 0."""
        raise NotImplementedError

    def with_computed(self, expr: Expr) -> tuple[Frame, Expr]:
        """A table and an expression to use instead, which spare work if `expr` is read often."""
        return self, expr

    def _new_column(self, dtype: pa.DataType) -> Column:
        taken = {name.casefold() for name in self.schema}
        names = (f"prepspark{at}" for at in count())
        return Column(next(name for name in names if name not in taken), dtype)
