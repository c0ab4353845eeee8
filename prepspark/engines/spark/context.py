"""Runs Spark jobs under a label, and finds the SparkContext where the platform allows its use."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from prepspark.errors import unwrap

_DESCRIPTION = "spark.job.description"


def usable_context(session: Any) -> Any | None:
    """The session's SparkContext. Spark Connect has none, and some platforms forbid its use."""
    try:
        context = session.sparkContext
        context.getLocalProperty(_DESCRIPTION)
    except Exception:
        return None
    return context


@contextmanager
def running(session: Any, label: str) -> Iterator[None]:
    """Labels the block's jobs in Spark's UI, and re-raises a task's PrepError on the driver."""
    if context := usable_context(session):
        earlier = context.getLocalProperty(_DESCRIPTION)
        context.setJobDescription(f"prepspark {label}")
    try:
        yield
    except Exception as error:
        if (ours := unwrap(error)) is None:
            raise
        raise ours from None
    finally:
        if context:
            context.setJobDescription(earlier)
