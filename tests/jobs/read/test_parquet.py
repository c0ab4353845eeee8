"""Parquet and ORC as pandas and other tools write them, and the folders around any format."""

import datetime as dt

import pandas as pd
import pyarrow as pa
import pyarrow.orc
import pyarrow.parquet as pq
import pytest

from prepspark import PrepError
from prepspark.jobs.config.settings import Input
from prepspark.jobs.read import reader
from prepspark.jobs.read.needs import Needs


def write(path, **table):
    path.parent.mkdir(parents=True, exist_ok=True)
    if path.suffix == ".csv":
        pd.DataFrame(table).to_csv(path, index=False)
    elif path.suffix == ".json":
        pd.DataFrame(table).to_json(path, orient="records", lines=True)
    else:
        (pyarrow.orc if path.suffix == ".orc" else pq).write_table(pa.table(table), str(path))
    return path


def test_types_refuses_what_it_would_change(read_path, tmp_path):
    path = write(tmp_path / "a.parquet", x=[2.0, float("nan"), 1.9], id=[1, 2, 3])
    with pytest.raises(PrepError, match=r"'x' is read as int, but holds '1\.9'"):
        read_path(path, types={"x": "int"})
    source = {"types": {"x": "int"}, "null_values": ["1.9"], "derive": {"x": "coalesce(x, 9)"}}
    assert read_path(path, **source)["x"] == [2, 9, 9]


def test_where_sees_what_derive_replaced(read_path, tmp_path):
    path = write(tmp_path / "a.parquet", x=[1, 2, 3])
    assert read_path(path, derive={"x": "x * 10"}, where="x > 15") == {"x": [20, 30]}


def test_pandas_nanoseconds_are_times(spark, tmp_path, berlin):
    times = pd.to_datetime(["2026-03-29 02:30:00.000001", None])
    table = pd.DataFrame(
        {"at": times, "utc": times.tz_localize("UTC"), "fine": times + pd.Timedelta(1)}
    )
    pq.write_table(pa.table(table), tmp_path / "a.parquet", version="2.6")
    frame = reader.read(spark, Input(str(tmp_path))).frame
    assert frame.dtypes[:2] == [("at", "timestamp_ntz"), ("utc", "timestamp")]
    assert list(map(tuple, frame.selectExpr("string(`at`)", "unix_micros(utc)").collect())) == [
        ("2026-03-29 02:30:00.000001", times[0].value // 1000),
        (None, None),
    ]
    with pytest.raises(Exception, match="as bigint it would keep its nanoseconds"):
        frame.select("fine").collect()
    whole = reader.read(spark, Input(str(tmp_path), types={"fine": "bigint"})).frame
    assert whole.select("fine").first()[0] == times[0].value + 1


def test_a_type_that_spark_lacks_is_named(read_path, tmp_path):
    path = write(tmp_path / "a.parquet", x=[1], opens=pa.array([1], pa.time64("ns")))
    with pytest.raises(PrepError, match=r"as text or numbers: opens \(time64"):
        read_path(path)


@pytest.mark.parametrize("kind", ["parquet", "orc"])
def test_files_of_two_types_are_two_scans_and_keep_their_folders(spark, mount, kind):
    for at in range(40):
        write(
            mount / f"two {kind}" / f"day={at % 3}" / f"{at}.{kind}", x=[at + 0.5 if at % 2 else at]
        )
    # One on a mounted file system, and one that only Spark reaches.
    root = mount if kind == "parquet" else "viewfs://test/data"
    frame = reader.read(spark, Input(f"{root}/two {kind[0]}*", format=kind)).frame
    assert sorted(map(tuple, frame.collect())) == [(at + at % 2 / 2, at % 3) for at in range(40)]
    assert len(frame.selectExpr("spark_partition_id()").distinct().collect()) <= 6


def test_long_ids_beside_doubles_are_never_merged(read_path, tmp_path):
    write(tmp_path / "1.parquet", id=[135000000000000001, 135000000000000002], s=["a", "b"])
    write(tmp_path / "2.parquet", ID=[7.0], s=pa.nulls(1))
    with pytest.raises(PrepError, match="read as double, but holds '135000000000000001'"):
        read_path(tmp_path)
    assert read_path(tmp_path, types={"id": "bigint"}) == {
        "id": [7, 135000000000000001, 135000000000000002],
        "s": [None, "a", "b"],
    }


def test_files_of_unlike_types_need_one_type(read_path, tmp_path):
    write(tmp_path / "1.parquet", x=[1])
    write(tmp_path / "2.parquet", x=["A7"])
    with pytest.raises(PrepError, match=r"bigint in some files and string in others.*input\.types"):
        read_path(tmp_path)
    assert read_path(tmp_path, types={"x": "string"}) == {"x": ["1", "A7"]}


@pytest.mark.parametrize("kind", ["parquet", "csv", "json"])
def test_folders_names_lose_nothing(read_path, tmp_path, kind):
    for at, code in enumerate(["00501", "501"]):
        write(tmp_path / f"zip={code}" / "shop=7" / "day=2027-01-01" / f"a.{kind}", x=[at])
    table = {"x": [0, 1], "zip": ["00501", "501"], "day": [dt.date(2027, 1, 1)] * 2}
    seen = read_path(tmp_path, format=kind, types={"zip": "string"})
    assert seen == table | {"shop": [7, 7]}
    # Unasked too, and as the model had them.
    seen = read_path(tmp_path, Needs(types={"shop": "string"}), format=kind)
    assert seen == table | {"shop": ["7", "7"]}


def test_where_skips_the_folders_of_other_days(read_path, tmp_path):
    write(tmp_path / "day=2027-01-01" / "a.csv", x=[1])
    write(tmp_path / "day=2027-01-02" / "a.csv", y=[1]).write_text('y,z\n"broken')
    table = read_path(tmp_path, format="csv", where="day = '2027-01-01'")
    assert table == {"x": [1], "day": [dt.date(2027, 1, 1)]}


def test_a_random_where_is_applied_once(read_path, tmp_path):
    write(tmp_path / "day=1" / "a.csv", x=range(1_000))
    assert 400 < len(read_path(tmp_path, format="csv", where="rand(1) < 0.5")["x"]) < 600
