"""What tasks read from Parquet files is what Spark would have given them, or Spark reads."""

import datetime
import logging
from decimal import Decimal

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from pyspark.sql import functions
from pyspark.sql.types import LongType, StructField, StructType

import prepspark as prep
from prepspark.engines.spark import plans
from prepspark.engines.spark.frame import SparkFrame
from prepspark.engines.spark.listings import _qualified
from prepspark.engines.spark.parquet_scan import File
from prepspark.engines.spark.stores import NeedsSpark
from prepspark.expr.nodes import Column
from prepspark.jobs.session_settings import overridden
from prepspark.storage.sessions import is_connect

NAN, UTC = float("nan"), datetime.timezone.utc
VALUES = {
    "n": pa.array([0, 1, -7, 2**53 + 1, None]),
    "i": pa.array([0, 3, -1, None], pa.int16()),
    "x": pa.array([0.0, -0.0, 1.5, NAN, float("inf"), None]),
    "y": pa.array([0.1, 1.5, NAN, None], pa.float32()),
    "s": pa.array(["", "a", "ab", "B", "é", "😀", "\uffff", "null", None]),
    "b": pa.array([True, False, None]),
    "m": pa.array([Decimal("1.50"), Decimal("-0.01"), None], pa.decimal128(9, 2)),
    "d": pa.array([datetime.date(2027, 1, 31), datetime.date(1969, 12, 31), None]),
    "t": pa.array([0, -1, 1_800_000_000_123_456, None], pa.timestamp("us", "UTC")),
    "w": pa.array([0, -1, 1_800_000_000_123, None], pa.timestamp("ms")),
}
FOLDERS = [
    "day=2027-01-01/k=null",
    "day=2027-01-02/k=a b%2F%25",
    "day=2027-01-02/k=__HIVE_DEFAULT_PARTITION__",
    "day=__HIVE_DEFAULT_PARTITION__/k=c",
]
CONDITIONS = [
    *(f"x {sign} y" for sign in ("=", "<", "<=", ">", ">=", "!=", "<=>")),
    *("x > 1", "NOT x <= 0", "x = 0", "x = double('nan')", "y = 0.1F", "x IN (0, 1.5, NULL)"),
    *("n <= 9007199254740992", "n > 9007199254740992", "n < i", "i > x", "x * 2 - 1 > x + 0"),
    *("s < 'a'", "s > '\uffff'", "s != ''", "s NOT IN ('a', 'é')", "s LIKE 'a%'", "s LIKE '%b'"),
    f"NOT s IN ('', 'null', {', '.join(repr(x) for x in 'abcdefghijk')})",
    f"n IN ({', '.join(map(str, range(-9, 1)))}, 9007199254740993)",
    *("b OR x > 0", "NOT (b AND n = 1)", "coalesce(b, x > 0, false)", "s IS NULL", "m > 0"),
    *("d < '2027-01-01'", "year(d) = 2027 AND month(d) = 1 AND day(d) = 31 OR quarter(d) = 4"),
    *("t > '2027-01-01'", "t < current_timestamp()", "w < timestamp_ntz'1970-01-01'"),
    *("day = '2027-01-02'", "k LIKE 'a b/%' OR n = 1", "k IS NULL", "dayofweek(day) = 6"),
    *("if(b, x, 1) > 0", "if(n IN (0, 1), NULL, s) < 'b'"),
    "day IS NULL AND s = 'a' OR k = 'null'",
    *("1 - x > 0", "coalesce(d, day, date'2000-01-01') < '2001-01-01'", "b > false OR NULL"),
]


@pytest.fixture(scope="module")
def table(spark, tmp_path_factory):
    folder, rng = tmp_path_factory.mktemp("table"), np.random.default_rng(0)
    for at, name in enumerate(FOLDERS):
        columns = {x: each.take(rng.integers(0, len(each), 200)) for x, each in VALUES.items()}
        (folder / name).mkdir(parents=True)
        rows = pa.table({"id": np.arange(200) + 200 * at} | columns)
        pq.write_table(rows, folder / name / "0.parquet", 150, use_dictionary=bool(at % 2))
    return spark.read.parquet(str(folder))


def read_directly(frame, *names):
    """What the tasks would read, by column."""
    source = SparkFrame(frame)
    reader = source.reader([Column(name, source.schema[name]) for name in names])
    batches = list(reader.all_batches(64))
    return [[x for batch in batches for x in batch[at].to_pylist()] for at in range(len(names))]


def refusal(frame, *names):
    with pytest.raises(NeedsSpark) as refused:
        read_directly(frame, *names)
    return str(refused.value)


def test_a_filter_passes_the_rows_that_it_passes_in_spark(spark, table):
    if is_connect(spark):
        assert "does not show its plan" in refusal(table.where(CONDITIONS[0]), "id")
        return
    answers = table.selectExpr("id", *CONDITIONS).collect()
    for at, condition in enumerate(CONDITIONS, 1):
        expected = sorted(row[0] for row in answers if row[at])
        assert 0 < len(expected) < len(answers), condition
        assert sorted(read_directly(table.where(condition), "id")[0]) == expected, condition


def test_columns_have_the_values_that_they_have_in_spark(spark, table):
    derived = ["date(t) t_day", "date(w) w_day", "string(n) text", "double(y) wide", "1 one"]
    formulas = [
        *(
            "n - i * 2",
            "-i",
            "abs(i)",
            "abs(x)",
            "-x",
            "sqrt(x - 1)",
            "isnan(y)",
            "log(x)",
            "log(x - x + 1, y)",
        ),
        *("log1p(i)", "log(i, x)", "try_divide(x, i)", "x / 2", "datediff(d, day)", "dayofweek(d)"),
        "CASE WHEN b THEN s WHEN x > 1 THEN 'large' END",
        "CASE WHEN i = 0 THEN x WHEN b THEN 1 ELSE y END",
    ]
    derived += [f"{sql} f{at}" for at, sql in enumerate(formulas)]
    frame = table.selectExpr("*", *derived).withColumnRenamed("s", "s AS `x`")
    if is_connect(spark):
        assert "does not show its plan" in refusal(frame, "id")
        return

    def shown(row):
        """pyspark gives an instant in the local zone, with no mark of that."""
        pairs = zip(frame.columns, row, strict=True)
        return [repr(x.astimezone(UTC) if x and name == "t" else x) for name, x in pairs]

    ours = sorted(zip(*read_directly(frame, *frame.columns), strict=True))
    assert list(map(shown, ours)) == list(map(shown, sorted(frame.collect())))


def test_logarithms_are_sparks_in_every_bit(spark, tmp_path):
    rng, rows = np.random.default_rng(0), 20_000
    bounds = [1, 2, 2**0.5, 0.5**0.5, 1.38, 1.42]  # at which the formula changes
    near = np.outer(bounds, 1 + rng.normal(0, 2e-6, rows // 4)).ravel()
    tiny = rng.normal(size=rows) * 2.0 ** rng.integers(-60, 0, rows)
    any_bits = rng.integers(0, 2**63 - 2**52, rows).view(float)
    x = np.concatenate([near, near - 1, tiny, any_bits, rng.lognormal(0, 2, rows), range(-2, 999)])
    pq.write_table(pa.table({"x": x}), tmp_path / "x.parquet")
    frame = spark.read.parquet(str(tmp_path)).selectExpr("ln(x) a", "log1p(x) b")
    if is_connect(spark):
        assert "does not show its plan" in refusal(frame, "a")
        return
    ours = zip(*read_directly(frame, "a", "b"), strict=True)
    assert [
        at for at, our, their in zip(x, ours, frame.collect(), strict=True) if our != their
    ] == []


def test_whatever_else_a_frame_does_is_left_to_spark(spark, table, tmp_path):
    pq.write_table(pa.table({"d": [datetime.date(1500, 1, 1)]}), old := tmp_path / "old.parquet")
    reader = spark.read.option("datetimeRebaseMode", "LEGACY")
    cached = table.where("id < 5").cache()
    frames = [
        (table.where("rand() < 2 * x"), "id", "only Spark computes"),
        (table.withColumn("n", functions.expr("n % 2")), "n", "only Spark computes"),
        (table.withColumn("n", functions.expr("n * n")), "n", "overflows"),
        (table.limit(5), "id", "do not come straight"),
        (table.sample(0.5), "id", "do not come straight"),
        (table.union(table), "id", "do not come straight"),
        (cached, "id", "do not come straight"),
        (reader.parquet(str(old)), "d", "option datetimerebasemode"),
        (spark.read.parquet(str(old)), "d", "before 1582-10-15"),
        (spark.read.schema("D date").parquet(str(old)), "D", "one type in every file"),
    ]
    for frame, name, reason in frames:
        assert ("does not show" if is_connect(spark) else reason) in refusal(frame, name)
    cached.unpersist()


def test_fit_reads_a_scan_directly_and_learns_the_same(spark, table, caplog):
    steps = [prep.Imputer(["i", "m"], strategy="median"), prep.OneHotEncoder(["s", "k", "d"])]
    frame = table.where("day = '2027-01-02' AND b").select("i", "m", "s", "k", "d")
    with caplog.at_level(logging.INFO, "prepspark"):
        model = prep.Pipeline(steps).fit(frame)
    assert ("Read the Parquet files directly" in caplog.text) != is_connect(spark)
    assert model.fingerprint == prep.Pipeline(steps).fit(frame.coalesce(1)).fingerprint


def test_reading_by_field_id_matters_only_to_a_schema_that_has_ids(spark, tmp_path):
    pq.write_table(pa.table({"x": [1]}), tmp_path / "0.parquet")
    with_ids = StructType([StructField("x", LongType(), metadata={"parquet.field.id": 1})])
    plain = spark.read.parquet(str(tmp_path))
    with overridden(spark, {"spark.sql.parquet.fieldId.read.enabled": "true"}):
        assert plans.scan_of(plain, plans.BareScan(str(tmp_path))).files
        with pytest.raises(NeedsSpark, match="field ids"):
            plans.scan_of(
                spark.read.schema(with_ids).parquet(str(tmp_path)), plans.BareScan(str(tmp_path))
            )


def test_each_of_icebergs_locations_is_qualified_by_its_own_file_system(spark, mount):
    if is_connect(spark):
        pytest.skip("only classic Spark shows Iceberg's files")
    locations = ["/a//b", "viewfs://test/data/c", "/d", "viewfs://test/data/e f"]
    files = _qualified(spark, [File(location, 1, {}) for location in locations])
    assert [file.path for file in files] == ["file:/a/b", locations[1], "file:/d", locations[3]]
