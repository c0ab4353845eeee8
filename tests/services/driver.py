"""A Spark driver in a process of its own, so that a test can kill it and start another."""

import contextlib
import io
import multiprocessing
import os
import pkgutil
import signal
import time
from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple

from pyspark.sql import SparkSession

from prepspark import cli
from tests.conftest import QUIET_AND_QUICK


class Ended(NamedTuple):
    status: int
    out: str
    err: str
    seconds: float


class Driver:
    """Calls functions of this module there. It starts again after a kill, or with new settings."""

    def __init__(self, folder):
        self._folder, self._process, self._settings = folder, None, {}

    def use(self, settings):
        if settings != self._settings:
            self.kill()
        self._settings = settings

    def send(self, function, *arguments):
        if self._process is None:
            context = multiprocessing.get_context("spawn")
            self._pipe, theirs = context.Pipe()
            self._process = context.Process(
                target=_serve, args=(theirs, self._folder, self._settings)
            )
            self._process.start()
            theirs.close()
        self._pipe.send((function, arguments))

    def call(self, function, *arguments):
        self.send(function, *arguments)
        assert self._pipe.poll(120), "the driver gave no answer"
        result, failure = self._pipe.recv()
        assert failure is None, failure
        return result

    def kill(self):
        if self._process is not None:
            with contextlib.suppress(ProcessLookupError):
                os.killpg(self._process.pid, signal.SIGKILL)
            self._process.join()
            self._process = None

    def kill_at(self, method, argv):
        """Run a command, and kill -9 Python and Java when it first calls that method."""
        self.send(_command_that_dies, method, argv)
        self._process.join(300)
        assert self._process.exitcode == -signal.SIGKILL
        self.kill()


def _serve(pipe, folder, settings):
    os.setsid()
    os.chdir(folder)  # where Hive keeps its Derby database
    os.environ["HADOOP_USER_NAME"] = settings.get("user", "root")
    SparkSession.builder.config(map=QUIET_AND_QUICK | settings).enableHiveSupport().getOrCreate()
    while True:
        function, arguments = pipe.recv()
        try:
            pipe.send((function(*arguments), None))
        except (Exception, SystemExit) as error:
            pipe.send((None, repr(error)[:3_000] + str(error)[:3_000]))


def command(argv):
    out, err, status, started = io.StringIO(), io.StringIO(), 0, time.monotonic()
    with contextlib.redirect_stdout(out), contextlib.redirect_stderr(err):
        try:
            cli.main(argv)
        except SystemExit as stop:
            status = stop.code
    return Ended(status, out.getvalue(), err.getvalue(), time.monotonic() - started)


def _command_that_dies(method, argv):
    owner, _, name = method.rpartition(".")
    setattr(pkgutil.resolve_name(owner), name, lambda *_: os.killpg(0, signal.SIGKILL))
    print(command(argv).err, flush=True)
    os._exit(1)


def commands_at_once(*argvs):
    """Each job in a thread of its own. They share nothing but the session and the storage."""
    with ThreadPoolExecutor(len(argvs)) as pool:
        list(pool.map(cli.main, argvs))


def sql(*statements):
    rows = [SparkSession.active().sql(statement).collect() for statement in statements]
    return [tuple(row) for row in rows[-1]]


def read(output, part=""):
    """The rows of an output, as any other reader gets them."""
    spark = SparkSession.active()
    if table := output.get("table"):
        name = f"{table}_{part}" if part else table
        spark.catalog.refreshTable(name)
        return spark.table(name).toPandas()
    path = output.get("path") and f"{output['path']}/{part}".rstrip("/")
    if output.get("format") == "iceberg":
        folder, _, name = path.rpartition("/")
        catalog = f"reader{abs(hash(folder))}"
        spark.conf.set(f"spark.sql.catalog.{catalog}", "org.apache.iceberg.spark.SparkCatalog")
        for key, value in {"type": "hadoop", "warehouse": folder, "cache-enabled": "false"}.items():
            spark.conf.set(f"spark.sql.catalog.{catalog}.{key}", value)
        return spark.table(f"{catalog}.{name}").toPandas()
    return spark.read.load(path, output.get("format"), **output.get("options", {})).toPandas()


def hadoop(path, method, *arguments):
    """Call a method of Hadoop's FileSystem on a path."""
    spark = SparkSession.active()
    place = spark._jvm.org.apache.hadoop.fs.Path(path)
    system = place.getFileSystem(spark._jsc.hadoopConfiguration())
    if method == "setPermission":
        arguments = [spark._jvm.org.apache.hadoop.fs.permission.FsPermission(*arguments)]
    return str(getattr(system, method)(place, *arguments))
