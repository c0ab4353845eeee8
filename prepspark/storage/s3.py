"""Translates the settings of Spark's S3 connector into arguments for pyarrow's S3 client."""

from __future__ import annotations

import re
from collections.abc import Mapping
from typing import Any

from prepspark.storage.sessions import hadoop_settings, session_setting

_PREFIX = "fs.s3a."
_PYARROW_NAMES = {
    "access.key": "access_key",
    "secret.key": "secret_key",
    "session.token": "session_token",
    "endpoint": "endpoint_override",
    "endpoint.region": "region",
}
# These settings decide who may read an object or how it is reached. pyarrow would ignore them.
_ONLY_FOR_SPARK = re.compile(
    r"encryption|acl\.default|proxy\.host|sign(er|ing)|storage\.class|requester|accesspoint|fips"
    r"|assumed\.role\.arn|delegation\.token\.binding|access\.grants|(custom|create)\.header"
)
# These protect the objects that Spark writes. A copy that pyarrow makes would lose them.
_PROTECTIONS = ("encryption.algorithm", "server-side-encryption-algorithm", "acl.default")
# A list of credential providers with which Spark tries the keys in its settings first.
_KEYS_FIRST = re.compile(r"\s*($|org\.apache\.hadoop\.fs\.s3a\.(Simple|Temporary)AWSCred)")


class S3Settings:
    """The `fs.s3a.*` settings for one bucket, whose own settings override the general ones."""

    def __init__(self, session: Any, bucket: str) -> None:
        found = _read(session, bucket)
        given: dict[str, str] = {}
        for prefix in (_PREFIX, f"{_PREFIX}bucket.{bucket}."):
            given |= {x[len(prefix) :]: y.strip() for x, y in found.items() if x.startswith(prefix)}
        unused = ("bucket.", "assumed.role.c")  # Hadoop has a default provider for assumed roles
        self._given = {x: y for x, y in given.items() if y and not x.startswith(unused)}

    def arguments(self) -> dict[str, str]:
        """The keys, endpoint and region. pyarrow looks in its environment for any not given."""
        return {
            name: self._given[key] for key, name in _PYARROW_NAMES.items() if key in self._given
        }

    def arguments_for_tasks(self) -> dict[str, str]:
        """`arguments`, with a region and a scheme. Use them only if there is no `obstacle`."""
        is_plain = self._given.get("connection.ssl.enabled", "").lower() == "false"
        # With no region, pyarrow would ask the machine's metadata service for one.
        return {
            "region": "us-east-1",
            "scheme": "http" if is_plain else "https",
            **self.arguments(),
        }

    def protection(self) -> str | None:
        """The name of an encryption or ACL setting that is in force, if there is one."""
        return next((_PREFIX + key for key in _PROTECTIONS if key in self._given), None)

    def obstacle(self) -> str | None:
        """Why pyarrow cannot act exactly as a classic session's connector does, or None."""
        given = self._given
        unfollowed = [x for x, y in given.items() if _ONLY_FOR_SPARK.search(x) and y != "false"]
        if not given.get("impl", ".S3AFileSystem").endswith(".S3AFileSystem"):
            unfollowed.append("impl")
        if unfollowed:
            return f"only Spark follows {_PREFIX}{unfollowed[0]}"
        has_keys = "access.key" in given and "secret.key" in given
        if not (has_keys and _KEYS_FIRST.match(given.get("aws.credentials.provider", ""))):
            return "Spark does not reach S3 by an access key in its settings"
        return None


def _read(session: Any, bucket: str) -> Mapping[str, str]:
    if not hasattr(session, "_jsparkSession"):
        # A Connect client reads settings by name. Recent servers withhold the keys, and pyarrow
        # then finds credentials in the client's environment.
        own = [f"bucket.{bucket}.{key}" for key in _PROTECTIONS]
        names = (_PREFIX + key for key in [*_PYARROW_NAMES, *_PROTECTIONS, *own])
        values = {name: session_setting(session, f"spark.hadoop.{name}") for name in names}
        return {name: value for name, value in values.items() if value}
    wanted = "|".join([*_PYARROW_NAMES, "provider", "ssl.enabled", "path.style", "impl$"])
    return hadoop_settings(session, rf"^fs\.s3a\..*({wanted}|{_ONLY_FOR_SPARK.pattern})")
