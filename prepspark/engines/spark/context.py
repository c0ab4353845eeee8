"""The SparkContext behind a session. Spark Connect has none, and some platforms forbid its use."""

from __future__ import annotations

from typing import Any


def usable_context(session: Any) -> Any | None:
    try:
        context = session.sparkContext
        context.getLocalProperty("spark.job.description")
    except Exception:
        return None
    return context
