"""Checks all of a job's destinations before its work begins, and publishes to them at the end."""

from __future__ import annotations

import logging
from collections.abc import Mapping, Sequence
from contextlib import ExitStack

from pyspark.sql import SparkSession

from prepspark.engines.spark.frame import SparkFrame
from prepspark.jobs.config.schema import Config
from prepspark.jobs.write.batch import prepare
from prepspark.jobs.write.choice import destination_of
from prepspark.jobs.write.destination import Written
from prepspark.jobs.write.overlap import refuse_overlap, refuse_same_table
from prepspark.jobs.write.tables import Tables
from prepspark.model import Model
from prepspark.report import page
from prepspark.storage import models
from prepspark.storage.locate import check_writable, locate_to_read, locate_to_write
from prepspark.storage.ownership import require_own
from prepspark.storage.place import Place
from prepspark.storage.single_files import SingleFile

log = logging.getLogger("prepspark")

_WROTE = "Wrote %s rows to %s"
_REPEATED = (
    "An earlier run appended these %s rows to %s, so none were added. To add them again, set "
    "output.batch_id to a new name."
)
_REPORT_SIGNATURE = b'<meta name="generator" content="prepspark">'


class Results(ExitStack):
    """A job's model, rows and report. The transform job's report is that of its drift check."""

    def __init__(self, session: SparkSession, config: Config, job: str) -> None:
        super().__init__()
        self._session, self._config, self._job = session, config, job
        self.passes = 0  # how many times `publish` has read the input
        self.parts = ["train", "test"] if config.split and job == "fit" else [""]
        self._model = locate_to_write(config.model, session) if job == "fit" else None
        drift_report = config.drift.report if config.drift else ""
        self._report_path = path = drift_report if job == "transform" else config.report
        self._report = locate_to_write(path, session) if path else None

    def check(self) -> None:
        session, config = self._session, self._config
        self.output = output = (
            None
            if self._job == "report"
            else destination_of(session, config, self._job, self.parts, self)
        )
        written = [("model", self._model), ("report", self._report)]
        written += [("output", place) for place in (output.places() if output else ())]
        is_applied = self._job == "transform"
        also_read = {"model": locate_to_read(config.model, session)} if is_applied else {}
        refuse_overlap(session, config.input, [(x, at) for x, at in written if at], also_read)
        if output:
            tables = output.tables.values() if isinstance(output, Tables) else ()
            refuse_same_table(session, config.input, output.settings, [x.name for x in tables])
            output.check()
        if self._model:
            models.check_replaceable(self._model)
            check_writable(self._model, session)
        if self._report:
            page.require_libraries()
            _check_report(self._report)
            check_writable(self._report.parent, session)

    def publish(
        self,
        model: Model | None = None,
        frames: Mapping[str, SparkFrame] | None = None,
        training: Sequence[str] = (),
        report: str | None = None,
    ) -> dict[str, Written]:
        """Write the results that are given. Returns how many rows each part has."""
        files, rows = [], {}
        if self._report and report:
            files.append(SingleFile(self._report, report.encode()))
        if self._model and model:
            files.append(models.model_file(self._model, model.to_files()))
        if self.output and model and frames:
            settings = self.output.settings
            batch = prepare(self._config, model, frames, training)
            self.output.check_names(list(batch.columns))
            log.info("Writing %s.", settings.name)
            rows = self.output.publish(batch, files)
            self.passes += len(rows) * self.output.passes + batch.inputs.passes
            for part, written in rows.items():
                place = settings.name + (part and ("_" if settings.table else "/") + part)
                log.info(_REPEATED if written.is_repeat else _WROTE, f"{written.rows:,}", place)
        else:
            for file in files:
                file.put()
        if self._report and report:
            log.info("Wrote the report to %s", self._report_path)
        if self._model:
            log.info("Saved the model to %s", self._config.model)
        return rows


def _check_report(place: Place) -> None:
    kind = place.kind()
    is_ours = kind == "file" and _REPORT_SIGNATURE in (place.read() or b"")
    require_own(place, "a prepspark report", None if is_ours or not kind else f"another {kind}")
