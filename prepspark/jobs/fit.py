"""The fit job: learn from the input, then publish the model, the data and the report together."""

from __future__ import annotations

import logging
import time
from collections.abc import Sequence
from dataclasses import replace

from pyspark.sql import SparkSession

from prepspark import pipeline
from prepspark.errors import NoModelError, NoRowsError, PrepError
from prepspark.jobs.config.schema import Config
from prepspark.jobs.forecast import vanishing_columns
from prepspark.jobs.read import derived
from prepspark.jobs.read.needs import Needs
from prepspark.jobs.read.reader import read
from prepspark.jobs.session import model_at
from prepspark.jobs.session_settings import overridden
from prepspark.jobs.splitting import split_rows
from prepspark.jobs.summary import Summary
from prepspark.jobs.write.results import Results
from prepspark.model import Model
from prepspark.report.profile import profile
from prepspark.steps import CleanNames

log = logging.getLogger("prepspark")


def run(session: SparkSession, config: Config) -> Summary:
    config.pipeline.check()
    with Results(session, config, "fit") as results:
        results.check()
        if (earlier := _extended_model(session, config)) is None:
            return _fit(session, config, results, None)
        derived.require_same_formulas(earlier.fitted, config.input)
        with overridden(session, derived.session_settings(config, earlier.fitted)):
            return _fit(session, config, results, earlier)


def _fit(session: SparkSession, config: Config, results: Results, earlier: Model | None) -> Summary:
    steps, parts = config.pipeline, results.parts
    needs = Needs.to_fit(config, earlier.fitted if earlier else None)
    source = read(session, config.input, needs)
    roles = {steps.target, *steps.ids, *steps.keep}
    features = [x for x in source.replaced if x not in roles and not needs.is_unused(x)]
    derived.refuse_replaced(source.replaced, features, config.input)
    whole = source.for_passes()
    if results.output:
        results.output.check_names(_lasting_names(config, needs, source.frame.columns))
        results.output.check_absent(vanishing_columns(config, whole.schema))
    split = split_rows(whole, config.split, config.input, config.ids)
    frames = dict(zip(parts, split.frames, strict=True))
    train = frames[parts[0]]

    started = time.perf_counter()
    try:
        model = pipeline.fit(steps, train, "always", drift_by=config.drift_by, extend=earlier)
    except NoRowsError:
        if config.split and not source.frame.isEmpty():
            raise PrepError("`split` leaves no rows to train on. Change it.") from None
        raise
    # Check again, because a step may have made a feature from an id or from a kept column.
    derived.refuse_replaced(source.replaced, model.fitted.inputs, config.input)
    derivation = derived.derivation_of(model.fitted, config.input, session)
    model = Model(replace(model.fitted, readings=source.readings, derivation=derivation))
    summary = Summary(
        passes=source.passes + model.passes, fit_seconds=time.perf_counter() - started
    )
    split.require_whole(model.fitted.rows)
    summary.passes += split.passes
    summary.describe(model)
    log.info("\n%s\n", model.explain())

    previous = earlier or (_replaced_model(session, config) if config.report else None)
    seen = profile(train, model=model, previous=previous) if config.report else None
    report = seen.to_html() if seen else None
    written = results.publish(model, frames, training=parts[:1], report=report)
    summary.passes += seen.passes if seen else 0
    summary.passes += results.passes

    trained = model.fitted.rows or 0
    if written:
        summary.count(written.values())
        kept, tested = written[parts[0]].rows, written["test"].rows if config.split else 0
    else:
        rows = model.fitted.replay({}, training=True, checks_values=False)[-1].rows
        kept = trained if rows is None else train.count(rows)
        tested = source.frame.count() - trained if config.split else 0
        summary.passes += (rows is not None) + bool(config.split)
    summary.rows_read, summary.rows_dropped = trained + tested, trained - kept
    return summary


def _extended_model(session: SparkSession, config: Config) -> Model | None:
    if config.extend is None:
        return None
    try:
        return model_at(config.extend, session)
    except NoModelError:
        if config.extend != config.model:
            raise
    log.warning("There is no model at %s to extend yet, so this fit starts afresh.", config.model)
    return None


def _replaced_model(session: SparkSession, config: Config) -> Model | None:
    """The old model, for the report to compare with. An unreadable one must not stop the fit."""
    try:
        return model_at(config.model, session)
    except PrepError:
        return None


def _lasting_names(config: Config, needs: Needs, names: Sequence[str]) -> list[str]:
    """The input's column names that reach the output, whole or as the prefix of a new name."""
    steps = config.pipeline
    if any(isinstance(step, CleanNames) for step in steps.steps):
        return []
    carried = {*steps.ids, *steps.keep, steps.target}
    is_vector = config.output is not None and config.output.vector
    return [x for x in names if x in carried or not (is_vector or needs.is_unused(x))]
