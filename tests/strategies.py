"""Random tables for property tests."""

import pyarrow as pa
from hypothesis import strategies as st

SCHEMA = pa.schema({"x": pa.float64(), "y": pa.int64(), "s": pa.string()})
TAME = (st.integers(-800, 800).map(lambda n: n / 8), st.integers(-5, 5), st.sampled_from("abc"))


def tables(x, y, s, least=1):
    row = st.fixed_dictionaries({"x": st.none() | x, "y": st.none() | y, "s": st.none() | s})
    rows = st.lists(row, min_size=least, max_size=40)
    return rows.map(lambda rows: pa.Table.from_pylist(rows, SCHEMA))
