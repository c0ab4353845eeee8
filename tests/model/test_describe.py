"""A model in words and tables."""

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


def test_lineage_tells_sources_and_reasons():
    lineage = fit(prep.OneHotEncoder("s"), prep.VarianceThreshold(threshold=0.5)).lineage()
    assert lineage.loc["s_x", ["source", "steps", "kept"]].tolist() == [
        "s",
        ["OneHotEncoder"],
        False,
    ]
    assert "variance 0.2222 is not above 0.5" in lineage.loc["s_x", "reason"]
