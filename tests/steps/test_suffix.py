"""`suffix=` keeps a column, and adds the step's result beside it."""

import pyarrow as pa
import pytest

import prepspark as prep
from tests.tables import columns

TABLE = pa.table({"user": [7, 7, 9, 7], "s": ["a", "b", "a", None], "y": [1.0, 2, 3, 4]})


def test_later_steps_see_both_columns_in_the_same_pass():
    steps = [prep.FrequencyEncoder(suffix="_share"), prep.MaxAbsScaler(), prep.LabelEncoder()]
    model = prep.Pipeline(steps, target="y", ids="user").fit(TABLE)
    assert model.passes == 1
    assert model.transform_row({"s": "b"}) == {"s": 1, "s_share": 0.5}
    assert list(model.steps[0].summary().index) == ["s"]


def test_what_is_made_of_an_id_is_a_feature():
    model = prep.Pipeline([prep.FrequencyEncoder("user", suffix="_share")], ids="user").fit(TABLE)
    assert model.feature_names == ["user_share", "s", "y"]


def test_a_name_that_is_taken_is_not_overwritten():
    prepared = prep.MaxAbsScaler("x", suffix="_1").fit_transform(pa.table({"x": [4], "x_1": [9]}))
    assert columns(prepared) == {"x": [4], "x_1_2": [1], "x_1": [9]}


def test_the_target_cannot_become_a_feature():
    with pytest.raises(prep.PrepError, match="feature of the target 'y'"):
        prep.Pipeline([prep.StandardScaler("y", suffix="_z")], target="y").fit(TABLE)
