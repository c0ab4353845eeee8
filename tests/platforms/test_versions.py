"""The ordinary tests again, on the oldest supported Spark and through Spark Connect."""

import sys

import pytest

from tests.conftest import ROOT
from tests.processes import output_of

pytestmark = pytest.mark.platform

NEEDS_NO_SPARK = ["--ignore", "tests/storage/test_commit.py"]


def test_spark_3_5_with_pandas_1_5_and_pyarrow_14(cluster):
    # The docs show what current pandas prints.
    skipped = [
        "--ignore",
        "tests/docs",
        "--ignore",
        "tests/engines/test_polars.py",
        *NEEDS_NO_SPARK,
    ]
    output_of(
        cluster.python,
        "-m",
        "pytest",
        "-q",
        "--tb=short",
        *skipped,
        cwd=ROOT,
        env=cluster.variables(),
    )


def test_spark_connect():
    """A real server. Its sessions have no `rdd`, `_jvm` or `sparkContext`."""
    output_of(
        sys.executable, "-m", "pytest", "-q", "--tb=short", "--connect", *NEEDS_NO_SPARK, cwd=ROOT
    )
