"""A job's Spark session: its own, or one that is running already and is left as it was."""

from __future__ import annotations

import logging
import os
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from typing import Any

from prepspark.errors import PrepError
from prepspark.jobs.config.schema import Config, load_config, parse_config
from prepspark.jobs.java import careful_launch
from prepspark.jobs.session_settings import overridden
from prepspark.model import Model, from_files
from prepspark.storage import models
from prepspark.storage.locate import locate_to_read
from prepspark.storage.sessions import active_session

_OWN_SESSION: dict[str, Any] = {
    # An executor's stack trace would bury the few lines that say what went wrong.
    "spark.log.level": "OFF",
    "spark.ui.showConsoleProgress": "false",
}
_CHARSETS = "spark.sql.legacy.javaCharsets"
# By default Spark starts a task for each folder, which takes longer than the folder's listing.
_LISTING_TASKS = "spark.sql.sources.parallelPartitionDiscovery.parallelism"
_LEAST_LISTING_TASKS = 64  # a cluster that scales may have few cores yet
_CHATTY_LOGGERS = ("SQLQueryContextLogger", "DataFrameQueryContextLogger")


@contextmanager
def session_for(config: Config, job: str) -> Iterator[Any]:
    with ExitStack() as stack:
        session, settings = active_session(), dict(config.spark)
        if session is None:
            session, settings = _started(config, job), {}
            if "DATABRICKS_RUNTIME_VERSION" not in os.environ:
                stack.callback(session.stop)
        stack.enter_context(overridden(session, settings))
        if (
            config.input.encoding or "encoding" in config.input.options
        ) and _CHARSETS not in settings:
            # Databricks serverless refuses this setting. Spark's standard encodings need none.
            with suppress(PrepError):
                stack.enter_context(overridden(session, {_CHARSETS: "true"}))
        if hasattr(session, "_jsparkSession") and session.conf.get(_LISTING_TASKS, None) is None:
            tasks = max(session.sparkContext.defaultParallelism, _LEAST_LISTING_TASKS)
            stack.enter_context(overridden(session, {_LISTING_TASKS: str(tasks)}))
        for name in _CHATTY_LOGGERS:
            stack.enter_context(_hushed(name))
        yield session


def _started(config: Config, job: str) -> Any:
    try:
        from pyspark.sql import SparkSession
    except ImportError:
        raise PrepError("A job needs pyspark. Install prepspark's `spark` extra.") from None
    builder = SparkSession.builder
    elsewhere = {"SPARK_REMOTE", "DATABRICKS_RUNTIME_VERSION", "spark.remote"}
    if elsewhere.isdisjoint([*os.environ, *config.spark]):
        builder = builder.appName(f"prepspark {job}").config(map=_OWN_SESSION)
        if config.input.table or (config.output and config.output.table):
            builder = builder.enableHiveSupport()  # else tables end with the session
    with careful_launch():
        return builder.config(map=dict(config.spark)).getOrCreate()


@contextmanager
def _hushed(name: str) -> Iterator[None]:
    """These print a failed query's whole stack trace, though the job reports the failure."""

    def refuse(record: logging.LogRecord) -> bool:
        return False

    logger = _logger(name)
    logger.addFilter(refuse)
    try:
        yield
    finally:
        logger.removeFilter(refuse)


def _logger(name: str) -> logging.Logger:
    try:
        from pyspark.logger import PySparkLogger
    except ImportError:  # before Spark 4
        return logging.getLogger(name)
    return PySparkLogger.getLogger(name)


def find_config(path: str, overrides: Sequence[str], job: str, stack: ExitStack) -> Config:
    """A local file; else one that `--files` sent, or a URI, for which a job starts its session."""
    is_submitted = "PYSPARK_GATEWAY_PORT" in os.environ and os.path.basename(path) == path
    if os.path.exists(path) or not (is_submitted or ":/" in path):
        return load_config(path, overrides)
    session = (
        active_session() if job == "check" else stack.enter_context(session_for(Config(), job))
    )
    if is_submitted and session:
        from pyspark import SparkFiles

        sent = SparkFiles.get(path)
        return load_config(sent if os.path.exists(sent) else path, overrides)
    place = locate_to_read(path, session)
    if place.kind() != "file":
        raise PrepError(f"There is no config at {path}. Check the path.")
    return parse_config(place.read() or b"", path, overrides)


def model_at(path: str, session: Any) -> Model:
    """Unlike `load`, it resolves a relative path as the job's session does."""
    return from_files(models.read(locate_to_read(path, session)), path)
