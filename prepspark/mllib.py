"""A prepspark pipeline as a stage of a `pyspark.ml.Pipeline`."""

from __future__ import annotations

import base64
import inspect
import json
from collections.abc import Iterator
from functools import lru_cache
from types import FrameType
from typing import Any

from prepspark.hints import require_extra
from prepspark.model import Model, from_files
from prepspark.pipeline import Pipeline
from prepspark.steps.registry import loaded_step, saved_step
from prepspark.storage.models import unzipped, zipped

require_extra("pyspark", "spark", "prepspark.mllib needs pyspark")

from pyspark import ml  # noqa: E402
from pyspark.ml.param import Param, Params, TypeConverters  # noqa: E402
from pyspark.ml.param.shared import HasOutputCol  # noqa: E402
from pyspark.ml.util import DefaultParamsReadable, DefaultParamsWritable  # noqa: E402
from pyspark.sql import DataFrame  # noqa: E402

__all__ = ["PrepEstimator", "PrepModel"]


def _as_json(pipeline: Pipeline | str) -> str:
    """MLlib saves a parameter as JSON."""
    if isinstance(pipeline, str):
        return pipeline
    steps = list(map(saved_step, pipeline.steps))
    return json.dumps([steps, pipeline.target, pipeline.ids, pipeline.keep, pipeline.time_zone])


@lru_cache(maxsize=8)
def _decoded(text: str) -> Model:
    return from_files(unzipped(base64.b64decode(text)), "an MLlib stage")


def _pipelines_being_fitted() -> Iterator[FrameType]:
    frame = inspect.currentframe()
    while frame:
        if frame.f_code is ml.Pipeline._fit.__code__:
            yield frame
        frame = frame.f_back


class PrepEstimator(ml.Estimator, HasOutputCol, DefaultParamsReadable, DefaultParamsWritable):
    """A pipeline as an MLlib stage. It gives the features as a vector, beside the other roles.

    Parameters
    ----------
    pipeline : Pipeline
        It is a parameter of the stage, so a grid can try several.
    outputCol : str, default "features"
        The vector's name.

    Examples
    --------
    >>> from prepspark.mllib import PrepEstimator
    >>> stage = PrepEstimator(prep.Pipeline([prep.MinMaxScaler()]))
    >>> stage.fit(spark.range(3)).model.feature_names
    ['id']
    """

    pipeline: Param = Param(Params._dummy(), "pipeline", "a prepspark Pipeline", _as_json)

    def __init__(self, pipeline: Pipeline | None = None, outputCol: str = "features") -> None:
        super().__init__()
        self._set(pipeline=pipeline, outputCol=outputCol)

    def _fit(self, dataset: DataFrame) -> PrepModel:
        steps, *roles = json.loads(self.getOrDefault(self.pipeline))
        steps = [x if "step" in x else {"step": x} for x in steps]  # 0.1 saved them without the key
        model = Pipeline(map(loaded_step, steps), *roles).fit(dataset)
        stage = PrepModel(model, self.getOutputCol())
        stage._fitted_within = list(_pipelines_being_fitted())
        return stage


class PrepModel(ml.Model, HasOutputCol, DefaultParamsReadable, DefaultParamsWritable):
    """A fitted model as an MLlib stage. It is saved and loaded with its `PipelineModel`.

    Parameters
    ----------
    model : Model
        It may have been fitted anywhere.
    outputCol : str, default "features"
        The vector's name.

    Examples
    --------
    >>> from prepspark.mllib import PrepModel
    >>> stage = PrepModel(prep.MinMaxScaler().fit(pd.DataFrame({"id": [0, 4]})))
    >>> stage.transform(spark.range(1, 2)).first().features
    DenseVector([0.25])
    """

    files: Param = Param(Params._dummy(), "files", "the model, zipped", TypeConverters.toString)

    def __init__(self, model: Model | None = None, outputCol: str = "features") -> None:
        super().__init__()
        files = model and base64.b64encode(zipped(model.to_files())).decode()
        self._set(files=files, outputCol=outputCol)
        self._fitted_within: list[FrameType] = []

    @property
    def model(self) -> Model:
        return _decoded(self.getOrDefault(self.files))

    def _transform(self, dataset: DataFrame) -> DataFrame:
        # MLlib has no fit_transform. The rows are training rows exactly while the call of
        # Pipeline.fit that fitted this stage is still running, and feeding its later stages.
        training = any(frame in self._fitted_within for frame in _pipelines_being_fitted())
        return self.model.transform(dataset, training=training, vector=self.getOutputCol())

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_fitted_within": []}
