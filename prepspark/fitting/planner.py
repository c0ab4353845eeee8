"""Fits steps strictly in order, while each pass also fetches ahead for the steps to come."""

from __future__ import annotations

import warnings
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import partial
from typing import Any

from prepspark.columns.table import Field, Table
from prepspark.errors import PrepError
from prepspark.expr.nodes import walk
from prepspark.fitting.gatherer import Gatherer
from prepspark.stats.base import Ask, NotYet, Statistic
from prepspark.steps.base import Step, named_in_errors
from prepspark.steps.fitted import FittedStep
from prepspark.steps.learned import Learned, as_saved
from prepspark.steps.suffix import with_copies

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
        with named_in_errors(step):
            fields = step.select(table)
        ahead = partial(_look_ahead, step, fields, steps[at + 1 :], table, gatherer, afterwards)
        work = partial(_fit, step, fields, table, gatherer)
        fitted.append(gatherer.run(work, ahead if looks_ahead else None))
        if caution := step.caution(fitted[-1].learned):
            warnings.warn(f"{type(step).__name__}: {caution}", stacklevel=_FRAMES_TO_THE_CALLER)
        table = fitted[-1].apply(table)
    return fitted, table


def _fit(step: Step, fields: Sequence[Field], table: Table, gatherer: Gatherer) -> FittedStep:
    with named_in_errors(step):
        learned = _learn(step, fields, table, gatherer.asker(table.rows)) if fields else Learned({})
    return FittedStep(step, learned)


def _learn(step: Step, fields: Sequence[Field], table: Table, ask: Ask) -> Learned:
    unanswered: list[Statistic] = []

    def watched(statistics: Sequence[Any]) -> list[Any]:
        if isinstance(statistics, Statistic):
            raise PrepError("`ask` takes a list of statistics, and gives a list of their values.")
        statistics = list(statistics)
        try:
            return ask(statistics)
        except NotYet:
            unanswered.extend(statistics)
            raise

    with suppress(NotYet):
        learned = step.learn(fields, table, watched)
        # A step that caught the interruption made up its answer without the statistics.
        if not unanswered:
            return as_saved(learned)
    # A step that asks in a loop stops at one column. Let the later ones join the same pass.
    inputs = set(walk(expr for statistic in unanswered for expr in statistic.inputs))
    reached = [at for at, field in enumerate(fields) if field.expr in inputs]
    for field in fields[reached[0] + 1 :] if len(reached) == 1 else ():
        with suppress(NotYet, Exception):  # it is only a guess that the step can take one column
            step.learn([field], table, ask)
    raise NotYet


def _previewed(step: Step, fields: Sequence[Field], table: Table) -> Table:
    with named_in_errors(step):
        table, names = with_copies(step, table, [field.name for field in fields])
        return step.preview(table.get(names.values()), table)


def _look_ahead(
    waiting: Step,
    fields: Sequence[Field],
    later: Sequence[Step],
    table: Table,
    gatherer: Gatherer,
    afterwards: Callable[[Table], object],
) -> None:
    """Let the later steps ask too, on a guess at their input. A wrong guess only costs a pass."""
    table = _previewed(waiting, fields, table)
    for step in later:
        try:
            with named_in_errors(step):
                fields = step.select(table)
        except PrepError:
            if not table.is_guess:  # the mistake is certain, so tell it before reading any data
                raise
            continue
        with suppress(PrepError):
            try:
                table = _fit(step, fields, table, gatherer).apply(table)
            except NotYet:
                table = _previewed(step, fields, table)
            continue
        return
    with suppress(NotYet):
        afterwards(table)
