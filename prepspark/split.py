"""A train and test split that is the same on every run, engine and cluster."""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Sequence

import numpy as np
import pyarrow as pa

from prepspark.columns.selectors import as_names
from prepspark.columns.table import Field, Table
from prepspark.engines import frame_of
from prepspark.engines.base import Frame, FrameT
from prepspark.errors import PrepError, prefixed
from prepspark.expr import ops, types
from prepspark.expr.hashes import Hash
from prepspark.expr.lookup import Position
from prepspark.expr.nodes import Column, Expr
from prepspark.expr.text import GroupKey
from prepspark.fitting.gatherer import Gatherer
from prepspark.options import integer, real
from prepspark.stats.borderline import MOST_CLASSES, Borderline, NearCut
from prepspark.steps.checks import require_kinds

_BUCKETS = 2**30
_MOST_SWEEPS = 10


def train_test_split(
    frame: FrameT,
    test_size: float = 0.25,
    seed: int = 0,
    by: str | Sequence[str] | None = None,
    stratify: str | None = None,
) -> tuple[FrameT, FrameT]:
    """Split a table's rows by a hash, in the same way on every run, engine and cluster.

    Parameters
    ----------
    frame : DataFrame or pyarrow.Table
        A Spark, pandas, Polars or Arrow table.
    test_size : float, default 0.25
        The test part's share of the rows. Without `stratify` it is only the expected share.
    seed : int, default 0
        Another seed gives another split.
    by : str or list of str, optional
        Rows that agree on these columns land together. By default, that is every column but
        arrays, structs, maps and binary.
    stratify : str, optional
        Give each class of this column its share, to within one row or one `by` group. It takes
        a pass over the data.

    Returns
    -------
    train, test : DataFrame or pyarrow.Table
        Tables of the same kind. Each row is in exactly one of them.

    Examples
    --------
    >>> df = pd.DataFrame({"id": range(100), "y": [0] * 92 + [1] * 8})
    >>> train, test = prep.train_test_split(df, test_size=0.25, stratify="y")
    >>> test["y"].value_counts().to_dict()
    {0: 23, 1: 2}
    """
    source = frame_of(frame)
    in_test = in_test_part(source, test_size, seed, by, stratify)
    outputs = [(name, Column(name, dtype)) for name, dtype in source.schema.items()]
    return source.project(outputs, ops.negate(in_test)), source.project(outputs, in_test)


def in_test_part(
    source: Frame,
    test_size: float,
    seed: int,
    by: str | Sequence[str] | None,
    stratify: str | None = None,
) -> Expr:
    """Whether a row is a test row. It is never null."""
    table = Table.for_fitting(source.schema, None, (), ())
    with prefixed("train_test_split"):
        share, seed = real(0, 1, strict=True)(test_size), integer(0, 2**64)(seed)
        hashable = [field.name for field in table.fields if field.kind != "other"]
        fields = table.get(sorted(hashable if by is None else as_names(by)))
        require_kinds(fields, types.HASHABLE)
        if not fields:
            raise PrepError("no column to split by. Add a plain one that identifies a row.")
        classes = None if stratify is None else _classes(table, stratify, fields)
    bucket = Hash(GroupKey([field.expr for field in fields]), _BUCKETS, salt=f"split {seed}:")
    in_test = ops.less(bucket, share * _BUCKETS)
    if classes is None:
        return in_test

    gatherer = Gatherer(source, "split")
    borderline = Borderline(classes, bucket, _BUCKETS, share * _BUCKETS)
    [cells] = gatherer.run(lambda: gatherer.asker()([borderline]))
    if not len(cells.classes):
        raise PrepError(
            f"train_test_split: {stratify!r} has more than {MOST_CLASSES:,} values, too many to "
            "stratify by. Cut it into classes first."
        )
    moved = Position(bucket, pa.array(_buckets_to_move(cells, share), types.LONG))
    return ops.choose(ops.is_missing(moved), in_test, ops.negate(in_test))


def _classes(table: Table, stratify: str, by: Sequence[Field]) -> Expr:
    if not isinstance(stratify, str):
        raise PrepError("stratify is the name of a column of the table, as in stratify='y'.")
    [field] = table.get([stratify])
    require_kinds([field], types.CATEGORIES)
    if list(by) == [field]:
        raise PrepError(
            f"rows that agree on {stratify!r} would land together, so no class could be shared "
            "out. Split by a column that identifies a row."
        )
    return GroupKey([field.expr])


def _buckets_to_move(cells: NearCut, share: float) -> list[int]:
    """The buckets that change sides, nearest the cut first, so that each class has its share.

    A whole bucket moves, so a `by` group stays together even if its rows are of several classes.
    """
    cut, rows = share * _BUCKETS, cells.rows.tolist()
    excess = (cells.rows_below - share * cells.rows).tolist()
    # What moving a bucket adds to the test part, by class.
    changes: defaultdict[int, list[tuple[int, float]]] = defaultdict(list)
    signed = np.where(cells.cell_bucket < cut, -cells.cell_rows, cells.cell_rows)
    for bucket, *change in zip(
        cells.cell_bucket.tolist(), cells.cell_class.tolist(), signed.tolist(), strict=True
    ):
        changes[bucket].append((change[0], change[1]))
    moved: set[int] = set()
    nearest_first = sorted(changes, key=lambda bucket: (abs(bucket - cut), bucket))
    for _ in range(_MOST_SWEEPS):
        before = set(moved)
        for bucket in nearest_first:
            sign, change = -1 if bucket in moved else 1, changes[bucket]
            # The growth in chi-square, in which a rare class's row weighs more.
            if math.fsum(n * (n + 2 * sign * excess[at]) / rows[at] for at, n in change) < 0:
                moved ^= {bucket}
                for at, n in change:
                    excess[at] += sign * n
        if moved == before:
            break
    return sorted(moved)
