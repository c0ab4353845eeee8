"""One real Spark session for the whole run: classic, or Connect with `--connect`."""

import os
import sys
from pathlib import Path

import pandas as pd
import pytest
import yaml
from hypothesis import HealthCheck, settings

from tests.tables import Engine

pytest_plugins = ["tests.job_fixtures"]

ROOT = Path(__file__).parent.parent
DATA = ROOT / "examples" / "data"
QUIET_AND_QUICK = {
    "spark.log.level": "OFF",
    "spark.ui.enabled": "false",
    "spark.ui.showConsoleProgress": "false",
    # On small tables, Java's optimising compiler takes more time than it saves.
    "spark.driver.extraJavaOptions": "-XX:TieredStopAtLevel=1 -XX:ReservedCodeCacheSize=400m",
}

os.environ.setdefault("SPARK_LOCAL_IP", "127.0.0.1")
os.environ["PYSPARK_PYTHON"] = sys.executable
settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    database=None,
    suppress_health_check=[HealthCheck.too_slow],
)
settings.load_profile("seeded")


def pytest_addoption(parser):
    parser.addoption("--connect", action="store_true", help="use a Spark Connect server")


def pytest_collection_modifyitems(config, items):
    """Connect can change only the tests that use Spark, so the others are not run again for it."""
    if config.getoption("--connect"):
        config.hook.pytest_deselected(items=[item for item in items if not uses_spark(item)])
        items[:] = filter(uses_spark, items)


def uses_spark(item):
    engine = item.callspec.params.get("engine") if hasattr(item, "callspec") else None
    return "spark" in item.fixturenames or engine == "spark" or item.name.startswith("test_a_page")


@pytest.fixture(scope="session")
def mount(tmp_path_factory):
    """The folder that Spark also reaches as viewfs://test/data."""
    return tmp_path_factory.mktemp("mount")


@pytest.fixture(scope="session")
def spark(request, tmp_path_factory, mount):
    from pyspark.sql import SparkSession

    builder = SparkSession.builder
    connect = request.config.getoption("--connect")
    builder = builder.remote("local[2]") if connect else builder.master("local[2]")
    configuration = {
        "spark.connect.grpc.binding.address": "127.0.0.1",
        "spark.driver.memory": "2g",
        "spark.hadoop.fs.viewfs.mounttable.test.link./data": mount.as_uri(),
        "spark.sql.session.timeZone": "UTC",
        "spark.sql.shuffle.partitions": "4",
        "spark.sql.warehouse.dir": str(tmp_path_factory.mktemp("warehouse")),
    }
    session = builder.config(map=QUIET_AND_QUICK | configuration).getOrCreate()
    yield session
    session.stop()


@pytest.fixture(params=["pandas", "arrow", "spark"])
def engine(request):
    """Turns a dict of lists, or a table, into the engine's kind of table."""
    spark = request.getfixturevalue("spark") if request.param == "spark" else None
    return Engine(request.param, spark)


@pytest.fixture(scope="session")
def adult():
    names = yaml.safe_load((ROOT / "conf" / "adult.yaml").read_text())["input"]["columns"]
    return pd.read_csv(DATA / "adult.data.gz", names=names, skipinitialspace=True)
