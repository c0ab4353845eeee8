"""The transform job's gate: a batch that has drifted is refused before anything is written."""

from __future__ import annotations

import logging
from collections.abc import Callable

from prepspark.engines.base import Frame
from prepspark.errors import DriftError
from prepspark.jobs.config.schema import DriftSettings
from prepspark.model import Model, drift
from prepspark.model.drift.baseline import knows_batches

log = logging.getLogger("prepspark")


def check(
    model: Model, batch: Frame, settings: DriftSettings, publish: Callable[..., object]
) -> None:
    """Raise DriftError or warn, as `action` says, if the batch has drifted.

    `publish(report=page)` writes the report first, since a refused batch needs it most.
    """
    found = drift.check(model.fitted, batch, settings)
    if settings.report:
        publish(report=found.to_html())
    if not found.drifted:
        log.info("%r", found)
    elif settings.action == "warn":
        log.warning("%r", found)
    else:
        has_by = knows_batches(model.fitted.baseline)
        refit = "fit again" if has_by else "fit again with drift.by (such as the day)"
        raise DriftError(
            f"{found!r}\nNo rows were written. Check the batch's source. If it is right, {refit}, "
            "or list the column in drift.exclude. To allow only a higher PSI, set drift.limits."
        )
