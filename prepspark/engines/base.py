"""What the rest of the package needs of a table, wherever its rows are."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Sequence
from typing import Any, Protocol, TypeVar

import pyarrow as pa

from prepspark.backends.matrix import Layout
from prepspark.errors import PrepError, listed
from prepspark.expr.nodes import Expr
from prepspark.stats.scan import Partial, Scan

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

    def __init__(self, names: Sequence[str], dtypes: Sequence[pa.DataType]) -> None:
        if repeated := [name for name, count in Counter(names).items() if count > 1]:
            raise PrepError(
                f"More than one column is named {listed(repeated)}. Rename or drop one."
            )
        self.schema = dict(zip(names, dtypes, strict=True))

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


def is_connect(thing: Any) -> bool:
    """Whether a session or a DataFrame is Spark Connect's."""
    return ".connect." in type(thing).__module__
