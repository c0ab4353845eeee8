"""For each of scikit-learn's transformers, the steps that give its values."""

from __future__ import annotations

from collections.abc import Callable
from importlib.metadata import version
from numbers import Integral
from typing import Any

import numpy as np

from prepspark import steps
from prepspark.errors import PrepError
from prepspark.sklearn.parameters import Parameters, is_sklearns, plain
from prepspark.steps.base import Step

Translation = Callable[[Parameters], list[Step]]


def _same(step: type[Step], *names: str) -> Translation:
    """The translation into a step whose options mean what the estimator's parameters do."""
    return lambda given: [step(given.columns, **given.take(*names))]


def _is_nan(value: Any) -> bool:
    return value is None or str(value) == "<NA>" or (isinstance(value, float) and value != value)


def _imputer(given: Parameters) -> list[Step]:
    strategy = given.choice("strategy", "mean", "median", "most_frequent", "constant")
    fill, mark = given["fill_value"], plain(given["missing_values"])
    imputer = steps.Imputer(
        given.columns,
        strategy=strategy,
        fill_value=fill if strategy == "constant" else None,
        indicators_last=True,
        fill_text_only=True,
        **given.take("add_indicator", "keep_empty_features"),
    )
    marks = [] if _is_nan(mark) else [steps.Replace(given.columns, mapping={mark: None})]
    return [*marks, imputer]


def _vocabulary(given: Parameters) -> dict[str, Any]:
    given.ignore("dtype")
    lists = () if isinstance(given["categories"], str) else given["categories"]
    if any(_is_nan(value) for values in lists for value in values):
        raise given.refusal("categories", "Impute first, and list no missing value.")
    return given.take("categories", "min_frequency", "max_categories")


def _one_hot(given: Parameters) -> list[Step]:
    unknown = given.choice("handle_unknown", "error", "ignore", "infrequent_if_exist", "warn")
    encoder = steps.OneHotEncoder(
        given.columns,
        handle_unknown=unknown if unknown in ("error", "ignore") else "infrequent",
        drop=given.choice("drop", None, "first", "if_binary"),
        handle_missing="category",
        keep_empty_pool=False,
        **_vocabulary(given),
    )
    return [encoder]


def _ordinal(given: Parameters) -> list[Step]:
    unknown = given.choice("handle_unknown", "error", "use_encoded_value")
    if np.dtype(given["dtype"]).itemsize < np.dtype(np.int32).itemsize:
        raise given.refusal("dtype", "Codes could overflow it. Leave that parameter out.")
    codes = given.take("unknown_value", "encoded_missing_value")
    encoder = steps.LabelEncoder(
        given.columns,
        handle_unknown="error" if unknown == "error" else "ignore",
        **{name: code for name, code in codes.items() if not _is_nan(code)},
        **_vocabulary(given),
    )
    return [encoder]


def _target_encoder(given: Parameters) -> list[Step]:
    if not isinstance(given["cv"], Integral):
        raise given.refusal("cv", "A row's fold is a hash of its ids, so give a number of folds.")
    return _same(steps.TargetEncoder, "smooth", "cv", "target_type")(given)


def _bins(given: Parameters) -> list[Step]:
    given.ignore("dtype", "random_state")
    if (strategy := given.choice("strategy", "quantile", "uniform")) == "quantile":
        given.choice("quantile_method", "averaged_inverted_cdf")
    given.ignore("quantile_method")
    discretizer = steps.KBinsDiscretizer(
        given.columns,
        strategy=strategy,
        one_hot=given.choice("encode", "onehot", "onehot-dense", "ordinal") != "ordinal",
        min_width=1e-8,
        allow_float32=False,
        **given.take("n_bins", "subsample"),
    )
    return [discretizer]


def _require_dense(given: Parameters, name: str) -> None:
    if given.may_be_sparse:
        raise PrepError(
            f"{name} gives other values on a sparse matrix. Make the encoders before it dense, "
            "with sparse_output=False or encode='onehot-dense'."
        )


def _quantiles(given: Parameters) -> list[Step]:
    _require_dense(given, "QuantileTransformer")
    given.ignore("random_state")
    options = given.take("n_quantiles", "output_distribution", "subsample")
    if tuple(map(int, version("scikit-learn").split(".")[:2])) < (1, 10):
        options["quantile_method"] = "linear"
    return [steps.QuantileTransformer(given.columns, fixed_margin=True, **options)]


def _pca(given: Parameters) -> list[Step]:
    if given["n_components"] is None:
        _require_dense(given, "PCA without n_components")
    given.ignore("random_state")
    solver = given.choice("svd_solver", "auto", "full", "covariance_eigh")
    options = given.take("n_components", "whiten")
    return [steps.PCA(given.columns, svd_solver=solver, prefix=given.prefix or None, **options)]


def _score(given: Parameters) -> Any:
    name = getattr(given["score_func"], "__name__", None)
    if name not in ("f_classif", "f_regression", "chi2") or not is_sklearns(given["score_func"]):
        raise given.refusal("score_func", "Use f_classif, f_regression or chi2.")
    return name


def _k_best(given: Parameters) -> list[Step]:
    score, k = _score(given), given["k"]
    return [] if k == "all" else [steps.SelectKBest(given.columns, k=k, score=score)]


def _percentile(given: Parameters) -> list[Step]:
    score, share = _score(given), given["percentile"]
    return [] if share == 100 else [steps.SelectKBest(given.columns, percentile=share, score=score)]


def _function(given: Parameters) -> list[Step]:
    given.ignore("inverse_func", "validate", "accept_sparse", "check_inverse", "feature_names_out")
    if given["func"] not in (None, np.log1p):
        raise given.refusal("func", "Only np.log1p is known. Write the function with Derive.")
    return [] if given["func"] is None else [steps.Log1p(given.columns)]


TRANSLATIONS: dict[str, Translation] = {
    "SimpleImputer": _imputer,
    "OneHotEncoder": _one_hot,
    "OrdinalEncoder": _ordinal,
    "TargetEncoder": _target_encoder,
    "KBinsDiscretizer": _bins,
    "StandardScaler": _same(steps.StandardScaler, "with_mean", "with_std"),
    "MinMaxScaler": _same(steps.MinMaxScaler, "feature_range", "clip"),
    "MaxAbsScaler": _same(steps.MaxAbsScaler),
    "RobustScaler": _same(steps.RobustScaler, "quantile_range", "with_centering", "with_scaling"),
    "Normalizer": _same(steps.Normalizer, "norm"),
    "PowerTransformer": _same(steps.PowerTransformer, "method", "standardize"),
    "QuantileTransformer": _quantiles,
    "FunctionTransformer": _function,
    "PCA": _pca,
    "VarianceThreshold": _same(steps.VarianceThreshold, "threshold"),
    "SelectKBest": _k_best,
    "SelectPercentile": _percentile,
}
