"""`input.derive` and `input.where`, and the rules that keep a model's derived inputs true."""

from __future__ import annotations

import re
from collections.abc import Collection, Iterable, Mapping
from dataclasses import replace
from itertools import takewhile

from pyspark.sql import DataFrame, SparkSession, functions

from prepspark.errors import PrepError
from prepspark.expr import types
from prepspark.jobs.config.schema import Config
from prepspark.jobs.config.settings import Input
from prepspark.jobs.failures import about, analysed
from prepspark.jobs.read.folders import can_evaluate
from prepspark.jobs.read.needs import Needs, mentions
from prepspark.model.state import Derivation, Fitted

_TIME_ZONE = "spark.sql.session.timeZone"
# Quoted text, a word, or any other mark.
_TOKEN = re.compile(r"""'(?:\\.|[^'])*'|"(?:\\.|[^"])*"|\w+|\S""")


def filtered_and_derived(
    frame: DataFrame, settings: Input, needs: Needs
) -> tuple[DataFrame, list[str]]:
    """The frame, and the columns that a formula replaced with values of the same kind.

    `where` goes first if it can, so that it spares `derive` the rows that it would fail on.
    """
    where, before = settings.where, _kinds(frame)
    if where and can_evaluate(frame.drop(*settings.derive), where):
        with about("input.where"):
            frame, where = analysed(frame.where(where)), None
    for name, sql in settings.derive.items():
        if name in needs.optional_formulas and not can_evaluate(frame, sql):
            frame = frame.drop(name)  # a column that it would replace must not pass for its result
            continue
        with about(f"input.derive.{name}"):
            frame = analysed(frame.withColumn(name, functions.expr(sql)))
    with about("input.where"):
        frame = analysed(frame.where(where)) if where else frame
    after = _kinds(frame) if settings.derive else {}
    alike = {name for name, kind in after.items() if before.get(name) == kind}
    return frame, [name for name in settings.derive if name.casefold() in alike]


def _kinds(frame: DataFrame) -> dict[str, str]:
    return {name.casefold(): types.kind(types.from_sql_name(dtype)) for name, dtype in frame.dtypes}


def refuse_replaced(replaced: Iterable[str], features: Collection[str], settings: Input) -> None:
    """Served without Spark, nothing could tell such a column's raw values from its derived ones."""
    folded = {name.casefold() for name in features}
    for name in replaced:
        if name.casefold() in folded:
            raise PrepError(
                f"input.derive replaces the feature {name!r} with values of the same kind, so a "
                "raw value could be taken for a derived one. Move it into the model, as the step "
                f"`- derive: {{{name}: {settings.derive[name]!r}}}`. For SQL that the step "
                "does not take, give the result a new name, and drop the old column."
            )


def _feeding(formulas: Mapping[str, str], names: Iterable[str], sql: str = "") -> dict[str, str]:
    """The formulas that the `names` and the `sql` rest on, in their order."""
    wanted, found = {name.casefold() for name in names}, {}
    for name, formula in reversed(list(formulas.items())):
        if name.casefold() in wanted or mentions(sql, name):
            found[name], sql = formula, f"{sql} {formula}"
    return dict(reversed(found.items()))


def derivation_of(fitted: Fitted, settings: Input, session: SparkSession) -> Derivation:
    """What a model must record, for a later batch to be derived as its training rows were."""
    formulas = _feeding(settings.derive, fitted.inputs)
    return Derivation(formulas, session.conf.get(_TIME_ZONE) if formulas else None)


def with_recorded(config: Config, fitted: Fitted) -> tuple[Config, Needs]:
    """A transform job's config with the model's formulas in it, and what the job then needs."""
    recorded = fitted.derivation.formulas
    spelled = {name.casefold(): name for name in recorded}
    given = {spelled.get(name.casefold(), name): sql for name, sql in config.input.derive.items()}
    for name in recorded.keys() & given.keys():
        if _tokens(given[name]) != _tokens(recorded[name]):
            raise PrepError(
                f"input.derive.{name} is {given[name]!r}, but the model was fitted with "
                f"{recorded[name]!r}. Leave it out, since the model holds it, or fit again."
            )
    formulas = given
    if [name for name in given if name in recorded] != list(recorded):
        # A formula that reads none of the model's may be there to mend a column that they read.
        others = {name: sql for name, sql in given.items() if name not in recorded}
        first = takewhile(
            lambda each: not any(mentions(each[1], x) for x in recorded), others.items()
        )
        formulas = {**dict(first), **recorded, **others}
    config = replace(config, input=replace(config.input, derive=formulas))

    folders = config.output.partition_by if config.output else ()
    asked_for = [name for name in formulas if name not in fitted.schema]
    needed = _feeding(formulas, [*fitted.inputs, *folders, *asked_for], config.input.where or "")
    needs = Needs.to_transform(config, fitted)
    return config, replace(needs, optional_formulas=formulas.keys() - needed.keys())


def _tokens(sql: str) -> list[str]:
    return [each if each[0] in "'\"" else each.lower() for each in _TOKEN.findall(sql)]


def session_settings(config: Config, fitted: Fitted) -> dict[str, str]:
    """The settings under which the recorded formulas mean what they meant at fit."""
    zone = fitted.derivation.time_zone
    if zone and config.spark.get(_TIME_ZONE, zone) != zone:
        raise PrepError(
            f"spark: {_TIME_ZONE} is {config.spark[_TIME_ZONE]}, but the model's input.derive was "
            f"computed in {zone}. Leave the setting out, or fit again."
        )
    return {_TIME_ZONE: zone} if zone else {}
