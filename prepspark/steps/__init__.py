"""The built-in steps."""

from prepspark.steps.cleaning.imputer import Imputer
from prepspark.steps.cleaning.projection import CleanNames, Drop, Select
from prepspark.steps.cleaning.replace import Replace
from prepspark.steps.cleaning.rows import DropMissing, OutlierFilter
from prepspark.steps.cleaning.text import CleanText
from prepspark.steps.computing.dates import DateParts
from prepspark.steps.computing.derive import Derive
from prepspark.steps.computing.logarithm import Log1p
from prepspark.steps.encoding.bins import KBinsDiscretizer
from prepspark.steps.encoding.frequency import FrequencyEncoder
from prepspark.steps.encoding.hashing import HashEncoder
from prepspark.steps.encoding.label import LabelEncoder
from prepspark.steps.encoding.one_hot import OneHotEncoder
from prepspark.steps.encoding.target_encoder import TargetEncoder
from prepspark.steps.scaling.normalizer import Normalizer
from prepspark.steps.scaling.pca import PCA
from prepspark.steps.scaling.power import PowerTransformer
from prepspark.steps.scaling.quantile import QuantileTransformer
from prepspark.steps.scaling.scalers import MaxAbsScaler, MinMaxScaler, RobustScaler, StandardScaler
from prepspark.steps.selection.correlation import CorrelationSelector, DropCorrelated
from prepspark.steps.selection.k_best import SelectKBest
from prepspark.steps.selection.variance import VarianceThreshold

__all__ = [
    "PCA",
    "CleanNames",
    "CleanText",
    "CorrelationSelector",
    "DateParts",
    "Derive",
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
    "Normalizer",
    "OneHotEncoder",
    "OutlierFilter",
    "PowerTransformer",
    "QuantileTransformer",
    "Replace",
    "RobustScaler",
    "Select",
    "SelectKBest",
    "StandardScaler",
    "TargetEncoder",
    "VarianceThreshold",
]
