"""Starts a job's Spark session, or borrows a running one and restores its settings afterwards."""

from __future__ import annotations

import logging
import os
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from typing import Any

from prepspark.engines.spark.context import usable_context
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
# By default Spark lists each input folder in its own task, which costs more than the listing.
_LISTING_TASKS = "spark.sql.sources.parallelPartitionDiscovery.parallelism"
_LEAST_LISTING_TASKS = 64  # an autoscaling cluster may have only a few cores at the start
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
        if (context := usable_context(session)) and session.conf.get(_LISTING_TASKS, None) is None:
            tasks = max(context.defaultParallelism, _LEAST_LISTING_TASKS)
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
            builder = builder.enableHiveSupport()  # so that tables outlive the session
    with careful_launch():
        return builder.config(map=dict(config.spark)).getOrCreate()


@contextmanager
def _hushed(name: str) -> Iterator[None]:
    """Silences a pyspark logger that prints a stack trace for errors that the job reports."""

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
    """Loads a config from a local file, from `spark-submit --files`, or from a URI.

    The last two need Spark, so every job but `check` starts a session and leaves it on `stack`.
    """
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
    """Loads a model. Unlike `load`, this resolves a relative path as the job's session does."""
    return from_files(models.read(locate_to_read(path, session)), path)
