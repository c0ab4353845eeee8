"""What the config and the model tell the reader about the columns, before any data is read."""

from __future__ import annotations

import re
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import takewhile
from typing import Any

from prepspark.columns.selectors import Names
from prepspark.columns.table import expr_of
from prepspark.errors import PrepError
from prepspark.expr import types
from prepspark.expr.nodes import columns_of
from prepspark.jobs.config.schema import Config
from prepspark.jobs.config.settings import Input
from prepspark.jobs.sql.purity import is_type
from prepspark.model.state import Fitted, Reading
from prepspark.steps import Drop, HashEncoder, Select
from prepspark.steps.base import Step
from prepspark.steps.registry import plain_options
from prepspark.storage.models import DAMAGED


@dataclass(frozen=True)
class Needs:
    names: Collection[str] = ()  # the expected names, which are matched in any letter case
    is_carried: Callable[[str], bool] = lambda name: False  # passed through unchanged, like an id
    is_unused: Callable[[str], bool] = lambda name: False  # may stay text if its type is unclear
    sql: str = ""  # the config's SQL, which may compute on a carried column
    hiding_steps: Sequence[Step] = ()  # those that drop or hash columns
    # The fields below come from a fitted model.
    types: Mapping[str, str] = field(default_factory=dict)
    readings: Mapping[str, Reading] = field(default_factory=dict)
    features: Collection[str] = ()  # the columns that its features are computed from
    optional_formulas: Collection[str] = ()  # `input.derive` formulas that a batch may skip

    def text_columns(self, settings: Input) -> set[str]:
        """The columns that the config or the model declares as strings, whatever they hold."""
        learned = {name: reading.type for name, reading in self.readings.items()}
        known = {**self.types, **learned, **settings.types}
        return {name for name, dtype in known.items() if dtype == "string"}

    def is_private(self, name: str) -> bool:
        """Whether a step may drop or hash the column, so that errors must not quote its values."""
        return any(
            not isinstance(step.columns, Names)
            or (name in step.columns.names) != isinstance(step, Select)
            for step in self.hiding_steps
        )

    @classmethod
    def to_fit(cls, config: Config, extended: Fitted | None = None) -> Needs:
        roles = config.pipeline
        carried = {*roles.ids, *roles.keep} - {roles.target}
        options = [plain_options(step) for step in config.steps]
        names = {*carried, *filter(None, [roles.target]), *_names_in(options)}
        if config.split:
            names |= {*config.split.by, *filter(None, [config.split.stratify])}
        needs = cls(
            names,
            carried.__contains__,
            partial(_is_left_out, config),
            _sql_of(config),
            _hiding(config.steps),
        )
        if extended is None:
            return needs
        # Use the earlier model's types, or its category "007" could be read as the number 7.
        known = cls.to_transform(config, extended)
        return replace(
            needs, names={*names, *known.names}, types=known.types, readings=known.readings
        )

    @classmethod
    def to_transform(cls, config: Config, fitted: Fitted) -> Needs:
        if not all(is_type(reading.type) for reading in fitted.readings.values()):
            raise PrepError(f"The model cannot be used: {DAMAGED}")
        entries, schema = fitted.output.entries, fitted.schema
        used = {column.name for column in columns_of(map(expr_of, entries))}
        carried, sql = {*fitted.ids, *fitted.keep} - {fitted.target}, _sql_of(config)
        known = {
            name: types.sql_name(dtype)
            for name, dtype in schema.items()
            # Timestamps are left out, because their text decides whether they have a time zone.
            if types.kind(dtype) in types.CATEGORIES and name not in config.input.derive
        }
        return cls(
            {*schema, *fitted.readings},
            lambda name: name in carried or name not in schema,
            lambda name: name in schema and name not in used and not mentions(sql, name),
            sql,
            _hiding(each.step for each in fitted.steps),
            known,
            fitted.readings,
            list(fitted.inputs),
        )

    @classmethod
    def to_profile(cls, config: Config) -> Needs:
        """Lets every column of unclear type stay text, so that the profile can report on it."""
        return cls(
            [config.target] if config.target else [],
            is_unused=lambda name: True,
            hiding_steps=_hiding(config.steps),
        )


def _hiding(steps: Iterable[Step]) -> list[Step]:
    return [step for step in steps if isinstance(step, (Drop, HashEncoder, Select))]


def mentions(sql: str, name: str) -> bool:
    return bool(re.search(rf"(?<!\w){re.escape(name)}(?!\w)", sql, re.IGNORECASE))


def _sql_of(config: Config) -> str:
    parts = [config.input.where, config.split.test_where if config.split else None]
    return " ".join(filter(None, [*parts, *config.input.derive.values()]))


def _is_left_out(config: Config, column: str) -> bool:
    """Whether a `drop` or a `select` at the start leaves a column out by name."""
    if column in (config.target, *config.ids, *config.pipeline.keep):
        return False
    return any(
        (column in step.columns.names) == isinstance(step, Drop)
        for step in takewhile(lambda step: isinstance(step, (Drop, Select)), config.steps)
        if isinstance(step.columns, Names)
    )


def _names_in(spec: Any) -> Iterator[str]:
    if isinstance(spec, dict):
        spec = [spec[key] for key in ("columns", "by", "any", "all", "exclude") if spec.get(key)]
    for each in spec:
        yield from [each] if isinstance(each, str) else _names_in(each)
