"""Parquet files that tasks write themselves are those that Spark would have written."""

import datetime
import json
import re
from decimal import Decimal

import numpy as np
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from prepspark.jobs.session_settings import overridden
from prepspark.storage.sessions import is_connect

DIRECTLY = "Wrote the Parquet files directly"
# It changes nothing, but only Spark's writer knows it.
THROUGH_SPARK = "output.options.maxRecordsPerFile=0"
CARRIED = {
    "a.b `c` ${d}": pa.array([2**63 - 1, -1, None]),
    "tiny": pa.array([-128, None], pa.int8()),
    "single": pa.array([0.1, float("nan"), -0.0, None], pa.float32()),
    "text": pa.array(["", "é\0😀", "x" * 5_000, None]),
    "coded": pa.array(["a", "b", None]).dictionary_encode(),
    "bytes": pa.array([b"\xff\0", b"", None]),
    "money": pa.array([Decimal("-1.50"), None], pa.decimal128(9, 2)),
    "huge": pa.array([Decimal(10**37), None], pa.decimal128(38, 0)),
    "date": pa.array([datetime.date(1600, 2, 29), datetime.date(9999, 12, 31), None]),
    "instant": pa.array([0, 1_800_000_000_123_456, None], pa.timestamp("us", "UTC")),
    "list": pa.array([[1.5, None], [], None]),
    "struct": pa.array([{"a": 1, "b": ["x"]}, {"a": None, "b": None}, None]),
}
PARTITIONS = {
    "k=%": pa.array(["007", "a b/c=%2F:*?[{^'\"#\\\t+", "..", None]),
    "flag": pa.array([True, None]),
    "when": pa.array([datetime.date(2027, 1, 2), None]),
}


def drawn(columns, rows=400):
    rng = np.random.default_rng(0)
    features = {"x": pa.array([0.0, 2.5, float("nan"), None]), "s": pa.array([*"abcdefgh", None])}
    picked = {x: y.take(rng.integers(0, len(y), rows)) for x, y in (features | columns).items()}
    return pa.table({"id": np.arange(rows)} | picked)


def described(spark, folder):
    """The rows and the schema as Spark reads them, the folders, and a file's own types."""
    frame, files = spark.read.parquet(str(folder)), sorted(folder.rglob("part-*"))
    stored = pq.read_metadata(files[0])
    fields = json.loads(stored.metadata[b"org.apache.spark.sql.parquet.row.metadata"])["fields"]
    return {
        "rows": list(map(repr, frame.orderBy("id").collect())),
        "schema": frame.schema.jsonValue(),
        "folders": {str(file.parent.relative_to(folder)) for file in files},
        "noted": [(x["name"], x["type"], x["metadata"]) for x in fields],
        "leaves": [(x.path, x.physical_type) for x in stored.schema if x.path != "money"],
        "in Polars": pl.read_parquet_schema(files[0]),
        "in pyarrow": [
            re.sub(" not null|large_", "", str(x.type)) for x in pq.read_schema(files[0])
        ],
        "codec": stored.row_group(0).column(0).compression,
    }


def both_ways(spark, jobs, command, config, parts=("",)):
    """Run a job directly and through Spark, and compare all that it writes."""
    ours, theirs = config["output"]["path"], config["output"]["path"].with_name("theirs")
    summary = jobs.run(command, config)
    assert DIRECTLY in jobs.err
    assert "through Spark" not in jobs.err
    slow = jobs.run(command, config, THROUGH_SPARK, f"output.path={theirs}")
    assert DIRECTLY not in jobs.err
    for key in ("rows_read", "rows_dropped", "rows_written", "fingerprint"):
        assert summary[key] == slow[key]
    for part in parts:
        assert described(spark, ours / part) == described(spark, theirs / part)
    state = "_prepspark/_output"
    assert (ours / state).read_text() == (theirs / state).read_text()
    assert [path.name for path in (ours / "_prepspark").iterdir()] == ["_output"]


def test_awkward_types_names_and_partitions(spark, jobs, config):
    pq.write_table(drawn(CARRIED | PARTITIONS), config["input"]["path"], row_group_size=150)
    config |= {"keep": list(CARRIED), "steps": ["standard_scaler", "one_hot_encoder"]}
    config["output"]["partition_by"] = list(PARTITIONS)
    both_ways(spark, jobs, "fit", config)


@pytest.mark.parametrize("encoder", ["one_hot_encoder", "label_encoder"], ids=["sparse", "dense"])
def test_a_split_with_dropped_rows_and_a_vector(spark, jobs, config, encoder):
    times = {"day": pa.array([-1, 1_800_000_000_123_456, None], pa.timestamp("us"))}
    pq.write_table(drawn(times), config["input"]["path"])
    config |= {"split": {"test_size": 0.3}, "steps": [{"drop_missing": ["x"]}, encoder]}
    config["output"] |= {"vector": "features", "options": {"compression": "zstd"}}
    both_ways(spark, jobs, "fit", config, ["train", "test"])


def test_a_day_of_a_table_that_spark_wrote(spark, jobs, config, tmp_path):
    columns = ["id", "id / 3 x", "string(id % 2) s", "timestamp_micros(id * 86400123456) t"]
    rows = spark.range(90).selectExpr(*columns, "date_add('2027-01-01', int(id % 3)) day")
    rows.withMetadata("t", {"comment": "é"}).write.partitionBy("day").parquet(str(tmp_path / "d"))
    config |= {"input": {"path": tmp_path / "d"}, "keep": ["t"]}
    config["output"]["partition_by"] = ["day"]
    jobs.run("fit", config | {"output": None, "keep": ["t", "day"]})
    config["input"] |= {"where": "day > '2027-01-01' AND x > 2", "derive": {"y": "year(day)"}}
    if is_connect(spark):
        assert jobs.run("transform", config)["rows_written"] == 56
        assert "Writing through Spark: Spark Connect does not show its plan" in jobs.err
    else:
        both_ways(spark, jobs, "transform", config)


def test_a_store_that_only_spark_reaches(spark, jobs, config, mount):
    """Spark moves the bytes in both directions."""
    table = drawn(CARRIED | {"k": PARTITIONS["k=%"], "when": PARTITIONS["when"]})
    pq.write_to_dataset(table, mount / "raw", ["when"])
    config |= {"keep": list(CARRIED), "steps": ["standard_scaler", "one_hot_encoder"]}
    config["input"] = {"path": "viewfs://test/data/raw", "where": "`when` IS NOT NULL"}
    config["output"] = {"path": "viewfs://test/data/ours", "partition_by": ["k", "when"]}
    if is_connect(spark):  # which can move no file there
        config["output"]["path"] = mount / "ours"
    summary = jobs.run("fit", config)
    assert "through Spark" not in jobs.err.replace("Reading through Spark: few", "")
    assert DIRECTLY in jobs.err
    through_spark = ["input.options.ignoreMissingFiles=false", f"output.path={mount}/theirs"]
    assert jobs.run("fit", config, *through_spark)["fingerprint"] == summary["fingerprint"]
    assert "directly" not in jobs.err
    assert described(spark, mount / "ours") == described(spark, mount / "theirs")


def test_an_append_is_known_whichever_way_it_is_read(spark, jobs, config):
    flat = {x: y for x, y in CARRIED.items() if x not in ("bytes", "list", "struct")}
    pq.write_table(drawn(flat), config["input"]["path"])
    config |= {"keep": list(flat), "output": config["output"] | {"mode": "append"}}
    assert jobs.run("fit", config)["rows_written"] == 400
    assert "through Spark" not in jobs.err
    with overridden(spark, {"spark.sql.parquet.int96TimestampConversion": "true"}):
        assert jobs.run("fit", config)["already_appended"]
    assert "directly" not in jobs.err


TEXTS = {
    "whole": ["-9007199254740", "+7", '" 1"', "n/a", ""],
    "fraction": ["0.1", "-0.0", "1e-320", ".5", "-inf", "NaN", "-999.0", "null"],
    "words": ["NA", "007", '" a,""b"" "', "é😀", '"two\nlines"', ""],
    "flag": ["TRUE", "false", "NA"],
    "date": ["1600-02-29", "9999-12-31", ""],
    "instant": ["2027-03-28T02:30:00.123456Z", "2027-01-01 00:00-0330", "2027-01-01 10:00:00+01"],
    "empty": [""],
}


def csv_by_day(config, texts, rows=60):
    rng, folder = np.random.default_rng(0), config["input"]["path"].with_name("days")
    texts = {"x": ["0", "2.5", "NA"], "s": [*"abc"], **texts}
    for day in range(2):
        cells = [np.arange(rows) + day * rows, *(rng.choice(x, rows) for x in texts.values())]
        lines = [["id", *texts], *zip(*cells, strict=True)]
        (place := folder / f"day=2027-01-0{day + 1}").mkdir(parents=True)
        (place / "0.csv").write_text("".join(",".join(map(str, x)) + "\n" for x in lines))
    config["input"] = {"path": folder, "format": "csv"}
    config["keep"] = ["day"]
    config["steps"] = [{"imputer": {"columns": "x"}}, {"one_hot_encoder": "s"}]


def test_csv_of_every_plain_type(spark, jobs, config):
    csv_by_day(config, TEXTS)
    config |= {"split": {"test_size": 0.3}}
    both_ways(spark, jobs, "fit", config, ["train", "test"])


def test_csv_with_a_filter_a_formula_and_null_values(spark, jobs, config):
    clock = ["2027-03-28 02:30", "1500-01-01T00:00:00.000001", "2027-01-01"]
    csv_by_day(config, {"fraction": TEXTS["fraction"], "clock": clock})
    config["input"] |= {"where": "x IS NOT NULL AND day > '2027-01-01'", "null_values": ["-999"]}
    config["input"]["derive"] = {"low": "fraction < 0"}
    if is_connect(spark):
        jobs.run("fit", config)
        assert "Writing through Spark: Spark Connect does not show its plan" in jobs.err
    else:
        both_ways(spark, jobs, "fit", config)


@pytest.mark.parametrize(
    ("texts", "reason"), [(["2027-1-2"], "a value of 't'"), (["2.1.2027"], "the spelling of 't'")]
)
def test_spark_reads_the_csv_values_that_arrow_cannot(jobs, config, texts, reason):
    csv_by_day(config, {"t": texts}, rows=3)
    jobs.run("fit", config)
    assert f"through Spark: only Spark reads {reason}" in jobs.err
    written = pq.read_table(config["output"]["path"])
    assert written["t"].to_pylist() == [datetime.date(2027, 1, 2)] * 6


JSON_VALUES = {
    "whole": ["0", "-7", "8999999999999999", "null"],
    "fraction": ["0.1", "-2", "1e-320", "123456.78901234567", "2.5E3", "null"],
    "flag": ["true", "false", "null"],
    "text": ['""', '"007"', r'"\u00e9\ud83d\ude00 \"}\n"', '"2027-01-01"', "null"],
    "like a date": ['"2027-01-01"', '"2027-01-01 10:00:00"'],
    "empty": ["null"],
}


def json_by_day(config, values, rows=60):
    rng, folder = np.random.default_rng(0), config["input"]["path"].with_name("days")
    values = {"x": ["0", "2.5", "null"], "s": ['"a"', '"b"', '"c"'], **values}
    for day in range(2):
        lines = []
        for row in range(day * rows, (day + 1) * rows):
            # In any order, and now and then without the last key.
            names = rng.permutation(list(values))[: len(values) - (row % 5 == 4)]
            pairs = (f'"{name}": {rng.choice(values[name])}' for name in names)
            lines.append(f'{{"id": {row}, {", ".join(pairs)}}}\r\n')
        (place := folder / f"day=2027-01-0{day + 1}").mkdir(parents=True)
        (place / "0.json").write_text("".join(lines))
    config["input"] = {"path": folder, "format": "json"}
    config["keep"] = ["day", *list(values)[2:]]
    config["steps"] = [{"imputer": {"columns": "x"}}, {"one_hot_encoder": "s"}]


def test_json_of_every_plain_type(spark, jobs, config):
    json_by_day(config, JSON_VALUES)
    both_ways(spark, jobs, "fit", config)


def test_spark_reads_the_json_values_that_arrow_cannot(jobs, config):
    json_by_day(config, {"n": ["1.5", '"1.5"']}, rows=4)
    jobs.run("fit", config)
    assert "through Spark: a line is not one object with values of the usual types" in jobs.err
    assert set(pq.read_table(config["output"]["path"])["n"].drop_null().to_pylist()) == {1.5}


@pytest.mark.parametrize(
    ("day", "reason"),
    [
        (["p", ""], "only Spark can name"),
        ([1.5, 1e10], "only Spark names the folders"),
    ],
)
def test_spark_writes_what_tasks_cannot_and_the_log_says_why(jobs, config, day, reason):
    pq.write_table(drawn({"day": pa.array(day)}, 20), config["input"]["path"])
    config["output"]["partition_by"] = ["day"]
    jobs.run("fit", config)
    assert reason in jobs.err
    files = config["output"]["path"].rglob("part-*")
    assert sum(pq.read_metadata(file).num_rows for file in files) == 20


def test_a_day_that_spark_wrote_has_the_schema_of_the_others(jobs, config):
    times = [datetime.datetime(x, 1, 1, tzinfo=datetime.timezone.utc) for x in (1960, 2027)]
    table = pa.table({"id": [1, 2], "x": [0.0, 1], "s": ["a", "b"], "day": ["p", "q"], "t": times})
    config |= {"keep": ["day", "t"], "steps": [{"derive": {"y": "x * 2"}}]}
    config["output"]["partition_by"] = ["day"]
    for row, way in enumerate(["Writing through Spark", DIRECTLY]):
        pq.write_table(table.slice(row, 1), config["input"]["path"])
        jobs.run("fit", config)
        assert way in jobs.err
    written = pl.read_parquet(f"{config['output']['path']}/**/*.parquet").sort("id")
    assert written["t"].dt.replace_time_zone("UTC").to_list() == times
