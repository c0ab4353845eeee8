"""Jobs on Delta, Iceberg, HDFS and S3, beside MLlib doing the same on the same storage.

They need the servers of tests/services/services.sh, and the settings in its `env`.
"""

import os
import shutil
from dataclasses import replace

from pyspark.sql import functions

from benchmarks import peers, tables
from benchmarks.jobs import DAYS
from benchmarks.pipelines import HEADER, versus
from benchmarks.session import start
from benchmarks.timing import race, table
from prepspark.jobs import fit, transform
from prepspark.jobs.config.schema import Config
from prepspark.jobs.config.settings import Input, Output

SIZES = (240_000, 2_400_000)
_FOLDER = tables.FOLDER / "stores"
_PROFILE = "[default]\naws_access_key_id = dummykey\naws_secret_access_key = dummysecret123\n"
_SETTINGS = {
    "spark.sql.extensions": "io.delta.sql.DeltaSparkSessionExtension",
    "spark.sql.catalog.spark_catalog": "org.apache.spark.sql.delta.catalog.DeltaCatalog",
    "spark.sql.warehouse.dir": (_FOLDER / "delta").as_uri(),
    "spark.sql.catalog.disk": "org.apache.iceberg.spark.SparkCatalog",
    "spark.sql.catalog.disk.type": "hadoop",
    "spark.sql.catalog.disk.warehouse": (_FOLDER / "iceberg").as_uri(),
    # The default since Hadoop 3.4. Deleting the markers makes SeaweedFS wait on its own locks.
    "spark.hadoop.fs.s3a.directory.marker.retention": "keep",
    # As with a role, only Hadoop's connector has the credentials.
    "spark.hadoop.fs.s3a.aws.credentials.provider": (
        "com.amazonaws.auth.profile.ProfileCredentialsProvider"
    ),
}
# The format of each, and the start of its tables' names or its folders' paths.
STORES = {
    "Delta": ("delta", "default."),
    "Iceberg": ("iceberg", "disk.bench."),
    "HDFS": ("parquet", "hdfs://127.0.0.1:19000/bench/"),
    "S3": ("parquet", "s3a://lake/bench/"),
}


class _Store:
    def __init__(self, spark, name, rows):
        self.spark, self.rows, (self.format, self._prefix) = spark, rows, STORES[name]
        self.is_table = self.format != "parquet"
        self.write(spark.read.parquet(tables.by_day(tables.events, rows)), "events")
        self.pipeline = peers.prepspark_pipeline(*tables.EVENTS_COLUMNS)
        source = Input(**self.place("events"), where=DAYS)
        roles = {"ids": ["id"], "keep": ["day"], "model": str(_FOLDER / "model")}
        self.config = Config(source, steps=self.pipeline.steps, **roles)

    def place(self, name):
        return {"table" if self.is_table else "path": f"{self._prefix}{name}_{self.rows}"}

    def frame(self):
        [name], reader = self.place("events").values(), self.spark.read
        return (reader.table(name) if self.is_table else reader.parquet(name)).where(DAYS)

    def write(self, frame, name):
        [place] = self.place(name).values()
        writer = frame.write.format(self.format).partitionBy("day").mode("overwrite")
        (writer.saveAsTable if self.is_table else writer.save)(place)

    def transform(self):
        settings = {"format": self.format, "vector": "features", "partition_by": ["day"]}
        output = Output(**self.place("ours"), **settings)
        assert transform.run(self.spark, replace(self.config, output=output)).rows_read == self.rows

    def fit_mllib(self, frame):
        self.mllib = peers.fit_mllib(frame, *tables.EVENTS_COLUMNS)

    def fit_mllib_cached(self):
        self.fit_mllib(frame := self.frame().cache())
        frame.unpersist(blocking=True)

    def write_mllib(self):
        from pyspark.ml.functions import vector_to_array

        # Iceberg has no type for a vector, so both sides give it an array.
        vector = vector_to_array("features") if self.format == "iceberg" else "features"
        prepared = self.mllib.transform(self.frame()).select("id", "day", vector)
        self.write(prepared.toDF("id", "day", "features"), "theirs")

    def with_formula(self):
        return self.frame().withColumn("n1", functions.log1p("n1"))


def _compare(spark, name, rows):
    store = _Store(spark, name, rows)
    contenders = {
        "fit": lambda: fit.run(spark, store.config),
        "MLlib": lambda: store.fit_mllib(store.frame()),
        "MLlib cached": store.fit_mllib_cached,
        "transform": store.transform,
        "MLlib write": store.write_mllib,
    }
    if name == "Delta":
        pipeline = store.config.pipeline
        contenders["formula"] = lambda: pipeline.fit(store.with_formula())
        contenders["MLlib formula"] = lambda: peers.fit_mllib(
            store.with_formula(), *tables.EVENTS_COLUMNS
        )
    # The small table has warmed MLlib for the large one.
    times = race(contenders, warm=[x for x in contenders if "MLlib" in x and rows > SIZES[0]])
    theirs = min(times["MLlib"], times["MLlib cached"], key=lambda timing: timing.median)
    yield versus(f"{name}, {rows:,} rows: fit job", times["fit"], theirs)
    if name == "Delta":
        yield versus("`fit` after a `log1p`", times["formula"], times["MLlib formula"])
    yield versus("Transform job, to a vector", times["transform"], times["MLlib write"])


def run(names=tuple(STORES)):
    shutil.rmtree(_FOLDER, ignore_errors=True)
    _FOLDER.mkdir(parents=True)
    (profile := _FOLDER / "credentials").write_text(_PROFILE)
    os.environ["AWS_CREDENTIAL_PROFILES_FILE"] = str(profile)
    spark = start(settings=_SETTINGS)
    _report(spark, names, "where clusters keep their data")


def through_connect():
    """Both sides are clients of a Connect server. This needs the services' Spark 4."""
    spark = start(connect=True)
    try:
        _report(spark, ["S3"], "through Spark Connect")
    finally:
        spark.stop()  # or the server would outlive this process


def _report(spark, names, title):
    rows = (row for name in names for size in SIZES for row in _compare(spark, name, size))
    table(f"events, {title}: Spark {spark.version}", HEADER, rows)
