"""The builders that authors of steps call give null for what is undefined, on every engine."""

import math

import pyarrow as pa
import pytest

import prepspark as prep
from prepspark.backends.row import compile_row
from prepspark.engines import frame_of
from prepspark.expr import ops, types
from prepspark.expr.nodes import Column
from prepspark.jobs.session_settings import overridden
from tests.tables import NAN, assert_close, columns, to_spark

X, N = Column("x", types.DOUBLE), Column("n", types.LONG)
P, S = Column("p", types.BOOLEAN), Column("s", types.STRING)
TABLE = pa.table(
    {
        "x": [4.0, 0.0, -1.0, math.inf, NAN],
        "n": [2, 0, None, 1_000, 1],
        "p": [True, False, None, True, None],
        "s": ["a", "", None, "b", "a"],
    }
)
EXPECTED = [
    (ops.divide(X, N), [2.0, None, None, math.inf, None]),
    (ops.divide(1, X), [0.25, None, -1.0, 0.0, None]),
    (ops.divide(X, 0), [None] * 5),
    (ops.subtract(1, N), [-1.0, 1.0, None, -999.0, 0.0]),
    (ops.multiply(0, X), [0.0, 0.0, 0.0, None, None]),
    (ops.add(X, NAN), [None] * 5),
    (ops.sqrt(X), [2.0, 0.0, None, math.inf, None]),
    (ops.ln(X), [math.log(4), None, None, None, None]),
    (ops.log1p(X), [math.log(5), 0.0, None, None, None]),
    (ops.exp(N), [math.exp(2), 1.0, None, None, math.e]),
    (ops.expm1(N), [math.expm1(2), 0.0, None, None, math.e - 1]),
    (ops.power(X, -0.5), [0.5, None, None, 0.0, None]),
    (ops.power(1, X), [1.0, 1.0, 1.0, None, None]),
    (ops.sin(X), [math.sin(4), 0.0, math.sin(-1), None, None]),
    (ops.cos(X), [math.cos(4), 1.0, math.cos(-1), None, None]),
    (ops.greatest(X, N), [4.0, 0.0, -1.0, math.inf, 1.0]),
    (ops.least(3, X), [3.0, 0.0, -1.0, 3.0, 3.0]),
    (ops.clip(X, 0, N), [2.0, 0.0, 0.0, 1000.0, None]),
    (ops.coalesce(X, 7), [4.0, 0.0, -1.0, math.inf, 7.0]),
    (ops.coalesce(N, 0.5), [2.0, 0.0, 0.5, 1000.0, 1.0]),
    (ops.choose(P, 1, X), [1.0, 0.0, -1.0, 1.0, None]),
    (ops.choose(ops.equal(S, "a"), None, S), [None, "", None, "b", None]),
    (ops.negate(P), [False, True, True, False, True]),
    (ops.flag(ops.either(P, ops.less(X, 0))), [1, 0, 1, 1, 0]),
    (ops.both(P, ops.is_present(X)), [True, False, False, True, False]),
]
OUTPUTS = [(f"e{at}", expr) for at, (expr, _) in enumerate(EXPECTED)]
VALUES = {f"e{at}": values for at, (_, values) in enumerate(EXPECTED)}


def test_in_arrow_and_for_one_row():
    assert_close(frame_of(TABLE).project(OUTPUTS, None).to_pydict(), VALUES, 1e-14)
    rows = list(map(compile_row(OUTPUTS), TABLE.to_pylist()))
    assert_close({name: [row[name] for row in rows] for name in VALUES}, VALUES, 1e-14)


@pytest.mark.parametrize("ansi", ["true", "false"])
def test_on_spark(spark, ansi):
    with overridden(spark, {"spark.sql.ansi.enabled": ansi}):
        results = frame_of(to_spark(spark, TABLE)).project(OUTPUTS, None)
        assert not any(value != value for row in results.collect() for value in row)
        assert_close(columns(results), VALUES, 1e-14)


@pytest.mark.parametrize(
    ("misuse", "message"),
    [
        (lambda: ops.add("x", 1), "expected a number or an expression"),
        (lambda: ops.choose(X, 1, 2), "expected a condition"),
        (lambda: ops.both(P, True), "expected a condition"),
        (lambda: ops.coalesce(S, 0), "not string and double"),
    ],
)
def test_a_misuse_is_refused(misuse, message):
    with pytest.raises(prep.PrepError, match=message):
        misuse()


@pytest.mark.parametrize("dtype", [types.STRING, types.DATE, types.INSTANT, types.OPAQUE])
@pytest.mark.parametrize("build", [ops.number, ops.sqrt, lambda x: ops.add(1, x)])
def test_arithmetic_refuses_what_is_no_number(dtype, build):
    with pytest.raises(prep.PrepError, match="needs a number, and the column 'x' is"):
        build(Column("x", dtype))
