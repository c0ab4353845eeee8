"""Names stay distinct, and stay text."""

import pyarrow as pa
import pytest

import prepspark as prep
from prepspark.columns.names import matched
from tests.tables import columns


def test_names_never_clash(engine):
    table = engine({"a": ["b_c", "B_C"], "a_b": ["c", "c"], "A_b_c_2": [7, 8]})
    out = columns(prep.OneHotEncoder().fit_transform(table))
    assert out == {"a_B_C": [0, 1], "a_b_c_3": [1, 0], "a_b_c_4": [1, 1], "A_b_c_2": [7, 8]}


def test_names_and_values_stay_text(engine):
    values = ["it's", "a\\b", "${x}", "'); DROP TABLE t; --", "{0}\n\0"]
    table = {"Sepal.Length": values, "a`b": values, "Hours/week": [1.0, 2, 3, 4, 5]}
    steps = [prep.LabelEncoder("a`b"), prep.OneHotEncoder(), prep.MinMaxScaler()]
    model = prep.Pipeline(steps).fit(engine(table))
    assert model.feature_names[:5] == [f"Sepal.Length_{value}" for value in sorted(values)]
    assert columns(model.inverse_transform(model.transform(engine(table)))) == table


@pytest.mark.parametrize(
    ("fitted", "batch", "found"),
    [
        (["age", "größe"], ["GRÖSSE", "Age"], {"age": "Age", "größe": "GRÖSSE"}),
        (["age"], ["AGE", "age"], {"age": "age"}),
        (["age"], ["AGE", "Age"], {}),
        (["age", "Age"], ["AGE"], {}),
        (["age", "Age"], ["age", "AGE"], {"age": "age", "Age": "AGE"}),
    ],
)
def test_a_name_is_found_in_another_case_only_where_that_is_unambiguous(fitted, batch, found):
    assert matched(fitted, batch) == found


def test_names_that_spark_tells_apart_stay_as_they_are():
    model = prep.OneHotEncoder().fit(pa.table({"a": ["Masse", "Maße"]}))
    assert model.feature_names == ["a_Masse", "a_Maße"]
