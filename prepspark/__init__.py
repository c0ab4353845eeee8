"""scikit-learn's preprocessing for tables too big for one machine, on Apache Spark."""

from typing import TYPE_CHECKING

from prepspark import pointers
from prepspark.columns.selectors import categorical, matches, numeric
from prepspark.errors import DriftError, PrepError
from prepspark.model import Model, load
from prepspark.pipeline import Pipeline
from prepspark.report.effects import compare_scalers
from prepspark.report.profile import Profile, profile
from prepspark.split import train_test_split
from prepspark.steps import (
    PCA,
    CleanNames,
    CorrelationSelector,
    Drop,
    DropCorrelated,
    DropMissing,
    FrequencyEncoder,
    HashEncoder,
    Imputer,
    KBinsDiscretizer,
    LabelEncoder,
    MaxAbsScaler,
    MinMaxScaler,
    Normalizer,
    OneHotEncoder,
    OutlierFilter,
    PowerTransformer,
    QuantileTransformer,
    RobustScaler,
    Select,
    SelectKBest,
    StandardScaler,
    TargetEncoder,
    VarianceThreshold,
)

__version__ = "0.1.0"
__all__ = [
    "PCA",
    "CleanNames",
    "CorrelationSelector",
    "DriftError",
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
    "Model",
    "Normalizer",
    "OneHotEncoder",
    "OutlierFilter",
    "Pipeline",
    "PowerTransformer",
    "PrepError",
    "Profile",
    "QuantileTransformer",
    "RobustScaler",
    "Select",
    "SelectKBest",
    "StandardScaler",
    "TargetEncoder",
    "VarianceThreshold",
    "categorical",
    "compare_scalers",
    "load",
    "matches",
    "numeric",
    "profile",
    "train_test_split",
]

if not TYPE_CHECKING:  # a type checker would take it to allow any name

    def __getattr__(name):
        raise pointers.unknown_export(name, __all__)
