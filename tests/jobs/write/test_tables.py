"""Tables in Spark's own catalog. tests/services has Hive's and Iceberg's."""

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from chispa import assert_df_equality

import prepspark as prep
from prepspark.jobs.session_settings import overridden
from prepspark.jobs.write.catalog import CatalogTable, encoded
from prepspark.jobs.write.partitions import condition_for, sizes_of
from prepspark.storage.locate import locate_to_compare
from tests.job_fixtures import ROWS
from tests.tables import to_spark


@pytest.fixture(autouse=True)
def schema(spark):
    spark.sql("CREATE SCHEMA shop")
    yield
    assert not [x.name for x in spark.catalog.listTables("shop") if "prepspark" in x.name]
    spark.sql("DROP SCHEMA shop CASCADE")


def ids(spark, name):
    return sorted(row.id for row in spark.table(name).collect())


@pytest.mark.parametrize("kind", ["parquet", "json"])
def test_a_refit_replaces_the_rows_and_the_columns(jobs, spark, config, kind):
    to_spark(spark, ROWS).write.saveAsTable("shop.raw")
    config["input"] = {"table": "shop.raw"}
    config["output"] = {"table": "spark_catalog.shop.prepared", "format": kind}
    assert "overlaps the input" in jobs.fail("fit", config, "output.table=shop.RAW")
    jobs.run("fit", config, "input.where=id < 3")
    spark.sql("ALTER TABLE shop.prepared SET TBLPROPERTIES ('team' = 'ads', 'comment' = 'ours')")
    jobs.run("fit", config, "steps.1=one_hot_encoder")
    entry = CatalogTable(spark, "shop.prepared").entry()
    assert (entry.properties["team"], entry.details["Comment"]) == ("ads", "ours")
    expected = prep.load(config["model"]).transform(spark.table("shop.raw"))
    prepared = spark.table("shop.prepared")
    assert_df_equality(prepared, expected, ignore_row_order=True, ignore_nullable=True)
    assert "the output of a fit job" in jobs.fail("transform", config)


def test_a_day_is_replaced_by_the_model_that_wrote_the_others(jobs, spark, config):
    jobs.run("fit", config, "output=null")
    config["output"] = {"table": "shop.daily", "partition_by": ["day"], "vector": "features"}
    assert "unknown category" in jobs.fail("transform", config, "input.derive.s='new'")
    assert not spark.catalog.tableExists("shop.daily")
    jobs.run("transform", config)
    jobs.run("transform", config, "input.where=id = 3")
    assert "is partitioned by" in jobs.fail("transform", config, "output.partition_by=[]")
    jobs.run("fit", config, "output=null", "input.where=id < 3")
    assert "output.mixed_models" in jobs.fail("transform", config, "input.where=id = 4")
    assert ids(spark, "shop.daily") == [1, 2, 3]
    assert spark.table("shop.daily").where("id = 2").first().features.toArray().tolist() == [0.5, 1]


def test_a_partition_that_moves_to_train_leaves_test(jobs, spark, config):
    config["output"] = {"table": "shop.parts", "partition_by": ["day"]}
    jobs.run("fit", config, "split.test_where=day = 'q'")
    jobs.run("fit", config, "split.test_where=day = 'p'")
    assert (ids(spark, "shop.parts_train"), ids(spark, "shop.parts_test")) == ([3, 4], [1, 2])


def test_a_table_made_beforehand_is_used_while_it_is_empty(jobs, spark, config, tmp_path):
    (tmp_path / "a b").mkdir()
    made = "(Day string, s bigint, x double, id bigint) USING parquet"
    spark.sql(f"CREATE TABLE shop.made {made} LOCATION '{tmp_path}/a b'")
    config["output"] = {"table": "shop.made"}
    assert "'s_a'" in jobs.fail("fit", config, "steps.1=one_hot_encoder")
    jobs.run("fit", config, "output.mode=error")
    jobs.run("fit", config)
    jobs.run("fit", config, "output.mode=append")
    stored = pq.read_table(tmp_path / "a b")
    assert stored.sort_by("id")["Day"].to_pylist() == list("ppppqqqq")
    assert stored["s"].type == pa.int64()

    spark.sql(f"CREATE TABLE shop.theirs {made}")
    spark.sql("INSERT INTO shop.theirs VALUES ('p', 1, 1, 9)")
    assert "holds other rows" in jobs.fail("fit", config, "output.table=shop.theirs")
    assert ids(spark, "shop.theirs") == [9]


def test_files_under_a_table_that_looks_empty_are_left_alone(jobs, spark, config, tmp_path):
    to_spark(spark, ROWS).write.partitionBy("day").parquet(str(tmp_path / "theirs"))
    made = "(id bigint, x double, s bigint, day string) USING parquet PARTITIONED BY (day)"
    spark.sql(f"CREATE TABLE shop.made {made} LOCATION '{tmp_path}/theirs'")
    config["output"] = {"table": "shop.made", "partition_by": ["day"]}
    assert "'day=p/" in jobs.fail("fit", config)


@pytest.mark.parametrize(
    ("setting", "name"),
    [
        ("output={table: nowhere.prepared}", "nowhere"),
        ("output={table: nowhere.shop.prepared}", "nowhere"),
        ("input={table: shop.absent}", "absent"),
    ],
)
def test_what_is_missing_is_named_before_the_fit(jobs, config, setting, name):
    told = jobs.fail("fit", config, setting)
    assert name in told
    assert len(told.splitlines()) == 1
    assert "pass 1" not in jobs.err


def test_a_tables_folder_needs_no_connector_to_be_compared(spark):
    """Iceberg can reach s3:// by a client of its own, where Hadoop has none."""
    assert locate_to_compare("s3://lake/orders/", spark).identity() == "s3://lake/orders"


def test_an_inserted_table_takes_a_batch_once_while_it_holds_it(jobs, spark, config):
    jobs.run("fit", config, "output=null")
    config["output"] = {"table": "shop.hourly", "format": "json", "partition_by": ["day"]}
    config["output"] |= {"mode": "append", "mixed_models": True}
    config["input"]["derive"] = {"day": "IF(day = 'p', 'hourly', 'Zürich')"}
    added = [jobs.run("transform", config)["rows_written"] for _ in range(2)]
    jobs.run("transform", config, "output.mode=overwrite", "input.where=id < 3")
    assert [*added, jobs.run("transform", config)["rows_written"]] == [4, 0, 4]
    assert ids(spark, "shop.hourly") == [1, 1, 2, 2, 3, 3, 4, 4]


def test_a_property_is_readable_whatever_its_words(spark):
    spark.sql("CREATE TABLE shop.t (x int) USING json")
    table, value = CatalogTable(spark, "shop.t"), {"day=hourly\n'${x}'": ["secret 🔑", True, None]}
    table.set_properties({"key": encoded(value)})
    assert table.entry().decoded("key") == value


def test_a_condition_finds_just_the_rows_of_its_partitions(spark):
    texts = "array('', NULL, 'it\\'s', 'Zürich')[int(id % 4)] `a b`"
    rows = spark.range(24).selectExpr("id", texts, "date_add(DATE'2027-01-01', int(id % 3)) day")
    keys, chosen = ["a b", "DAY"], rows.where("id < 7")
    found = rows.where(condition_for(sizes_of(chosen, keys), keys, rows))
    assert sorted(row.id for row in found.collect()) == [*range(7), *range(12, 19)]


def test_the_hour_that_comes_twice_is_two_partitions(spark):
    with overridden(spark, {"spark.sql.session.timeZone": "America/New_York"}):
        hours = "TIMESTAMP'2026-11-01 00:00:00' + make_dt_interval(0, int(id)) hour"
        rows = spark.range(4).selectExpr("id", hours)
        for at in (1, 2):
            chosen = sizes_of(rows.where(f"id = {at}"), ["hour"])
            assert [x.id for x in rows.where(condition_for(chosen, ["hour"], rows)).collect()] == [
                at
            ]
