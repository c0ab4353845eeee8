"""Reads scikit-learn's estimators by their parameters, and builds steps that give their values."""

from __future__ import annotations

import inspect
import re
from collections.abc import Callable, Sequence
from numbers import Integral
from typing import Any

import numpy as np

from prepspark import pointers, steps
from prepspark.columns.selectors import Selector, matches
from prepspark.errors import PrepError, listed, prefixed
from prepspark.pipeline import Pipeline
from prepspark.sklearn import encoders, variants
from prepspark.sklearn.branches import REMAINDER, Branches, DropPrefixes
from prepspark.steps.base import Step

# These change how scikit-learn works, or how it holds the result, but no value.
_HARMLESS = {"copy", "memory", "n_jobs", "verbose", "sparse_output", "sparse_threshold"}
_PORT_BY_HAND = "Translate the rest without it, or write it as a step."


def from_sklearn(
    estimator: Any,
    *,
    target: str | None = None,
    ids: str | Sequence[str] = (),
    keep: str | Sequence[str] = (),
) -> Pipeline:
    """Translate scikit-learn's preprocessing into a pipeline, to fit on Spark or anywhere else.

    The model's features are the columns that the estimator would give, in the same order. What
    cannot be matched is refused by name: here, or at fit if it depends on the data.

    Parameters
    ----------
    estimator : Pipeline, ColumnTransformer, FeatureUnion or transformer
        scikit-learn's. Only its parameters are read, so it need not be fitted.
    target : str, optional
        The column that was `y`.
    ids : str or list of str, optional
        The columns that identify a row. A `TargetEncoder` needs them.
    keep : str or list of str, optional
        Other columns to carry along. `X` is the table without these, the ids and the target.

    Returns
    -------
    Pipeline
        Not yet fitted.

    Examples
    --------
    >>> from sklearn.compose import ColumnTransformer
    >>> from sklearn.preprocessing import MinMaxScaler, OneHotEncoder
    >>> theirs = ColumnTransformer([("cat", OneHotEncoder(), ["s"]), ("num", MinMaxScaler(), [0])])
    >>> prep.from_sklearn(theirs).fit_transform(pd.DataFrame({"x": [0, 5], "s": ["a", "b"]}))
       cat__s_a  cat__s_b  num__x
    0         1         0     0.0
    1         0         1     1.0
    """
    with prefixed("from_sklearn"):
        pipeline = Pipeline(_translated(estimator, "", False), target, ids, keep)
        pipeline.check()
    return pipeline


class _Source:
    """An estimator and where it stands. It notes which parameters a translation has read."""

    def __init__(self, estimator: Any, prefix: str, may_be_sparse: bool) -> None:
        self.prefix, self.may_be_sparse = prefix, may_be_sparse
        self._name = type(estimator).__name__
        self._parameters = estimator.get_params(deep=False)
        self._defaults = inspect.signature(type(estimator)).parameters
        self._read = set(_HARMLESS)

    @property
    def columns(self) -> Selector:
        return matches("^" + re.escape(self.prefix))

    def __getitem__(self, name: str) -> Any:
        self._read.add(name)
        return self._parameters[name]

    def take(self, *names: str) -> dict[str, Any]:
        return {name: self[name] for name in names}

    def ignore(self, *names: str) -> None:
        self._read.update(names)

    def choice(self, name: str, *allowed: Any) -> Any:
        if not any(type(self[name]) is type(each) and self[name] == each for each in allowed):
            raise self.refusal(name, f"Choose from {listed(allowed)}.")
        return self[name]

    def refusal(self, name: str, remedy: str) -> PrepError:
        return PrepError(f"cannot match {self._name}({name}={self[name]!r}). {remedy}")

    def require_all_read(self) -> None:
        """Any other parameter, such as one from a later version, must have its default."""
        for name, value in self._parameters.items():
            if name not in self._read and repr(value) != repr(self._defaults[name].default):
                raise self.refusal(name, "Leave that parameter out.")


def _is_sklearns(thing: Any) -> bool:
    return str(getattr(thing, "__module__", "")).startswith("sklearn.")


def _translated(estimator: Any, prefix: str, may_be_sparse: bool) -> list[Step]:
    """The steps for an estimator whose input is the features that have this prefix."""
    if estimator is None or (isinstance(estimator, str) and estimator == "passthrough"):
        return []
    name = type(estimator).__name__
    if isinstance(estimator, type) or not hasattr(estimator, "get_params"):
        raise PrepError(f"expected one of scikit-learn's transformers, not {estimator!r}.")
    if not _is_sklearns(estimator):
        raise PrepError(f"cannot match {name}, which is not scikit-learn's own. {_PORT_BY_HAND}")
    if name not in _TRANSLATIONS:
        if hasattr(estimator, "predict") and not hasattr(estimator, "transform"):
            raise PrepError(f"{name} is a learner. Give the steps before it, as in pipeline[:-1].")
        raise PrepError(f"cannot match {name}. {pointers.instead_of(name) or _PORT_BY_HAND}")
    source = _Source(estimator, prefix, may_be_sparse)
    translated = _TRANSLATIONS[name](source)
    source.require_all_read()
    return translated


def _may_give_sparse(estimator: Any) -> bool:
    parameters = estimator.get_params() if hasattr(estimator, "get_params") else {}
    settings = {(key.rpartition("__")[2], str(value)) for key, value in parameters.items()}
    return bool(settings & {("sparse_output", "True"), ("encode", "onehot")})


def _pipeline(source: _Source) -> list[Step]:
    translated, may_be_sparse = [], source.may_be_sparse
    for name, estimator in source["steps"]:
        with prefixed(repr(name)):
            translated += _translated(estimator, source.prefix, may_be_sparse)
        may_be_sparse = may_be_sparse or _may_give_sparse(estimator)
    return translated


def _column_transformer(source: _Source) -> list[Step]:
    parts: list[tuple[str, Any, Any]] = []
    for name, estimator, columns in source["transformers"]:
        with prefixed(repr(name)):
            parts.append((name, estimator, _choice(columns)))
    if source["remainder"] != "drop":
        parts.append(("remainder", source["remainder"], REMAINDER))
    return _branched(source, parts)


def _feature_union(source: _Source) -> list[Step]:
    everything = {"slice": [None, None, None]}
    return _branched(
        source, [(name, each, everything) for name, each in source["transformer_list"]]
    )


def _branched(source: _Source, parts: Sequence[tuple[str, Any, Any]]) -> list[Step]:
    names = [name for name, _, _ in parts]
    if wrong := [x for x in names if names.count(x) > 1 or "__" in x or x.endswith("_")]:
        raise PrepError(
            f"rename the transformer {wrong[0]!r}. Its name must be unique, and neither hold '__' "
            "nor end in '_'."
        )
    branches, translated = [], []
    for name, estimator, choice in parts:
        prefix = None if estimator == "drop" else f"{source.prefix}{name}__"
        branches.append([prefix, choice])
        if prefix is not None:
            with prefixed(repr(name)):
                translated += _translated(estimator, prefix, source.may_be_sparse)
    if not source.choice("verbose_feature_names_out", True, False):
        translated.append(DropPrefixes(source.columns, prefix=source.prefix))
    return [Branches(source.columns, branches=branches, prefix=source.prefix), *translated]


def _choice(columns: Any) -> dict[str, Any]:
    """A ColumnTransformer's choice of columns, in a form that a model can save."""
    if type(columns).__name__ == "make_column_selector" and _is_sklearns(columns):
        given = {
            "pattern": columns.pattern,
            "include": _families(columns.dtype_include),
            "exclude": _families(columns.dtype_exclude),
        }
        return {key: value for key, value in given.items() if value}
    if isinstance(columns, slice):
        return {"slice": [_plain(each) for each in (columns.start, columns.stop, columns.step)]}
    if callable(columns) or isinstance(columns, (str, Integral)):
        raise PrepError(
            f"cannot match the columns {columns!r}. Give a list, a slice or make_column_selector."
        )
    keys = [_plain(each) for each in columns]
    return {"mask" if keys and isinstance(keys[0], bool) else "keys": keys}


def _plain(value: Any) -> Any:
    return value.item() if isinstance(value, np.generic) else value


_FAMILIES = {
    **{name: name for name in ("number", "bool", "category", "object", "datetime", "datetimetz")},
    **dict.fromkeys(("O", "object_", "str", "string"), "object"),
    "bool_": "bool",
    "datetime64": "datetime",
}


def _families(dtypes: Any) -> list[str]:
    many = dtypes if isinstance(dtypes, (list, tuple, set)) else [] if dtypes is None else [dtypes]
    names = [getattr(dtype, "__name__", str(dtype)) for dtype in many]
    if unknown := [name for name in names if name not in _FAMILIES]:
        raise PrepError(
            f"cannot match make_column_selector's dtype {listed(unknown)}: a column's exact type "
            "differs between pandas and Spark. Use 'number', 'bool', 'object' or 'datetime'."
        )
    return sorted({_FAMILIES[name] for name in names})


def _same(step: type[Step], *names: str) -> Callable[[_Source], list[Step]]:
    """The translation into a step whose options mean what the estimator's parameters do."""
    return lambda source: [step(source.columns, **source.take(*names))]


def _is_nan(value: Any) -> bool:
    return value is None or str(value) == "<NA>" or (isinstance(value, float) and value != value)


def _imputer(source: _Source) -> list[Step]:
    strategy = source.choice("strategy", "mean", "median", "most_frequent", "constant")
    fill, mark = source["fill_value"], _plain(source["missing_values"])
    imputer = variants.SklearnSimpleImputer(
        source.columns,
        strategy=strategy,
        fill_value=fill if strategy == "constant" else None,
        **source.take("add_indicator", "keep_empty_features"),
    )
    marks = [] if _is_nan(mark) else [steps.Replace(source.columns, mapping={mark: None})]
    return [*marks, imputer]


def _vocabulary(source: _Source) -> dict[str, Any]:
    source.ignore("dtype")
    lists = () if isinstance(source["categories"], str) else source["categories"]
    if any(_is_nan(value) for values in lists for value in values):
        raise source.refusal("categories", "Impute first, and list no missing value.")
    return source.take("categories", "min_frequency", "max_categories")


def _one_hot(source: _Source) -> list[Step]:
    unknown = source.choice("handle_unknown", "error", "ignore", "infrequent_if_exist", "warn")
    encoder = encoders.SklearnOneHotEncoder(
        source.columns,
        handle_unknown=unknown if unknown in ("error", "ignore") else "infrequent",
        drop=source.choice("drop", None, "first", "if_binary"),
        **_vocabulary(source),
    )
    return [encoder]


def _ordinal(source: _Source) -> list[Step]:
    unknown = source.choice("handle_unknown", "error", "use_encoded_value")
    codes = source.take("unknown_value", "encoded_missing_value")
    encoder = encoders.SklearnOrdinalEncoder(
        source.columns,
        handle_unknown="error" if unknown == "error" else "ignore",
        **{name: code for name, code in codes.items() if not _is_nan(code)},
        **_vocabulary(source),
    )
    return [encoder]


def _target_encoder(source: _Source) -> list[Step]:
    if not isinstance(source["cv"], Integral):
        raise source.refusal("cv", "A row's fold is a hash of its ids, so give a number of folds.")
    return _same(encoders.SklearnTargetEncoder, "smooth", "cv", "target_type")(source)


def _bins(source: _Source) -> list[Step]:
    source.ignore("dtype", "random_state")
    if (strategy := source.choice("strategy", "quantile", "uniform")) == "quantile":
        source.choice("quantile_method", "averaged_inverted_cdf")
    source.ignore("quantile_method")
    discretizer = variants.SklearnKBinsDiscretizer(
        source.columns,
        strategy=strategy,
        one_hot=source.choice("encode", "onehot", "onehot-dense", "ordinal") != "ordinal",
        **source.take("n_bins", "subsample"),
    )
    return [discretizer]


def _require_dense(source: _Source, name: str) -> None:
    if source.may_be_sparse:
        raise PrepError(
            f"{name} gives other values on a sparse matrix. Make the encoders before it dense, "
            "with sparse_output=False or encode='onehot-dense'."
        )


def _quantiles(source: _Source) -> list[Step]:
    _require_dense(source, "QuantileTransformer")
    source.ignore("random_state")
    names = ("n_quantiles", "output_distribution", "subsample")
    return _same(variants.SklearnQuantileTransformer, *names)(source)


def _pca(source: _Source) -> list[Step]:
    if source["n_components"] is None:
        _require_dense(source, "PCA without n_components")
    source.ignore("random_state")
    solver = source.choice("svd_solver", "auto", "full", "covariance_eigh")
    given = source.take("n_components", "whiten")
    return [variants.SklearnPCA(source.columns, svd_solver=solver, prefix=source.prefix, **given)]


def _score(source: _Source) -> Any:
    name = getattr(source["score_func"], "__name__", None)
    if name not in ("f_classif", "f_regression", "chi2") or not _is_sklearns(source["score_func"]):
        raise source.refusal("score_func", "Use f_classif, f_regression or chi2.")
    return name


def _k_best(source: _Source) -> list[Step]:
    score, k = _score(source), source["k"]
    return [] if k == "all" else [steps.SelectKBest(source.columns, k=k, score=score)]


def _percentile(source: _Source) -> list[Step]:
    score, share = _score(source), source["percentile"]
    if share == 100:
        return []
    return [variants.SklearnSelectPercentile(source.columns, percentile=share, score=score)]


def _function(source: _Source) -> list[Step]:
    source.ignore("inverse_func", "validate", "accept_sparse", "check_inverse", "feature_names_out")
    if source["func"] not in (None, np.log1p):
        raise source.refusal("func", "Only np.log1p is known. Write the function with Derive.")
    return [] if source["func"] is None else [steps.Log1p(source.columns)]


_TRANSLATIONS: dict[str, Callable[[_Source], list[Step]]] = {
    "Pipeline": _pipeline,
    "ColumnTransformer": _column_transformer,
    "FeatureUnion": _feature_union,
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
