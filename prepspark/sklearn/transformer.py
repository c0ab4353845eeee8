"""A pipeline as a scikit-learn transformer."""

from __future__ import annotations

import dataclasses
from collections import Counter, defaultdict
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.utils.validation import check_is_fitted

from prepspark.columns.table import FEATURE
from prepspark.engines import frame_of
from prepspark.errors import PrepError, suggestion
from prepspark.expr import types
from prepspark.expr.nodes import Column
from prepspark.options import options_of
from prepspark.pipeline import Pipeline
from prepspark.sklearn import tables
from prepspark.sklearn.tables import UsageError
from prepspark.steps.base import Step
from prepspark.steps.registry import key_of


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
        if names_target or features.shape[0] < frame.length:
            self._require_only_features_change()
        return features

    def transform(self, X: Any) -> Any:
        """Prepare new rows. The result is a pandas DataFrame if some feature is not a number."""
        check_is_fitted(self)
        return self._features(self._new_table(X), training=False)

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
        """Fit, and return the engine's frame, which keeps the columns that it has converted."""
        if not isinstance(pipeline := self.pipeline, Pipeline):
            raise UsageError(f"PrepTransformer takes a prep.Pipeline([...]), not {pipeline!r}.")
        table, added = self._training_table(X), {}
        if y is not None and (pipeline.target or self._needs("target")):
            target = pipeline.target or tables.unused_name("y", self._names)
            added[target] = tables.as_target(y, len(table))
            pipeline = dataclasses.replace(pipeline, target=target)
        elif pipeline.target not in self._names:
            if self._needs("target"):
                raise UsageError("This pipeline requires y to be passed, but the target y is None.")
            pipeline = dataclasses.replace(pipeline, target=None)
        if self._needs("ids") and not pipeline.ids:
            row = tables.unused_name("row", [*self._names, *added])
            added[row] = pd.Series(np.arange(len(table)))
            pipeline = dataclasses.replace(pipeline, ids=(row,))
        frame: Any = frame_of(tables.with_columns(table, added))
        self.model_ = pipeline.fit(frame, baseline=False)
        return frame

    def _training_table(self, X: Any) -> Any:
        """`X` as a table, whose names and width are remembered."""
        X, names = tables.read(X, self)
        self.n_features_in_ = X.shape[1]
        self._names = names or [f"x{at}" for at in range(self.n_features_in_)]
        if names:
            self.feature_names_in_ = np.array(names, object)
            return X
        self.__dict__.pop("feature_names_in_", None)
        return tables.with_names(X, self._names)

    def _new_table(self, X: Any) -> Any:
        """`X` as a table. Its columns go by name if it and the training rows both have names."""
        X, names = tables.read(X, self)
        if names and hasattr(self, "feature_names_in_"):
            return X
        if X.shape[1] != self.n_features_in_:
            raise UsageError(
                f"X has {X.shape[1]} features, but PrepTransformer is expecting "
                f"{self.n_features_in_} features as input."
            )
        return tables.with_names(X, self._names)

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

    def _features(self, frame: Any, training: bool) -> Any:
        try:
            return self.model_.to_matrix(frame, training, sparse=self.sparse_output)
        except PrepError:
            # Looking for text first would cost every fit one more replay of the steps.
            fields = self.model_.fitted.output.plain.values()
            kinds = {field.kind for field in fields if field.role == FEATURE}
            if self.sparse_output or kinds <= {*types.NUMBERS, "void"}:
                raise
        prepared, names = self.model_.transform(frame, training), self.model_.feature_names
        if isinstance(prepared, pd.DataFrame):
            return prepared[names]
        return tables.as_arrow(prepared).select(names).to_pandas()
