"""The prepared rows that one job writes."""

from __future__ import annotations

import logging
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import TypeVar

from pyspark.sql import DataFrame, functions

from prepspark.columns.names import matched
from prepspark.columns.table import FEATURE
from prepspark.engines.spark import direct
from prepspark.engines.spark.frame import SparkFrame
from prepspark.engines.spark.projection import Projection
from prepspark.engines.spark.stores import NeedsSpark
from prepspark.errors import PrepError, listed
from prepspark.jobs.config.schema import Config
from prepspark.jobs.read.derived import resting_on
from prepspark.jobs.sql import clock, purity
from prepspark.jobs.write.input_rows import InputRows, column
from prepspark.model import Model
from prepspark.model.plan import plan_of

log = logging.getLogger("prepspark")

T = TypeVar("T")


class Projections(Mapping[str, DataFrame]):
    """Each part's transformed rows. Spark plans a part's DataFrame only on first access."""

    def __init__(self, parts: Mapping[str, Projection]) -> None:
        self.parts = parts

    def __getitem__(self, part: str) -> DataFrame:
        return self.parts[part].frame

    def __iter__(self) -> Iterator[str]:
        return iter(self.parts)

    def __len__(self) -> int:
        return len(self.parts)


@dataclass(frozen=True)
class Batch:
    frames: Mapping[str, DataFrame]  # by part: "train" and "test", or only ""
    fingerprint: str
    partition_by: Sequence[str]
    inputs: InputRows
    # True if a step drops rows. An emptied partition is still replaced.
    drops_rows: bool
    volatile: Collection[str]  # columns that a retry computes differently, such as the time
    batch_id: str | None
    mode: str

    @property
    def first(self) -> DataFrame:
        return next(iter(self.frames.values()))

    @property
    def columns(self) -> dict[str, str]:
        """Each column's Spark SQL type, by name."""
        if not isinstance(self.frames, Projections):
            return dict(self.first.dtypes)
        schema = next(iter(self.frames.parts.values())).schema
        return {field.name: field.dataType.simpleString() for field in schema}

    @property
    def name(self) -> str:
        """Identifies the batch to a rerun: by `batch_id`, or else by a pass to hash the input."""
        name = self.inputs.hash if self.batch_id is None else f"named {self.batch_id}"
        # With mode: error, only a retry with the same model may resume, so add its fingerprint.
        return f"{name}, {self.fingerprint}" if self.mode == "error" else name

    def write_with(self, write: Callable[[Batch], T]) -> T:
        """Calls `write(self)`. For a vector output, tasks first try to read the input directly.

        If they cannot, `write` runs again through Spark, so a failed call must commit nothing.
        """
        parts = self.frames.parts if isinstance(self.frames, Projections) else {}
        if not any(rows.vector for rows in parts.values()):
            return write(self)  # Spark computes plain columns without a copy to Python
        try:
            frames = {part: rows.read_directly() for part, rows in parts.items()}
            written = write(replace(self, frames=frames))
        except Exception as error:
            if not (reason := error if isinstance(error, NeedsSpark) else direct.reason_for(error)):
                raise
            log.info("Reading through Spark: %s.", reason)
        else:
            log.info("Read the input directly.")
            return written
        return write(self)

    def rehearse(self) -> dict[str, int]:
        """A dry run that computes and counts each part, so bad data fails before any write."""
        return {part: rehearse(rows, {}) for part, rows in self.frames.items()}


def rehearse(rows: DataFrame, constraints: Mapping[str, str]) -> int:
    """A dry run that counts the rows, and fails if any breaks one of the SQL `constraints`."""
    broken = (functions.expr(f"count_if(({sql}) IS NOT TRUE)") for sql in constraints.values())
    # Spark would not compute a column that nothing reads.
    computed = map(functions.count, map(column, rows.columns))
    count, *results = rows.agg(functions.count(functions.lit(1)), *broken, *computed).collect()[0]
    for name, failing in zip(constraints, results, strict=False):
        if failing:
            raise PrepError(
                f"{failing:,} rows break the table's {name}, so nothing was written. Mend those "
                "rows, or change the table."
            )
    return count


def prepare(
    config: Config, model: Model, frames: Mapping[str, SparkFrame], training: Sequence[str] = ()
) -> Batch:
    """Applies the model to each part, lazily. The parts in `training` are training rows."""
    assert config.output is not None
    prepared = {
        part: Projection(
            frame, *plan_of(model.fitted, frame, part in training, config.output.vector)
        )
        for part, frame in frames.items()
    }
    # A step such as CleanNames may have renamed a column that the config names.
    carried = [f for f in model.fitted.output.plain.values() if f.role != FEATURE]
    renamed = {field.sources[0]: field.name for field in carried if len(field.sources) == 1}
    wanted = [renamed.get(name, name) for name in config.output.partition_by]
    found = matched(wanted, next(iter(prepared.values())).schema.names)
    if absent := [name for name in wanted if name not in found]:
        raise PrepError(
            f"output.partition_by: the output has no column {listed(absent)}. It must be in the "
            "input, and must not be a feature of the model: fit with it in `keep`."
        )
    keys = [found[name] for name in wanted]
    volatile = resting_on(config.input, config.input.derive, _differs_each_run)
    return Batch(
        Projections(prepared),
        model.fingerprint,
        keys,
        InputRows(list(frames.values()), model, keys, volatile),
        bool(training) and model.fitted.replay({}, training=True)[-1].rows is not None,
        {renamed.get(name, name) for name in volatile},
        config.output.batch_id,
        config.output.mode,
    )


def _differs_each_run(sql: str) -> bool:
    return purity.is_random(sql) or clock.reads_clock(sql, ())
