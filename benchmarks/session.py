"""The one Spark configuration that every contender gets."""

import logging
import os
import sys

from pyspark.sql import SparkSession

from benchmarks.tables import FOLDER
from prepspark.jobs import fit
from prepspark.jobs.config.schema import Config
from prepspark.jobs.config.settings import Input, Output


def start(memory="6g", settings=(), connect=False):
    os.environ["PYSPARK_PYTHON"] = sys.executable
    os.environ.setdefault("SPARK_LOCAL_IP", "127.0.0.1")
    logging.getLogger("prepspark").setLevel(logging.ERROR)
    settings = {
        **dict(settings),
        "spark.driver.memory": memory,
        "spark.log.level": "OFF",
        "spark.ui.enabled": "false",
        "spark.ui.showConsoleProgress": "false",
    }
    builder = SparkSession.builder.config(map=settings)
    return (builder.remote if connect else builder.master)("local[2]").getOrCreate()


def blas(spark):
    return spark._jvm.dev.ludovic.netlib.blas.BLAS.getInstance().getClass().getSimpleName()


def through_spark(frame):
    """The same rows in the same tasks, as a DataFrame that cannot be read directly."""
    return frame.coalesce(10**6)


def fit_job(spark, path, pipeline, writes=False):
    """All that the fit job does in a running session: read, fit with a drift baseline, save."""
    output = Output(str(FOLDER / "ours"), vector="features") if writes else None
    model = str(FOLDER / "model")
    return fit.run(spark, Config(Input(path), steps=pipeline.steps, model=model, output=output))
