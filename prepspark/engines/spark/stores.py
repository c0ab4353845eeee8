"""The stores whose files tasks can open with pyarrow: a mounted disk, or S3 with Spark's keys."""

from __future__ import annotations

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from pyarrow import fs

from prepspark.storage.s3 import S3Settings
from prepspark.storage.sessions import session_setting


class NeedsSpark(Exception):
    """The direct path might not give Spark's result, so Spark does the work. The message is why."""


class FasterInSpark(NeedsSpark):
    """Spark's reader is faster for this pass. A later pass may still take the direct path."""


@dataclass(frozen=True)
class Store:
    """A pyarrow file system that can be sent to tasks. It is the local disk if `s3` is empty."""

    s3: Mapping[str, Any] = field(default_factory=dict, repr=False)

    @cached_property
    def system(self) -> fs.FileSystem:
        return fs.S3FileSystem(**self.s3) if self.s3 else fs.LocalFileSystem()

    def __getstate__(self) -> dict[str, Any]:
        return {"s3": self.s3}


def inner_path(uri: str) -> str:
    """The URI without its scheme, as pyarrow takes it. Hadoop's URIs have no escapes to undo."""
    return re.sub(r"^(file:(//(?=/))?|s3a://)", "", uri)


def store_of(session: Any, uri: str) -> Store:
    """The store that holds `uri`. Raises NeedsSpark unless tasks can reach it as Spark does."""
    if re.match(r"file:(///|/(?!/))", uri):
        return Store()
    # Spark Connect shows only some of Hadoop's settings, so tasks could miss one for encryption.
    if (bucket := re.match(r"s3a://([^/@]+)/", uri)) and hasattr(session, "_jsparkSession"):
        settings = S3Settings(session, bucket[1])
        if obstacle := settings.obstacle():
            raise NeedsSpark(obstacle)
        return Store(settings.arguments_for_tasks())
    raise NeedsSpark("the files are neither on a mounted file system nor on S3")


def spark_setting(session: Any, name: str) -> str:
    """The setting's value in lower case."""
    if (value := session_setting(session, name)) is None:
        raise NeedsSpark(f"the session does not show {name}")
    return value.lower()
