"""A Polars DataFrame goes wherever pandas does, and comes back as Polars."""

import datetime as dt

import numpy as np
import polars as pl
import pyarrow as pa
import pytest
from polars.testing import assert_frame_equal

import prepspark as prep
from prepspark.extend import check_step
from tests.contract_cases import ROLES, TABLE

PIPELINE = prep.Pipeline(
    [
        prep.DropMissing("a`b"),
        prep.Imputer(),
        prep.RobustScaler(),
        prep.OneHotEncoder(handle_unknown="ignore"),
    ],
    **ROLES,
)


def test_every_call_gives_what_arrow_gives():
    frame = pl.concat([pl.from_arrow(TABLE[:50]), pl.from_arrow(TABLE[50:])], rechunk=False)
    model = PIPELINE.fit(frame)
    assert model.fingerprint == PIPELINE.fit(TABLE).fingerprint
    for call in (
        model.transform,
        PIPELINE.fit_transform,
        lambda table: model.transform(table[:0]),
        lambda table: model.transform(table, training=True, vector="v"),
        lambda table: model.inverse_transform(model.transform(table)),
        lambda table: prep.train_test_split(table, stratify="y")[1],
    ):
        assert_frame_equal(call(frame), pl.from_arrow(call(TABLE)), check_exact=True)
    np.testing.assert_array_equal(*(model.to_matrix(x, sparse=False) for x in (frame, TABLE)))
    assert prep.profile(frame).summary().equals(prep.profile(TABLE).summary())
    assert not model.drift(frame).summary()["drifted"].any()
    check_step(prep.LabelEncoder(), frame)


@pytest.mark.parametrize("dtype", [pl.String, pl.Categorical, pl.Enum(["z", "unused", "a"])])
def test_categories_are_the_values_that_occur(dtype):
    frame = pl.DataFrame({"s": pl.Series(["z", "a", None, "z"], dtype=dtype)})
    model = prep.OneHotEncoder().fit(frame)
    assert model.feature_names == ["s_a", "s_z", "s_missing"]
    assert model.transform(frame).rows() == [(0, 1, 0), (1, 0, 0), (0, 0, 1), (0, 1, 0)]


def test_long_text_gives_what_arrow_gives_whether_or_not_it_repeats():
    rows = np.arange(140_000)  # one chunk that is long enough for a dictionary, and one that is not
    labels = np.array(["a", None, "", "a label too long to be held inline", "é"], object)
    table = pa.table({"few": labels[rows % 5], "many": (rows // 2).astype(str)})[3:]
    steps = [prep.DropMissing("few"), prep.OneHotEncoder("few"), prep.LabelEncoder("many")]
    frame = pl.from_arrow(table)
    model = prep.Pipeline(steps).fit(frame)
    assert model.fingerprint == prep.Pipeline(steps).fit(table).fingerprint
    for training in True, False:
        expected = pl.from_arrow(model.transform(table, training))
        assert_frame_equal(model.transform(frame, training), expected)


def test_names_are_never_taken_for_patterns_or_positions():
    frame = pl.DataFrame({"1": ["a"], "": [2], "^.*$": ["b"], "0": [4]})
    prepared = prep.MaxAbsScaler().fit_transform(frame)
    assert (prepared.columns, prepared.rows()) == (frame.columns, [("a", 1.0, "b", 1.0)])


def test_other_columns_pass_through_in_their_own_types():
    carried = pl.DataFrame(
        {
            "enum": pl.Series(["b", "a"], dtype=pl.Enum(["b", "a"])),
            "list": [[1], None],
            "struct": [{"a": 1}, {"a": 2}],
            "huge": pl.Series([2**100, 1], dtype=pl.Int128),
            "object": pl.Series([object(), None], dtype=pl.Object),
            "at": pl.Series([dt.datetime(2027, 1, 1)] * 2).dt.replace_time_zone("Asia/Seoul"),
            "wait": [dt.timedelta(1)] * 2,
        }
    )
    frame = carried.with_columns(x=pl.Series([2, 4], dtype=pl.UInt8))
    prepared = prep.Pipeline([prep.DropMissing(), prep.MaxAbsScaler("x")]).fit_transform(frame)
    assert prepared.drop("x").schema == carried.schema
    assert prepared.rows() == [(*carried.row(0), 1.0)]


def test_a_lazy_frame_gets_the_remedy():
    with pytest.raises(prep.PrepError, match=r"not polars.LazyFrame. Call .collect\(\)"):
        prep.Imputer().fit(pl.LazyFrame({"x": [1]}))
