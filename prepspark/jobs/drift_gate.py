"""The transform job's gate: a batch that has drifted is refused before anything is written."""

from __future__ import annotations

import logging
from collections.abc import Callable

from prepspark.engines.base import Frame
from prepspark.errors import DriftError
from prepspark.jobs.config.schema import DriftSettings
from prepspark.model import Model, drift

log = logging.getLogger("prepspark")


def check(
    model: Model, batch: Frame, settings: DriftSettings, publish: Callable[..., object]
) -> None:
    """`publish(report=page)` writes the report, which is most wanted when the batch is refused."""
    found = drift.check(model.fitted, batch, settings)
    if settings.report:
        publish(report=found.to_html())
    if not found.drifted:
        log.info("%r", found)
    elif settings.action == "warn":
        log.warning("%r", found)
    else:
        knows_batches = any("usual_psi" in entry for entry in model.fitted.baseline.values())
        refit = "fit again" if knows_batches else "fit again with drift.by (such as the day)"
        raise DriftError(
            f"{found!r}\nNo rows were written. Check the batch's source. If it is right, {refit}, "
            "or set drift.limits or drift.exclude."
        )
