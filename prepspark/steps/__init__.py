"""The steps. Exporting one here gives it a config key, a saved form and the contract tests."""

from __future__ import annotations

import dataclasses
from collections.abc import Mapping
from typing import Any

from prepspark.columns.selectors import Selector
from prepspark.errors import PrepError, suggestion
from prepspark.steps.base import Step
from prepspark.steps.cleaning.imputer import Imputer
from prepspark.steps.cleaning.projection import CleanNames, Drop, Select
from prepspark.steps.cleaning.rows import DropMissing, OutlierFilter
from prepspark.steps.encoding.bins import KBinsDiscretizer
from prepspark.steps.encoding.frequency import FrequencyEncoder
from prepspark.steps.encoding.hashing import HashEncoder
from prepspark.steps.encoding.label import LabelEncoder
from prepspark.steps.encoding.one_hot import OneHotEncoder
from prepspark.steps.encoding.target_encoder import TargetEncoder
from prepspark.steps.scaling.normalizer import Normalizer
from prepspark.steps.scaling.scalers import MaxAbsScaler, MinMaxScaler, RobustScaler, StandardScaler
from prepspark.steps.selection.correlation import CorrelationSelector, DropCorrelated
from prepspark.steps.selection.variance import VarianceThreshold

__all__ = [
    "CleanNames",
    "CorrelationSelector",
    "Drop",
    "DropCorrelated",
    "DropMissing",
    "FrequencyEncoder",
    "HashEncoder",
    "Imputer",
    "KBinsDiscretizer",
    "LabelEncoder",
    "MaxAbsScaler",
    "MinMaxScaler",
    "Normalizer",
    "OneHotEncoder",
    "OutlierFilter",
    "RobustScaler",
    "Select",
    "StandardScaler",
    "TargetEncoder",
    "VarianceThreshold",
]
STEPS: dict[str, type[Step]] = {globals()[name].key(): globals()[name] for name in __all__}


def step_from_spec(spec: Any) -> Step:
    """A step, from its key alone or from `{key: options}`, as config files and models hold it."""
    if isinstance(spec, str):
        spec = {spec: None}
    if not isinstance(spec, Mapping) or len(spec) != 1:
        raise PrepError(
            f"a step is a name, or one name with its options indented under it, not {spec!r}."
        )
    [(key, options)] = spec.items()
    if key not in STEPS:
        raise PrepError(f"unknown step {key!r}. {suggestion(str(key), STEPS)}")
    if not isinstance(options, Mapping):
        options = {} if options is None else {"columns": options}
    known = [field.name for field in dataclasses.fields(STEPS[key])]
    for name in options:
        if name not in known:
            raise PrepError(f"{key}: unknown option {name!r}. {suggestion(str(name), known)}")
    return STEPS[key](**options)


def spec_of(step: Step) -> dict[str, Any]:
    options = step.options()
    if isinstance(step.columns, Selector):
        options["columns"] = step.columns.spec()
    return {step.key(): options}
