import datetime
import pickle
import subprocess
import sys
from decimal import ROUND_HALF_UP, Decimal

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

import prepspark as prep
from prepspark.steps.registry import step_from_config
from tests.tables import NAN, columns, to_spark

TRIPS = pa.table(
    {
        "id": [1, 2, 3],
        "km": [30.0, 5.0, None],
        "hours": [0.5, 0.0, 2.0],
        "stops": [2, 0, 7],
        "city": ["Oslo", "Lima", None],
        "on": [datetime.date(2024, 1, 31)] * 3,
        "nothing": [None] * 3,
        "y": [1.0, 2.0, 4.0],
    }
)
UTC = datetime.timezone.utc


def fit(*steps, table=TRIPS):
    return prep.Pipeline(steps, target="y", ids="id").fit(table)


def everywhere(model, batch, spark=None):
    """The column `f` of a batch, once the engines are seen to agree on it."""
    batch = pa.table(batch)
    values = model.transform(batch)["f"].to_pylist()
    assert [model.transform_row(row)["f"] for row in batch.to_pylist()] == values
    if spark:
        assert columns(model.transform(to_spark(spark, batch)))["f"] == values
    return values


def test_a_formula_sees_earlier_steps_and_formulas_and_shows_in_the_lineage():
    derive = prep.Derive({"speed": "KM / hours", "Stops": "stops + 1", "pace": "speed / stops"})
    model = fit(prep.Imputer("km"), derive)
    assert columns(model.transform(TRIPS))["pace"] == [20.0, None, 8.75 / 8]
    assert model.feature_names == ["km", "hours", "stops", "city", "on", "nothing", "speed", "pace"]
    pace = model.lineage().loc["pace"]
    assert (pace["source"], pace["steps"]) == ("km, hours, stops", ["Imputer", "Derive"])
    assert model.steps[1].summary()["formula"].to_dict() == derive.formulas


def test_formulas_share_the_pass_of_the_steps_around_them():
    derive = prep.Derive({"speed": "km / hours", "initial": "substr(city, 1, 1)"})
    later = [prep.Imputer(["speed"]), prep.StandardScaler(["speed"]), prep.OneHotEncoder("initial")]
    assert fit(prep.MaxAbsScaler("stops"), derive, *later).passes == 1


def test_only_the_target_may_come_of_the_target():
    model = fit(prep.Derive({"y": "y / stops"}))
    assert columns(model.transform(TRIPS))["y"] == [0.5, None, 4 / 7]
    assert "y" not in model.transform(TRIPS.drop(["y"])).column_names
    for name in ("new", "km", "id"):
        with pytest.raises(prep.PrepError, match="reads the target 'y' can give only the target"):
            fit(prep.Derive({name: "if(Y > 1, 1, 0)"}))


@pytest.mark.parametrize(
    ("formula", "message"),
    [
        ("hour", "no column 'hour' at this point. Did you mean 'hours'"),
        ("city + 1", "`[+]` needs a number, not a string"),
        ("(km > 1) * 2", "CAST"),
        ("city = 1", "not a string and a number"),
        ("if(stops, 1, 0)", "needs a boolean, not a number"),
        ("`on` + 1", "use datediff"),
        ("year(city)", "needs a date or a timestamp, not a string"),
        ("`on` > '31/01/2024'", "Write a time as '2024-01-31'"),
        ("`on` > '2024-02-30'", "Write a time as '2024-01-31'"),
        ("concat(city, km)", "takes strings, integers, booleans and dates"),
        ("CAST(km AS string)", "between numbers and booleans"),
        ("CAST(city AS date)", "CAST is for numbers"),
        ("round(km, stops)", "fixed number of digits"),
        ("city LIKE city", "fixed pattern"),
        ("nothing + 1", "'nothing' is all null"),
    ],
)
def test_a_wrong_name_or_type_is_refused_at_fit(formula, message):
    with pytest.raises(prep.PrepError, match=f"Derive: 'f': .*{message}"):
        fit(prep.Derive({"f": formula}))


@pytest.mark.parametrize("formulas", [None, {}, "km / hours", {1: "km"}, {"one": 1}])
def test_formulas_are_a_mapping_from_name_to_text(formulas):
    with pytest.raises(prep.PrepError, match=r"mapping from name to formula|as text, not int"):
        step_from_config({"derive": formulas})


def test_nan_is_missing():
    model = prep.Derive({"f": "if(x IS NULL, -1, CAST(x > 5 AS int))"}).fit(pa.table({"x": [1.0]}))
    assert everywhere(model, {"x": [NAN, 6.0]}) == [-1, 1]


@pytest.mark.parametrize("digits", [-3, 0, 2, 6, 14])
def test_round_takes_a_half_of_the_written_decimal_away_from_zero(digits):
    rng = np.random.default_rng(0)
    halves = [float(f"{whole}5e{-digits - 1}") for whole in rng.integers(-(10**6), 10**6, 300)]
    values = [
        *halves,
        *np.nextafter(halves, 0),
        *rng.normal(size=300) * 10.0 ** rng.integers(-3, 13, 300),
    ]
    unit = Decimal(1).scaleb(-digits)
    model = prep.Derive({"f": f"round(x, {digits})"}).fit(pa.table({"x": [1.0]}))
    assert everywhere(model, {"x": values}) == [
        float(Decimal(repr(float(x))).quantize(unit, ROUND_HALF_UP)) for x in values
    ]


def test_integers_that_arrive_as_doubles_are_still_computed_exactly(spark):
    model = prep.Derive({"f": "n * 2654435761 % 1000"}).fit(pa.table({"n": [1]}))
    values = everywhere(model, {"n": [987_654_321.0, NAN, 0.5]}, spark)
    assert values == [987_654_321 * 2_654_435_761 % 1_000, None, 880.5]
    model = prep.Derive({"f": "concat('n', n)"}).fit(pa.table({"n": [1]}))
    assert everywhere(model, {"n": [3.0, 3.5, 1e30]}, spark) == ["n3", None, None]


@pytest.mark.parametrize("dtype", [pa.int64(), pa.decimal128(20, 1)])
def test_a_double_that_arrives_in_an_exact_type_is_still_a_double(dtype):
    model = prep.Derive({"f": "x * x + 1"}).fit(pa.table({"x": [1.0]}))
    assert everywhere(model, {"x": pa.array([2**40], dtype)}) == [2.0**80]


def test_a_float_that_arrives_as_a_double_is_rounded_as_at_fit():
    model = prep.Derive({"f": "x > 0.1"}).fit(pa.table({"x": pa.array([0.1], pa.float32())}))
    assert everywhere(model, {"x": [0.1]}) == [True]


def test_a_column_may_arrive_all_null(spark):
    formula = "concat(coalesce(city, '-'), coalesce(stops + year(`on`), 0), km IS NULL)"
    model = prep.Derive({"f": formula}).fit(TRIPS.select(["city", "stops", "on", "km"]))
    assert everywhere(model, dict.fromkeys(["city", "stops", "on", "km"], (None,)), spark) == [
        "-0true"
    ]


@pytest.mark.parametrize("fitted_zone", [None, "UTC"])
def test_a_timestamp_may_arrive_with_or_without_a_zone(fitted_zone, spark):
    derive = prep.Derive({"f": "concat(hour(t), t < '2050-03-13 03:00', day(coalesce(t, t)))"})
    training = pa.table({"t": pa.array([0], pa.timestamp("us", fitted_zone))})
    model = prep.Pipeline([derive], time_zone="America/New_York").fit(training)
    clocks = [datetime.datetime(2050, 3, 13, hour, 59) for hour in (1, 3, 23)]
    instants = [
        datetime.datetime(2050, 3, *at, 59, tzinfo=UTC) for at in ((13, 6), (13, 7), (14, 3))
    ]
    for times in (clocks, instants):
        assert everywhere(model, {"t": times}, spark) == ["1true13", "3false13", "23false13"]
    for time in (
        pd.Timestamp(instants[1]).tz_convert("Asia/Seoul"),
        np.datetime64(clocks[1], "ns"),
    ):
        assert model.transform_row({"t": time})["f"] == "3false13"


def test_split_part_takes_any_position(spark):
    model = prep.Derive({"f": "split_part('a,b', ',', n)"}).fit(pa.table({"n": [1]}))
    positions = [-1, 0, 3, -(2**31), 2**31]
    assert everywhere(model, {"n": positions}, spark) == ["b", None, "", "", None]


def test_a_filter_on_a_deep_formula_is_not_copied_for_each_level(spark, capsys):
    model = prep.Derive({"f": "1 / (1 + " * 12 + "id" + ")" * 12}).fit(pa.table({"id": [1]}))
    filtered = model.transform(spark.range(3)).where("f > 0")
    assert filtered.count() == 3
    filtered.explain()
    assert 0 < capsys.readouterr().out.count("abs(") < 500


def test_a_saved_model_serves_a_row_without_the_parser(tmp_path):
    derive = prep.Derive({"f": "CASE WHEN `on` > '2024-01-01' THEN round(km / 7, 1) END"})
    assert pickle.loads(pickle.dumps(derive)) == derive
    fit(derive, prep.Select("f")).save(tmp_path / "model")
    program = (
        "import datetime, sys, prepspark\n"
        "row = {'on': datetime.date(2024, 5, 1), 'km': 10}\n"
        "print(prepspark.load(sys.argv[1]).transform_row(row), 'sqlglot' in sys.modules)"
    )
    printed = subprocess.check_output(
        [sys.executable, "-c", program, tmp_path / "model"], text=True
    )
    assert printed == "{'f': 1.4} False\n"
