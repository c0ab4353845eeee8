"""A Spark 3.5 client on a Spark 4 Connect server."""

import socket
import subprocess
import sys

import pytest

from tests.conftest import ROOT
from tests.processes import kill_tree, output_of

pytestmark = pytest.mark.platform

SERVER = """
import sys
from pyspark.sql import SparkSession
SparkSession.builder.master("local[2]").config(map={
    "spark.plugins": "org.apache.spark.sql.connect.SparkConnectPlugin",
    "spark.connect.grpc.binding.address": "127.0.0.1",
    "spark.connect.grpc.binding.port": sys.argv[1],
    "spark.ui.enabled": "false",
}).getOrCreate()
print("ready", flush=True)
input()
"""
CLIENT = """
import sys, pyarrow as pa, pyspark, prepspark as prep
from pyspark.sql import SparkSession
spark = SparkSession.builder.remote(f"sc://127.0.0.1:{sys.argv[1]}").getOrCreate()
model = prep.LabelEncoder("id").fit(pa.table({"id": range(20_001)}))
codes = [row.id for row in model.transform(spark.range(19_999, 20_001)).collect()]
print(pyspark.__version__[0], spark.version[0], *sorted(codes))
"""


def test_a_lookup_by_join_uses_only_what_the_client_has(cluster, tmp_path):
    cluster.install("grpcio", "grpcio-status", "googleapis-common-protos")
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = str(free.getsockname()[1])
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen([sys.executable, "-c", SERVER, port], cwd=tmp_path, **pipes) as server:
        try:
            assert "ready\n" in server.stdout
            told = output_of(cluster.python, "-c", CLIENT, port, cwd=ROOT, env=cluster.variables())
        finally:
            kill_tree(server.pid)
    assert told.split() == ["3", "4", "19999", "20000"]
