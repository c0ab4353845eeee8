"""Applies `input.derive` and `input.where`, and keeps a batch's formulas the same as at fit."""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterable, Mapping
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
from prepspark.jobs.sql.clock import pinned
from prepspark.jobs.sql.purity import impurity_of
from prepspark.jobs.sql.tokens import spelling_of
from prepspark.model.state import Derivation, Fitted

_TIME_ZONE = "spark.sql.session.timeZone"


def filtered_and_derived(
    frame: DataFrame, settings: Input, needs: Needs
) -> tuple[DataFrame, list[str]]:
    """Also returns the columns that a formula overwrote with values of the same kind.

    The filter runs first when it can, so that it removes rows on which a formula would fail.
    """
    before = _kinds(frame)
    where = settings.where and pinned(settings.where, settings, [*before, *settings.derive])
    if where and can_evaluate(frame.drop(*settings.derive), where):
        with about("input.where"):
            frame, where = analysed(frame.where(where)), None
    for name, sql in settings.derive.items():
        if name in needs.optional_formulas and not can_evaluate(frame, sql):
            frame = frame.drop(name)  # so that the raw column is not taken for the derived one
            continue
        with about(f"input.derive.{name}"):
            value = functions.expr(pinned(sql, settings, frame.columns))
            frame = analysed(frame.withColumn(name, value))
    with about("input.where"):
        frame = analysed(frame.where(where)) if where else frame
    after = _kinds(frame) if settings.derive else {}
    alike = {name for name, kind in after.items() if before.get(name) == kind}
    return frame, [name for name in settings.derive if name.casefold() in alike]


def _kinds(frame: DataFrame) -> dict[str, str]:
    return {name.casefold(): types.kind(types.from_sql_name(dtype)) for name, dtype in frame.dtypes}


def refuse_replaced(replaced: Iterable[str], features: Collection[str], settings: Input) -> None:
    """Refuses a feature column that `input.derive` overwrote with the same kind of value.

    A model served without Spark does not run the formula, and could not detect a raw value.
    """
    folded = {name.casefold() for name in features}
    for name in replaced:
        if name.casefold() in folded:
            raise PrepError(
                f"input.derive replaces the feature {name!r} with values of the same kind, so a "
                "raw value could be taken for a derived one. Move it into the model, as the step "
                f"`- derive: {{{name}: {settings.derive[name]!r}}}`. For SQL that the step "
                "does not take, give the result a new name, and drop the old column."
            )


def feeding(formulas: Mapping[str, str], names: Iterable[str], sql: str = "") -> dict[str, str]:
    """The formulas that `names` and `sql` depend on, directly or not, in their given order."""
    wanted, found = {name.casefold() for name in names}, {}
    for name, formula in reversed(list(formulas.items())):
        if name.casefold() in wanted or mentions(sql, name):
            found[name], sql = formula, f"{sql} {formula}"
    return dict(reversed(found.items()))


def resting_on(settings: Input, names: Collection[str], holds: Callable[[str], bool]) -> set[str]:
    """Those of `names` that depend, directly or not, on a formula for which `holds` is true."""
    found = {name for name, sql in settings.derive.items() if holds(sql)}
    return {name for name in names if found and found & feeding(settings.derive, [name]).keys()}


def derivation_of(fitted: Fitted, settings: Input, session: SparkSession) -> Derivation:
    """The formulas and time zone that a model saves, to derive later batches in the same way."""
    formulas = feeding(settings.derive, fitted.inputs)
    return Derivation(formulas, session.conf.get(_TIME_ZONE) if formulas else None)


def with_recorded(config: Config, fitted: Fitted) -> tuple[Config, Needs]:
    """Merges the model's saved formulas into a transform job's config, and gives its `Needs`."""
    recorded = fitted.derivation.formulas
    spelled = {name.casefold(): name for name in recorded}
    given = {spelled.get(name.casefold(), name): sql for name, sql in config.input.derive.items()}
    for name in recorded.keys() & given.keys():
        if spelling_of(given[name]) != spelling_of(recorded[name]):
            raise PrepError(
                f"input.derive.{name} is {given[name]!r}, but the model was fitted with "
                f"{recorded[name]!r}. Leave it out, since the model holds it, or fit again."
            )
    for name in (name for name in recorded if name not in given):
        if impurity := impurity_of(recorded[name]):
            raise PrepError(
                f"The model's input.derive.{name} is {recorded[name]!r}. It has {impurity}, which "
                "could run other code or read other data, so a job does not take it from a model. "
                "If you trust it, put the same formula in this config's input.derive."
            )
    formulas = given
    if [name for name in given if name in recorded] != list(recorded):
        # Leading formulas that use none of the model's run first, as they may fix its inputs.
        others = {name: sql for name, sql in given.items() if name not in recorded}
        first = takewhile(
            lambda each: not any(mentions(each[1], x) for x in recorded), others.items()
        )
        formulas = {**dict(first), **recorded, **given}
    config = replace(config, input=replace(config.input, derive=formulas))

    folders = config.output.partition_by if config.output else ()
    asked_for = [name for name in formulas if name not in fitted.schema]
    needed = feeding(formulas, [*fitted.inputs, *folders, *asked_for], config.input.where or "")
    needs = Needs.to_transform(config, fitted)
    return config, replace(needs, optional_formulas=formulas.keys() - needed.keys())


def require_same_formulas(earlier: Fitted, settings: Input) -> None:
    """Refuses a changed formula for an extended model's input, as its features would change."""

    def spelled(formulas: Mapping[str, str]) -> dict[str, list[str]]:
        return {name.casefold(): spelling_of(sql) for name, sql in formulas.items()}

    def shown(formulas: Mapping[str, str]) -> str:
        return ", then ".join(f"{name}: {sql!r}" for name, sql in formulas.items()) or "no formula"

    for name in earlier.inputs:
        old, new = (feeding(x, [name]) for x in (earlier.derivation.formulas, settings.derive))
        if old and spelled(old) != spelled(new):
            raise PrepError(
                f"extend: input.derive makes {name!r} with {shown(new)}, and for the earlier model "
                f"with {shown(old)}. Keep that, and give the new formula a new name. Or fit "
                "without `extend`, and train again whatever uses the features."
            )


def session_settings(config: Config, fitted: Fitted) -> dict[str, str]:
    """The settings under which the recorded formulas mean what they meant at fit."""
    zone = fitted.derivation.time_zone
    if zone and config.spark.get(_TIME_ZONE, zone) != zone:
        raise PrepError(
            f"spark: {_TIME_ZONE} is {config.spark[_TIME_ZONE]}, but the model's input.derive was "
            f"computed in {zone}. Leave the setting out, or fit again."
        )
    return {_TIME_ZONE: zone} if zone else {}
