"""Makes tables of scikit-learn's `X` and `y`."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
from sklearn.base import BaseEstimator
from sklearn.utils.validation import check_array, column_or_1d

from prepspark.columns.names import distinct
from prepspark.engines import is_polars
from prepspark.errors import PrepError, counted
from prepspark.expr import types


class UsageError(PrepError, ValueError):
    """Also a ValueError, which is what scikit-learn expects of bad input."""


def read(X: Any, estimator: BaseEstimator) -> tuple[Any, list[str] | None]:
    """`X` as a table or an array, and its columns' names if they are all text."""
    if hasattr(type(X), "mapInArrow"):
        raise UsageError("PrepTransformer works in memory. On Spark, use the pipeline itself.")
    if isinstance(X, (pd.DataFrame, pa.Table)) or is_polars(X):
        labels = X.column_names if isinstance(X, pa.Table) else list(X.columns)
        return X, labels if all(isinstance(label, str) for label in labels) else None
    # NumPy would make text of the numbers in a list that has both.
    dtype = object if isinstance(X, (list, tuple)) else None
    return check_array(X, dtype=dtype, ensure_all_finite=False, estimator=estimator), None


def as_arrow(table: Any) -> pa.Table:
    return table.to_arrow() if is_polars(table) else table


def with_names(X: Any, names: list[str]) -> pd.DataFrame | pa.Table:
    if isinstance(X, pd.DataFrame):
        X = X.copy(deep=False)
        X.columns = names
        return X
    if not isinstance(X, np.ndarray):
        return as_arrow(X).rename_columns(names)
    if X.dtype.kind in "biuf":
        return pa.table(list(np.ascontiguousarray(X.T)), names=names)
    return pd.DataFrame(X, columns=names).infer_objects()


def unused_name(name: str, taken: Sequence[str]) -> str:
    return distinct(pa.array([name], types.STRING), [pa.array(taken, types.STRING)])[0].as_py()


def as_target(y: Any, rows: int) -> pd.Series:
    """`y` as a Series. pandas' `category` stays one, since it tells that numbers are classes."""
    if isinstance(y, pd.DataFrame) and y.shape[1] == 1:
        y = y.iloc[:, 0]
    is_pandas = isinstance(y, (pd.Series, pd.Categorical, pd.CategoricalIndex))
    values = pd.Series(y if is_pandas else column_or_1d(y))
    if len(values) != rows:
        raise UsageError(f"X has {counted(rows, 'row')}, and y has {len(values):,}.")
    return values


def with_columns(table: Any, columns: Mapping[str, pd.Series]) -> Any:
    """The table with more columns, matched by position."""
    if not columns:
        return table
    if isinstance(table, pd.DataFrame):
        table = table.copy(deep=False)
        for name, values in columns.items():
            table[name] = values.array
        return table
    table = as_arrow(table)
    table = table.select([name for name in table.column_names if name not in columns])
    for name, values in columns.items():
        table = table.append_column(name, pa.array(values))
    return table
