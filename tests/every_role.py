"""A small table that has a column in each role."""

import pyarrow as pa

import prepspark as prep

TABLE = pa.table(
    {
        "id": [1, 2, 3],
        "a": [1.0, None, 3],
        "zip": [7, 7, 9],
        "s": list("xyx"),
        "b": [True, False, True],
        "month": [1, 1, 2],
        "y": [0.0, 5, None],
    }
)

ROLES = {"target": "y", "ids": "id", "keep": "month"}


def fit(*steps):
    return prep.Pipeline(steps, **ROLES).fit(TABLE)
