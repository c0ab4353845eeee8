"""The report job: profile the input."""

from __future__ import annotations

import logging

from pyspark.sql import SparkSession

from prepspark.jobs.config.schema import Config
from prepspark.jobs.read.needs import Needs
from prepspark.jobs.read.reader import read
from prepspark.jobs.summary import Summary
from prepspark.jobs.write.results import Results
from prepspark.report.profile import profile

log = logging.getLogger("prepspark")


def run(session: SparkSession, config: Config) -> Summary:
    results = Results(session, config, "report")
    results.check()
    source = read(session, config.input, Needs.to_profile(config))
    seen = profile(source.for_passes(), target=config.target)
    log.info("\n%r\n", seen)
    results.publish(report=seen.to_html())
    return Summary(
        rows_read=seen.rows, features=len(seen.columns), passes=source.passes + seen.passes
    )
