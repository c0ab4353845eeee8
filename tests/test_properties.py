"""Seeded property tests."""

from dataclasses import replace
from itertools import pairwise

import numpy as np
import pyarrow as pa
import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st

import prepspark as prep
from prepspark import pipeline
from prepspark.backends.row import compile_row
from prepspark.engines import frame_of
from prepspark.expr import ops, types
from prepspark.expr.hashes import Hash, QuickHash
from prepspark.expr.lookup import Position, Take
from prepspark.expr.nodes import Column, Literal
from prepspark.expr.text import GroupKey, text
from prepspark.stats.comoments import CoMoments
from prepspark.stats.counts import Counts
from prepspark.stats.grouped import Grouped
from prepspark.stats.moments import Moments
from prepspark.stats.quantiles import Quantiles
from prepspark.stats.scan import Request, Scan
from tests.tables import assert_close, columns, plain, to_spark

X, Y, S = Column("x", types.DOUBLE), Column("y", types.LONG), Column("s", types.STRING)
SCHEMA = pa.schema({"x": pa.float64(), "y": pa.int64(), "s": pa.string()})


def tables(x, y, s, least=1):
    row = st.fixed_dictionaries({"x": st.none() | x, "y": st.none() | y, "s": st.none() | s})
    rows = st.lists(row, min_size=least, max_size=40)
    return rows.map(lambda rows: pa.Table.from_pylist(rows, SCHEMA))


TAME = (st.integers(-800, 800).map(lambda n: n / 8), st.integers(-5, 5), st.sampled_from("abc"))


def gathered(statistic, parts):
    scan = Scan([Request(statistic)])
    names = [column.name for column in scan.columns]
    pieces = [piece for part in parts for piece in scan.fold(part.select(names).to_batches())]
    return scan.combine(scan.reduce(sorted(pieces, key=lambda p: p[:2])))[Request(statistic)]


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


_NUMBER, _KEYS = ops.number(X), pa.array(["", "a", "é", "'"], types.STRING)
_SMALL = ops.clip(X, -1e6, 1e6)
EXPRESSIONS = [
    ops.add(_SMALL, Y),
    ops.divide(ops.multiply(ops.subtract(_SMALL, 0.1), Y), 3),
    ops.sqrt(ops.absolute(X)),
    ops.greatest(ops.coalesce(_NUMBER, Literal(0)), Literal(-2)),
    ops.flag(ops.both(ops.less(X, Y), ops.negate(ops.equal(X, 0)))),
    ops.is_missing(X),
    ops.whole(_SMALL),
    ops.square(_SMALL),
    ops.Bucket(X, [-1, 0, 0.5, 1e300]),
    ops.Bucket(X, []),
    ops.Bucket(Y, [0]),
    ops.Indicator(ops.coalesce(Position(S, _KEYS), Literal(9, types.CODE)), 1),
    Take(Position(S, _KEYS), pa.array([0.1, -2, 1e-300, None])),
    Position(X, pa.array([0.0, 0.5, 1.0, 1e-5])),
    text(X),
    text(Y),
    Hash(GroupKey([S, X, Y]), 1_000, "salt"),
    QuickHash(S, 2**31),
]


@given(tables(st.floats(), st.integers(-(2**53), 2**53), st.text(max_size=3) | st.just("a"), 10))
@settings(max_examples=20)
def test_expressions_agree_on_every_back_end(spark, table):
    outputs = [(f"e{at}", expr) for at, expr in enumerate(EXPRESSIONS)]
    arrow = columns(frame_of(table).project(outputs, None))
    assert columns(frame_of(to_spark(spark, table)).project(outputs, None)) == arrow
    rows = list(map(compile_row(outputs), table.to_pylist()))
    assert {name: [plain(row[name]) for row in rows] for name in arrow} == arrow


STEPS = [
    prep.Imputer(),
    prep.Imputer(strategy="median", add_indicator=True),
    prep.Imputer(strategy="most_frequent"),
    prep.DropMissing(),
    prep.OutlierFilter(threshold=1.7),
    prep.OutlierFilter(method="iqr", action="clip"),
    prep.StandardScaler(),
    prep.MinMaxScaler(feature_range=(-1, 3)),
    prep.RobustScaler(),
    prep.MaxAbsScaler(),
    prep.OneHotEncoder(min_frequency=2),
    prep.LabelEncoder(),
    prep.FrequencyEncoder(),
    prep.VarianceThreshold(threshold=0.07),
    prep.DropCorrelated(threshold=0.33),
]


@given(tables(*TAME, least=8), st.lists(st.sampled_from(STEPS), min_size=2, max_size=5))
@settings(max_examples=200)
def test_a_pipeline_equals_its_steps_one_at_a_time(table, steps):
    try:
        slow = pipeline.fit(prep.Pipeline(steps), table, shortcuts=False)
    except prep.PrepError:
        assume(False)
    # A table alone cannot say which numbers are codes, so name the columns that each step picked.
    stepwise = table
    for fitted in slow.steps:
        if fitted.columns:
            step = replace(fitted.step, columns=fitted.columns)
            stepwise = step.fit_transform(stepwise)
    assert_close(columns(prep.Pipeline(steps).fit_transform(table)), columns(stepwise), 1e-7)
