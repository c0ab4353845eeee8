"""The report job: profile the input."""

from __future__ import annotations

import logging
from dataclasses import replace

from pyspark.sql import SparkSession

from prepspark.engines import frame_of
from prepspark.jobs.config.schema import Config
from prepspark.jobs.read.needs import Needs
from prepspark.jobs.read.reader import read
from prepspark.jobs.summary import Summary
from prepspark.jobs.write.results import Results
from prepspark.report.outline import private_before_fit
from prepspark.report.profile import profile_without

log = logging.getLogger("prepspark")


def run(session: SparkSession, config: Config) -> Summary:
    results = Results(session, config, "report")
    results.check()
    # Spell the columns as a fit would, so that the steps that drop or hash one find it.
    needs = replace(Needs.to_profile(config), names=Needs.to_fit(config).names)
    source = read(session, config.input, needs)
    frame = frame_of(source.for_passes())
    seen = profile_without(private_before_fit(config.pipeline, frame.schema), frame, config.target)
    log.info("\n%r\n", seen)
    results.publish(report=seen.to_html())
    return Summary(
        rows_read=seen.rows, features=len(seen.columns), passes=source.passes + seen.passes
    )
