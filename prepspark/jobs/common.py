"""What the jobs share: where their results go, and the summary that they print."""

from __future__ import annotations

import logging
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from pyspark.sql import DataFrame, SparkSession

from prepspark.columns.names import matched
from prepspark.columns.table import FEATURE, names_of
from prepspark.errors import PrepError, listed
from prepspark.jobs.config.schema import Config
from prepspark.jobs.write.outputs import Destination, Folder
from prepspark.jobs.write.tables import Tables
from prepspark.model import Model
from prepspark.storage.publish import Place, Publication

log = logging.getLogger("prepspark")


@dataclass
class Summary:
    rows_read: int = 0
    rows_dropped: int = 0
    rows_written: int = 0
    features: int = 0
    passes: int = 0
    fingerprint: str | None = None
    seconds: float = 0.0
    fit_seconds: float = 0.0

    def describe(self, model: Model) -> None:
        self.features = len(names_of(model.fitted.tables[-1].features))
        self.fingerprint = model.fingerprint


def destination_of(
    session: SparkSession, config: Config, job: str, parts: Sequence[str]
) -> Destination | None:
    if (settings := config.output) is None:
        return None
    kind = Tables if settings.table else Folder if settings.path else Destination
    return kind(session, settings, job, parts)


def targets_of(destination: Destination | None) -> dict[str, Place]:
    places = destination.places if destination else []
    return {f"output{' for test' * at}": place for at, place in enumerate(places)}


def stage_output(
    publication: Publication,
    destination: Destination,
    model: Model,
    frames: Mapping[str, DataFrame],
    training: Sequence[str] = (),
) -> None:
    """Prepare each part's rows; those of the parts in `training` as training rows."""
    settings = destination.settings
    prepared = {
        part: model.transform(frame, training=part in training, vector=settings.vector)
        for part, frame in frames.items()
    }
    # A step such as CleanNames may have renamed a column that the folders are named after.
    carried = [f for f in model.fitted.tables[-1].plain.values() if f.role != FEATURE]
    renamed = {field.source: field.name for field in carried}
    wanted = [renamed.get(name, name) for name in settings.partition_by]
    found = matched(wanted, next(iter(prepared.values())).columns)
    if absent := [name for name in wanted if name not in found]:
        raise PrepError(
            f"output.partition_by: the output has no column {listed(absent)}. It must be in the "
            "input, and must not be a feature of the model: fit with it in `keep`."
        )
    log.info("Writing %s.", settings.name)
    destination.stage(publication, prepared, [found[name] for name in wanted])


def log_written(destination: Destination) -> None:
    for part, rows in destination.rows.items():
        joint = "_" if destination.settings.table else "/"
        log.info(
            "Wrote %s rows to %s", f"{rows:,}", destination.settings.name + (part and joint + part)
        )


def no_rows(config: Config) -> PrepError:
    return PrepError(f"{config.input.name} has no rows. Check its source and any `where`.")
