"""Fits steps strictly in order, while each pass also fetches ahead for the steps to come."""

from __future__ import annotations

import warnings
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import partial

from prepspark.columns.table import Field, Table
from prepspark.errors import PrepError
from prepspark.fitting.gatherer import Gatherer
from prepspark.stats.base import NotYet
from prepspark.steps.base import Learned, Step
from prepspark.steps.fitted import FittedStep

_FRAMES_TO_THE_CALLER = 4  # of `Pipeline.fit`


def fit_steps(
    steps: Sequence[Step],
    table: Table,
    gatherer: Gatherer,
    looks_ahead: bool = True,
    afterwards: Callable[[Table], object] = lambda table: None,
) -> tuple[list[FittedStep], Table]:
    """The fitted steps and their output. `afterwards` may fetch ahead too, on a guess at that."""
    fitted = []
    for at, step in enumerate(steps):
        with step.named_in_errors():
            fields = step.select(table)
        ahead = partial(_look_ahead, step, fields, steps[at + 1 :], table, gatherer, afterwards)
        work = partial(_fit, step, fields, table, gatherer)
        fitted.append(gatherer.run(work, ahead if looks_ahead else None))
        if caution := step.caution(fitted[-1].learned):
            warnings.warn(f"{step.name}: {caution}", stacklevel=_FRAMES_TO_THE_CALLER)
        table = fitted[-1].apply(table)
    return fitted, table


def _fit(step: Step, fields: Sequence[Field], table: Table, gatherer: Gatherer) -> FittedStep:
    with step.named_in_errors():
        learned = step.learn(fields, table, gatherer.asker(table.rows)) if fields else Learned({})
    return FittedStep(step.in_order(), learned)


def _look_ahead(
    waiting: Step,
    fields: Sequence[Field],
    later: Sequence[Step],
    table: Table,
    gatherer: Gatherer,
    afterwards: Callable[[Table], object],
) -> None:
    """Let the later steps ask too, on a guess at their input. A wrong guess only costs a pass."""
    table = waiting.preview(fields, table)
    for step in later:
        try:
            with step.named_in_errors():
                fields = step.select(table)
        except PrepError:
            if table.names_known:  # the mistake is certain, so tell it before reading any data
                raise
            continue
        with suppress(PrepError):
            try:
                table = _fit(step, fields, table, gatherer).apply(table)
            except NotYet:
                table = step.preview(fields, table)
            continue
        return
    with suppress(NotYet):
        afterwards(table)
