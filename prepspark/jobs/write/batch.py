"""The prepared rows that one job writes."""

from __future__ import annotations

import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import reduce
from typing import Any

from pyspark.sql import Column, DataFrame, functions

from prepspark.columns.names import matched
from prepspark.columns.table import FEATURE, Field
from prepspark.engines.spark.frame import SparkFrame
from prepspark.engines.spark.projection import Deferred, Projection
from prepspark.errors import PrepError, listed
from prepspark.expr.literals import backticked
from prepspark.jobs.config.schema import Config
from prepspark.model import Model
from prepspark.model.binding import bind, named

_DIFFERS_EACH_RUN = re.compile(r"\b(current_\w+|now|localtimestamp|uuid|randn?|random)\b", re.I)


def column(name: str) -> Column:
    return functions.col(backticked(name))


class Projections(Mapping[str, DataFrame]):
    """Each part's rows, just as the model gives them. Spark plans one only when it is asked for."""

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
    # The input's partitions, if steps drop rows. One that loses all its rows is still replaced.
    partitions_read: DataFrame | None
    volatile: Collection[str]  # columns that a retry computes differently, such as the time

    @property
    def first(self) -> DataFrame:
        return next(iter(self.frames.values()))

    @property
    def columns(self) -> dict[str, str]:
        """The name and the type of each."""
        if not isinstance(self.frames, Projections):
            return dict(self.first.dtypes)
        schema = next(iter(self.frames.parts.values())).schema
        return {field.name: field.dataType.simpleString() for field in schema}

    def tally(self, with_hash: bool = True) -> list[Column]:
        """The number of rows, and a hash by which a retry knows them. It computes every column."""
        rows = functions.count(functions.lit(1)).alias("rows")
        if not with_hash:
            return [rows]
        stable: list[Column] = []
        others: list[Column] = []
        for name, dtype in self.columns.items():
            (others if name in self.volatile or "map<" in dtype else stable).append(column(name))
        return [
            rows,
            functions.sum(functions.hash(functions.lit(0), *stable)).alias("hash"),
            *(functions.count(each).alias(f"c{at}") for at, each in enumerate(others)),
        ]

    def rehearse(self) -> dict[str, tuple[int, int | None]]:
        """Compute every part and write nothing, so that what can fail in the data fails now."""
        return {part: rows.agg(*self.tally()).first()[:2] for part, rows in self.frames.items()}  # type: ignore[index]

    def partitions(self) -> DataFrame:
        """The distinct values of the partition columns, in all the parts."""
        if self.partitions_read is not None:
            return self.partitions_read.distinct()
        keys = (frame.select(*map(column, self.partition_by)) for frame in self.frames.values())
        return reduce(lambda left, right: left.union(right), keys).distinct()


def prepare(
    config: Config, model: Model, frames: Mapping[str, SparkFrame], training: Sequence[str] = ()
) -> Batch:
    """Prepare each part's rows; those of the parts in `training` as training rows."""
    assert config.output is not None
    # The model gives back what the frame makes of its outputs.
    sources: dict[str, Any] = {part: Deferred(frame) for part, frame in frames.items()}
    prepared: dict[str, Projection] = {
        part: model.transform(frame, training=part in training, vector=config.output.vector)
        for part, frame in sources.items()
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
    derived = config.input.derive.items()
    volatile = {renamed.get(name, name) for name, sql in derived if _DIFFERS_EACH_RUN.search(sql)}

    read = None
    if keys and training and model.fitted.replay({}, training=True)[-1].rows is not None:
        every = (_before_dropping(model, frame, keys) for frame in frames.values())
        read = reduce(lambda left, right: left.union(right), every)
    return Batch(Projections(prepared), model.fingerprint, keys, read, volatile)


def _before_dropping(model: Model, source: SparkFrame, names: Sequence[str]) -> DataFrame:
    entries = bind(model.fitted, source.schema, source.has_values, training=False).entries
    fields = {entry.name: entry for entry in entries if isinstance(entry, Field)}
    return source.project(named([fields[name] for name in names]), None)
