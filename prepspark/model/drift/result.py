"""What the drift check found, as tables, as words and as a page."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING

from prepspark.errors import PrepError, counted, suggestion
from prepspark.model import pages
from prepspark.model.drift.verdict import ColumnDrift, Row
from prepspark.model.drift.words import percent, shortened

if TYPE_CHECKING:
    import pandas as pd

_MOST_LINES = 20
_MOST_CARDS = 200


@dataclass(frozen=True, repr=False, eq=False)
class Drift:
    """How a batch differs from a model's training data, as `Model.drift` returns it.

    Printed, it says what changed. In a notebook it shows its page.

    Parameters
    ----------
    rows : int
        The rows of the batch.
    columns : dict
        What was measured of each raw column. `summary` and `details` present it.

    Examples
    --------
    >>> model = prep.StandardScaler().fit(pd.DataFrame({"x": [1.0, 2.0] * 500}))
    >>> model.drift(pd.DataFrame({"x": [1.0, 2.0, None] * 300}))
    1 of 1 column has drifted in this batch of 900 rows:
      'x' is 33% missing; it was 0% (PSI 2.84, limit ...).
    """

    rows: int
    columns: dict[str, ColumnDrift]

    @property
    def drifted(self) -> list[str]:
        """The columns that have drifted, worst first."""
        return [each.baseline.name for each in self._worst_first() if each.changes]

    def summary(self) -> pd.DataFrame:
        """Each raw column's measures.

        Returns
        -------
        pandas.DataFrame
            By column: the population stability index `psi` and its `limit`, the `unknown_share`
            of rows with a category that an encoder has not seen, whether it has `drifted`, and the
            `rules` that it breaks: "out of range", "missing values", "stuck", "distribution" or
            "unknown categories".

        Examples
        --------
        >>> model = prep.LabelEncoder().fit(pd.DataFrame({"s": ["a", "b"] * 500}))
        >>> drift = model.drift(pd.DataFrame({"s": ["a", "B"] * 50}))
        >>> drift.summary()[["unknown_share", "drifted", "rules"]]
                unknown_share  drifted               rules
        column
        s                 0.5     True  unknown categories
        """
        import pandas as pd

        rows = [
            (x.psi, x.limit, x.unknown.share, bool(x.rules), ", ".join(x.rules))
            for x in self.columns.values()
        ]
        index = pd.Index(self.columns, name="column")
        return pd.DataFrame(rows, index, ["psi", "limit", "unknown_share", "drifted", "rules"])

    def details(self, column: str) -> pd.DataFrame:
        """One column's bins, and then its commonest unknown values.

        Parameters
        ----------
        column : str
            A raw column.

        Returns
        -------
        pandas.DataFrame
            By value or range: the share of rows `expected` from the training data, the share
            `seen` in the batch, and whether it is an `unknown` value. A bin counts those too.

        Examples
        --------
        >>> model = prep.LabelEncoder().fit(pd.DataFrame({"s": ["a", "b"] * 500}))
        >>> model.drift(pd.DataFrame({"s": ["a", "B"] * 50})).details("s")
                 expected  seen  unknown
        value
        a             0.5   0.5    False
        b             0.5   0.0    False
        (other)       0.0   0.5    False
        B             0.0   0.5     True
        """
        import pandas as pd

        if column not in self.columns:
            raise PrepError(f"{column!r} was not checked. {suggestion(column, self.columns)}")
        return pd.DataFrame(self.columns[column].table(), columns=Row._fields).set_index("value")

    def to_html(self) -> str:
        """A page with the expected and the seen shares side by side, worst column first.

        Returns
        -------
        str
            HTML that opens offline. It needs the `report` extra.

        Examples
        --------
        >>> train = pd.DataFrame({"x": range(100)})
        >>> "No column has drifted" in prep.MinMaxScaler().fit(train).drift(train).to_html()
        True
        """
        return pages.render(
            "prepspark.model",
            "drift.html",
            headline=self._headline(),
            columns=self._worst_first(),
            most_cards=_MOST_CARDS,
            percent=percent,
            shortened=shortened,
        )

    def _worst_first(self) -> list[ColumnDrift]:
        return sorted(self.columns.values(), key=lambda each: each.severity, reverse=True)

    def _headline(self) -> str:
        batch, count = f"in this batch of {counted(self.rows, 'row')}", len(self.drifted)
        if not count:
            return f"No column has drifted {batch}"
        verb = "has" if count == 1 else "have"
        return f"{count:,} of {counted(len(self.columns), 'column')} {verb} drifted {batch}"

    def __repr__(self) -> str:
        lines = [
            f"{x.baseline.name!r} {words}." for x in self._worst_first() for words in x.changes
        ]
        more = [f"and {len(lines) - _MOST_LINES:,} more"] if len(lines) > _MOST_LINES else []
        return "\n  ".join(
            [self._headline() + (":" if lines else "."), *lines[:_MOST_LINES], *more]
        )

    def _repr_html_(self) -> str:
        return pages.in_notebook(self.to_html, self.__repr__)
