"""Steps in order, and the roles of the columns that are not features."""

from __future__ import annotations

import html
import os
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, Literal

from prepspark import hints, options
from prepspark.columns.selectors import as_names
from prepspark.columns.table import Table
from prepspark.engines import steady_frame_of
from prepspark.engines.base import FrameLike, FrameT
from prepspark.errors import PrepError
from prepspark.fitting.gatherer import Gatherer
from prepspark.fitting.planner import fit_steps
from prepspark.model import Model, refit
from prepspark.model.drift.baseline import BaselineGatherer
from prepspark.model.pruning import without_discarded
from prepspark.model.state import Fitted
from prepspark.steps.base import Step


@dataclass(frozen=True, init=False, repr=False)
class Pipeline:
    """Steps in order, and the roles of the columns that are not features.

    Parameters
    ----------
    steps : list of Step
        Each sees the table as the earlier ones left it.
    target : str, optional
        The column to predict. A step changes it only if it names it.
    ids : str or list of str, optional
        The columns that identify a row.
    keep : str or list of str, optional
        Other columns that are carried along, and are never features.
    time_zone : str, default "UTC"
        In which steps read a timestamp that has a zone. The model saves it.

    Examples
    --------
    >>> df = pd.DataFrame({"x": [0, None, 10], "y": [0, 1, 1]})
    >>> pipeline = prep.Pipeline([prep.Imputer(), prep.MinMaxScaler()], target="y")
    >>> pipeline.fit(df).feature_names
    ['x']
    """

    steps: tuple[Step, ...]
    target: str | None
    ids: tuple[str, ...]
    keep: tuple[str, ...]
    time_zone: str

    def __init__(
        self,
        steps: Iterable[Step],
        target: str | None = None,
        ids: str | Sequence[str] | None = (),
        keep: str | Sequence[str] | None = (),
        time_zone: str = "UTC",
    ) -> None:
        steps = (steps,) if isinstance(steps, Step) else tuple(steps)
        for step in steps:
            if not isinstance(step, Step):
                raise hints.not_a_step(step)
        if not (target is None or isinstance(target, str)):
            raise PrepError(f"The target is the name of one column, not {target!r}.")
        roles = {"ids": ids, "keep": keep}
        names = {role: () if given is None else as_names(given) for role, given in roles.items()}
        vars(self).update(
            steps=steps, target=target, time_zone=options.time_zone(time_zone), **names
        )

    @classmethod
    def from_yaml(cls, path: str | os.PathLike[str]) -> Pipeline:
        """The pipeline of a job's config file.

        Parameters
        ----------
        path : str or path
            The file.

        Returns
        -------
        Pipeline
            Its steps and roles.

        Examples
        --------
        >>> from pathlib import Path
        >>> _ = Path("job.yaml").write_text("steps: [{imputer: {strategy: median}}]")
        >>> prep.Pipeline.from_yaml("job.yaml").steps
        (Imputer(strategy='median'),)
        """
        from prepspark.jobs.config.schema import load_config

        config = load_config(os.fspath(path))
        config.require(["steps"])
        return config.pipeline

    def check(self) -> None:
        """Refuse, without any data, a step that needs a target or ids and has none.

        Examples
        --------
        >>> prep.Pipeline([prep.TargetEncoder()], target="y").check()
        Traceback (most recent call last):
        prepspark.errors.PrepError: TargetEncoder needs ids. Set that beside the steps.
        """
        for step in self.steps:
            if absent := [role for role in step.needs_roles if not getattr(self, role)]:
                name, roles = type(step).__name__, " and ".join(absent)
                raise PrepError(f"{name} needs {roles}. Set that beside the steps.")

    def fit(
        self,
        frame: FrameLike,
        y: None = None,
        *,
        extend: Model | None = None,
        baseline: bool = True,
        drift_by: str | Sequence[str] | None = None,
    ) -> Model:
        """Learn from a table. Nothing is cached, and no setting is changed.

        Parameters
        ----------
        frame : DataFrame or pyarrow.Table
            A Spark, pandas, Polars or Arrow table.
        y : None
            Not taken: the target is a column of `frame`.
        extend : Model, optional
            An earlier model of the same steps. Its codes and slots keep their meaning, and new
            ones come after them. Means, scales and encodings are learned anew.
        baseline : bool, default True
            Whether to gather what `Model.drift` needs, in a pass that the steps make anyway.
        drift_by : str or list of str, optional
            What tells one batch from another, such as the day. `Model.drift` then allows for what
            ordinary training batches do. It takes one more pass.

        Returns
        -------
        Model
            What was learned. The pipeline itself does not change.

        Examples
        --------
        >>> df = pd.DataFrame({"x": [0, None, 10], "y": [0, 1, 1]})
        >>> pipeline = prep.Pipeline([prep.Imputer(), prep.MinMaxScaler()], target="y")
        >>> pipeline.fit(df).transform_row({"x": None})
        {'x': 0.5}
        """
        hints.refuse_labels(y)
        by = () if drift_by is None else as_names(drift_by)
        if by and not baseline:
            raise PrepError("drift_by needs a baseline. Leave out baseline=False.")
        return fit(self, frame, "shared" if baseline else "never", drift_by=by, extend=extend)

    def fit_transform(self, frame: FrameT, y: None = None) -> FrameT:
        """Fit, and prepare the same rows as training rows.

        Parameters
        ----------
        frame : DataFrame or pyarrow.Table
            A Spark, pandas, Polars or Arrow table.
        y : None
            Not taken: the target is a column of `frame`.

        Returns
        -------
        DataFrame or pyarrow.Table
            A table of the same kind. On Spark it is lazy.

        Examples
        --------
        >>> df = pd.DataFrame({"x": [0, None, 10], "y": [0, 1, 1]})
        >>> pipeline = prep.Pipeline([prep.Imputer(), prep.MinMaxScaler()], target="y")
        >>> pipeline.fit_transform(df)["x"].tolist()
        [0.0, 0.5, 1.0]
        """
        return self.fit(frame, y, baseline=False).transform(frame, training=True)

    def _check_extends(self, earlier: Model) -> None:
        if not isinstance(earlier, Model):
            raise PrepError(f"extend takes a model, such as prep.load(path), not {earlier!r}.")
        refit.require_same_pipeline(earlier.fitted, self.steps, self.target, self.time_zone)

    if not TYPE_CHECKING:

        def __getattr__(self, name):
            raise hints.unknown_attribute(self, name)

    def __repr__(self) -> str:
        steps = "".join(f"        {step!r},\n" for step in self.steps)
        roles = {"target": self.target, "ids": list(self.ids), "keep": list(self.keep)}
        roles["time_zone"] = None if self.time_zone == "UTC" else self.time_zone
        given = "".join(f"    {role}={value!r},\n" for role, value in roles.items() if value)
        return f"Pipeline(\n    [\n{steps}    ],\n{given})"

    def _repr_html_(self) -> str:
        return f"<pre>{html.escape(repr(self))}</pre>"


def fit(
    pipeline: Pipeline,
    frame: Any,
    baseline: Literal["never", "shared", "always"] = "never",
    shortcuts: bool = True,
    drift_by: Sequence[str] = (),
    extend: Model | None = None,
) -> Model:
    """`Pipeline.fit`, with what only jobs and tests need.

    A baseline shares the first pass. If the steps make none, "always" makes one and "shared" gives
    none. `shortcuts=False` neither fetches ahead nor deduces.
    """
    source = steady_frame_of(frame)
    if extend is not None:
        pipeline._check_extends(extend)
        refit.require_same_inputs(extend.fitted, source.schema)
    table = Table.for_fitting(source.schema, pipeline.target, pipeline.ids, pipeline.keep)
    table = replace(table.with_categories(source.categories), time_zone=pipeline.time_zone)
    gatherer = Gatherer(source, deduces=shortcuts)
    drift = BaselineGatherer(table, gatherer, drift_by)
    ask_ahead = (lambda guess: None) if baseline == "never" else drift.ask
    earlier = extend.steps if extend else ()
    steps, prepared = fit_steps(pipeline.steps, table, gatherer, shortcuts, ask_ahead, earlier)
    steps = without_discarded(steps, table, prepared)
    is_wanted = bool(gatherer.passes or drift_by) if baseline == "shared" else baseline != "never"
    measured = drift.finish(steps) if is_wanted else {}
    roles = (pipeline.target, pipeline.ids, pipeline.keep)
    passes = tuple(gatherer.passes)
    return Model(
        Fitted(
            source.schema,
            *roles,
            tuple(steps),
            passes,
            gatherer.rows,
            measured,
            time_zone=pipeline.time_zone,
            extends=refit.extension(extend.fitted, extend.fingerprint, prepared)
            if extend
            else None,
        )
    )
