"""A fitted pipeline."""

from __future__ import annotations

import html
import importlib
import os
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from functools import cached_property
from typing import TYPE_CHECKING, Any

from prepspark import hints
from prepspark.backends.dialects import DialectName
from prepspark.columns.table import names_of
from prepspark.engines import frame_of
from prepspark.engines.base import FrameLike, FrameT
from prepspark.engines.local import LocalFrame
from prepspark.errors import PrepError, prefixed
from prepspark.expr import types
from prepspark.model import describe, saved
from prepspark.model.binding import bind, layout_of
from prepspark.model.diff import as_table, as_text, compare
from prepspark.model.drift import Drift, Limits, check
from prepspark.model.drift.limits import MAX_PSI, MAX_UNKNOWN_SHARE
from prepspark.model.fingerprint import fingerprint_of
from prepspark.model.inverse import inverse_outputs
from prepspark.model.plan import plan_of
from prepspark.model.rows import RowTransformer, is_row
from prepspark.model.state import Fitted
from prepspark.model.to_sql import to_sql
from prepspark.steps.fitted import FittedStep
from prepspark.storage import models

if TYPE_CHECKING:
    import pandas as pd


class Model:
    """What `fit` learned. It never changes, and gives the same values on every engine.

    Parameters
    ----------
    fitted : Fitted
        The learned state. Get a model from `Pipeline.fit` or `load`, not from here.

    Examples
    --------
    >>> df = pd.DataFrame({"x": [0, 5, 10], "s": ["a", "b", "a"]})
    >>> model = prep.Pipeline([prep.MinMaxScaler(), prep.OneHotEncoder()]).fit(df)
    >>> model.transform_row({"x": 2, "s": "b"})
    {'x': 0.2, 's_a': 0, 's_b': 1}
    """

    def __init__(self, fitted: Fitted) -> None:
        self._fitted = fitted

    @property
    def fitted(self) -> Fitted:
        """The learned state, for prepspark's own jobs and reports."""
        return self._fitted

    @property
    def steps(self) -> tuple[FittedStep, ...]:
        """Each step with what it learned, in order.

        Examples
        --------
        >>> df = pd.DataFrame({"x": [0, 5, 10], "s": ["a", "b", "a"]})
        >>> model = prep.Pipeline([prep.MinMaxScaler(), prep.OneHotEncoder()]).fit(df)
        >>> model.steps[0].columns
        ['x']
        """
        return self._fitted.steps

    @property
    def passes(self) -> int:
        """How many times `fit` read the data.

        Examples
        --------
        >>> df = pd.DataFrame({"x": [0, 5, 10], "s": ["a", "b", "a"]})
        >>> model = prep.Pipeline([prep.MinMaxScaler(), prep.OneHotEncoder()]).fit(df)
        >>> model.passes
        1
        """
        return len(self._fitted.passes)

    @property
    def inputs(self) -> dict[str, str]:
        """The raw columns that the features need, in order, each with its Spark SQL type.

        Examples
        --------
        >>> df = pd.DataFrame({"x": [0, 5, 10], "s": ["a", "b", "a"]})
        >>> model = prep.Pipeline([prep.MinMaxScaler(), prep.OneHotEncoder()]).fit(df)
        >>> model.inputs
        {'x': 'bigint', 's': 'string'}
        """
        return {name: types.sql_name(dtype) for name, dtype in self._fitted.inputs.items()}

    @property
    def feature_names(self) -> list[str]:
        """The output columns in order, without ids, keep and target. They are a vector's slots.

        Examples
        --------
        >>> df = pd.DataFrame({"x": [0, 5, 10], "s": ["a", "b", "a"]})
        >>> model = prep.Pipeline([prep.MinMaxScaler(), prep.OneHotEncoder()]).fit(df)
        >>> model.feature_names
        ['x', 's_a', 's_b']
        """
        return names_of(self._fitted.output.features).to_pylist()

    @property
    def fingerprint(self) -> str:
        """A short hash of the options, the learned values and the feature names.

        Examples
        --------
        >>> df = pd.DataFrame({"x": [0, 5, 10], "s": ["a", "b", "a"]})
        >>> model = prep.Pipeline([prep.MinMaxScaler(), prep.OneHotEncoder()]).fit(df)
        >>> len(model.fingerprint)
        12
        """
        return self._fingerprint

    @cached_property
    def _fingerprint(self) -> str:
        return fingerprint_of(self._fitted)

    def transform(self, frame: FrameT, training: bool = False, vector: str | None = None) -> FrameT:
        """Prepare a table. Without `training`, it gives one row for each row.

        Parameters
        ----------
        frame : DataFrame or pyarrow.Table
            A Spark, pandas, Polars or Arrow table.
        training : bool, default False
            Treat the rows as the training rows: drop those that a step drops, and encode
            targets out of fold.
        vector : str, optional
            The name of one column to hold all the features, in place of theirs.

        Returns
        -------
        DataFrame or pyarrow.Table
            A table of the same kind. On Spark it is lazy.

        Examples
        --------
        >>> df = pd.DataFrame({"x": [0, 5, 10], "s": ["a", "b", "a"]})
        >>> model = prep.Pipeline([prep.MinMaxScaler(), prep.OneHotEncoder()]).fit(df)
        >>> model.transform(df[1:])
             x  s_a  s_b
        1  0.5    0    1
        2  1.0    1    0
        """
        source = frame_of(frame, self._fitted.schema)
        plan = plan_of(self._fitted, source, training, vector)
        if plan.vector is None:
            return source.project(plan.outputs, plan.rows)
        return source.vector(plan.outputs, plan.rows, *plan.vector)

    def to_matrix(
        self,
        frame: FrameLike | Mapping[str, Any] | Sequence[Mapping[str, Any]],
        training: bool = False,
        sparse: bool = True,
    ) -> Any:
        """The features as a matrix, for scikit-learn or XGBoost.

        Use the same form to train and to serve: XGBoost reads a sparse matrix's zeros as missing.

        Parameters
        ----------
        frame : table, mapping or list of mappings
            A pandas, Polars or Arrow table; or rows, which take microseconds each.
        training : bool, default False
            Treat a table as the training rows: drop those that a step drops, and encode targets
            out of fold.
        sparse : bool, default True
            False gives a NumPy array.

        Returns
        -------
        scipy.sparse.csr_matrix or numpy.ndarray
            A column for each of `feature_names`, with NaN for missing.

        Examples
        --------
        >>> df = pd.DataFrame({"x": [0, 5, 10], "s": ["a", "b", "a"]})
        >>> model = prep.Pipeline([prep.MinMaxScaler(), prep.OneHotEncoder()]).fit(df)
        >>> model.to_matrix(df).shape
        (3, 3)
        >>> model.to_matrix({"x": 5, "s": "b"}, sparse=False)
        array([[0.5, 0. , 1. ]])
        """
        if is_row(frame) or isinstance(frame, (list, tuple)):
            if training:
                raise PrepError("training=True takes a table, and not single rows. Convert them.")
            rows: Any = [frame] if is_row(frame) else frame
            return self._row_transformer.matrix(rows, sparse)
        source = frame_of(frame, self._fitted.schema)
        if not isinstance(source, LocalFrame):
            raise PrepError("to_matrix takes rows in memory. On Spark, use transform(vector=...).")
        bound = bind(self._fitted, source.schema, source.has_values, training, as_numbers=True)
        return source.matrix(layout_of(bound.output.features), bound.output.rows, sparse)

    def transform_row(self, row: Mapping[str, Any]) -> dict[str, Any]:
        """Prepare one row in plain Python. Safe to call from many threads.

        Parameters
        ----------
        row : mapping
            From name to value. None and NaN are missing. A date or a time may be ISO text.

        Returns
        -------
        dict
            The outputs by name.

        Examples
        --------
        >>> df = pd.DataFrame({"x": [0, 5, 10], "s": ["a", "b", "a"]})
        >>> model = prep.Pipeline([prep.MinMaxScaler(), prep.OneHotEncoder()]).fit(df)
        >>> model.transform_row({"x": None, "s": "a"})
        {'x': None, 's_a': 1, 's_b': 0}
        """
        return self._row_transformer(row)

    @cached_property
    def _row_transformer(self) -> RowTransformer:
        return RowTransformer(self._fitted)

    def to_sql(
        self, table: str, dialect: DialectName = "spark", *, exclude: str | Sequence[str] = ()
    ) -> str:
        """One SELECT that gives what `transform` gives, to run with no Python.

        It reads `inputs`, and each column that `transform` hands on: the ids, keep and target.
        They must have the types that they had at fit. What a dialect cannot do is refused.

        Parameters
        ----------
        table : str
            The name of a table or a view, such as "shop.orders". It is never taken for SQL.
        dialect : {"spark", "duckdb", "postgres"}, default "spark"
            What will run it.
        exclude : str or list of str, optional
            Columns that the table lacks, such as the target. They are neither read nor given.

        Returns
        -------
        str
            The statement, with no semicolon.

        Examples
        --------
        >>> model = prep.MinMaxScaler().fit(pd.DataFrame({"x": [0.0, 5.0, 10.0]}))
        >>> print(model.to_sql("shop.orders"))
        WITH _layer0 AS (
        SELECT
          CAST(_source.`x` AS double) AS _c0
        FROM `shop`.`orders` AS _source
        )
        SELECT
          (nanvl(_c0, NULL) / (10.0D)) AS `x`
        FROM _layer0
        """
        return to_sql(self._fitted, table, dialect, exclude)

    def inverse_transform(self, frame: FrameT, columns: Mapping[str, str] | None = None) -> FrameT:
        """Undo the steps that have an inverse, for whichever outputs are in the frame.

        Parameters
        ----------
        frame : DataFrame or pyarrow.Table
            A Spark, pandas, Polars or Arrow table.
        columns : mapping, optional
            Which output a column stands for, as in {"prediction": "income"}.

        Returns
        -------
        DataFrame or pyarrow.Table
            A table of the same kind. On Spark it is lazy.

        Examples
        --------
        >>> df = pd.DataFrame({"x": [0, 5, 10], "s": ["a", "b", "a"]})
        >>> model = prep.Pipeline([prep.MinMaxScaler(), prep.OneHotEncoder()]).fit(df)
        >>> model.inverse_transform(pd.DataFrame({"guess": [0.5]}), columns={"guess": "x"})
           guess
        0    5.0
        """
        source = frame_of(frame)
        return source.project(inverse_outputs(self._fitted, source.schema, columns or {}), None)

    def drift(
        self,
        frame: FrameLike,
        *,
        max_psi: float = MAX_PSI,
        max_unknown_share: float = MAX_UNKNOWN_SHARE,
        limits: Mapping[str, float] | None = None,
        columns: str | Sequence[str] = (),
        exclude: str | Sequence[str] = (),
    ) -> Drift:
        """Compare a batch with the training data, in one pass.

        Each limit is raised for chance at the batch's size, and for what `drift_by` learned.

        Parameters
        ----------
        frame : DataFrame or pyarrow.Table
            The batch, as `transform` takes it.
        max_psi : float, default 0.25
            The population stability index that a column may reach.
        max_unknown_share : float, default 0.05
            The share of rows that may have a category that an encoder has not seen.
        limits : mapping, optional
            A column's own index, in place of `max_psi` and of what `drift_by` learned.
        columns : str or list of str, optional
            The raw columns to check. By default, all that the features come from.
        exclude : str or list of str, optional
            Raw columns not to check.

        Returns
        -------
        Drift
            What changed, in words, with `summary`, `details` and `to_html`.

        Examples
        --------
        >>> model = prep.StandardScaler().fit(pd.DataFrame({"miles": range(1000)}))
        >>> model.drift(pd.DataFrame({"miles": np.arange(1000) * 1.609})).drifted
        ['miles']
        """
        chosen = Limits(
            max_psi=max_psi,
            max_unknown_share=max_unknown_share,
            limits=limits,
            columns=columns,
            exclude=exclude,
        )
        return check(self._fitted, frame, chosen)

    def diff(self, new: Model) -> pd.DataFrame:
        """What another model does differently, such as the same pipeline after a refit.

        Parameters
        ----------
        new : Model
            The later model.

        Returns
        -------
        pandas.DataFrame
            A row for each change, with `step`, `column`, `what`, `old` and `new`. Features and
            codes come first, and then the values that moved, furthest first. Empty if equal.

        Examples
        --------
        >>> old = prep.LabelEncoder().fit(pd.DataFrame({"s": ["b"]}))
        >>> old.diff(prep.LabelEncoder().fit(pd.DataFrame({"s": ["a", "b"]})))
                   step column               what   old new
        0  LabelEncoder      s  meaning of code 0     b   a
        1  LabelEncoder      s   categories added  None   a
        """
        if not isinstance(new, Model):
            raise PrepError(f"diff takes a model, not {type(new).__name__}. prep.load reads one.")
        return as_table(compare(self._fitted, new.fitted))

    def lineage(self) -> pd.DataFrame:
        """Each output's sources and steps, and each dropped column's reason.

        Returns
        -------
        pandas.DataFrame
            Indexed by column.

        Examples
        --------
        >>> df = pd.DataFrame({"x": [0, 5, 10], "s": ["a", "b", "a"]})
        >>> model = prep.Pipeline([prep.MinMaxScaler(), prep.OneHotEncoder()]).fit(df)
        >>> model.lineage().loc["s_a", ["source", "steps"]].tolist()
        ['s', ['OneHotEncoder']]
        """
        return describe.lineage(self._fitted)

    def explain(self) -> str:
        """What each pass gathered and what each step learned.

        Returns
        -------
        str
            Text to print.

        Examples
        --------
        >>> df = pd.DataFrame({"x": [0, 5, 10], "s": ["a", "b", "a"]})
        >>> model = prep.Pipeline([prep.MinMaxScaler(), prep.OneHotEncoder()]).fit(df)
        >>> print(model.explain())
        Model ...: 3 features from 2 columns, fitted in 1 pass over 3 rows...
        """
        return describe.explanation(self._fitted, self.fingerprint)

    def to_files(self) -> dict[str, bytes]:
        """The parts of the file that `save` writes.

        Returns
        -------
        dict
            Their bytes, by name.

        Examples
        --------
        >>> df = pd.DataFrame({"x": [0, 5, 10], "s": ["a", "b", "a"]})
        >>> model = prep.Pipeline([prep.MinMaxScaler(), prep.OneHotEncoder()]).fit(df)
        >>> list(model.to_files())
        ['model.json', 'arrays.arrow']
        """
        return saved.to_files(self._fitted, self.fingerprint)

    def save(self, path: str | os.PathLike[str], overwrite: bool = False) -> None:
        """Write the model, in one step. A running Spark session lends its credentials.

        Parameters
        ----------
        path : str or path
            A folder or a URI.
        overwrite : bool, default False
            Whether a model that is there may be replaced. Nothing else ever is.

        Examples
        --------
        >>> df = pd.DataFrame({"x": [0, 5, 10], "s": ["a", "b", "a"]})
        >>> model = prep.Pipeline([prep.MinMaxScaler(), prep.OneHotEncoder()]).fit(df)
        >>> model.save("saved", overwrite=True)
        """
        models.save(os.fspath(path), self.to_files(), overwrite)

    if not TYPE_CHECKING:  # a type checker would take it to allow any attribute

        def __getattr__(self, name):
            raise hints.unknown_attribute(self, name)

    def __reduce__(self) -> tuple[Any, ...]:
        # A pickle imports what it needs, unlike a saved model, so it names the steps' modules.
        return _unpickled, ({type(each.step).__module__ for each in self.steps}, self.to_files())

    def __repr__(self) -> str:
        return self.explain()

    def _repr_html_(self) -> str:
        return f"<pre>{html.escape(self.explain())}</pre>"


def explain_diff(old: Model, new: Model) -> str:
    """`old.diff(new)` in words, cut to what a person can read."""
    return as_text(compare(old.fitted, new.fitted), old.fingerprint, new.fingerprint)


def from_files(files: Mapping[str, bytes], origin: str = "memory") -> Model:
    with prefixed(f"Cannot load the model at {origin}"):
        fitted, fingerprint = saved.from_files(files)
    model = Model(fitted)
    model._fingerprint = fingerprint
    return model


def _unpickled(modules: Iterable[str], files: Mapping[str, bytes]) -> Model:
    for module in modules:
        with suppress(ImportError):  # it may have moved, and loading names any step that is unknown
            importlib.import_module(module)
    return from_files(files)


def load(path: str | os.PathLike[str]) -> Model:
    """Read a saved model. It needs no Spark, writes nothing, and runs no code from the file.

    Parameters
    ----------
    path : str or path
        A folder or a URI.

    Returns
    -------
    Model
        The model as it was saved.

    Examples
    --------
    >>> df = pd.DataFrame({"x": [0, 5, 10], "s": ["a", "b", "a"]})
    >>> model = prep.Pipeline([prep.MinMaxScaler(), prep.OneHotEncoder()]).fit(df)
    >>> model.save("saved", overwrite=True)
    >>> prep.load("saved").fingerprint == model.fingerprint
    True
    """
    return from_files(models.load(os.fspath(path)), os.fspath(path))
