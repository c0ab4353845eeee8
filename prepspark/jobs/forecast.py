"""Predicts which columns a fit will remove, so that an output table can refuse the job early."""

from __future__ import annotations

from collections.abc import Mapping

import pyarrow as pa

from prepspark.columns.table import FEATURE, Table
from prepspark.errors import PrepError
from prepspark.fitting.planner import foreseen
from prepspark.jobs.config.schema import Config
from prepspark.steps import OneHotEncoder


def vanishing_columns(config: Config, schema: Mapping[str, pa.DataType]) -> list[str]:
    """The input's columns that the output will not have, whatever the steps learn."""
    steps, encoded = config.pipeline, set[str]()
    try:
        table = Table.for_fitting(schema, steps.target, steps.ids, steps.keep)
        for step in steps.steps:
            fields = step.select(table)
            if isinstance(step, OneHotEncoder):  # `foreseen` still shows its input columns
                encoded.update(field.name for field in fields)
            table = foreseen(step, fields, table)
    except PrepError:  # if the error is real, and not due to a guess, the fit will raise it
        return []
    is_vector = config.output is not None and bool(config.output.vector)
    kept = {x.name for x in table.plain.values() if not (is_vector and x.role == FEATURE)}
    return [name for name in schema if name not in kept - encoded]
