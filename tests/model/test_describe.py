"""A model in words and tables."""

import prepspark as prep
from tests.every_role import fit


def test_lineage_tells_sources_and_reasons():
    lineage = fit(prep.OneHotEncoder("s"), prep.VarianceThreshold(threshold=0.5)).lineage()
    assert lineage.loc["s_x", ["source", "steps", "kept"]].tolist() == [
        "s",
        ["OneHotEncoder"],
        False,
    ]
    assert "variance 0.2222 is not above 0.5" in lineage.loc["s_x", "reason"]
