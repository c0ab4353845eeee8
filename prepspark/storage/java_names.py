"""Guards against Java silently skipping a local file whose name its locale cannot encode."""

from __future__ import annotations

import os
from collections.abc import Iterable
from contextlib import suppress
from functools import lru_cache
from typing import Any

from prepspark.errors import PrepError
from prepspark.storage.sessions import is_connect

LOCALE_REMEDY = (
    "Start Spark in a UTF-8 locale: set LC_ALL=C.UTF-8 for spark-submit and for the executors."
)
_PROPERTY = "sun.jnu.encoding"


@lru_cache(maxsize=1)
def narrow_encoding(session: Any) -> str | None:
    """The encoding in which Spark's Java reads names, if that is known and is not UTF-8."""
    if "DATABRICKS_RUNTIME_VERSION" in os.environ:  # users cannot set the locale there
        return None
    with suppress(Exception):  # a managed Spark may forbid both ways of asking
        if is_connect(session):
            asked = f"SELECT java_method('java.lang.System', 'getProperty', '{_PROPERTY}')"
            encoding = session.sql(asked).collect()[0][0]
        else:
            encoding = session._jvm.java.lang.System.getProperty(_PROPERTY)
        return None if encoding.upper() in ("UTF-8", "UTF8") else encoding
    return None


def require_readable(session: Any, paths: Iterable[str]) -> None:
    """Refuse local paths that Spark would leave out of every read, with no error."""
    wide = next((path for path in paths if path.startswith("/") and not path.isascii()), None)
    if wide and (encoding := narrow_encoding(session)):
        raise PrepError(
            f"Spark cannot read {wide}, since its Java runs in a locale whose encoding is "
            f"{encoding}. {LOCALE_REMEDY}"
        )
