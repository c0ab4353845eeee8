"""Finds out whether Spark reads the clock or draws random numbers to compute a DataFrame."""

from __future__ import annotations

import re
from typing import Any

from py4j.protocol import Py4JError

from prepspark.storage.sessions import is_connect

_CLOCK = re.compile(r"\b(current_timestamp|now|localtimestamp)\(")
_CHANCE = re.compile(r"\b(randn?|random|randstr|shuffle|uniform|uuid)\(")


def is_redrawn(frame: Any) -> bool:
    """Whether the frame may give different values each time it is read.

    Randomness is looked for in the optimized plan, which omits unused columns. The clock is looked
    for in the analyzed plan, because the optimizer replaces it with a constant.
    """
    try:
        if is_connect(frame):
            text = frame._explain_string(extended=True)
            analysed, _, optimised = text.partition("== Optimized Logical Plan ==")
            return bool(_CLOCK.search(analysed) or _CHANCE.search(optimised))
        query = frame._jdf.queryExecution()
        patterns = frame.sparkSession._jvm.org.apache.spark.sql.catalyst.trees.TreePattern
        plan = query.analyzed()
        is_random = not (plan.deterministic() or query.optimizedPlan().deterministic())
        return is_random or plan.containsPattern(patterns.CURRENT_LIKE())
    except (AttributeError, Py4JError):  # a vendor's Spark may hide its plan
        return False
