"""The promises that every step keeps, checked on a small table."""

from __future__ import annotations

import math
import pickle
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pyarrow as pa

from prepspark.engines import frame_of
from prepspark.engines.base import FrameLike
from prepspark.engines.local import LocalFrame
from prepspark.errors import ContractError, NothingToInvertError, PrepError
from prepspark.expr import types
from prepspark.jobs.session_settings import overridden
from prepspark.model import Model, from_files
from prepspark.pipeline import Pipeline, fit
from prepspark.steps.base import Step
from prepspark.steps.registry import key_of

MOST_ROWS = 10_000
# Two fits add the same numbers in another order, and an inverse rounds twice.
_ROUNDING = 1e-9


def check_step(
    step: Step,
    frame: FrameLike,
    *,
    target: str | None = None,
    ids: str | Sequence[str] = (),
    tolerance: float = 1e-12,
) -> None:
    """Hold a step to the contract that the built-in steps keep.

    The step must learn the same whatever the order of the rows, save, load and pickle, and give
    the same values on Arrow, on pandas and on single rows, missing values included. Its inverse,
    if it has one, must undo it. Given a Spark DataFrame, it must do the same on Spark.

    Parameters
    ----------
    step : Step
        A registered step.
    frame : DataFrame or pyarrow.Table
        Training rows, 10,000 at most, with at least one column for the step.
    target : str, optional
        As for `Pipeline`, if the step needs it.
    ids : str or list of str, optional
        As for `Pipeline`, if the step needs them.
    tolerance : float, default 1e-12
        How far engines may differ. Without transcendental functions, 0 will do.

    Raises
    ------
    ContractError
        With the promise that was broken, and the first value that shows it.

    Examples
    --------
    >>> from prepspark.extend import check_step
    >>> check_step(prep.RobustScaler(), pd.DataFrame({"x": [1, 2, None, 9]}))
    """
    source = frame_of(frame)
    is_local = isinstance(source, LocalFrame)
    table = _as_arrow(frame) if is_local else _collected(frame, MOST_ROWS + 1)
    if len(table) > MOST_ROWS:
        raise PrepError(f"check_step takes at most {MOST_ROWS:,} rows. Give it a sample.")
    contract = _Contract(Pipeline([step], target, ids), table, tolerance)
    if not contract.model.steps[0].columns:
        raise PrepError(f"{step!r} picks no column of this table, so nothing would be checked.")
    contract.check_fitting()
    contract.check_saving()
    contract.check_local_engines()
    contract.check_inverse()
    if not is_local:
        contract.check_spark(frame)


@dataclass
class _Contract:
    pipeline: Pipeline
    table: pa.Table
    tolerance: float

    @cached_property
    def model(self) -> Model:
        return self.pipeline.fit(self.table)

    @cached_property
    def batch(self) -> pa.Table:
        """The training rows, and one in which everything is missing."""
        arrays = [pa.chunked_array([*x.chunks, pa.nulls(1, x.type)]) for x in self.table.columns]
        return pa.table(arrays, names=self.table.column_names)

    @cached_property
    def prepared(self) -> pa.Table:
        return self.model.transform(self.batch)

    @cached_property
    def restored(self) -> pa.Table | None:
        try:
            return self.model.inverse_transform(self.prepared)
        except NothingToInvertError:
            return None

    def check_fitting(self) -> None:
        self._require(len(self.prepared) == len(self.batch), "gives one row for each new row")
        shuffled = self.table.take(np.random.default_rng(0).permutation(len(self.table)))
        self._same_model(self.pipeline.fit(shuffled), "whatever the order of the rows")
        self._same_model(fit(self.pipeline, self.table, shortcuts=False), "without shared passes")

    def check_saving(self) -> None:
        saved, pickled = from_files(self.model.to_files()), pickle.loads(pickle.dumps(self.model))
        for loaded in (saved, pickled):
            promise = "is the same once saved and loaded"
            self._require(loaded.explain() == self.model.explain(), promise)
            self._require(loaded.steps[0].summary().equals(self.model.steps[0].summary()), promise)
            for training in (False, True):
                expected = self.model.transform(self.batch, training)
                self._same(loaded.transform(self.batch, training), expected, promise, 0)

    def check_local_engines(self) -> None:
        import pandas as pd

        frame = self.batch.to_pandas(types_mapper=_nullable_integer)
        frame.index = pd.Index([f"r{at % 7}" for at in range(len(frame))])
        before = frame.copy()
        for training in (True, False):
            prepared = self.model.transform(frame, training)
            expected = self.model.transform(self.batch, training)
            self._same(_as_arrow(prepared), expected, "gives the same values on pandas", 0)
        is_intact = frame.equals(before) and prepared.index.equals(frame.index)
        self._require(is_intact, "keeps a pandas table's index, and leaves the table as it was")

        rows = [self.model.transform_row(row) for row in self.batch.to_pylist()]
        by_row = {name: [row[name] for row in rows] for name in rows[0]}
        self._same(by_row, self.prepared, "gives the same values on one row", self.tolerance)
        empty = self.model.transform(self.batch[:0])
        self._require(_schema(empty) == _schema(self.prepared), "keeps its types with no rows")

    def check_inverse(self) -> None:
        if self.restored is None:
            return
        # A null is how an inverse says that it cannot tell, so such a row proves nothing.
        is_told = np.ones(len(self.batch), bool)
        for name in set(self.restored.column_names) & set(self.batch.column_names):
            is_told &= _is_missing(self.restored[name]) == _is_missing(self.batch[name])
        told = np.flatnonzero(is_told)
        again = self.model.transform(self.restored.take(told))
        self._same(again, self.prepared.take(told), "is undone by its inverse", _ROUNDING)

    def check_spark(self, original: Any) -> None:
        from pyspark.sql.types import StructType

        session = original.sparkSession
        schema = StructType.fromJson(original.schema.jsonValue())
        for field in schema:
            field.nullable = True
        rows = list(zip(*self.batch.to_pydict().values(), strict=True))
        frame = session.createDataFrame(rows, schema).cache()
        try:
            fitted = self.pipeline.fit(original)
            self._same_model(fitted, "on Spark")
            self._require(fitted.passes == self.model.passes, "takes as many passes on Spark")
            for ansi in ("true", "false"):
                with overridden(session, {"spark.sql.ansi.enabled": ansi}):
                    self._check_spark_values(frame, f"on Spark with ANSI mode {ansi}")
        finally:
            frame.unpersist()

    def _check_spark_values(self, frame: Any, where: str) -> None:
        prepared = self.model.transform(frame)
        pairs = [(prepared, self.prepared)]
        if not (trained := self.model.transform(self.batch, True)).equals(self.prepared):
            pairs.append((self.model.transform(frame, True), trained))
        if self.restored is not None:
            pairs.append((self.model.inverse_transform(prepared), self.restored))
        for actual, expected in pairs:
            self._require(_schema(actual) == _schema(expected), f"gives the same types {where}")
            actual = _collected(actual, len(self.batch) + 1)
            self._same(actual, expected, f"gives the same values {where}", self.tolerance)

    def _same_model(self, other: Model, where: str) -> None:
        promise = f"learns the same {where}"
        self._same(other.transform(self.batch), self.prepared, promise, _ROUNDING)
        self._require(other.fingerprint == self.model.fingerprint, promise, "fingerprints differ")

    def _same(self, actual: Any, expected: pa.Table, promise: str, tolerance: float) -> None:
        actual = actual.to_pydict() if isinstance(actual, pa.Table) else actual
        names = expected.column_names
        self._require(list(actual) == names, promise, f"it gave {list(actual)} for {names}")
        for name, values in expected.to_pydict().items():
            self._require(len(actual[name]) == len(values), promise, "it gave other rows")
            for at, (got, wanted) in enumerate(zip(actual[name], values, strict=True)):
                if not _is_close(got, wanted, tolerance):
                    self._require(
                        False, promise, f"{name!r} in row {at} is {got!r}, not {wanted!r}"
                    )

    def _require(self, holds: bool, promise: str, evidence: str = "this one does not") -> None:
        if not holds:
            raise ContractError(
                f"{key_of(self.pipeline.steps[0])}: a step {promise}, but {evidence}."
            )


def _is_close(got: Any, wanted: Any, tolerance: float) -> bool:
    got, wanted = (None if value != value else value for value in (got, wanted))
    if isinstance(got, float) and isinstance(wanted, float):
        return math.isclose(got, wanted, rel_tol=tolerance, abs_tol=tolerance)
    return bool(got == wanted)


def _is_missing(values: pa.ChunkedArray) -> np.ndarray:
    return values.is_null(nan_is_null=True).to_numpy()


def _schema(frame: Any) -> list[tuple[str, pa.DataType]]:
    return list(frame_of(frame).schema.items())


def _nullable_integer(dtype: pa.DataType) -> Any:
    import pandas as pd

    return pd.Int64Dtype() if pa.types.is_signed_integer(dtype) else None


def _as_arrow(frame: Any) -> pa.Table:
    source: Any = frame_of(frame)
    return pa.table({name: source.column(name) for name in source.schema})


def _collected(frame: Any, most: int) -> pa.Table:
    """A few rows of a Spark DataFrame. Spark 3.5 has no `toArrow`."""
    rows, arrays = frame.limit(most).collect(), {}
    for at, (name, dtype) in enumerate(frame_of(frame).schema.items()):
        values = [row[at] for row in rows]
        if dtype == types.INSTANT:  # Spark gives these in this process's time zone
            values = [value and value.astimezone() for value in values]
        arrays[name] = pa.array(values, None if dtype == types.OPAQUE else dtype)
    return pa.table(arrays)
