"""The fit job: learn from the input, then publish the model, the data and the report together."""

from __future__ import annotations

import logging
import time
from collections.abc import Iterator
from functools import partial
from itertools import takewhile
from typing import Any

from pyspark.sql import DataFrame, SparkSession, functions

from prepspark import pipeline
from prepspark.columns.selectors import Names
from prepspark.errors import PrepError
from prepspark.jobs import common
from prepspark.jobs.config.schema import Config
from prepspark.jobs.failures import about, analysed
from prepspark.jobs.read.reader import Source, read
from prepspark.jobs.write.overlap import refuse_overlap
from prepspark.report import drift, page
from prepspark.report.profile import profile
from prepspark.split import train_test_split
from prepspark.steps import Drop, Select, spec_of
from prepspark.storage import models, reports
from prepspark.storage.publish import Place, Publication

log = logging.getLogger("prepspark")


def run(session: SparkSession, config: Config) -> common.Summary:
    steps = config.pipeline
    steps.check()
    parts = ["train", "test"] if config.split else [""]
    destination = common.destination_of(session, config, "fit", parts)
    targets = {"model": Place.of(config.model, session)} | common.targets_of(destination)
    targets |= {"report": Place.of(config.report, session)} if config.report else {}
    refuse_overlap(session, config.input, targets)
    models.check_replaceable(targets["model"], session)
    if destination:
        destination.check()
    if config.report:
        page.require_libraries()
        reports.check_replaceable(targets["report"], session)

    spelled = {*steps.ids, *steps.keep, *filter(None, [steps.target]), *_named_columns(config)}
    source = read(session, config.input, spelled, tolerates=partial(_is_unused, steps))
    frames = dict(zip(parts, _split(source.frame, config), strict=True))
    train = Source(frames[parts[0]], source.is_bare_parquet and not config.split).for_passes()

    started = time.perf_counter()
    try:
        model = pipeline.fit(steps, train, drift.baseline)
    except PrepError as error:
        if config.split and "has no rows" in str(error) and not source.frame.isEmpty():
            raise PrepError("`split` leaves no rows to train on. Change it.") from None
        raise
    summary = common.Summary(passes=model.passes, fit_seconds=time.perf_counter() - started)
    summary.describe(model)
    log.info("\n%s\n", model.explain())

    with Publication(session) as publication:
        if destination:
            common.stage_output(publication, destination, model, frames, training=parts[:1])
        if config.report:
            reports.stage(publication, targets["report"], profile(train, model=model).to_html())
        models.stage(publication, targets["model"], model.to_files())

    trained = model.fitted.rows or 0
    if destination:
        common.log_written(destination)
        summary.rows_written = sum(destination.rows.values())
        kept, tested = destination.rows[parts[0]], destination.rows.get("test", 0)
    else:
        rows = model.fitted.replay({}, training=True, checks_values=False)[-1].rows
        kept = trained if rows is None else train.project([("row", rows)], rows).count()
        tested = frames["test"].count() if config.split else 0
    summary.rows_read, summary.rows_dropped = trained + tested, trained - kept
    if config.report:
        log.info("Wrote the report to %s", config.report)
    log.info("Saved the model to %s", config.model)
    return summary


def _split(frame: DataFrame, config: Config) -> tuple[DataFrame, ...]:
    if (split := config.split) is None:
        return (frame,)
    if split.test_where is None:
        return train_test_split(frame, split.test_size, split.seed, config.ids or None)
    with about("split.test_where"):
        # A row for which the condition is null must land somewhere.
        in_test = functions.coalesce(functions.expr(split.test_where), functions.lit(False))
        return analysed(frame.where(~in_test)), frame.where(in_test)


def _is_unused(steps: pipeline.Pipeline, column: str) -> bool:
    """Whether a column is only carried along, or is left out by name at the start."""
    for step in takewhile(lambda step: isinstance(step, (Drop, Select)), steps.steps):
        if isinstance(step.columns, Names) and column != steps.target:
            is_named = column in step.columns.names
            if is_named == isinstance(step, Drop):
                return True
    return column in (*steps.ids, *steps.keep)


def _named_columns(config: Config) -> Iterator[str]:
    def names(spec: Any) -> Iterator[str]:
        if isinstance(spec, dict):
            spec = [spec[key] for key in ("columns", "by", "any", "all", "exclude") if key in spec]
        for each in spec:
            yield from [each] if isinstance(each, str) else names(each)

    return names([options for step in config.steps for options in spec_of(step).values()])
