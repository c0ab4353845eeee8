"""The raw columns: their types in a signature, and the way back from those types."""

from __future__ import annotations

from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
from mlflow.types.schema import AnyType, ColSpec, Schema

from prepspark.errors import PrepError
from prepspark.expr import types
from prepspark.model import Model

_WHOLE_DOUBLES = 2**53
# The other columns take any value, and the model checks them. MLflow's `long` refuses a missing
# value, its `double` refuses 64-bit integers, and its `datetime` refuses a zone.
_SIGNATURE_TYPES = {
    types.BOOLEAN: "boolean",
    types.FLOAT: "double",
    types.DOUBLE: "double",
    types.STRING: "string",
    types.DATE: "datetime",
    types.WALL_CLOCK: "datetime",
}


def input_schema(model: Model) -> Schema:
    inputs = model.fitted.inputs.items()
    return Schema([ColSpec(_SIGNATURE_TYPES.get(t) or AnyType(), name) for name, t in inputs])


def as_fitted(rows: Any, model: Model) -> pd.DataFrame:
    """Undo what MLflow, JSON and Spark's conversion to pandas did to the columns' types."""
    if not isinstance(rows, pd.DataFrame):  # with no signature, MLflow passes on what it was given
        is_one = isinstance(rows, dict) and not any(map(pd.api.types.is_list_like, rows.values()))
        rows = pd.DataFrame([rows] if is_one else rows)
    mended = {}
    for name, dtype in model.fitted.inputs.items():
        if dtype not in _MENDERS or name not in rows:
            continue
        try:
            if (values := _MENDERS[dtype](column := rows[name])) is not column:
                mended[name] = values
        except (PrepError, ValueError) as error:
            raise PrepError(f"Column {name!r}: {error}") from None
    if mended:
        rows = rows.copy(deep=False)
        for name, values in mended.items():
            rows[name] = values
    return rows


def _dates(values: pd.Series) -> pd.Series:
    if values.dtype.kind != "M":
        return values
    days = pa.array(values.to_numpy("datetime64[D]"), from_pandas=True)
    return pd.Series(pd.arrays.ArrowExtensionArray(days), values.index)


def _instants(values: pd.Series) -> pd.Series:
    if isinstance(values.dtype, pd.DatetimeTZDtype):
        return values
    instants = [pd.Timestamp(each) for each in values.where(values.notna(), None)]
    if any(each.tzinfo is None and each is not pd.NaT for each in instants):
        raise PrepError(
            "its times need a zone, as they had at fit. Spark gives a UDF none, so there pass "
            "date_format(column, \"yyyy-MM-dd'T'HH:mm:ss.SSSSSSXXX\")."
        )
    return pd.Series(pd.to_datetime(instants, utc=True), values.index)


def _longs(values: pd.Series) -> pd.Series:
    if values.dtype.kind == "f" and (np.abs(values.to_numpy(float)) >= _WHOLE_DOUBLES).any():
        raise PrepError(
            "its integers arrived as doubles, which have lost their last digits. Use pandas' "
            "Int64; on Spark, use load_model(uri).transform(frame)."
        )
    return values


_MENDERS = {types.DATE: _dates, types.INSTANT: _instants, types.LONG: _longs}
