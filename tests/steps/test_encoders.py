"""Given categories, merged bins, and target encodings of many classes."""

import subprocess
import sys

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from sklearn import preprocessing

import prepspark as prep
from tests.tables import columns

TABLE = pd.DataFrame({"a": ["x", "y", "x"], "b": ["q", "q", "p"]})


@pytest.mark.parametrize(
    ("names", "categories"),
    [
        (None, [["x", "y"], ["p", "q"]]),
        (["b", "a"], [np.array(["q", "p", "r"]), ("x", "y")]),
        (["a"], [["y", "x"]]),
        (None, "auto"),
    ],
)
def test_categories_take_scikit_learns_forms(tmp_path, names, categories):
    oracle = preprocessing.OneHotEncoder(categories=categories, sparse_output=False)
    expected = oracle.set_output(transform="pandas").fit_transform(TABLE[names or ["a", "b"]])
    prep.OneHotEncoder(names, categories=categories).fit(TABLE).save(tmp_path / "model")
    prepared = prep.load(tmp_path / "model").transform(TABLE)
    assert columns(prepared[expected.columns]) == columns(expected)


@pytest.mark.parametrize(
    ("step", "message"),
    [
        (prep.LabelEncoder(categories=[["x", "y"]]), "1 list for 2 columns"),
        (prep.LabelEncoder(categories=["x", ["y"]]), "Give single values"),
        (prep.LabelEncoder(categories={"a": [["x", "y"]]}), "Give single values"),
    ],
)
def test_a_list_is_never_a_category(step, message):
    with pytest.raises(prep.PrepError, match=message):
        step.fit(TABLE)


TIED = {"x": [0] * 17 + [40, 90, 300], "even": list(range(20))}


def test_merged_bins_are_warned_of_once():
    steps = prep.Pipeline([prep.Imputer(), prep.KBinsDiscretizer(), prep.OneHotEncoder("x")])
    with pytest.warns(UserWarning, match="fewer than 5 bins in 'x'; 'x' has 1") as caught:
        steps.fit(pa.table(TIED))
    assert [warning.filename for warning in caught] == [__file__]


def test_a_job_tells_of_merged_bins(jobs, config):
    jobs.run("fit", config, "steps=[k_bins_discretizer]", "steps.0.n_bins=9", "output=null")
    assert "Warning: KBinsDiscretizer: tied values" in jobs.err


@pytest.mark.parametrize("smooth", [3.0, "auto"])
def test_target_encodings_of_many_classes_are_scikit_learns(engine, smooth):
    rng = np.random.default_rng(0)
    table = pd.DataFrame(
        {"s": rng.choice(list("abcdefg"), 300), "y": rng.choice(list("pqrst"), 300)}
    )
    steps = prep.Pipeline([prep.TargetEncoder(smooth=smooth)], target="y", ids="id")
    model = steps.fit(engine(table.assign(id=range(300))))
    oracle = preprocessing.TargetEncoder(smooth=smooth).fit(table[["s"]], table["y"])
    np.testing.assert_allclose(model.transform(table[["s"]]), oracle.transform(table[["s"]]))


MANY_CLASSES = """
import numpy as np, pyarrow as pa, prepspark as prep, tracemalloc
rng = np.random.default_rng(0)
s, y = (rng.integers(0, size, 50_000).astype(str) for size in (5_000, 100))
table = pa.table({"id": range(50_000), "s": s, "y": y})
tracemalloc.start()
prep.Pipeline([prep.TargetEncoder()], target="y", ids="id").fit(table)
print(tracemalloc.get_traced_memory()[1] + pa.default_memory_pool().max_memory())
"""


def test_target_encoding_takes_memory_in_proportion_to_what_it_learns():
    learned = 5_000 * 100 * 6 * 8
    assert int(subprocess.check_output([sys.executable, "-c", MANY_CLASSES])) < 4 * learned
