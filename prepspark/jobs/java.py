"""Keeps secrets off Java's command line, which any user of the machine can read."""

from __future__ import annotations

import os
import shutil
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from prepspark.errors import PrepError, listed
from prepspark.jobs.config.secrets import LAUNCH_KEY, secrets_in


@contextmanager
def careful_launch() -> Iterator[None]:
    """While this is active, pyspark launches Java with only the settings that hold no secret.

    The session gets the other settings over its socket. This wraps `launch_gateway`, because every
    way in which pyspark starts Java, including `spark.remote: local`, goes through that function.
    """
    import pyspark

    # No launch follows if pyspark is only a Connect client, or if spark-submit has started Java.
    if not hasattr(pyspark, "SparkContext") or "PYSPARK_GATEWAY_PORT" in os.environ:
        yield
        return
    module: Any = sys.modules[pyspark.SparkContext.__module__]
    launch_gateway = module.launch_gateway

    def launch(conf: Any = None) -> Any:
        if not shutil.which("java") and "JAVA_HOME" not in os.environ:
            raise PrepError("Spark needs Java 17 or later. Install it, or set JAVA_HOME.")
        os.environ.setdefault("PYSPARK_PYTHON", sys.executable)
        public = _without_secrets(dict(conf.getAll()) if conf else {})
        return launch_gateway(pyspark.SparkConf().setAll(list(public.items())))

    module.launch_gateway = launch
    try:
        yield
    finally:
        module.launch_gateway = launch_gateway


def _without_secrets(settings: dict[str, str]) -> dict[str, str]:
    public = {key: value for key, value in settings.items() if not secrets_in(key, value)}
    if needed := [key for key in settings if key not in public and LAUNCH_KEY.match(key)]:
        raise PrepError(
            f"spark: {listed(needed)} holds a secret, and would go on Java's command line, which "
            "any user can read. Set it in spark-defaults.conf; or for Java's options, put them in "
            "a file and give '@' and its path."
        )
    return public
