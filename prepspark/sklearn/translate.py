"""Walks scikit-learn's pipelines and column transformers, and translates each of their parts."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from prepspark import hints
from prepspark.errors import PrepError, prefixed
from prepspark.pipeline import Pipeline
from prepspark.sklearn import estimators
from prepspark.sklearn.branches import REMAINDER, Branches, DropPrefixes
from prepspark.sklearn.column_choice import EVERY_COLUMN, choice_of
from prepspark.sklearn.parameters import Parameters, is_sklearns
from prepspark.steps.base import Step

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
        pipeline = Pipeline(
            _translated(estimator, prefix="", may_be_sparse=False), target, ids, keep
        )
        pipeline.check()
    return pipeline


def _translated(estimator: Any, prefix: str, may_be_sparse: bool) -> list[Step]:
    """The steps for an estimator whose input is the features that have this prefix."""
    if estimator is None or (isinstance(estimator, str) and estimator == "passthrough"):
        return []
    name = type(estimator).__name__
    if isinstance(estimator, type) or not hasattr(estimator, "get_params"):
        raise PrepError(f"expected one of scikit-learn's transformers, not {estimator!r}.")
    if not is_sklearns(estimator):
        raise PrepError(f"cannot match {name}, which is not scikit-learn's own. {_PORT_BY_HAND}")
    if name not in _TRANSLATIONS:
        if hasattr(estimator, "predict") and not hasattr(estimator, "transform"):
            raise PrepError(f"{name} is a learner. Give the steps before it, as in pipeline[:-1].")
        raise PrepError(f"cannot match {name}. {hints.instead_of(name) or _PORT_BY_HAND}")
    given = Parameters(estimator, prefix, may_be_sparse)
    translated = _TRANSLATIONS[name](given)
    given.require_all_read()
    return translated


def _may_give_sparse(estimator: Any) -> bool:
    parameters = estimator.get_params() if hasattr(estimator, "get_params") else {}
    settings = {(key.rpartition("__")[2], str(value)) for key, value in parameters.items()}
    return bool(settings & {("sparse_output", "True"), ("encode", "onehot")})


def _pipeline(given: Parameters) -> list[Step]:
    translated, may_be_sparse = [], given.may_be_sparse
    for name, estimator in given["steps"]:
        with prefixed(repr(name)):
            translated += _translated(estimator, given.prefix, may_be_sparse)
        may_be_sparse = may_be_sparse or _may_give_sparse(estimator)
    return translated


def _column_transformer(given: Parameters) -> list[Step]:
    parts: list[tuple[str, Any, Any]] = []
    for name, estimator, columns in given["transformers"]:
        with prefixed(repr(name)):
            parts.append((name, estimator, choice_of(columns)))
    if given["remainder"] != "drop":
        parts.append(("remainder", given["remainder"], REMAINDER))
    return _branched(given, parts)


def _feature_union(given: Parameters) -> list[Step]:
    return _branched(
        given, [(name, each, EVERY_COLUMN) for name, each in given["transformer_list"]]
    )


def _branched(given: Parameters, parts: Sequence[tuple[str, Any, Any]]) -> list[Step]:
    names = [name for name, _, _ in parts]
    if wrong := [x for x in names if names.count(x) > 1 or "__" in x or x.endswith("_")]:
        raise PrepError(
            f"rename the transformer {wrong[0]!r}. Its name must be unique, and neither hold '__' "
            "nor end in '_'."
        )
    branches, translated = [], []
    for name, estimator, choice in parts:
        prefix = None if estimator == "drop" else f"{given.prefix}{name}__"
        branches.append([prefix, choice])
        if prefix is not None:
            with prefixed(repr(name)):
                translated += _translated(estimator, prefix, given.may_be_sparse)
    if not given.choice("verbose_feature_names_out", True, False):
        translated.append(DropPrefixes(given.columns, prefix=given.prefix))
    return [Branches(given.columns, branches=branches, prefix=given.prefix), *translated]


_TRANSLATIONS: dict[str, estimators.Translation] = {
    "Pipeline": _pipeline,
    "ColumnTransformer": _column_transformer,
    "FeatureUnion": _feature_union,
    **estimators.TRANSLATIONS,
}
