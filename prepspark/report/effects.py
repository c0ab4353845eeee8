"""What steps do to a table: the rows that they drop, and each scaled column before and after."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from importlib.util import find_spec
from itertools import pairwise
from typing import TYPE_CHECKING, Any

from prepspark.columns.table import Field, Table
from prepspark.engines import frame_of
from prepspark.engines.base import FrameLike
from prepspark.errors import PrepError
from prepspark.fitting.gatherer import Gatherer
from prepspark.fitting.planner import fit_steps
from prepspark.model import Model
from prepspark.model.privacy import is_private
from prepspark.report import figures
from prepspark.report.columns import LEVELS, five_numbers
from prepspark.stats.base import NotYet, RowCount
from prepspark.steps import (
    Derive,
    Log1p,
    MinMaxScaler,
    Normalizer,
    PowerTransformer,
    QuantileTransformer,
    RobustScaler,
    StandardScaler,
)
from prepspark.steps.base import Step
from prepspark.steps.scaling.affine import Affine
from prepspark.steps.suffix import with_copies

if TYPE_CHECKING:
    import pandas as pd

_COLUMN_SCALERS = (Affine, Log1p, PowerTransformer, QuantileTransformer)
_Located = tuple[Field, Table]  # a column, and the table that says which of its rows remain


@dataclass(frozen=True)
class Effects:
    model: Model
    rows_dropped: list[int]  # by each step
    before: dict[str, list[float]]  # five numbers for each scaled column
    after: dict[str, list[float]]


def effects_of(
    model: Model, tables: Sequence[Table], gatherer: Gatherer, private: Collection[str]
) -> Effects:
    before, after = _scaled_columns(model, tables, private)

    def box(column: _Located) -> list[float]:
        field, table = column
        return five_numbers(field.expr, gatherer.asker(table.rows))

    rows, *boxes = NotYet.together(
        lambda: NotYet.for_each(lambda table: gatherer.asker(table.rows)([RowCount()])[0], tables),
        lambda: NotYet.for_each(box, before.values()),
        lambda: NotYet.for_each(box, after.values()),
    )
    dropped = [earlier - later for earlier, later in pairwise(rows)]
    return Effects(model, dropped, *(dict(zip(after, each, strict=True)) for each in boxes))


def _scaled_columns(
    model: Model, tables: Sequence[Table], private: Collection[str]
) -> tuple[dict[str, _Located], dict[str, _Located]]:
    """Each scaled column before its first scaling step and after its last, by its new name."""
    before: dict[str, _Located] = {}
    after: dict[str, _Located] = {}
    unscaled: dict[str, _Located] = {}
    for fitted, (earlier, later) in zip(model.steps, pairwise(tables), strict=True):
        if isinstance(fitted.step, Derive):  # a formula that replaces a column makes a new one
            unscaled = {name: at for name, at in unscaled.items() if name not in fitted.columns}
        elif isinstance(fitted.step, (*_COLUMN_SCALERS, Normalizer)):
            _, names = with_copies(fitted.step, earlier, fitted.columns)
            results = later.get(names.values())
            for source, result in zip(earlier.get(names), results, strict=True):
                if is_private(source, private) or is_private(result, private):
                    continue
                origin = unscaled.get(source.name, (source, earlier))
                before[result.name] = unscaled[result.name] = origin
                after[result.name] = (result, later)
    return before, after


@dataclass(frozen=True, repr=False)
class ScalerComparison:
    """One column under several scalers. It shows itself as a box plot in a notebook."""

    column: str
    boxes: dict[str, list[float]]

    def summary(self) -> pd.DataFrame:
        import pandas as pd

        return pd.DataFrame.from_dict(self.boxes, orient="index", columns=list(LEVELS))

    def figure(self) -> Any:
        """A matplotlib Figure."""
        return figures.box_plots({self.column: self.boxes})

    def __repr__(self) -> str:
        return repr(self.summary())

    def _repr_png_(self) -> bytes | None:
        """None without matplotlib, so that a notebook shows the table instead."""
        return figures.rendered(self.figure(), "png") if find_spec("matplotlib") else None


def compare_scalers(
    frame: FrameLike, column: str, scalers: Step | Sequence[Step] = ()
) -> ScalerComparison:
    """Fit some scalers on one column, to see what each makes of it.

    Parameters
    ----------
    frame : DataFrame or pyarrow.Table
        A Spark, pandas, Polars or Arrow table.
    column : str
        The column's name.
    scalers : Step or list of Step, optional
        Scalers, `Log1p`, or power or quantile transforms. By default, the standard, min-max and
        robust scalers.

    Returns
    -------
    ScalerComparison
        It has a `summary()`, and shows box plots in a notebook.

    Examples
    --------
    >>> df = pd.DataFrame({"x": [1, 2, 3], "y": [3, 1, 2], "s": ["a", "a", None]})
    >>> list(prep.compare_scalers(df, "x", [prep.MaxAbsScaler()]).boxes)
    ['unscaled', 'MaxAbsScaler']
    """
    source = frame_of(frame)
    table = Table.for_fitting(source.schema, None, (), ())
    gatherer = Gatherer(source, "scaler comparison")
    tables = {"unscaled": table}
    scalers = [scalers] if isinstance(scalers, Step) else scalers
    for scaler in scalers or (StandardScaler(), MinMaxScaler(), RobustScaler()):
        if not isinstance(scaler, _COLUMN_SCALERS):
            raise PrepError(f"{scaler!r} is not a scaler, such as prep.StandardScaler().")
        _, scaled = fit_steps([replace(scaler, columns=column, suffix=None)], table, gatherer)
        tables[repr(scaler).removesuffix("()")] = scaled
    boxes = gatherer.run(
        lambda: NotYet.for_each(
            lambda each: five_numbers(each.plain[column].expr, gatherer.asker()), tables.values()
        )
    )
    return ScalerComparison(column, dict(zip(tables, boxes, strict=True)))
