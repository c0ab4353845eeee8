"""Statistics give one answer however the rows are cut."""

from itertools import pairwise

import numpy as np
import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import prepspark as prep
from prepspark.expr import ops, types
from prepspark.expr.nodes import Column
from prepspark.expr.text import GroupKey
from prepspark.stats.comoments import CoMoments
from prepspark.stats.counts import Counts
from prepspark.stats.grouped import Grouped
from prepspark.stats.moments import Moments
from prepspark.stats.quantiles import Quantiles
from prepspark.stats.scan import Request, Scan
from tests.strategies import TAME, tables

X, Y, S = Column("x", types.DOUBLE), Column("y", types.LONG), Column("s", types.STRING)


def gathered(statistic, parts):
    scan = Scan([Request(statistic)])
    names = [column.name for column in scan.columns]
    pieces = [piece for part in parts for piece in scan.fold(part.select(names).to_batches())]
    return scan.combine(scan.reduce(sorted(pieces, key=lambda p: p[:2])))[Request(statistic)]


def test_a_sketch_stays_within_its_error():
    values = np.random.default_rng(0).pareto(1, 1_500_000)
    model = prep.Imputer(strategy="median", relative_error=0.001).fit(pa.table({"x": values}))
    assert model.passes == 1
    assert (values < model.steps[0].summary().loc["x", "fill"]).mean() == pytest.approx(
        0.5, abs=0.001
    )


@pytest.mark.parametrize(
    ("statistic", "facts"),
    [
        (Moments(ops.number(X)), lambda m: [m.count, m.mean, m.squares, m.minimum, m.maximum]),
        (Counts(Y), lambda c: [c.values.to_numpy(), c.counts, [c.missing]]),
        (Quantiles(ops.number(X), (0, 0.3, 0.5, 1)), lambda q: [q.quantiles[0] * (q.count > 0)]),
        (CoMoments((ops.number(X),), (ops.number(Y),)), lambda c: [c.count[0], c.products[0]]),
        (
            Grouped(GroupKey([S]), (Moments(ops.number(X)),)),
            lambda g: [g.parts[0].mean, g.parts[0].squares],
        ),
    ],
    ids=["moments", "counts", "quantiles", "co-moments", "groups"],
)
@given(table=tables(*TAME), cuts=st.lists(st.integers(0, 40), max_size=9))
@settings(max_examples=50)
def test_merging_any_split_equals_one_pass(statistic, facts, table, cuts):
    edges = [0, *sorted(cuts), 40]
    parts = [table[start:end] for start, end in pairwise(edges)]
    merged, whole = (np.concatenate(facts(gathered(statistic, x))) for x in (parts, [table]))
    np.testing.assert_allclose(merged, whole, rtol=1e-9, atol=1e-9)
