"""Every setting of a job, checked without starting Spark."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from prepspark import options
from prepspark.columns.selectors import as_names
from prepspark.errors import PrepError, listed
from prepspark.jobs.config import text
from prepspark.jobs.config.parsers import (
    SectionError,
    filled,
    imported_plugins,
    mapping,
    scalar,
    section,
    step_list,
)
from prepspark.jobs.config.settings import Input, Output
from prepspark.model.drift.limits import Limits
from prepspark.options import integer, one_of, option, real
from prepspark.pipeline import Pipeline
from prepspark.steps.base import Step

_MOST_MISTAKES_SHOWN = 5
# The keys that each job requires.
NEEDS = {
    "fit": ("input", "steps", "model"),
    "transform": ("input", "model", "output"),
    "report": ("input", "report"),
}


@dataclass(frozen=True)
class Split:
    """How the fit job divides its input into train and test.

    Parameters
    ----------
    test_size : float, default 0.25
        The expected share of the rows that go to test.
    seed : int, default 0
        Another seed gives another split.
    test_where : str, optional
        A condition in Spark SQL that picks the test rows, in place of a random split.
    by : list of str, optional
        Rows that agree on these columns land in the same part. By default, the ids.
    stratify : str, optional
        A column whose classes each get the same share in test.
    """

    test_size: float = option(0.25, real(0, 1, strict=True))
    seed: int = option(0, integer(0, 2**64))
    test_where: str | None = option(None, filled)
    by: Sequence[str] = option((), as_names)
    stratify: str | None = option(None, filled)

    def check_keys(self, given: Collection[str]) -> None:
        if self.test_where and (others := {"test_size", "by", "stratify"}.intersection(given)):
            raise PrepError(f"give either {min(others)} or test_where.")


@dataclass(frozen=True)
class DriftSettings(Limits):
    """How the transform job compares a batch with the training data.

    Parameters
    ----------
    max_psi : float, default 0.25
        The limit on a column's population stability index (PSI).
    max_unknown_share : float, default 0.05
        The limit on the share of rows with a category that an encoder has not seen.
    columns : list of str, optional
        The columns to check. By default, every raw feature that the model uses.
    exclude : list of str, optional
        Columns not to check.
    limits : dict, optional
        A PSI limit for each named column, in place of `max_psi`.
    by : list of str, optional
        The columns that tell one training batch from another, such as the day. The fit learns from
        them how much ordinary batches vary. By default, `output.partition_by`.
    report : str, optional
        Where to write the drift report, as HTML.
    action : {"fail", "warn"}, default "fail"
        On drift, "fail" writes no rows and exits with status 3, and "warn" writes them anyway.
    """

    by: Sequence[str] | None = option(None, as_names)
    report: str = option("", filled)
    action: str = option("fail", one_of("fail", "warn"))

    def __post_init__(self) -> None:
        """Unlike `Limits`, parse nothing: `section` has parsed the values that were given."""


@dataclass(frozen=True)
class Config:
    """The settings of prepspark's fit, transform and report jobs.

    Parameters
    ----------
    input : Input
        The data to read.
    target : str, optional
        The column that a learner will predict. It is never a feature.
    ids : list of str, optional
        The columns that identify a row. They are never features.
    keep : list of str, optional
        Columns to carry along. They are never features.
    time_zone : str, default "UTC"
        The zone in which steps read a timestamp, such as Asia/Seoul.
    plugins : list of str, optional
        The modules that register your own steps.
    split : Split, optional
        Divide the input into train and test, and fit on train alone.
    steps : list of Step
        The steps to fit, in order.
    model : str
        The model's folder, which fit writes and transform reads.
    extend : str, optional
        The folder of an earlier model, whose codes and slots the fit keeps.
    expect_fingerprint : str, optional
        The transform job refuses a model with any other fingerprint.
    output : Output, optional
        Where to write the prepared rows.
    report : str, optional
        Where to write the report, as HTML.
    drift : DriftSettings, optional
        Have the transform job compare each batch with the training data before it writes.
    spark : dict, optional
        Spark's own settings, as in {spark.sql.shuffle.partitions: 200}.
    """

    input: Input = option(Input(), section(Input, Input.check_keys), kw_only=False)
    target: str | None = option(None, scalar)
    ids: Sequence[str] = option((), as_names)
    keep: Sequence[str] = option((), as_names)
    time_zone: str = option("UTC", options.time_zone)
    plugins: Sequence[str] = option((), imported_plugins)
    split: Split | None = option(None, section(Split, Split.check_keys))
    steps: Sequence[Step] = option((), step_list)
    model: str = option("", filled)
    extend: str | None = option(None, filled)
    expect_fingerprint: str | None = option(None, filled)
    output: Output | None = option(None, section(Output, Output.check_keys))
    report: str = option("", filled)
    drift: DriftSettings | None = option(None, section(DriftSettings))
    spark: Mapping[str, str] = option({}, mapping, repr=False)  # they may hold secrets
    given: Collection[str] = ()  # not a setting: the keys that the file sets

    @property
    def pipeline(self) -> Pipeline:
        folders = self.output.partition_by if self.output else ()
        return Pipeline(self.steps, self.target, self.ids, [*self.keep, *folders], self.time_zone)

    @property
    def drift_by(self) -> Sequence[str]:
        """The columns that tell training batches apart. They cost a pass, so they need `drift`."""
        if self.drift is None:
            return ()
        folders = self.output.partition_by if self.output else ()
        return folders if self.drift.by is None else self.drift.by

    def require(self, keys: Iterable[str]) -> None:
        if absent := [key for key in keys if key not in self.given]:
            raise PrepError(f"The config lacks {listed(absent)}. `prepspark init` shows the form.")


def parse_config(data: bytes, origin: str, overrides: Iterable[str] = ()) -> Config:
    settings = text.parse(data, origin)
    if not isinstance(settings, dict):
        raise PrepError(f"{origin} is not a config, which is a YAML mapping with `input:` in it.")
    for assignment in overrides:
        text.override(settings, assignment)
    # Plugins come first, since they register the steps.
    settings = dict(sorted(settings.items(), key=lambda setting: setting[0] != "plugins"))
    try:
        config = section(Config)(settings)
    except SectionError as error:
        shown = error.mistakes[:_MOST_MISTAKES_SHOWN]
        raise PrepError("\n".join(f"{origin}: {key}: {told}" for key, told in shown)) from None
    if config.split and config.target in config.split.by:
        raise PrepError(
            f"{origin}: split.by: it names the target, so each class would land in one part. For "
            f"the same share of each class, use `stratify: {config.target}`."
        )
    return replace(config, given=tuple(key for key in settings if settings[key] is not None))


def load_config(path: str, overrides: Iterable[str] = ()) -> Config:
    try:
        data = Path(path).read_bytes()
    except OSError as error:
        raise PrepError(
            f"Cannot read the config {path}: {error.strerror}. Check the path."
        ) from None
    return parse_config(data, path, overrides)
