"""A float and a double that were written alike are one value to a model."""

import numpy as np
import pyarrow as pa
import pytest

import prepspark as prep
from tests.tables import columns

VALUES = [0.1, 0.7, 1e-5, -2.3, None] * 6
BOTH_WAYS = pytest.mark.parametrize(
    ("fitted", "served"), [("float", "double"), ("double", "float")]
)
STEPS = [
    prep.Imputer("filled", strategy="constant", fill_value=0.3),
    prep.OneHotEncoder(["one_hot", "filled"]),
    prep.LabelEncoder("label"),
    prep.FrequencyEncoder("frequency"),
    prep.TargetEncoder("target"),
    prep.HashEncoder("hash"),
    prep.KBinsDiscretizer("bin", n_bins=3),
    prep.StandardScaler("scaled", by="group"),
]


def table(dtype, values=VALUES):
    names = ["filled", "one_hot", "label", "frequency", "target", "hash", "bin", "group"]
    counted = dict.fromkeys(["id", "y", "scaled"], range(len(values)))
    return pa.table(dict.fromkeys(names, pa.array(values, dtype)) | counted)


def fit(dtype):
    return prep.Pipeline(STEPS, "y", "id").fit(table(dtype))


@BOTH_WAYS
def test_every_step_finds_the_value(engine, fitted, served):
    model = fit(fitted)
    expected = columns(model.transform(table(fitted))) | {"group": columns(table(served))["group"]}
    assert columns(model.transform(engine(table(served)))) == expected


@pytest.mark.parametrize("fitted", ["float", "double"])
@pytest.mark.parametrize("number", [float, np.float32])
def test_a_row_finds_the_value(fitted, number):
    model = fit(fitted)
    row = dict.fromkeys(table(fitted).column_names, number(0.1)) | {"id": 0, "y": 0, "scaled": 0}
    expected = model.transform(table(fitted)).to_pylist()[0] | {"group": number(0.1)}
    assert model.transform_row(row) == expected


@pytest.mark.parametrize("value", [1 / 3, float(np.float32(0.1))])
def test_a_double_of_many_digits_is_found_as_a_float(value):
    model = prep.LabelEncoder("x").fit(pa.table({"x": [0, value]}))
    assert model.transform(pa.table({"x": pa.array([value], "float")}))["x"].to_pylist() == [1]


@BOTH_WAYS
def test_the_inverse_finds_the_group(fitted, served):
    model = prep.StandardScaler("scaled", by="group").fit(table(fitted))
    restored = model.inverse_transform(model.transform(table(served)))
    assert restored["scaled"].to_pylist() == pytest.approx(range(len(VALUES)))
    assert restored["group"] == table(served)["group"]


@BOTH_WAYS
def test_the_other_type_is_no_drift(fitted, served):
    assert not fit(fitted).drift(table(served)).summary()[["psi", "unknown_share"]].any(axis=None)


def test_a_scaler_keeps_all_of_a_doubles_digits():
    model = prep.MinMaxScaler().fit(pa.table({"x": pa.array([0, 2], "float")}))
    assert model.transform_row({"x": 0.1}) == {"x": 0.05}


def test_given_categories_find_a_float_that_was_filled():
    steps = [prep.Imputer(strategy="most_frequent"), prep.LabelEncoder("x", categories=[0.7, 0.1])]
    prepared = prep.Pipeline(steps).fit_transform(pa.table({"x": pa.array([0.1, None], "float")}))
    assert prepared["x"].to_pylist() == [1, 1]
