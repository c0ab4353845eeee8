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

Outputs = Sequence[tuple[str, Expr]]


class FrameLike(Protocol):
    """For type checkers: a Spark, pandas or Polars DataFrame, or an Arrow table."""

    @property
    def columns(self) -> Any: ...


# For methods that return the same kind of table as they are given.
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
        """Outputs that pass these columns through as they are."""
        return [(name, Column(name, self.schema[name])) for name in names]

    def gather(self, scan: Scan, label: str) -> Iterable[Partial]:
        """Make one pass over the rows, and return the scan's merged states. `label` names it."""
        raise NotImplementedError

    def project(self, outputs: Outputs, rows: Expr | None) -> Any:
        """Compute the `outputs` for the rows where `rows` is true, or for all if it is None."""
        raise NotImplementedError

    def vector(
        self, outputs: Outputs, rows: Expr | None, name: str, layout: Layout, slots: pa.Array
    ) -> Any:
        """As `project`, with the feature vector in a last column. `slots` names its items."""
        raise NotImplementedError

    def has_values(self, name: str) -> bool:
        """Whether a column may hold anything but nulls."""
        raise NotImplementedError

    def is_redrawn(self, names: Iterable[str]) -> bool:
        """Whether these columns may differ for each read, as `rand()` and the current time do."""
        return False

    def with_digest(self, name: str) -> tuple[Frame, Expr]:
        """Add a column with a hash of each value of a nested one. Returns the table and column."""
        raise NotImplementedError

    def with_copy_numbers(self, key: Expr) -> tuple[Frame, Expr]:
        """Add a column that numbers the rows of each key from 0. Returns the table and column."""
        raise NotImplementedError

    def with_computed(self, expr: Expr) -> tuple[Frame, Expr]:
        """Store `expr` as a column if that is cheap. Returns the table and expression to use."""
        return self, expr

    def _new_column(self, dtype: pa.DataType) -> Column:
        taken = {name.casefold() for name in self.schema}
        names = (f"prepspark{at}" for at in count())
        return Column(next(name for name in names if name not in taken), dtype)
