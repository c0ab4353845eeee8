"""Sends the driver's copy of prepspark with each task, so executors need not have it installed."""

from __future__ import annotations

import gc
import hashlib
import importlib.util
import io
import os
import pickle
import sys
import tempfile
import zipfile
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from importlib.resources import files
from typing import Any

from prepspark.engines.spark.duplex import Batches, without_deadlock
from prepspark.errors import MARK_END, MARK_START, PrepError


@cache
def _archive() -> bytes:
    """The package's source as a zip, whether it is installed as files or is in a zip itself."""
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        waiting: list[tuple[str, Any]] = [("prepspark", files("prepspark"))]
        while waiting:
            path, entry = waiting.pop()
            if entry.is_dir():
                waiting += [(f"{path}/{child.name}", child) for child in entry.iterdir()]
            elif path.endswith(".py"):
                archive.writestr(zipfile.ZipInfo(path), entry.read_bytes(), zipfile.ZIP_DEFLATED, 1)
    return buffer.getvalue()


@cache
def _freeze_modules(loaded: int) -> None:
    """Hides the imported modules from the garbage collection that Spark runs after each task.

    Scanning pandas's objects can take longer than a small task does. `loaded`, the number of
    modules, is only a cache key, so that this runs again after new imports.
    """
    gc.collect()
    gc.freeze()


def _task(function: Callable[..., Batches], args: tuple, batches: Batches) -> Batches:
    try:
        yield from without_deadlock(lambda inputs: function(inputs, *args), batches)
    except PrepError as error:
        raise PrepError(f"{MARK_START}{error}{MARK_END}") from None
    _freeze_modules(len(sys.modules))


def shipped(function: Callable[..., Batches], *args: Any) -> Callable[[Batches], Batches]:
    """Returns a function for `mapInArrow` that calls `function(batches, *args)`.

    The package travels inside the task. Unlike `addPyFile` and `addArtifacts`, that leaves the
    session as it was, and is the same on classic Spark and on Connect.
    """
    archive = _archive()
    name = f"prepspark-{hashlib.sha256(archive).hexdigest()[:12]}-"
    payload = pickle.dumps((_task, function, args), protocol=5)

    # Spark pickles these functions by value. They must not refer to prepspark, which the executor
    # may not have yet.
    def is_installed() -> bool:
        """Whether the executor has the same source, which imports faster since it is compiled."""
        spec: Any = importlib.util.find_spec("prepspark")
        with (
            suppress(AttributeError, OSError, TypeError),
            zipfile.ZipFile(io.BytesIO(archive)) as ours,
        ):
            root = os.path.dirname(os.path.dirname(spec.origin))
            return all(
                spec.loader.get_data(os.path.join(root, path)) == ours.read(path)
                for path in ours.namelist()
            )
        return False

    def install() -> None:
        folder = os.environ.get("SPARK_LOCAL_DIRS", "").split(",")[0]
        descriptor, path = tempfile.mkstemp(".zip", name, folder if os.path.isdir(folder) else None)
        with open(descriptor, "wb") as file:
            file.write(archive)
        sys.path.insert(0, path)
        for module in [each for each in sys.modules if each.partition(".")[0] == "prepspark"]:
            del sys.modules[module]

    def run(batches):  # type: ignore[no-untyped-def]
        # A worker outlives its task, and may have run another client's prepspark.
        if getattr(sys.modules.get("prepspark"), "_source", None) != name:
            if not is_installed():
                install()
            vars(importlib.import_module("prepspark"))["_source"] = name
        call, *arguments = pickle.loads(payload)
        return call(*arguments, batches)

    return run
