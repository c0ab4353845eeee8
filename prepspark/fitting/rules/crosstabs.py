"""Rules for cross-tabulations."""

from __future__ import annotations

from dataclasses import replace

import pyarrow as pa

from prepspark.backends.arrow import Chunk
from prepspark.expr import types
from prepspark.expr.lookup import Position
from prepspark.expr.nodes import Column, Expr, Pending, walk
from prepspark.fitting.rules.base import (
    Known,
    last_operation,
    moments_with,
)
from prepspark.stats.base import NotYet
from prepspark.stats.crosstab import Cells, Crosstab

# Past this many cells, a second pass costs less than tabulating a column's raw values.
_MOST_RAW_CELLS = 100_000


def fewer_numbers(statistic: Crosstab, known: Known) -> Cells | None:
    for larger, seen in known.gathered.items() if statistic.numbers else ():
        if isinstance(larger, Crosstab) and replace(larger, numbers=statistic.numbers) == statistic:
            moments = dict(zip(larger.numbers, seen.moments, strict=False))
            if moments.keys() >= set(statistic.numbers):
                return replace(seen, moments=[moments[x] for x in statistic.numbers])
    return None


def crosstab_after(statistic: Crosstab, known: Known) -> Cells | None:
    """Undo every number's last fill, shift or scale."""
    operations = [last_operation(x) for x in statistic.numbers]
    if not any(operations):
        return None
    inner = (o.inner if o else x for o, x in zip(operations, statistic.numbers, strict=True))
    [seen] = known.ask([replace(statistic, numbers=tuple(inner))])
    pairs = zip(operations, seen.moments, strict=False)
    return replace(seen, moments=[moments_with(o, x, seen.counts) if o else x for o, x in pairs])


def crosstab_of_codes(statistic: Crosstab, known: Known) -> Cells | None:
    """Tabulate the columns that the keys encode, and then encode each cell."""
    raw = tuple(_encoded_column(key) or key for key in statistic.keys)
    if raw == statistic.keys:
        return None
    [seen] = known.ask([replace(statistic, keys=raw, limit=min(statistic.limit, _MOST_RAW_CELLS))])
    if seen.too_many:
        return None
    if not all(key.known for key in statistic.keys):
        raise NotYet
    cells = Chunk(dict(zip(raw, seen.keys, strict=True)), len(seen.counts))
    return replace(seen, keys=[cells.array(key) for key in statistic.keys]).pooled()


def _encoded_column(code: Expr) -> Column | None:
    """The one column that a value is looked up from, if it is likely to have few values."""
    nodes = walk([code])
    columns = [node for node in nodes if isinstance(node, Column)]
    is_lookup = any(isinstance(node, (Position, Pending)) for node in nodes)
    if not is_lookup or len(columns) != 1 or pa.types.is_floating(columns[0].type):
        return None
    return columns[0] if types.kind(columns[0].type) in types.CATEGORIES else None
