"""A large file on a remote store does not fill a worker's memory."""

import re
from pathlib import Path

import numpy as np
import psutil
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from pyarrow import fs

import prepspark as prep
from tests.services import driver as remote
from tests.services.conftest import S3

pytestmark = pytest.mark.service

GIGABYTE = 2**30


def _largest_worker():
    """The most memory that any of this driver's Python workers has held."""
    workers = [x for x in psutil.Process().children(recursive=True) if x.name() != "java"]
    statuses = (Path(f"/proc/{worker.pid}/status").read_text() for worker in workers)
    return max(int(peak) for x in statuses for peak in re.findall(r"VmHWM:\s*(\d+)", x)) * 1024


def test_a_gigabyte_in_one_row_group_on_s3(job):
    values = np.random.default_rng(0).normal(size=GIGABYTE // 8 // 16)
    table, path = pa.table({f"n{at}": values for at in range(16)}), f"lake/{job.name}/in/0.parquet"
    store = fs.S3FileSystem(region="us-east-1", endpoint_override="http://127.0.0.1:18333")
    plain = {"compression": "none", "use_dictionary": False}
    pq.write_table(table, path, filesystem=store, row_group_size=len(values), **plain)
    assert store.get_file_info(path).size > GIGABYTE

    job.config = {
        "input": {"path": f"{S3}/{job.name}/in"},
        "steps": ["standard_scaler"],
        "model": f"file:{job.folder}/model",
    }
    ended = job.driver.call(remote.command, job.argv("fit"))
    store.delete_file(path)
    assert "Read the Parquet files directly" in ended.err
    assert job.driver.call(_largest_worker) < GIGABYTE
    scaled = prep.load(job.folder / "model").transform_row(dict.fromkeys(table.column_names, 1.0))
    assert scaled["n15"] == pytest.approx((1 - values.mean()) / values.std(), rel=1e-9)
