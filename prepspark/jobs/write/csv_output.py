"""Options for CSV that keep values exact, and a guard against spreadsheet formula injection."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import replace

from pyspark.sql import DataFrame, functions

from prepspark.errors import PrepError, listed
from prepspark.expr import literals
from prepspark.jobs.config.settings import Output
from prepspark.jobs.write.batch import Batch

OPTIONS = {
    "header": "true",
    "escape": '"',
    "ignoreLeadingWhiteSpace": "false",
    "ignoreTrailingWhiteSpace": "false",
    # Spark's own patterns stop at milliseconds.
    "timestampFormat": "yyyy-MM-dd'T'HH:mm:ss.SSSSSSXXX",
    "timestampNTZFormat": "yyyy-MM-dd'T'HH:mm:ss.SSSSSS",
}
# A formula starts with =, +, - or @. A signed number is not one, and nor are these signs alone.
_FORMULA = r"(?s)^\s*(?![+-][\d.,]+([eE][+-]?\d+)?%?\s*$)[=+\-@](?![=+\-@\s]*$)"
_REMEDY = (
    "which a spreadsheet would run as a formula. Set output.formulas to escape, which puts ' "
    "before it, or to keep."
)


def guarded(batch: Batch, settings: Output) -> Batch:
    """The batch with its formulas refused, escaped or kept, as `output.formulas` says."""
    if settings.formulas == "keep":
        return batch
    frames = {
        part: _guarded(frame, settings.formulas, batch.partition_by)
        for part, frame in batch.frames.items()
    }
    return replace(batch, frames=frames)


def _guarded(frame: DataFrame, policy: str, partition_by: Sequence[str]) -> DataFrame:
    cells = [name for name in frame.columns if name not in partition_by]
    risky = [name for name in cells if re.match(_FORMULA, name)]
    if risky and policy == "refuse":
        raise PrepError(f"The output has a column named {listed(risky)}, {_REMEDY}")
    selected, stand_ins = [], [f"c{at}" for at in range(len(frame.columns))]
    for plain, (name, dtype) in zip(stand_ins, frame.dtypes, strict=True):
        value = functions.col(plain)
        if name in cells and dtype.startswith("string"):
            if policy == "escape":
                instead = functions.concat(functions.lit("'"), value)
            else:
                start = f"substr({plain}, 1, 80)"
                instead = functions.expr(
                    literals.refusal(f"Column {name!r} holds ", start, f", {_REMEDY}")
                )
            value = functions.when(value.rlike(_FORMULA), instead).otherwise(value)
        selected.append(value.alias(f"'{name}" if name in risky else name))
    return frame.toDF(*stand_ins).select(*selected)
