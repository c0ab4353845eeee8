"""A pandas or Arrow column is prepared by what it holds."""

import uuid
from decimal import Decimal

import pandas as pd
import pyarrow as pa
import pytest

import prepspark as prep
from tests.tables import columns

STEPS = prep.Pipeline([prep.MinMaxScaler(), prep.OneHotEncoder()])
ID = uuid.UUID(int=1)


@pytest.mark.parametrize(
    ("values", "labels"),
    [
        pytest.param([101, "A7", None], ["101", "A7"], id="mixed"),
        pytest.param([1.0, "A7", None], ["1", "A7"], id="mixed with a float"),
        pytest.param(pd.cut([1, 7, 99], [0, 5, 9]), ["(0, 5]", "(5, 9]"], id="cut"),
        pytest.param(pd.Categorical([2, 10, None]), ["2", "10"], id="integer categories"),
        pytest.param(pd.Categorical([101, "A7", None]), ["101", "A7"], id="mixed categories"),
        pytest.param(pd.arrays.SparseArray(["a", "b", None]), ["a", "b"], id="sparse text"),
        pytest.param(
            pd.PeriodIndex(["2027", "2028", None], freq="Y"), ["2027", "2028"], id="years"
        ),
        pytest.param([ID, uuid.UUID(int=2), None], [ID, uuid.UUID(int=2)], id="UUIDs"),
    ],
)
def test_categories(values, labels):
    table = pd.DataFrame({"x": values})
    model = STEPS.fit(table)
    names = [f"x_{label}" for label in [*labels, "missing"]]
    expected = dict(zip(names, [[1, 0, 0], [0, 1, 0], [0, 0, 1]], strict=True))
    assert columns(model.transform(table)) == expected
    assert columns(model.transform(table[:1])) == {name: x[:1] for name, x in expected.items()}
    assert prep.Select("x").fit_transform(table).equals(table)


@pytest.mark.parametrize(
    "values",
    [
        pytest.param(pd.arrays.SparseArray([0, 4, 2]), id="sparse"),
        pytest.param([0.0, Decimal(4), 2], id="mixed"),
        pytest.param([0, 2**70, 2**69], id="long"),
    ],
)
def test_numbers(values):
    assert columns(STEPS.fit_transform(pd.DataFrame({"x": values}))) == {"x": [0, 1, 0.5]}


def test_lists_pass_through():
    table = pd.DataFrame({"x": [[1], ["a"], None], "y": [{"a": 1}, None, {"a": 2}]})
    assert STEPS.fit_transform(table).equals(table)


def test_a_category_stays_one_after_a_fill_and_takes_plain_numbers():
    steps = prep.Pipeline([prep.Imputer(strategy="most_frequent"), *STEPS.steps])
    model = steps.fit(pd.DataFrame({"x": pd.Categorical([2, 10, 10, None])}))
    assert model.transform_row({"x": 2}) == {"x_2": 1, "x_10": 0}


# Polars has string views, which pyarrow has from version 16.
TEXT = getattr(pa, "string_view", pa.large_string)()


def dictionary(values):
    return pa.DictionaryArray.from_arrays(pa.array([1, None, 0], pa.uint32()), values)


def test_a_dictionary_as_polars_gives_it():
    parts = [dictionary(pa.array(labels, TEXT)) for labels in (["a", "b"], ["b", "a"])]
    table = pa.table({"x": pa.chunked_array(parts), "s": pa.array(list("pqpqpq"), TEXT)})
    steps = prep.Pipeline([prep.DropMissing(), prep.LabelEncoder("x")])
    assert columns(steps.fit_transform(table)) == {"x": [1, 0, 0, 1], "s": list("ppqq")}


def test_a_dictionary_of_numbers_holds_categories():
    assert STEPS.fit(pa.table({"x": dictionary([2, 10])})).feature_names[:2] == ["x_2", "x_10"]
