"""The transform job: apply a saved model to a batch, unless the batch has drifted."""

from __future__ import annotations

import logging

from pyspark.sql import SparkSession

from prepspark.engines.base import Frame
from prepspark.errors import DriftError, PrepError
from prepspark.jobs.config.schema import Config, DriftLimits
from prepspark.jobs.read import derived
from prepspark.jobs.read.reader import read
from prepspark.jobs.session_settings import overridden
from prepspark.jobs.summary import Summary
from prepspark.jobs.write.results import Results
from prepspark.model import Model, drift, from_files
from prepspark.storage import models
from prepspark.storage.locate import locate_to_read

log = logging.getLogger("prepspark")


def run(session: SparkSession, config: Config) -> Summary:
    model = from_files(models.read(locate_to_read(config.model, session)), config.model)
    if config.expect_fingerprint not in (None, model.fingerprint):
        raise PrepError(
            f"The model at {config.model} has the fingerprint {model.fingerprint}, and "
            f"expect_fingerprint is {config.expect_fingerprint}. Use the model that was meant, or "
            "update expect_fingerprint."
        )
    with (
        overridden(session, derived.session_settings(config, model.fitted)),
        Results(session, config, "transform") as results,
    ):
        results.check()
        return _transform(session, config, model, results)


def _transform(session: SparkSession, config: Config, model: Model, results: Results) -> Summary:
    config, needs = derived.with_recorded(config, model.fitted)
    source = read(session, config.input, needs)
    batch = source.for_passes()
    if batch.is_empty():
        raise config.input.no_rows()
    if config.drift:
        _check_drift(model, batch, config.drift)

    rows = results.publish(model, {"": batch})[""]
    assert results.output is not None
    passes = source.passes + bool(config.drift) + results.output.passes
    summary = Summary(rows_read=rows, rows_written=rows, passes=passes)
    summary.describe(model)
    return summary


def _check_drift(model: Model, batch: Frame, limits: DriftLimits) -> None:
    problems = []
    for name, (psi, unknown) in drift.measure(model, batch, limits.columns).items():
        if psi > limits.max_psi:
            problems.append(f"{name!r}: PSI {psi:.3g} is above max_psi {limits.max_psi:g}")
        if unknown > limits.max_unknown_share:
            problems.append(
                f"{name!r}: {unknown:.1%} of the rows have an unknown category, above "
                f"max_unknown_share {limits.max_unknown_share:g}"
            )
    more = [f"and {len(problems) - 20} more"] if len(problems) > 20 else []
    told = "\n  ".join(["The batch has drifted from the training data:", *problems[:20], *more])
    if not problems:
        log.info("No column has drifted past its limit.")
    elif limits.action == "warn":
        log.warning("%s", told)
    else:
        raise DriftError(
            f"{told}\nNothing was written. Check the batch's source, fit again, or raise the limit."
        )
