"""scikit-learn's preprocessing for tables too big for one machine, on Apache Spark."""

from typing import TYPE_CHECKING

from prepspark import hints
from prepspark.columns.selectors import categorical, matches, numeric, temporal
from prepspark.errors import DriftError, PrepError
from prepspark.model import Model, load
from prepspark.model.drift import Drift
from prepspark.pipeline import Pipeline
from prepspark.report.effects import compare_scalers
from prepspark.report.profile import Profile, profile
from prepspark.sklearn import from_sklearn
from prepspark.split import train_test_split
from prepspark.steps import (
    PCA,
    CleanNames,
    CleanText,
    CorrelationSelector,
    DateParts,
    Derive,
    Drop,
    DropCorrelated,
    DropMissing,
    FrequencyEncoder,
    HashEncoder,
    Imputer,
    KBinsDiscretizer,
    LabelEncoder,
    Log1p,
    MaxAbsScaler,
    MinMaxScaler,
    Normalizer,
    OneHotEncoder,
    OutlierFilter,
    PowerTransformer,
    QuantileTransformer,
    Replace,
    RobustScaler,
    Select,
    SelectKBest,
    StandardScaler,
    TargetEncoder,
    VarianceThreshold,
)

__version__ = "0.2.0"
__all__ = [
    "PCA",
    "CleanNames",
    "CleanText",
    "CorrelationSelector",
    "DateParts",
    "Derive",
    "Drift",
    "DriftError",
    "Drop",
    "DropCorrelated",
    "DropMissing",
    "FrequencyEncoder",
    "HashEncoder",
    "Imputer",
    "KBinsDiscretizer",
    "LabelEncoder",
    "Log1p",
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
    "Replace",
    "RobustScaler",
    "Select",
    "SelectKBest",
    "StandardScaler",
    "TargetEncoder",
    "VarianceThreshold",
    "categorical",
    "compare_scalers",
    "from_sklearn",
    "load",
    "matches",
    "numeric",
    "profile",
    "temporal",
    "train_test_split",
]

if not TYPE_CHECKING:  # a type checker would take it to allow any name

    def __getattr__(name):
        raise hints.unknown_export(name, __all__)
