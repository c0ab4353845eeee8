"""Jobs on the services that services.sh starts."""

import json
import os
import secrets
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from tests.services import driver as remote

S3, HDFS = "s3a://lake", "hdfs://127.0.0.1:19000"
POSTGRES = {
    "url": "jdbc:postgresql://127.0.0.1:15439/postgres",
    "user": "postgres",
    "driver": "org.postgresql.Driver",
}
CLUSTER = {"spark.master": "spark://127.0.0.1:17077", "spark.executor.memory": "1g"}
DAYS = ["2027-01-01", "2027-01-02", "2027-01-03"]


@pytest.fixture(scope="session")
def services():
    assert "PREPSPARK_SERVICES" in os.environ, "Run these tests with `make test-services`."
    return Path(os.environ["PREPSPARK_SERVICES"])


@pytest.fixture(scope="session")
def driver(services, tmp_path_factory):
    driver = remote.Driver(tmp_path_factory.mktemp("driver"))
    yield driver
    driver.kill()


class Job:
    """A config with 90 rows over three days, in a file for each. Its places have a new name."""

    def __init__(self, driver, folder):
        self.driver, self.folder, self.name = driver, folder, f"t{secrets.token_hex(4)}"
        (folder / "in").mkdir()
        for at, day in enumerate(DAYS):
            rows = range(30 * at, 30 * at + 30)
            table = {"id": rows, "x": [float(n) for n in rows], "s": list("abc") * 10}
            pq.write_table(pa.table(table | {"day": [day] * 30}), folder / "in" / f"{at}.parquet")
        self.config = {
            "input": {"path": f"file:{folder}/in"},
            "ids": ["id"],
            "keep": ["day"],
            "steps": ["min_max_scaler", "one_hot_encoder"],
            "model": f"{S3}/{self.name}/model",
        }

    def argv(self, command, *settings):
        (self.folder / "job.yaml").write_text(json.dumps(self.config))
        return [command, str(self.folder / "job.yaml"), *(f"--set={each}" for each in settings)]

    def run(self, command, *settings):
        ended = self.driver.call(remote.command, self.argv(command, *settings))
        assert ended.status == 0, ended.err
        return json.loads(ended.out)

    def fail(self, command, *settings):
        """The error, which must be short."""
        self.ended = self.driver.call(remote.command, self.argv(command, *settings))
        assert self.ended.status == 2, self.ended.err
        told = self.ended.err[self.ended.err.index("Error") :]
        assert len(told.splitlines()) <= 3, told
        return told

    def ids(self, part=""):
        return sorted(self.driver.call(remote.read, self.config["output"], part)["id"])

    def sql(self, *statements):
        return self.driver.call(remote.sql, *statements)


@pytest.fixture
def job(driver, tmp_path):
    driver.use({})
    return Job(driver, tmp_path)
