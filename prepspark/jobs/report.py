"""The report job: profile the input."""

from __future__ import annotations

import logging

from pyspark.sql import SparkSession

from prepspark.jobs.common import Summary
from prepspark.jobs.config.schema import Config
from prepspark.jobs.read.reader import read
from prepspark.jobs.write.overlap import refuse_overlap
from prepspark.report import page
from prepspark.report.profile import profile
from prepspark.storage import reports
from prepspark.storage.publish import Place, Publication

log = logging.getLogger("prepspark")


def run(session: SparkSession, config: Config) -> Summary:
    page.require_libraries()
    place = Place.of(config.report, session)
    refuse_overlap(session, config.input, {"report": place})
    reports.check_replaceable(place, session)
    # A column that is unclear is what a profile is there to show, so it stays text.
    spelled = [config.target] if config.target else []
    source = read(session, config.input, spelled, tolerates=lambda name: True)
    seen = profile(source.for_passes(), target=config.target)
    with Publication(session) as publication:
        reports.stage(publication, place, seen.to_html())
    log.info("\n%r\n\nWrote the report to %s", seen, config.report)
    return Summary(rows_read=seen.rows, features=len(seen.columns), passes=seen.passes)
