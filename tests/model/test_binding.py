"""What a batch must hold, and the types that it may have."""

import pyarrow as pa
import pytest
from chispa import assert_df_equality

import prepspark as prep
from tests.every_role import TABLE, fit
from tests.tables import columns


@pytest.mark.parametrize("step", [prep.StandardScaler("x"), prep.OneHotEncoder("x")], ids=repr)
def test_a_type_that_changed_since_fit_is_refused(engine, step):
    fitted = engine({"x": pa.array([1, 2, 3], pa.int32())})
    model = step.fit(fitted)
    for dtype in (pa.int64(), pa.float64()):
        wider = engine({"x": pa.array([1, 2, 3], dtype)})
        assert columns(model.transform(wider)) == columns(model.transform(fitted))
    with pytest.raises(prep.PrepError, match="'x' was int at fit and is now string"):
        model.transform(engine({"x": ["1"]}))


def test_nothing_is_refitted(spark):
    model = prep.MinMaxScaler().fit(spark.range(11))
    expected = spark.createDataFrame([(at / 10,) for at in range(6)], "id double")
    assert_df_equality(model.transform(spark.range(6)), expected, ignore_nullable=True)


def test_transform_needs_only_what_its_outputs_use(engine):
    model = fit(prep.Drop("zip"), prep.MinMaxScaler(), prep.OneHotEncoder())
    batch = engine({"note": ["hi"], "b": [True], "S": ["y"], "a": [2]})
    expected = {"a": [0.5], "s_x": [0], "s_y": [1], "b_false": [0], "b_true": [1], "note": ["hi"]}
    assert columns(model.transform(batch)) == expected
    assert columns(model.transform(batch, vector="v")) == {"note": ["hi"], "v": [[0.5, 0, 1, 0, 1]]}
    with pytest.raises(prep.PrepError, match="needs the column 'a'"):
        model.transform(engine({"b": [True], "s": ["x"]}))


def test_an_all_null_column_fits_any_type(engine):
    model = fit(prep.Select(["a", "s"]), prep.Imputer(), prep.LabelEncoder())
    batch = engine({"a": pa.nulls(1, pa.string()), "s": pa.nulls(1, pa.float64())})
    assert columns(model.transform(batch)) == {"a": [2], "s": [None]}


def test_the_target_is_imputed_and_clipped_only_for_training():
    model = fit(prep.Imputer("y"), prep.OutlierFilter("y", threshold=1, action="clip"))
    assert model.transform(TABLE)["y"] == TABLE["y"]
    assert model.transform(TABLE, True)["y"].to_pylist() == pytest.approx(
        [0.4588, 4.5412, 2.5], 1e-3
    )


def test_a_vector_holds_nan_for_missing_and_only_numbers(engine):
    model = fit(prep.Drop("s"))
    out = columns(model.transform(engine(TABLE), vector="features"))
    assert list(out) == ["id", "month", "y", "features"]
    assert out["features"] == [[1, 7, 1], [None, 7, 0], [3, 9, 1]]
    with pytest.raises(prep.PrepError, match="'s' is not one"):
        fit().transform(engine(TABLE), vector="features")


def test_other_types_pass_through_untouched(spark):
    others = [
        "timestamp'2027-01-01 10:00' t",
        "array(id, 2) a",
        "named_struct('x.y', id) s",
        "map('k', id) m",
        "X'00ff' b",
    ]
    table = spark.range(3).selectExpr("id x", *others)
    model = prep.Pipeline([prep.DropMissing(), prep.MaxAbsScaler(), prep.OneHotEncoder()]).fit(
        table
    )
    assert model.transform(table, training=True).drop("x").collect() == table.drop("x").collect()
    carrying = prep.Pipeline([], keep=list("tasmb")).fit(table)
    assert carrying.transform(table, vector="v").drop("v").collect() == table.drop("x").collect()
