"""An expression gives the same bits in Arrow, on Spark and on one row."""

import pyarrow as pa
from hypothesis import given, settings
from hypothesis import strategies as st

from prepspark.backends.row import compile_row
from prepspark.engines import frame_of
from prepspark.expr import ops, types
from prepspark.expr.basic import Indicator
from prepspark.expr.hashes import Hash, QuickHash
from prepspark.expr.lookup import Position, Take
from prepspark.expr.nodes import Column, Literal
from prepspark.expr.text import GroupKey, text
from tests.strategies import tables
from tests.tables import columns, plain, to_spark

X, Y, S = Column("x", types.DOUBLE), Column("y", types.LONG), Column("s", types.STRING)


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
    ops.bucket(X, [-1, 0, 0.5, 1e300]),
    ops.bucket(X, []),
    ops.bucket(Y, [0]),
    Indicator(ops.coalesce(Position(S, _KEYS), Literal(9, types.CODE)), 1),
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
