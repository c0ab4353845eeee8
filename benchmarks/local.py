"""Without Spark: one row, pandas, saving, loading and importing, beside scikit-learn."""

import subprocess
import sys
import timeit
from functools import partial

import numpy as np
import pandas as pd
import pyarrow as pa
from sklearn import compose, impute, pipeline, preprocessing

import prepspark as prep
from benchmarks import peers, tables
from benchmarks.timing import Timing, race, ratio, table

HEADER = ["work", "prepspark", "scikit-learn", "faster by"]


def _microseconds(work, calls):
    work()
    return Timing([each / calls * 1e6 for each in timeit.repeat(work, number=calls, repeat=5)])


def _one_row():
    adult = tables.adult().drop(columns="income")
    numbers = list(adult.select_dtypes("number"))
    strings = [name for name in adult if name not in numbers]
    adult = adult[numbers + strings]
    steps = [prep.Imputer(strategy="median"), prep.StandardScaler(), prep.OneHotEncoder()]
    model = prep.Pipeline(steps).fit(adult)
    measuring = pipeline.make_pipeline(
        impute.SimpleImputer(strategy="median"), preprocessing.StandardScaler()
    )
    theirs = compose.make_column_transformer(
        (measuring, numbers), (preprocessing.OneHotEncoder(sparse_output=False), strings)
    ).fit(adult)
    one, [row] = adult[:1], adult[:1].to_dict("records")
    np.testing.assert_allclose(list(model.transform_row(row).values()), theirs.transform(one)[0])
    ours = _microseconds(lambda: model.transform_row(row), 20_000)
    sklearn = _microseconds(lambda: theirs.transform(one), 100)
    yield ["Adult", ours, sklearn, ratio(sklearn, ours)]
    for form, sparse in {"an array": False, "a sparse matrix": True}.items():
        ours = _microseconds(partial(model.to_matrix, row, sparse=sparse), 5_000)
        yield [f"Adult, as {form}", ours, sklearn, ratio(sklearn, ours)]
    for size in (10, 1_000_000):
        codes = prep.LabelEncoder().fit(
            pa.table(tables.vocabulary(np.random.default_rng(0), size, size))
        )
        yield [
            f"one of {size:,} labels",
            _microseconds(lambda m=codes: m.transform_row({"s0": "7"}), 20_000),
            "",
            "",
        ]


def run(rows=1_000_000):
    table("one row, in microseconds", HEADER, _one_row())
    frame = pd.read_parquet(tables.parquet(tables.clicks, rows))
    ours = prep.Pipeline(peers.prepspark_pipeline(*tables.CLICKS_COLUMNS).steps[:-1])
    model, theirs = ours.fit(frame), peers.sklearn_pipeline(*tables.CLICKS_COLUMNS).fit(frame)
    left, right = model.to_matrix(frame[:1_000]), theirs.transform(frame[:1_000])
    np.testing.assert_allclose(left.toarray(), right.toarray(), rtol=1e-9, atol=1e-12)
    path = tables.FOLDER / "saved"
    contenders = {
        "fit": lambda: ours.fit(frame),
        "their fit": lambda: theirs.fit(frame),
        "to_matrix": lambda: model.to_matrix(frame),
        "their to_matrix": lambda: theirs.transform(frame),
        "save": lambda: model.save(path, overwrite=True),
        "load": lambda: prep.load(path),
        "start Python and import": lambda: subprocess.run(
            [sys.executable, "-c", "import prepspark"], check=True
        ),
    }
    times = race(contenders, warm=contenders)
    results = [
        [
            name,
            timing,
            *((peer, ratio(peer, timing)) if (peer := times.get(f"their {name}")) else ("", "")),
        ]
        for name, timing in times.items()
        if not name.startswith("their")
    ]
    table(f"clicks in pandas: {rows:,} rows, without the correlation filter", HEADER, results)
