"""A task runs the driver's code, and reads its input while a write is stuck."""

import itertools
import os
import shutil
import socket
import subprocess
import sys
import threading

import pyarrow as pa
import pytest
from pyspark import cloudpickle

from prepspark.engines.spark import tasks as spark_tasks
from prepspark.engines.spark.duplex import without_deadlock
from prepspark.engines.spark.shipping import shipped
from prepspark.stats.scan import Scan
from tests.conftest import ROOT

BATCH = pa.RecordBatch.from_pydict({"x": range(200_000)})
LARGE = pa.repeat(0, 2**20)

WORKER = """
import pickle, sys
{before}
assert list(pickle.loads(sys.stdin.buffer.read())(iter([]))) == []
print(sys.modules["prepspark.engines.spark.tasks"].__file__)
"""


@pytest.mark.parametrize("before", ["", "import prepspark.engines.spark.tasks"])
@pytest.mark.parametrize("edit", ["", "\nreduce = None\n"], ids=["the same", "another"])
def test_an_installed_prepspark_is_used_only_if_it_is_the_drivers(tmp_path, before, edit):
    shutil.copytree(ROOT / "prepspark", tmp_path / "prepspark")
    with open(tmp_path / "prepspark" / "engines" / "spark" / "tasks.py", "a") as file:
        file.write(edit)
    used = subprocess.check_output(
        [sys.executable, "-c", WORKER.format(before=before)],
        input=cloudpickle.dumps(shipped(spark_tasks.reduce, Scan([]))),
        cwd=tmp_path,
        env=os.environ | {"SPARK_LOCAL_DIRS": str(tmp_path)},
    )
    assert (b".zip" in used) == bool(edit)


def echo(batches):
    yield from batches


def test_a_peer_that_reads_only_once_it_is_read_from_causes_no_deadlock():
    """As TCP does after a dropped segment. Each batch is more than the sockets can hold."""
    worker, peer = socket.socketpair()
    returned = []

    def write_then_read():
        with peer.makefile("wb") as sink, pa.ipc.new_stream(sink, BATCH.schema) as writer:
            for at in range(3):
                writer.write_batch(BATCH[at:])
        returned.extend(pa.ipc.open_stream(peer.makefile("rb")))

    with worker, peer:
        worker.settimeout(30)
        thread = threading.Thread(target=write_then_read, daemon=True)
        thread.start()
        batches = iter(pa.ipc.open_stream(worker.makefile("rb")))
        with worker.makefile("wb") as sink, pa.ipc.new_stream(sink, BATCH.schema) as writer:
            for batch in shipped(echo)(batches):
                writer.write_batch(batch)
        thread.join()
    assert returned == [BATCH[at:] for at in range(3)]


def test_a_slow_write_does_not_pile_up_the_input():
    read, waited = itertools.count(), threading.Event()
    results = without_deadlock(echo, (pa.RecordBatch.from_pydict({"x": LARGE}) for _ in read))
    next(results)
    waited.wait(0.5)
    results.close()
    assert next(read) < 15


def test_an_error_in_reading_ahead_reaches_the_task():
    was_read = threading.Event()

    def failing():
        yield BATCH
        was_read.set()
        raise OSError("cut off")

    results = without_deadlock(echo, failing())
    next(results)
    assert was_read.wait(30)
    with pytest.raises(OSError, match="cut off"):
        next(results)
