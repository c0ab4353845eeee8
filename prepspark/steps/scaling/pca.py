"""Principal component analysis, from one matrix of co-moments."""

from __future__ import annotations

import numbers
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal, get_args

import numpy as np
import pyarrow as pa

from prepspark.columns.decoding import Decoded, Decoding
from prepspark.columns.table import FEATURE, Field, Table, sources_of
from prepspark.errors import PrepError, counted, listed
from prepspark.expr import ops, types
from prepspark.expr.linear import linear_map
from prepspark.expr.nodes import Expr, Pending
from prepspark.options import boolean, integer, one_of, option, real, text
from prepspark.stats.base import Ask, RowCount
from prepspark.stats.comoments import MOST_CORRELATED, CoMoments
from prepspark.stats.components import principal_components
from prepspark.stats.moments import Moments, MomentValues
from prepspark.steps import sklearn_checks
from prepspark.steps.base import Step, later_option
from prepspark.steps.checks import require_values
from prepspark.steps.learned import SPREAD, Learned
from prepspark.steps.registry import register
from prepspark.steps.rounding import deviation, without_noise

Solver = Literal["auto", "full", "covariance_eigh"]


def _count_or_share(value: Any) -> int | float:
    is_count = isinstance(value, numbers.Integral) or str(value).isdecimal()
    try:
        return integer(1)(value) if is_count else real(0, 1, strict=True)(value)
    except PrepError:
        raise PrepError(
            f"expected a count, or a share of the variance above 0 and below 1, not {value!r}. "
            "Leave it out to keep every component."
        ) from None


@register("pca")
@dataclass(frozen=True, repr=False)
class PCA(Step):
    """Replace the columns with their principal components, `pca0`, `pca1` and so on.

    The columns are centred but not scaled. No training value may be missing. Later, a row with a
    missing value has every component missing.

    Parameters
    ----------
    columns : str, list of str or Selector, optional
        By default, the numeric features. At most 2,000.
    n_components : int or float, optional
        How many components to keep, or the share of the variance that they must exceed. By
        default, all.
    whiten : bool, default False
        Scale each component to a variance of 1.
    prefix : str, optional
        Name the components `<prefix>pca0` and so on.
    svd_solver : {"auto", "full", "covariance_eigh"}, optional
        The components are always exact. "auto" refuses a table whose components scikit-learn would
        only estimate.

    Examples
    --------
    >>> frame = pd.DataFrame({"a": [0, 3, 6], "b": [0, 4, 8]})
    >>> prep.PCA(n_components=1).fit_transform(frame).round(9)["pca0"].tolist()
    [-5.0, 0.0, 5.0]
    """

    n_components: int | float | None = option(None, _count_or_share)
    whiten: bool = option(False, boolean)
    prefix: str | None = later_option(None, text)
    svd_solver: Solver | None = later_option(None, one_of(*get_args(Solver)))

    summary_columns = ("mean", "loadings")

    def select(self, table: Table) -> list[Field]:
        fields = super().select(table)
        if others := [field.name for field in fields if field.role != FEATURE]:
            raise PrepError(
                f"{listed(others)} is no feature, and would be mixed into every component. "
                "Leave it out of `columns`."
            )
        if len(fields) > MOST_CORRELATED:
            raise PrepError(
                f"{len(fields):,} columns are more than the limit of {MOST_CORRELATED:,}. "
                "Narrow `columns`, or put SelectKBest first."
            )
        return fields

    def learn(self, fields: Sequence[Field], table: Table, ask: Ask) -> Learned:
        values = tuple(ops.number(field.expr) for field in fields)
        rows, pairs, *each = ask([RowCount(), CoMoments(values, values), *map(Moments, values)])
        require_values(fields, each)
        moments = MomentValues.concat(each)
        if gappy := [
            field.name for field, count in zip(fields, moments.count, strict=True) if count < rows
        ]:
            raise PrepError(f"missing values in {listed(gappy)}. Put an Imputer before this step.")
        most = min(rows, len(fields))
        if isinstance(self.n_components, int) and self.n_components > most:
            raise PrepError(
                f"{counted(rows, 'row')} of {counted(len(fields), 'column')} have at most "
                f"{counted(most, 'component')}. Lower n_components."
            )
        if self.svd_solver == "auto":
            sklearn_checks.refuse_estimated_components(self.n_components, rows, len(fields))
        spreads = deviation(moments, ddof=1)
        components = principal_components(pairs.correlation(), spreads, self.n_components or most)
        columns = {
            field.name: {"mean": mean, SPREAD: spread, "loadings": pa.array(loadings)}
            for field, mean, spread, loadings in zip(
                fields, moments.mean, spreads, components.axes.T, strict=True
            )
        }
        return Learned(columns, {"variance": components.variance, "share": components.share})

    def relearn(self, fields: Sequence[Field], table: Table, ask: Ask, earlier: Learned) -> Learned:
        """Every loading is part of a component's meaning, so all stay. A new column passes by."""
        return earlier if earlier.columns else self.learn(fields, table, ask)

    def caution(self, learned: Learned) -> str | None:
        rank = int(np.count_nonzero(learned.shared.get("variance", ())))
        if learned.columns and isinstance(self.n_components, int) and rank < self.n_components:
            return (
                f"the columns vary in only {counted(rank, 'direction')}, so the components from "
                f"pca{rank} on are 0 in every training row. Lower n_components."
            )
        return None

    def apply(self, table: Table, learned: Learned) -> Table:
        fields = table.get(learned.columns)
        return self._replaced(table, fields, self._components(fields, learned))

    def preview(self, fields: Sequence[Field], table: Table) -> Table:
        if not fields:
            return table
        pending = Pending(fields[0].expr, types.DOUBLE, *(field.expr for field in fields[1:]))
        count = self.n_components if isinstance(self.n_components, int) else len(fields)
        guess = self._replaced(table, fields, [pending] * min(count, len(fields)))
        return replace(guess, is_guess=True)

    def invert(self, columns: Decoding, learned: Learned, before: Table, after: Table) -> Decoding:
        # A component may have been renamed, if its name was taken.
        by_expr = {field.expr: name for name, field in after.plain.items()}
        names = [by_expr[each] for each in self._components(before.get(learned.columns), learned)]
        if not all(name in columns.open for name in names):
            return columns.closing(names)
        components = [columns.open[name] for name in names]
        origins = tuple(origin for component in components for origin in component.origins)
        weights = (_loadings(learned) * self._scales(learned)).T
        offsets = linear_map([component.expr for component in components], weights)
        restored = {
            name: Decoded(ops.add(offset, values["mean"]), origins, inverted=True)
            for (name, values), offset in zip(learned.columns.items(), offsets, strict=True)
        }
        return columns.updating(restored, consumed=names)

    def identity(self, learned: Learned) -> Any:
        if not learned.columns:
            return []
        means = {name: without_noise(x["mean"], x[SPREAD]) for name, x in learned.columns.items()}
        # Of so many loadings, some would round differently in each fit. So each component counts
        # as one weighted sum of its loadings, and to fewer digits than other values do.
        sums = np.cos(np.arange(len(means))) @ _loadings(learned)
        return [means, sums.round(6), np.log(self._scales(learned)).round(6)]

    def _scales(self, learned: Learned) -> np.ndarray:
        """What divides each component. One that has no variance is left as it is."""
        variance = learned.shared["variance"]
        return np.where(self.whiten & (variance > 0), np.sqrt(variance), 1.0)

    def _components(self, fields: Sequence[Field], learned: Learned) -> list[Expr]:
        centred = [ops.subtract(f.expr, learned.columns[f.name]["mean"]) for f in fields]
        return linear_map(centred, _loadings(learned) / self._scales(learned))

    def _replaced(self, table: Table, fields: Sequence[Field], exprs: Sequence[Expr]) -> Table:
        """The table with the components where the first of their columns stood."""
        steps = tuple(dict.fromkeys(step for field in fields for step in field.steps))
        merged = replace(fields[0], sources=sources_of(fields), steps=steps)
        stem = f"{self.prefix or ''}pca"
        outputs = [self.output(merged, expr, f"{stem}{at}") for at, expr in enumerate(exprs)]
        return table.replacing({field.name: [] for field in fields} | {merged.name: outputs})


def _loadings(learned: Learned) -> np.ndarray:
    """[column, component]."""
    return np.array([values["loadings"].to_numpy() for values in learned.columns.values()])
