"""Taking outputs and predictions back through a model."""

import pyarrow as pa
import pytest

import prepspark as prep
from tests.every_role import TABLE, fit
from tests.tables import columns


def test_label_codes_are_decoded(engine):
    table = engine({"x": list("abcab")})
    model = prep.LabelEncoder().fit(table)
    assert columns(model.transform(table)) == {"x": [0, 1, 2, 0, 1]}
    assert model.steps[0].summary().loc["x", "categories"] == ["a", "b", "c"]
    assert columns(model.inverse_transform(engine({"x": [1, 2, 1, 1, 0]}))) == {"x": list("bcbba")}


def test_a_prediction_is_decoded_and_a_doubt_is_null(engine):
    model = prep.Pipeline([prep.LabelEncoder("s")], target="s").fit(TABLE)
    scored = engine({"prediction": [1.0, 0.0, 0.5, 7.0]})
    decoded = model.inverse_transform(scored, columns={"prediction": "s"})
    assert columns(decoded) == {"prediction": ["y", "x", None, None]}


def test_a_whole_pipeline_is_undone(engine):
    steps = [
        prep.StandardScaler(by="s"),
        prep.MinMaxScaler(),
        prep.OneHotEncoder(),
        prep.CleanNames(),
    ]
    model = fit(*steps)
    restored = columns(model.inverse_transform(model.transform(engine(TABLE))))
    assert restored == {name: pytest.approx(x) for name, x in TABLE.to_pydict().items()}


@pytest.mark.parametrize("encoder", [prep.OneHotEncoder, prep.LabelEncoder])
def test_a_pooled_value_comes_back_as_null_and_the_others_as_they_were(engine, encoder):
    table = engine({"s": ["a", "b", "rare", "a", "b", "odd", None]})
    model = encoder(min_frequency=2).fit(table)
    restored = model.inverse_transform(model.transform(table))
    assert columns(restored) == {"s": ["a", "b", None, "a", "b", None, None]}


def test_a_column_with_a_suffix_is_undone_into_its_source():
    steps = [prep.MaxAbsScaler(), prep.MinMaxScaler(suffix="_unit")]
    model = prep.Pipeline(steps).fit(pa.table({"x": [2.0, 4]}))
    assert columns(model.inverse_transform(pa.table({"x_unit": [0.5]}))) == {"x": [3]}
    both = model.transform(pa.table({"x": [3.0]}))
    assert columns(model.inverse_transform(both)) == {"x": [3], "x_unit": [0.5]}
