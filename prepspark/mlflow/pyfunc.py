"""The pyfunc forms: from raw rows to features, or on to an estimator's predictions."""

from __future__ import annotations

from typing import Any, Literal

import numpy as np
import pandas as pd
from mlflow.exceptions import MlflowException
from mlflow.types.schema import AnyType, ColSpec, Schema

from prepspark.columns.table import fields_of
from prepspark.errors import PrepError, listed
from prepspark.mlflow.environment import package_of
from prepspark.mlflow.request import read_request
from prepspark.model import Model
from prepspark.model.binding import layout_of, named

# How an estimator takes its features: as a CSR matrix, an array, or a pandas DataFrame.
Form = Literal["sparse", "dense", "frame"]

_MOST_DENSE_FEATURES = 1_000
_FEATURE_TYPES = {"number": "double", "boolean": "boolean", "string": "string"}
_PREDICTION_TYPES = {"f": "double", "i": "long", "b": "boolean"}


class RequestError(PrepError, MlflowException):
    """A refused request. MLflow's server tells the client the cause only of its own errors."""


class Served:
    """What MLflow calls with each request."""

    _model: Model

    def predict(self, request: Any, params: Any = None) -> np.ndarray | pd.DataFrame:
        try:
            return self._answer(read_request(request, self._model.fitted))
        except PrepError as error:
            raise RequestError.invalid_parameter_value(str(error)) from None

    def _answer(self, rows: pd.DataFrame) -> np.ndarray | pd.DataFrame:
        raise NotImplementedError


class Features(Served):
    """Every number is a double, so that no batch's missing values change a column's type."""

    def __init__(self, model: Model) -> None:
        features = model.fitted.output.features
        named(features)  # refuses more features than a frame can hold
        self._model, self._fields = model, fields_of(features)
        self._names = pd.Index(model.feature_names)
        self._numbers = {field.name: float for field in self._fields if field.kind == "number"}
        self._texts = [field.name for field in self._fields if field.kind == "string"]

    def _answer(self, rows: pd.DataFrame) -> pd.DataFrame:
        if len(self._numbers) < len(self._fields):
            features = self._model.transform(rows)[self._names].astype(self._numbers)
            # pandas 3 marks missing text as NaN, which MLflow would send in place of null.
            for name in self._texts:
                features[name] = features[name].astype(object).where(features[name].notna(), None)
            return features
        matrix = self._model.to_matrix(rows, sparse=False)
        return pd.DataFrame(matrix, rows.index, self._names, copy=False)

    def output_schema(self) -> Schema:
        return Schema(
            [ColSpec(_FEATURE_TYPES.get(f.kind, AnyType()), f.name) for f in self._fields]
        )

    def get_raw_model(self) -> Model:
        return self._model


class Predictions(Served):
    def __init__(self, model: Model, estimator: Any, form: Form, method: str) -> None:
        self._model, self._estimator, self._form, self._method = model, estimator, form, method
        self._names = pd.Index(model.feature_names) if form == "frame" else None

    def _answer(self, rows: pd.DataFrame) -> np.ndarray | pd.DataFrame:
        return self._predicted(self._model.to_matrix(rows, sparse=self._form == "sparse"))

    def output_schema(self) -> Schema:
        """Predicts for a row of zeros, so it also shows that the estimator fits the model."""
        zeros = np.zeros((1, layout_of(self._model.fitted.output.features).size))
        try:
            found = self._predicted(_as_sparse(zeros) if self._form == "sparse" else zeros)
        except Exception as error:
            raise PrepError(
                f"{type(self._estimator).__name__}.{self._method} fails on a {self._form} row of "
                f"the model's features. Train it on this model's to_matrix. It says: {error}"
            ) from error
        columns = found.items() if isinstance(found, pd.DataFrame) else [(None, found)]
        return Schema(
            [ColSpec(_PREDICTION_TYPES.get(x.dtype.kind, "string"), n) for n, x in columns]
        )

    def get_raw_model(self) -> Any:
        return self._estimator

    def _predicted(self, matrix: Any) -> Any:
        if self._form == "frame":
            matrix = pd.DataFrame(matrix, columns=self._names)[self._estimator.feature_names_in_]
        found = np.asarray(getattr(self._estimator, self._method)(matrix))
        if found.dtype.kind in "fiu":
            found = found.astype(float if found.dtype.kind == "f" else np.int64, copy=False)
        if found.ndim == 1:
            return found
        classes = getattr(self._estimator, "classes_", ())
        names = classes if len(classes) == found.shape[1] else range(found.shape[1])
        return pd.DataFrame(found, columns=list(map(str, names)))


def wrapped(model: Model, estimator: Any, form: Form | None, method: str) -> Features | Predictions:
    return Features(model) if form is None else Predictions(model, estimator, form, method)


def _as_sparse(matrix: np.ndarray) -> Any:
    from scipy.sparse import csr_matrix

    return csr_matrix(matrix)


def parts_of(estimator: Any) -> list[Any]:
    """The estimator and the estimators inside it."""
    if estimator is None:
        return []
    inner = estimator.get_params().values() if hasattr(estimator, "get_params") else ()
    return [estimator, *(each for each in inner if hasattr(each, "fit"))]


def form_of(model: Model, estimator: Any, sparse: bool | None) -> Form:
    """The form in which the estimator was trained, or one that it cannot tell from that."""
    names, kind = model.feature_names, type(estimator).__name__
    if (expected := getattr(estimator, "feature_names_in_", None)) is not None and not sparse:
        if unknown := sorted(set(expected) - set(names)):
            raise PrepError(
                f"{kind} was trained on {listed(unknown)}, which the model does not give as "
                "features. Train it on model.feature_names."
            )
        return "frame"
    if sparse is not None:
        return "sparse" if sparse else "dense"
    if any(package_of(part) != "sklearn" for part in parts_of(estimator)):
        raise PrepError(
            f"Say how {kind} was trained: sparse=True for to_matrix's default form, or "
            "sparse=False. XGBoost, for one, predicts other values from the other form."
        )
    is_wide = len(names) > _MOST_DENSE_FEATURES
    return "sparse" if is_wide and estimator.__sklearn_tags__().input_tags.sparse else "dense"
