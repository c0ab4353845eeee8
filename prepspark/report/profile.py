"""A table at a glance, from at most two passes."""

from __future__ import annotations

from collections.abc import Collection
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from prepspark.columns.table import FEATURE, Table
from prepspark.engines import frame_of
from prepspark.engines.base import Frame, FrameLike
from prepspark.errors import PrepError, suggestion
from prepspark.expr import types
from prepspark.fitting.gatherer import Gatherer
from prepspark.model import Model, explain_diff, pages
from prepspark.model.binding import bind
from prepspark.model.privacy import private_columns
from prepspark.report import leaks, page
from prepspark.report.columns import LEVELS, ColumnProfile, finite, profile_of
from prepspark.report.effects import Effects, effects_of
from prepspark.report.findings import Finding, findings_of
from prepspark.stats.base import NotYet, RowCount
from prepspark.stats.comoments import MOST_CORRELATED, CoMoments

if TYPE_CHECKING:
    import pandas as pd

_FINDINGS_WITHOUT_VALUES = ("leak", "empty", "id")


@dataclass(frozen=True, repr=False, eq=False)
class Profile:
    """A table at a glance, as `profile` gives it.

    Attributes
    ----------
    rows : int
        How many rows the table has.
    passes : int
        How often it was read.
    findings : list
        What deserves a look, such as an id, a placeholder or a leak.

    Examples
    --------
    >>> df = pd.DataFrame({"x": [1, 2, 3], "y": [3, 1, 2], "s": ["a", "a", None]})
    >>> print(prep.profile(df))
    3 rows and 3 columns...
    """

    rows: int
    passes: int
    columns: dict[str, ColumnProfile]
    findings: list[Finding]
    correlated: list[str]  # the number columns
    matrix: np.ndarray | None  # their correlations, unless they are too many
    effects: Effects | None
    changes: str | None  # since the previous model
    private: Collection[str]  # the columns that a pipeline drops or hashes

    def summary(self) -> pd.DataFrame:
        """For each column: its type, missing share, distinct count, quantiles and top values.

        Returns
        -------
        pandas.DataFrame
            Indexed by column.

        Examples
        --------
        >>> df = pd.DataFrame({"x": [1, 2, 3], "y": [3, 1, 2], "s": ["a", "a", None]})
        >>> print(prep.profile(df).summary().loc["x", "mean"])
        2.0
        """
        import pandas as pd

        rows = []
        for column in self.columns.values():
            numbers = column.numbers
            measures = [numbers.mean, numbers.std, *numbers.quantiles] if numbers else [np.nan] * 7
            counted = [column.missing / self.rows, column.distinct if column.is_counted else None]
            top = [value for value, _ in column.top(5)]
            rows.append([types.sql_name(column.type), *counted, *measures, top])
        names = ["type", "missing", "distinct", "mean", "std", *LEVELS, "top"]
        return pd.DataFrame(rows, pd.Index(self.columns, name="column"), names)

    def value_counts(self, column: str) -> pd.Series:
        """Exact counts, commonest first, without missing values.

        Parameters
        ----------
        column : str
            The column's name.

        Returns
        -------
        pandas.Series
            Of a column with too many values to hold, the 1,000 commonest. `attrs["other_rows"]`
            then counts the rest.

        Examples
        --------
        >>> df = pd.DataFrame({"x": [1, 2, 3], "y": [3, 1, 2], "s": ["a", "a", None]})
        >>> prep.profile(df).value_counts("s").to_dict()
        {'a': 2}
        """
        import pandas as pd

        if column not in self.columns:
            raise PrepError(f"There is no column {column!r}. {suggestion(column, self.columns)}")
        if column in self.private:
            raise PrepError(
                f"The model drops or hashes {column!r}, so its values are left out. Profile the "
                "table without the model to see them."
            )
        if (seen := self.columns[column].counts) is None:
            raise PrepError(f"{column!r} holds no plain values to count.")
        index = pd.Index(seen.values.to_pandas(), name=column)
        counts = pd.Series(seen.counts, index, name="count")
        counts.attrs["other_rows"] = seen.rest
        return counts

    def correlation(self) -> pd.DataFrame:
        """Pearson's r of each pair of number columns, over the rows where both have a value.

        Returns
        -------
        pandas.DataFrame
            A square table.

        Examples
        --------
        >>> df = pd.DataFrame({"x": [1, 2, 3], "y": [3, 1, 2], "s": ["a", "a", None]})
        >>> print(prep.profile(df).correlation().loc["x", "y"].round(2))
        -0.5
        """
        import pandas as pd

        if self.matrix is None:
            raise PrepError(
                f"{len(self.correlated):,} number columns are more than the {MOST_CORRELATED:,} "
                "that one correlation matrix may have. Profile fewer columns."
            )
        return pd.DataFrame(self.matrix, self.correlated, self.correlated, copy=True)

    def to_html(self) -> str:
        """The report, which needs the `report` extra.

        Returns
        -------
        str
            One page that opens offline.

        Examples
        --------
        >>> df = pd.DataFrame({"x": [1, 2, 3], "y": [3, 1, 2], "s": ["a", "a", None]})
        >>> "3 rows" in prep.profile(df).to_html()
        True
        """
        return page.render(self)

    def __repr__(self) -> str:
        table = self.summary().drop(columns=["top", "25%", "75%"]).rename_axis(None)
        lines = [f"{self.rows:,} rows and {len(self.columns):,} columns.", ""]
        lines += [table.to_string(max_rows=40, float_format="{:.6g}".format, na_rep=""), ""]
        lines += [f"- {finding}" for finding in self.findings[:20]]
        more = [f"- and {len(self.findings) - 20:,} more"] if len(self.findings) > 20 else []
        return "\n".join(lines + more).rstrip()

    def _repr_html_(self) -> str:
        return pages.in_notebook(self.to_html, self.__repr__)


def profile(
    frame: FrameLike | Frame,
    target: str | None = None,
    model: Model | None = None,
    previous: Model | None = None,
) -> Profile:
    """Look a table over, in at most two passes.

    Parameters
    ----------
    frame : DataFrame or pyarrow.Table
        A Spark, pandas, Polars or Arrow table.
    target : str, optional
        With it, the profile also looks for features that leak it.
    model : Model, optional
        The model that was fitted on the table. The report then shows what each step learned
        and did, and no value of a column that the model drops or hashes.
    previous : Model, optional
        The model that `model` replaces. The report then shows what changed between them.

    Returns
    -------
    Profile
        It shows itself in a notebook.

    Examples
    --------
    >>> df = pd.DataFrame({"x": [1, 2, 3], "y": [3, 1, 2], "s": ["a", "a", None]})
    >>> prep.profile(df).rows
    3
    """
    if previous and not model:
        raise PrepError("`previous` is compared with `model`. Give that too.")
    source = frame_of(frame)
    private = private_columns(model.fitted.tables) if model else set()
    return profile_without(private, source, target, model, previous)


def profile_without(
    private: Collection[str],
    source: Frame,
    target: str | None,
    model: Model | None = None,
    previous: Model | None = None,
) -> Profile:
    """`profile`, which keeps no value of the `private` columns."""
    changes = explain_diff(previous, model) if previous and model else None
    tables = []
    if model:
        bound = bind(model.fitted, source.schema, source.has_values, training=True)
        tables = bound.tables()
        # The table may spell a model's column in another letter case.
        private = {*private, *(bound.found[name].name for name in private if name in bound.found)}
    if target is None and model and model.fitted.target in source.schema:
        target = model.fitted.target
    table = Table.for_fitting(source.schema, target, (), ())
    gatherer = Gatherer(source, "profile")
    ask = gatherer.asker()
    numbers = {f.name: finite(f.expr) for f in table.fields if f.kind == "number"}

    def correlations() -> np.ndarray | None:
        if not 0 < len(numbers) <= MOST_CORRELATED:
            return None if numbers else np.zeros((0, 0))
        return ask([CoMoments(*[tuple(numbers.values())] * 2)])[0].correlation()

    def closeness() -> dict[str, float]:
        if table.target is None or table.target.kind not in types.HASHABLE:
            return {}
        return leaks.closeness([f for f in table.fields if f.role == FEATURE], table.target, ask)

    [rows], described, matrix, close, effects = gatherer.run(
        lambda: NotYet.together(
            lambda: ask([RowCount()]),
            lambda: NotYet.for_each(lambda field: profile_of(field, ask), table.fields),
            correlations,
            closeness,
            lambda: effects_of(model, tables, gatherer, private) if model else None,
        )
    )
    columns = dict(zip(source.schema, described, strict=True))
    findings = [
        finding
        for finding in findings_of(columns, close)
        if finding.column not in private or finding.kind in _FINDINGS_WITHOUT_VALUES
    ]
    columns = {name: x.without_values() if name in private else x for name, x in columns.items()}
    passes = len(gatherer.passes)
    return Profile(
        rows, passes, columns, findings, list(numbers), matrix, effects, changes, private
    )
