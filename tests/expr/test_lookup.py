"""Lookups among long keys and among very many."""

import pickle

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pytest
from hypothesis import given
from hypothesis import strategies as st

import prepspark as prep
from prepspark.expr import key_index, lookup
from prepspark.expr.nodes import Column
from prepspark.expr.types import STRING
from tests.tables import columns, to_spark


def test_long_categories_are_found_on_spark(spark):
    values = [f"c{at}" for at in range(100)] + [f"{at}".ljust(60_000, "x") for at in range(10)]
    model = prep.LabelEncoder(handle_unknown="ignore").fit(pa.table({"s": values}))
    batch = pa.table({"s": [*values, "new", None]})
    assert columns(model.transform(to_spark(spark, batch))) == columns(model.transform(batch))


TEXTS = st.text("ab\0é", max_size=20)


@pytest.mark.parametrize("collide", [False, True])
@given(
    keys=st.lists(TEXTS, min_size=9, unique=True), others=st.lists(st.none() | TEXTS, max_size=4)
)
def test_the_index_equals_arrows_lookup(collide, keys, others):
    values, keys = pa.array(["", *keys[::-1][:4], *others], STRING)[1:], pa.array(keys, STRING)
    with pytest.MonkeyPatch.context() as patch:
        if collide:
            patch.setattr(key_index, "_hashes", lambda strings: np.zeros(len(strings), np.uint64))
        found = key_index.KeyIndex(keys).positions(values)
    assert found == pc.index_in(values, value_set=keys)


def test_many_keys_are_scanned_once_however_many_the_chunks(monkeypatch):
    scans, scan = [], lookup.positions
    monkeypatch.setattr(lookup, "positions", lambda *args: scans.append(1) or scan(*args))
    position = lookup.Position(Column("s", STRING), pa.array(range(300_000)))
    size = len(pickle.dumps(position))
    for at in range(5):
        assert position.arrow(pa.array([str(at), "new"], STRING)).to_pylist() == [at, None]
    assert len(scans) == 1
    assert len(pickle.dumps(position)) < size + 100
