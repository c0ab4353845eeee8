"""Which columns a step gets, and which a batch needs."""

import datetime as dt
from decimal import Decimal

import pyarrow as pa
import pytest

import prepspark as prep
from tests.tables import columns, to_spark

TABLE = pa.table(
    {
        "id": [1, 2, 3],
        "a": [1.0, None, 3],
        "zip": [7, 7, 9],
        "s": list("xyx"),
        "b": [True, False, True],
        "month": [1, 1, 2],
        "y": [0.0, 5, None],
    }
)
ROLES = {"target": "y", "ids": "id", "keep": "month"}


def fit(*steps):
    return prep.Pipeline(steps, **ROLES).fit(TABLE)


@pytest.mark.parametrize(
    ("selector", "picked"),
    [
        (prep.numeric(), ["a", "zip"]),
        (prep.categorical(), ["s", "b"]),
        (prep.numeric() - ["zip"], ["a"]),
        (prep.matches("^[aiys]"), ["a", "s"]),
        (prep.matches("z|s") & prep.numeric() | "b", ["zip", "b"]),
        ("y", ["y"]),
    ],
    ids=repr,
)
def test_selectors_pass_over_the_roles(selector, picked):
    assert fit(prep.DropMissing(selector)).steps[0].columns == picked


@pytest.mark.filterwarnings("ignore:KBinsDiscretizer")
def test_numeric_skips_codes():
    steps = [prep.Imputer(add_indicator=True), prep.KBinsDiscretizer("zip"), prep.LabelEncoder("b")]
    model = fit(*steps, prep.OneHotEncoder(), prep.StandardScaler(), prep.VarianceThreshold())
    assert model.steps[4].columns == ["a"]
    assert model.steps[5].columns == ["a", "a_missing", "zip", "s_x", "s_y", "b"]


def test_a_selector_that_matches_nothing_does_nothing():
    model = fit(prep.StandardScaler(prep.matches("none")))
    assert model.transform(TABLE) == TABLE
    assert model.passes == 0
    assert "matched no column" in model.explain()


@pytest.mark.parametrize(
    ("steps", "message"),
    [
        ([prep.StandardScaler("zipp")], "StandardScaler: no column 'zipp'.*Did you mean 'zip'"),
        ([prep.StandardScaler(["s", "a"])], "wrong type: 's' is string"),
        ([prep.Drop("a"), prep.Imputer("a")], "dropped by Drop"),
        ([prep.Imputer(by="y")], "`by` names the target"),
        ([prep.OneHotEncoder("s", categories=["x"])], "'y', which `categories` does not list"),
    ],
)
def test_a_wrong_column_is_named(steps, message):
    with pytest.raises(prep.PrepError, match=message):
        fit(*steps)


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


def test_lineage_tells_sources_and_reasons():
    lineage = fit(prep.OneHotEncoder("s"), prep.VarianceThreshold(threshold=0.5)).lineage()
    assert lineage.loc["s_x", ["source", "steps", "kept"]].tolist() == [
        "s",
        ["OneHotEncoder"],
        False,
    ]
    assert "variance 0.2222 is not above 0.5" in lineage.loc["s_x", "reason"]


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


TYPED = {
    "int8": (pa.array([3, None, -1], pa.int8()), ["-1", "3"]),
    "int16": (pa.array([3, None, -1], pa.int16()), ["-1", "3"]),
    "int32": (pa.array([3, None, -1], pa.int32()), ["-1", "3"]),
    "int64": (pa.array([2**62 + 1, None, 2**62]), [str(2**62), str(2**62 + 1)]),
    "float32": (pa.array([2, None, 0.1], pa.float32()), ["0.1", "2"]),
    "float64": (pa.array([1e300, None, -1e-7]), ["-1e-07", "1e+300"]),
    "decimal": (pa.array([Decimal("2.00"), None, Decimal("0.10")]), ["0.1", "2"]),
    "boolean": (pa.array([True, None, False]), ["false", "true"]),
    "string": (pa.array(["b", None, "B"]), ["B", "b_2"]),
    "date": (
        pa.array([dt.date(2027, 1, 2), None, dt.date(1999, 1, 1)]),
        ["1999-01-01", "2027-01-02"],
    ),
}


def test_every_plain_type_is_a_category(engine):
    table = engine({name: values for name, (values, _) in TYPED.items()})
    model = prep.OneHotEncoder(list(TYPED)).fit(table)
    expected = {}
    for name, (_, (low, high)) in TYPED.items():
        expected |= {
            f"{name}_{low}": [0, 0, 1],
            f"{name}_{high}": [1, 0, 0],
            f"{name}_missing": [0, 1, 0],
        }
    assert columns(model.transform(table)) == expected
    assert columns(model.inverse_transform(model.transform(table))) == columns(table)
    assert [
        list(model.transform_row(row).values())
        for row in pa.table({k: v for k, (v, _) in TYPED.items()}).to_pylist()
    ] == [list(row) for row in zip(*expected.values(), strict=True)]


def test_every_number_type_is_scaled(engine):
    names = ["int8", "int16", "int32", "float32", "decimal", "boolean"]
    table = engine({name: TYPED[name][0] for name in names})
    assert columns(prep.MinMaxScaler(names).fit_transform(table)) == {
        x: [1, None, 0] for x in names
    }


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


def test_the_split_is_the_same_everywhere(spark):
    table = pa.table(
        {
            "id": range(2_000),
            "user": [f"u{at % 200}" for at in range(2_000)],
            "x": [at / 7 for at in range(2_000)],
        }
    )
    train, test = (set(part["id"].to_pylist()) for part in prep.train_test_split(table, seed=3))
    assert train | test == set(range(2_000))
    assert not train & test
    assert len(test) == pytest.approx(500, abs=60)
    on_spark = prep.train_test_split(to_spark(spark, table).repartition(5), seed=3)
    assert set(columns(on_spark[1])["id"]) == test
    assert set(prep.train_test_split(table.to_pandas(), seed=4)[1]["id"]) != test
    left, right = (
        set(part["user"].to_pylist()) for part in prep.train_test_split(table, by="user")
    )
    assert not left & right
