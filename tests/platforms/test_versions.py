"""The ordinary tests again, on the oldest supported Spark and through Spark Connect."""

import sys

import pytest

from tests.conftest import ROOT
from tests.processes import output_of

pytestmark = pytest.mark.platform

PYTEST = ["-m", "pytest", "-q", "--tb=short"]
# The docs show what current pandas prints. The others test libraries that such a cluster lacks, or
# use none of its libraries.
NOT_FOR_AN_OLD_CLUSTER = [
    "tests/docs",
    "tests/engines/test_polars.py",
    "tests/model/sql/test_duckdb.py",
    "tests/platforms/test_mlflow_server.py",
    "tests/random_pipelines/test_duckdb.py",
    "tests/slow/test_histories.py",
    "tests/storage/test_commit.py",
    "tests/test_mlflow.py",
    "tests/test_mlflow_requests.py",
]


def where_it_matters(*paths):
    """The tests that meet what differs on a platform; and for `make test-pairings`, all of them."""
    chosen = [f"tests/{path}" for path in paths]
    every = pytest.param(["tests"], marks=pytest.mark.pairing, id="all")
    return pytest.mark.parametrize("paths", [pytest.param(chosen, id="some"), every])


@where_it_matters(
    *("backends", "engines", "expr", "sklearn", "stats", "jobs/read/test_csv_parser.py"),
    *("jobs/read/test_parquet.py", "jobs/write/test_direct.py", "model/test_saved.py"),
    *("model/test_serving.py", "steps/test_contract.py", "test_split.py"),
)
def test_spark_3_5_with_pandas_1_5_and_pyarrow_14(cluster, paths):
    ignored = [f"--ignore={path}" for path in NOT_FOR_AN_OLD_CLUSTER]
    output_of(cluster.python, *PYTEST, *ignored, *paths, cwd=ROOT, env=cluster.variables())


@where_it_matters(
    *("engines", "jobs/test_splitting.py", "jobs/read/test_csv_parser.py"),
    *("jobs/write/test_direct.py", "jobs/write/test_tables.py", "storage/test_models.py"),
    *("steps/test_contract.py", "storage/test_s3.py", "test_split.py"),
)
def test_spark_connect(paths):
    """A real server. Its sessions have no `rdd`, `_jvm` or `sparkContext`."""
    output_of(sys.executable, *PYTEST, "--connect", *paths, cwd=ROOT)
