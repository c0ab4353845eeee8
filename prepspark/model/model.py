"""A fitted pipeline."""

from __future__ import annotations

import html
import os
from collections.abc import Mapping
from functools import cached_property
from typing import TYPE_CHECKING, Any

from prepspark.columns.table import FEATURE, names_of
from prepspark.engines import frame_of
from prepspark.engines.local import LocalFrame
from prepspark.errors import PrepError
from prepspark.model import describe, saved
from prepspark.model.binding import bind, layout_of, named
from prepspark.model.fingerprint import fingerprint_of
from prepspark.model.inverse import inverse_outputs
from prepspark.model.rows import RowTransformer
from prepspark.model.state import Fitted
from prepspark.steps.fitted import FittedStep
from prepspark.storage import models

if TYPE_CHECKING:
    import pandas as pd


class Model:
    """What `fit` learned. It never changes, and gives the same values on every engine."""

    def __init__(self, fitted: Fitted) -> None:
        self._fitted = fitted

    @property
    def fitted(self) -> Fitted:
        """The learned state, for prepspark's own jobs and reports."""
        return self._fitted

    @property
    def steps(self) -> tuple[FittedStep, ...]:
        return self._fitted.steps

    @property
    def passes(self) -> int:
        """How many times `fit` read the data."""
        return len(self._fitted.passes)

    @property
    def feature_names(self) -> list[str]:
        """The output columns in order, without ids, keep and target. They are a vector's slots."""
        return names_of(self._fitted.output.features).to_pylist()

    @property
    def fingerprint(self) -> str:
        """A short hash of the options, the learned values and the feature names."""
        return self._fingerprint

    @cached_property
    def _fingerprint(self) -> str:
        return fingerprint_of(self._fitted)

    def transform(self, frame: Any, training: bool = False, vector: str | None = None) -> Any:
        """Prepare a Spark, pandas or Arrow table, and return one of the same kind.

        `training=True` also drops rows, and encodes targets out of fold. `vector` names one
        column to hold all the features.
        """
        source = frame_of(frame, self._fitted.schema)
        table = bind(self._fitted, source.schema, source.has_values, training, vector is not None)
        if vector is None:
            return source.project(named(table.entries), table.rows)
        carried = named([entry for entry in table.entries if entry.role != FEATURE])
        if not isinstance(vector, str) or vector.lower() in (name.lower() for name, _ in carried):
            raise PrepError(f"vector={vector!r} must be a name that no other output column has.")
        layout = layout_of(table.features)
        return source.vector(carried, table.rows, vector, layout, names_of(table.features))

    def to_matrix(self, frame: Any, training: bool = False) -> Any:
        """The features of a pandas or Arrow table as a SciPy CSR matrix, with NaN for missing."""
        source = frame_of(frame, self._fitted.schema)
        if not isinstance(source, LocalFrame):
            raise PrepError("to_matrix takes pandas or Arrow. On Spark, use transform(vector=...).")
        table = bind(self._fitted, source.schema, source.has_values, training, as_numbers=True)
        return source.matrix(layout_of(table.features), table.rows)

    def transform_row(self, row: Mapping[str, Any]) -> dict[str, Any]:
        """Prepare one row in plain Python. Safe to call from many threads."""
        return self._row_transformer(row)

    @cached_property
    def _row_transformer(self) -> RowTransformer:
        return RowTransformer(self._fitted)

    def inverse_transform(self, frame: Any, columns: Mapping[str, str] | None = None) -> Any:
        """Undo scalers, label codes and one-hot columns, for whichever are in the frame.

        `columns` says which output a column stands for, as in {"prediction": "income"}.
        """
        source = frame_of(frame)
        return source.project(inverse_outputs(self._fitted, source.schema, columns or {}), None)

    def lineage(self) -> pd.DataFrame:
        """Each output's source column and steps, and each dropped column's reason."""
        return describe.lineage(self._fitted)

    def explain(self) -> str:
        """What each pass gathered and what each step learned."""
        return describe.explanation(self._fitted, self.fingerprint)

    def to_files(self) -> dict[str, bytes]:
        """The parts of the file that `save` writes, by name."""
        return saved.to_files(self._fitted, self.fingerprint)

    def save(self, path: str | os.PathLike[str], overwrite: bool = False) -> None:
        """Write the model, in one step, to a folder or a URI. A Spark session lends its keys."""
        models.save(os.fspath(path), self.to_files(), overwrite)

    def __reduce__(self) -> tuple[Any, ...]:
        # With the steps' classes, so that unpickling imports the modules that register them.
        return _unpickled, ([type(each.step) for each in self.steps], self.to_files())

    def __repr__(self) -> str:
        return self.explain()

    def _repr_html_(self) -> str:
        return f"<pre>{html.escape(self.explain())}</pre>"


def from_files(files: Mapping[str, bytes], origin: str = "memory") -> Model:
    try:
        fitted, fingerprint = saved.from_files(files)
    except PrepError as error:
        raise PrepError(f"Cannot load the model at {origin}: {error}") from None
    model = Model(fitted)
    model._fingerprint = fingerprint
    return model


def _unpickled(classes: list[type], files: Mapping[str, bytes]) -> Model:
    return from_files(files)


def load(path: str | os.PathLike[str]) -> Model:
    """Read a saved model. It needs no Spark, and writes nothing."""
    return from_files(models.load(os.fspath(path)), os.fspath(path))
