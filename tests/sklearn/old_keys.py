"""The pipeline of the `sklearn_keys` models in `tests/data`. It must stay as it is."""

from sklearn import preprocessing as pre
from sklearn.compose import make_column_transformer
from sklearn.decomposition import PCA
from sklearn.feature_selection import SelectPercentile
from sklearn.impute import SimpleImputer
from sklearn.pipeline import make_pipeline

import prepspark as prep
from tests.sklearn.cases import quantile_bins


def pipeline():
    pooling = pre.OneHotEncoder(handle_unknown="infrequent_if_exist", min_frequency=5)
    ordinal = pre.OrdinalEncoder(
        handle_unknown="use_encoded_value", unknown_value=-1, encoded_missing_value=-2
    )
    constant = SimpleImputer(strategy="constant", fill_value="none", add_indicator=True)
    estimator = make_column_transformer(
        (pooling, ["City", "kind"]),
        (ordinal, ["City", "shop"]),
        (constant, ["City", "d"]),
        (pre.TargetEncoder(smooth=2.0), ["shop"]),
        (quantile_bins(2), ["a"]),
        (pre.QuantileTransformer(n_quantiles=5, output_distribution="normal"), ["b"]),
        (make_pipeline(SelectPercentile(percentile=70), PCA(1)), ["e", "f", "g"]),
    )
    return prep.from_sklearn(estimator, target="y", ids="id")
