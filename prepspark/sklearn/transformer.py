"""A pipeline as a scikit-learn transformer."""

from __future__ import annotations

import dataclasses
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.utils.validation import check_array, check_is_fitted, column_or_1d

from prepspark.columns.names import distinct
from prepspark.columns.table import FEATURE
from prepspark.errors import PrepError, counted, suggestion
from prepspark.expr import types
from prepspark.expr.nodes import Column
from prepspark.options import options_of
from prepspark.pipeline import Pipeline
from prepspark.steps.base import Step
from prepspark.steps.registry import key_of


class UsageError(PrepError, ValueError):
    """Also a ValueError, which is what scikit-learn expects of bad input."""


class PrepTransformer(TransformerMixin, BaseEstimator):
    """A scikit-learn transformer that fits a pipeline, and gives its features.

    Each option of each step is a parameter, `<step key>__<option>`. Steps that share a key are
    numbered from 1, as in `imputer-2__strategy`.

    Parameters
    ----------
    pipeline : Pipeline
        It need name no target and no ids: `y` and the rows' positions stand in for them.
    sparse_output : bool, default False
        Give a SciPy CSR matrix in place of a NumPy array.

    Attributes
    ----------
    model_ : Model
        The fitted model, to save or to run on Spark. It has no baseline for `drift`.
    n_features_in_ : int
        How many columns `X` had.
    feature_names_in_ : array of str
        Their names, if they had any. Otherwise the steps know them as x0, x1 and so on.

    Examples
    --------
    >>> from prepspark.sklearn import PrepTransformer
    >>> transformer = PrepTransformer(prep.Pipeline([prep.Imputer()]))
    >>> transformer = transformer.set_params(imputer__strategy="median")
    >>> transformer.fit_transform(pd.DataFrame({"x": [1, 2, 9, None]})).ravel().tolist()
    [1.0, 2.0, 9.0, 2.0]
    """

    def __init__(self, pipeline: Pipeline, sparse_output: bool = False) -> None:
        self.pipeline = pipeline
        self.sparse_output = sparse_output

    def fit(self, X: Any, y: Any = None) -> PrepTransformer:
        """Learn from a pandas, Polars or Arrow table, or an array. `y` is the target."""
        self._fit(X, y)
        return self

    def fit_transform(self, X: Any, y: Any = None) -> Any:
        """Fit, and prepare the same rows. Targets are encoded out of fold."""
        frame = self._fit(X, y)
        features, fitted = self._features(frame, training=True), self.model_.fitted
        names_target = any(fitted.target in each.learned.columns for each in fitted.steps)
        if names_target or features.shape[0] < len(frame):
            self._require_only_features_change()
        return features

    def transform(self, X: Any) -> Any:
        """Prepare new rows. The result is a pandas DataFrame if some feature is not a number."""
        check_is_fitted(self)
        return self._features(self._frame(X, reset=False), training=False)

    def get_feature_names_out(self, input_features: Any = None) -> np.ndarray:
        """The names of the features. `input_features`, if given, names the columns of `X`."""
        check_is_fitted(self)
        names = self.model_.feature_names
        if input_features is not None and list(input_features) != self._names:
            if hasattr(self, "feature_names_in_"):
                raise UsageError("input_features is not equal to feature_names_in_.")
            if len(input_features) != self.n_features_in_:
                raise UsageError(f"input_features should have length equal to {len(self._names)}.")
            # An output's name starts with that of its source, unless it has several.
            given = dict(zip(self._names, input_features, strict=True))
            parts = (name.partition("_") for name in names)
            names = [f"{given.get(source, source)}{line}{rest}" for source, line, rest in parts]
        return np.array(names, object)

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        """The parameters. With `deep`, also each step's options."""
        parameters = super().get_params(deep)
        for key, step in self._steps_by_key().items() if deep else ():
            parameters |= {f"{key}__{name}": value for name, value in options_of(step).items()}
        return parameters

    def set_params(self, **parameters: Any) -> PrepTransformer:
        """Set parameters. A step's option is set in a new pipeline, since none ever changes."""
        super().set_params(**{key: x for key, x in parameters.items() if "__" not in key})
        known = self.get_params()
        changes: defaultdict[str, dict[str, Any]] = defaultdict(dict)
        for name, value in parameters.items():
            if name not in known:
                raise UsageError(f"Invalid parameter {name!r}. {suggestion(name, known)}")
            if value is not known[name]:
                key, _, option = name.rpartition("__")
                changes[key][option] = value
        if changes:
            steps = self._steps_by_key().items()
            changed = tuple(dataclasses.replace(step, **changes[key]) for key, step in steps)
            self.pipeline = dataclasses.replace(self.pipeline, steps=changed)
        return self

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.string = True
        tags.target_tags.required = self._needs("target")
        return tags

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "model_")

    def _steps_by_key(self) -> dict[str, Step]:
        steps = self.pipeline.steps if isinstance(self.pipeline, Pipeline) else ()
        # A step that is not registered goes by its class.
        keys = [
            type(step).__name__.lower() if key_of(step).startswith("<") else key_of(step)
            for step in steps
        ]
        seen: Counter[str] = Counter()
        numbered = {}
        for key, step in zip(keys, steps, strict=True):
            seen[key] += 1
            numbered[f"{key}-{seen[key]}" if keys.count(key) > 1 else key] = step
        return numbered

    def _needs(self, role: str) -> bool:
        return any(role in step.needs_roles for step in self._steps_by_key().values())

    def _fit(self, X: Any, y: Any) -> Any:
        """Fit, and return the table that was fitted on."""
        if not isinstance(pipeline := self.pipeline, Pipeline):
            raise UsageError(f"PrepTransformer takes a prep.Pipeline([...]), not {pipeline!r}.")
        frame, added = self._frame(X, reset=True), {}
        if y is not None and (pipeline.target or self._needs("target")):
            target = pipeline.target or _unused("y", self._names)
            added[target] = _target(y, len(frame))
            pipeline = dataclasses.replace(pipeline, target=target)
        elif pipeline.target not in self._names:
            if self._needs("target"):
                raise UsageError("This pipeline requires y to be passed, but the target y is None.")
            pipeline = dataclasses.replace(pipeline, target=None)
        if self._needs("ids") and not pipeline.ids:
            row = _unused("row", [*self._names, *added])
            added[row] = pd.Series(np.arange(len(frame)))
            pipeline = dataclasses.replace(pipeline, ids=(row,))
        frame = _with_columns(frame, added)
        self.model_ = pipeline.fit(frame, baseline=False)
        return frame

    def _frame(self, X: Any, reset: bool) -> pd.DataFrame | pa.Table:
        """`X` as a table. Columns are found by name if they have always had names."""
        if hasattr(type(X), "mapInArrow"):
            raise UsageError("PrepTransformer works in memory. On Spark, use the pipeline itself.")
        if hasattr(type(X), "to_arrow"):  # Polars
            X = X.to_arrow()
        names = None
        if isinstance(X, (pd.DataFrame, pa.Table)):
            labels = X.column_names if isinstance(X, pa.Table) else list(X.columns)
            names = labels if all(isinstance(label, str) for label in labels) else None
            if names and not reset and hasattr(self, "feature_names_in_"):
                return X
            width = len(labels)
        else:
            X = _as_array(X, self)
            width = X.shape[1]
        if reset:
            self._names = names or [f"x{at}" for at in range(width)]
            self.n_features_in_ = width
            self.__dict__.pop("feature_names_in_", None)
            if names:
                self.feature_names_in_ = np.array(names, object)
                return X
        elif width != self.n_features_in_:
            raise UsageError(
                f"X has {width} features, but PrepTransformer is expecting "
                f"{self.n_features_in_} features as input."
            )
        return _named(X, self._names)

    def _require_only_features_change(self) -> None:
        fitted = self.model_.fitted
        for each, table in zip(fitted.steps, fitted.replay({}, training=True)[1:], strict=True):
            target = table.target
            if table.rows is not None:
                raise UsageError(
                    f"{each.step!r} drops training rows, and scikit-learn would not drop them from "
                    "y. Drop them beforehand, or use Imputer or OutlierFilter(action='clip')."
                )
            # Coding the classes does no harm, since a classifier takes them as they are.
            if target and not target.is_code and not isinstance(target.expr, Column):
                raise UsageError(
                    f"{each.step!r} changes the target, and scikit-learn would train on y as it "
                    "is. Change y beforehand, or with TransformedTargetRegressor."
                )

    def _features(self, frame: pd.DataFrame | pa.Table, training: bool) -> Any:
        fields = self.model_.fitted.output.plain.values()
        kinds = {field.kind for field in fields if field.role == FEATURE}
        if self.sparse_output or kinds <= {*types.NUMBERS, "void"}:
            return self.model_.to_matrix(frame, training, sparse=self.sparse_output)
        prepared, names = self.model_.transform(frame, training), self.model_.feature_names
        return (
            prepared.select(names).to_pandas() if isinstance(frame, pa.Table) else prepared[names]
        )


def _as_array(X: Any, estimator: BaseEstimator) -> np.ndarray:
    # NumPy would make text of the numbers in a list that has both.
    dtype = object if isinstance(X, (list, tuple)) else None
    return check_array(X, dtype=dtype, ensure_all_finite=False, estimator=estimator)


def _named(X: Any, names: list[str]) -> pd.DataFrame | pa.Table:
    if isinstance(X, pa.Table):
        return X.rename_columns(names)
    if isinstance(X, pd.DataFrame):
        X = X.copy(deep=False)
        X.columns = names
        return X
    if X.dtype.kind in "biuf":
        return pa.table(list(np.ascontiguousarray(X.T)), names=names)
    return pd.DataFrame(X, columns=names).infer_objects()


def _unused(name: str, taken: Sequence[str]) -> str:
    return distinct(pa.array([name], types.STRING), [pa.array(taken, types.STRING)])[0].as_py()


def _target(y: Any, rows: int) -> pd.Series:
    values = y if isinstance(y, pd.Series) else pd.Series(column_or_1d(y))
    if len(values) != rows:
        raise UsageError(f"X has {counted(rows, 'row')}, and y has {len(values):,}.")
    return values


def _with_columns(frame: Any, columns: Mapping[str, pd.Series]) -> pd.DataFrame | pa.Table:
    """The table with more columns, matched by position. No data is copied."""
    if isinstance(frame, pa.Table):
        frame = frame.select([name for name in frame.column_names if name not in columns])
        for name, values in columns.items():
            frame = frame.append_column(name, pa.array(values))
    elif columns:
        frame = frame.copy(deep=False)
        for name, values in columns.items():
            frame[name] = values.array
    return frame
