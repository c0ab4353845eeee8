"""What steps do to a table: the rows that they drop, and each scaled column before and after."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import TYPE_CHECKING, Any

from prepspark.columns.names import matched
from prepspark.columns.table import Field, Table
from prepspark.engines import frame_of
from prepspark.engines.base import Frame, FrameLike
from prepspark.errors import PrepError
from prepspark.expr.nodes import Column
from prepspark.fitting.gatherer import Gatherer
from prepspark.fitting.planner import fit_steps
from prepspark.model import Model
from prepspark.model.binding import bind
from prepspark.report import figures
from prepspark.report.columns import LEVELS, five_numbers
from prepspark.stats.base import NotYet, RowCount
from prepspark.steps import MinMaxScaler, Normalizer, RobustScaler, StandardScaler
from prepspark.steps.base import Step
from prepspark.steps.scaling.affine import Affine

if TYPE_CHECKING:
    import pandas as pd


@dataclass(frozen=True)
class Effects:
    model: Model
    rows_dropped: list[int]  # by each step
    before: dict[str, list[float]]  # five numbers for each scaled column
    after: dict[str, list[float]]


def training_tables(model: Model, frame: Frame) -> list[Table]:
    """The frame before each of the model's steps, and after the last."""
    fitted = model.fitted
    bind(fitted, frame.schema, frame.has_values, training=True)  # for its errors
    found = matched(fitted.schema, frame.schema)
    inputs = {name: Column(own, frame.schema[own]) for name, own in found.items()}
    return fitted.replay(inputs, training=True, checks_values=False)


def effects_of(model: Model, tables: Sequence[Table], gatherer: Gatherer) -> Effects:
    scaled: list[dict[str, tuple[Field, Table]]] = [{}, {}]
    for step, before, after in zip(model.steps, tables, tables[1:], strict=False):
        if isinstance(step.step, (Affine, Normalizer)):
            for field in before.get(step.columns):
                scaled[0].setdefault(field.name, (field, before))
            scaled[1] |= {field.name: (field, after) for field in after.get(step.columns)}

    def box(of: tuple[Field, Table]) -> list[float]:
        return five_numbers(of[0].expr, gatherer.asker(of[1].rows))

    rows, *boxes = NotYet.together(
        lambda: NotYet.for_each(lambda table: gatherer.asker(table.rows)([RowCount()])[0], tables),
        lambda: NotYet.for_each(box, scaled[0].values()),
        lambda: NotYet.for_each(box, scaled[1].values()),
    )
    dropped = [earlier - later for earlier, later in pairwise(rows)]
    return Effects(model, dropped, *(dict(zip(scaled[0], each, strict=True)) for each in boxes))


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

    def _repr_png_(self) -> bytes:
        return figures.rendered(self.figure(), "png")


def compare_scalers(
    frame: FrameLike, column: str, scalers: Sequence[Step] = ()
) -> ScalerComparison:
    """Fit some scalers on one column, to see what each makes of it.

    Parameters
    ----------
    frame : DataFrame or pyarrow.Table
        A Spark, pandas, Polars or Arrow table.
    column : str
        The column's name.
    scalers : list of Step, optional
        By default, the standard, min-max and robust scalers.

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
    for scaler in scalers or (StandardScaler(), MinMaxScaler(), RobustScaler()):
        if not isinstance(scaler, Affine):
            raise PrepError(f"{scaler!r} is not a scaler, such as prep.StandardScaler().")
        _, scaled = fit_steps([replace(scaler, columns=column)], table, gatherer)
        tables[repr(scaler).removesuffix("()")] = scaled
    boxes = gatherer.run(
        lambda: NotYet.for_each(
            lambda each: five_numbers(each.plain[column].expr, gatherer.asker()), tables.values()
        )
    )
    return ScalerComparison(column, dict(zip(tables, boxes, strict=True)))
