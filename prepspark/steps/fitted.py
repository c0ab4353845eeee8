"""A step together with what it learned."""

from __future__ import annotations

import html
from collections.abc import Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING

from prepspark.columns.decoding import Decoding
from prepspark.columns.table import Table
from prepspark.errors import PrepError
from prepspark.expr import literals
from prepspark.expr.text import group_labels
from prepspark.options import options_of
from prepspark.steps.base import Step, named_in_errors
from prepspark.steps.learned import Learned
from prepspark.steps.suffix import with_copies

if TYPE_CHECKING:
    import pandas as pd


@dataclass(frozen=True, repr=False, eq=False)
class FittedStep:
    step: Step
    learned: Learned

    @property
    def columns(self) -> list[str]:
        """The columns that the step's selector picked."""
        return list(self.learned.columns)

    def apply(self, table: Table) -> Table:
        if not self.learned.columns:
            return table
        with named_in_errors(self.step):
            table, names = with_copies(self.step, table, self.learned.columns)
            return self.step.apply(table, self._learned_as(names))

    def invert(self, columns: Decoding, before: Table, after: Table) -> Decoding:
        """Undo the step. A column with a suffix becomes its source, unless that is there too."""
        if not self.learned.columns:
            return columns
        with named_in_errors(self.step):
            before, names = with_copies(self.step, before, self.learned.columns)
            copies = {copy: name for name, copy in names.items() if copy != name}
            columns = columns.closing(copy for copy in copies if copies[copy] in columns.open)
            columns = self.step.invert(columns, self._learned_as(names), before, after)
        undone = {name: columns.open[copy] for copy, name in copies.items() if copy in columns.open}
        return columns.updating(undone, consumed=copies)

    def _learned_as(self, names: Mapping[str, str]) -> Learned:
        columns = {names[name]: values for name, values in self.learned.columns.items()}
        return Learned(columns, self.learned.shared)

    def summary(self) -> pd.DataFrame:
        """What the step learned. With `by`, the overall values.

        Returns
        -------
        pandas.DataFrame
            Indexed by input column.

        Examples
        --------
        >>> df = pd.DataFrame({"x": [0, 5, 10], "s": ["a", "b", "a"]})
        >>> model = prep.Pipeline([prep.MinMaxScaler(), prep.OneHotEncoder()]).fit(df)
        >>> model.steps[0].summary().loc["x"].to_dict()
        {'data_min': 0.0, 'data_max': 10.0, 'data_range': 10.0}
        """
        import pandas as pd

        rows = [self.step.summarise(values) for values in self.learned.columns.values()]
        index = pd.Index(self.columns, name="column")
        return pd.DataFrame(rows, index, list(self.step.summary_columns))

    def groups(self, column: str) -> pd.DataFrame:
        """What a step with `by` learned of one column.

        Parameters
        ----------
        column : str
            One of the columns that the step works on.

        Returns
        -------
        pandas.DataFrame
            Indexed by the groups' values as text. A null is where a group takes the overall
            value.

        Examples
        --------
        >>> df = pd.DataFrame({"x": [0, 5, 10], "s": ["a", "b", "a"]})
        >>> prep.Imputer(by="s").fit(df).steps[0].groups("x")["fill"].to_dict()
        {'a': 5.0, 'b': 5.0}
        """
        import pandas as pd

        if "groups" not in self.learned.columns.get(column, {}):
            raise PrepError(f"{self.step!r} learned nothing by group about {column!r}.")
        by = options_of(self.step)["by"]
        keys = [
            group_labels(key, len(by))
            for key in literals.python_list(self.learned.shared["groups"])
        ]
        values = {name: a.to_pandas() for name, a in self.learned.columns[column]["groups"].items()}
        return (
            pd.DataFrame(keys, columns=list(by))
            .set_index(list(by))
            .assign(**{name: series.array for name, series in values.items()})
        )

    def __repr__(self) -> str:
        return f"{self.step!r}, fitted on {len(self.learned.columns):,} columns"

    def _repr_html_(self) -> str:
        return f"<p><code>{html.escape(repr(self))}</code></p>{self.summary()._repr_html_()}"
