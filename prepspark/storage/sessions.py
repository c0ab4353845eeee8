"""Finds the Spark session and reads its settings, without importing pyspark."""

from __future__ import annotations

import re
import sys
from contextlib import suppress
from typing import Any


def active_session() -> Any:
    """The running Spark session, or None. This never starts Java."""
    if "pyspark.sql" in sys.modules:
        with suppress(Exception):
            return sys.modules["pyspark.sql"].SparkSession.active()
    return None


def is_connect(thing: Any) -> bool:
    """Whether a session or a DataFrame belongs to Spark Connect."""
    return ".connect." in type(thing).__module__


def session_setting(session: Any, key: str) -> str | None:
    """None if the setting is unset, or if the session hides it, as Databricks serverless does."""
    with suppress(Exception):
        return session.conf.get(key)
    return None


def hadoop_settings(session: Any, pattern: str) -> dict[str, str]:
    """The Hadoop settings whose names match. Spark Connect shows only those set through Spark."""
    if not hasattr(session, "_jsparkSession"):
        given = ((x.removeprefix("spark.hadoop."), y) for x, y in session.sql("SET").collect())
        return {name: value for name, value in given if re.search(pattern, name)}
    return dict(session._jsparkSession.sessionState().newHadoopConf().getValByRegex(pattern))
