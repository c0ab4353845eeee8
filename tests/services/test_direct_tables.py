"""Tasks read a Delta or Iceberg table's files only where they give the rows that Spark gives."""

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from pyspark.sql import SparkSession

from prepspark.engines import steady_frame_of
from prepspark.engines.spark.stores import NeedsSpark
from prepspark.expr.nodes import Column
from prepspark.stats.row_hashes import RowHashes
from prepspark.stats.scan import Request, Scan
from tests.services import driver as remote
from tests.services.conftest import HDFS, at, on

pytestmark = pytest.mark.service

ROWS = (
    "SELECT id, int(id % 7) n, IF(id % 5 = 0, NULL, id / 3) x, concat('a b%', id % 3) s, "
    "timestamp_micros(id * 86400123456) t, date_add('2027-01-01', int(id % 2)) day "
    "FROM range({}, {}, 1, 1)"
)
DIRECTLY = "directly"


def _way_of(query):
    """How the rows are read, once they are shown to be those that Spark's own reader gives."""
    rows = SparkSession.active().sql(query)
    ours, theirs = steady_frame_of(rows), steady_frame_of(rows.coalesce(9))
    scan = Scan([Request(RowHashes(tuple(Column(*each) for each in ours.schema.items())))])
    try:
        found = scan.combine(ours._passes.gather_directly(scan, "test"))
    except NeedsSpark as reason:
        return str(reason)
    assert found and found == scan.combine(theirs.gather(scan, "test"))
    return DIRECTLY


class Table:
    def __init__(self, job, name, definition):
        self.job, self.name = job, name
        job.sql(f"CREATE TABLE {name} {definition} AS {ROWS.format(0, 40)}")

    def sql(self, *statements):
        return self.job.sql(*(each.replace("$", self.name) for each in statements))

    def way(self, query="SELECT * FROM $"):
        return self.job.driver.call(_way_of, query.replace("$", self.name))


@on("3.5 delta", "4.1 delta")
def test_delta_with_deleted_rows_other_columns_and_earlier_versions(job, tmp_path):
    place = tmp_path.as_uri() if job.driver.kind == "3.5 delta" else f"{HDFS}/{job.name}"
    vectors = "TBLPROPERTIES (delta.enableDeletionVectors = true)"
    table = Table(job, job.name, f"USING delta PARTITIONED BY (s) LOCATION '{place}/t' {vectors}")
    assert table.way() == DIRECTLY
    assert table.way("SELECT *, log1p(x) y FROM $ WHERE s > 'a b%0' AND n < 5") == DIRECTLY

    table.sql("DELETE FROM $ WHERE id = 3")
    assert "deleted rows" in table.way()
    assert table.way("SELECT * FROM $ WHERE s > 'a b%0'") == DIRECTLY
    assert table.way("SELECT * FROM $ VERSION AS OF 0") == DIRECTLY
    table.sql("REORG TABLE $ APPLY (PURGE)", "ALTER TABLE $ ADD COLUMN added int")
    assert table.way("SELECT id, n, x, s, t FROM $") == DIRECTLY
    assert "'added' is not a column of one type" in table.way()

    table.sql(
        "ALTER TABLE $ SET TBLPROPERTIES (delta.enableTypeWidening = true)",
        "ALTER TABLE $ ALTER COLUMN n TYPE bigint"
        if job.driver.kind == "4.1 delta"
        else "ALTER TABLE $ SET TBLPROPERTIES (delta.columnMapping.mode = 'name')",
    )
    assert table.way("SELECT id, n, x FROM $") != DIRECTLY  # Delta 3.3 cannot widen an int
    table.sql(
        "ALTER TABLE $ SET TBLPROPERTIES (delta.columnMapping.mode = 'name')",
        "ALTER TABLE $ RENAME COLUMN x TO renamed",
    )
    assert "column mapping" in table.way("SELECT id, renamed FROM $")


@on("3.5", "4.1 delta")
def test_iceberg_with_deleted_rows_other_columns_partitions_and_earlier_versions(job):
    name = job.place("iceberg on hdfs")["table"]
    deletes = "TBLPROPERTIES (write.delete.mode = 'merge-on-read')"
    table = Table(job, name, f"USING iceberg PARTITIONED BY (day) {deletes}")
    [(first,)] = table.sql("SELECT snapshot_id FROM $.snapshots")
    table.sql(
        "ALTER TABLE $ REPLACE PARTITION FIELD day WITH bucket(2, s)",
        f"INSERT INTO $ {ROWS.format(40, 60)}",
    )
    assert table.way() == DIRECTLY
    assert table.way("SELECT * FROM $ WHERE day = '2027-01-02' AND n < 5") == DIRECTLY
    assert "do not come straight" in table.way("SELECT record_count FROM $.files")
    assert "'_pos' is not a column" in table.way("SELECT id, n, _pos FROM $")

    table.sql("DELETE FROM $ WHERE id = 3")
    assert "deleted rows" in table.way()
    assert table.way("SELECT * FROM $ WHERE id >= 40") == DIRECTLY
    assert table.way(f"SELECT * FROM $ VERSION AS OF {first}") == DIRECTLY

    table.sql(
        "ALTER TABLE $ RENAME COLUMN x TO renamed",
        "ALTER TABLE $ ADD COLUMN x double",
        "ALTER TABLE $ ALTER COLUMN n TYPE bigint",
    )
    later = "SELECT id, s, {} FROM $ WHERE id >= 40".format
    assert table.way(later("t")) == DIRECTLY
    assert "'x' has another field id" in table.way(later("x"))
    assert "'renamed' is not a column" in table.way(later("renamed"))
    assert "'n' is not a column of one type" in table.way(later("n"))

    setting = "spark.sql.catalog.hadoop.hadoop.fs.s3a.access.key"
    job.sql(f"SET {setting}=another")
    way = table.way(later("t"))
    job.sql(f"RESET {setting}")
    assert way == f"only Iceberg follows {setting}"


@at(("3.5 delta", "delta at a path"), ("4.1 delta", "iceberg in postgres on s3"))
def test_a_job_reads_a_table_and_writes_hdfs_directly(job, platform):
    job.config["output"] = source = job.place(platform, "raw")
    job.run("fit", "steps=[{derive: {y: x + 1}}]")
    job.config |= {"input": source, "output": job.place("hdfs")}
    ended = job.driver.call(remote.command, job.argv("fit", "output.partition_by=[day]"))
    assert "Read the Parquet files directly" in ended.err
    assert "Wrote the Parquet files directly" in ended.err
    assert job.ids() == list(range(90))


@on("4.1 delta", also=["3.5 delta"])
def test_tasks_read_for_a_tables_writer_unless_one_of_them_finds_that_it_cannot(job):
    def written(*settings):
        ended = job.driver.call(remote.command, job.argv("fit", *settings))
        assert ended.status == 0, ended.err
        rows = job.driver.call(remote.read, job.config["output"]).sort_values("id")
        return ended.err, [(x.id, x.day, list(x.v)) for x in rows.itertuples()]

    job.config["output"] = job.place("delta table") | {"vector": "v", "partition_by": ["day"]}
    log, ours = written()
    assert "Read the input directly" in log
    assert ours == written("input.options.ignoreMissingFiles=false")[1]

    late = pa.table({"id": [90], "x": [1.0], "s": ["a"]})  # it lacks the day
    pq.write_table(late, job.folder / "in" / "late.parquet")
    log, rows = written()
    assert "Reading through Spark: 'day' is not a column of one type" in log
    assert rows[:90] == ours
    assert [row[0] for row in rows[90:]] == [90]
