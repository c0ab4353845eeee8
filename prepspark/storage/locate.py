"""Finds the file system that holds a path."""

from __future__ import annotations

import os
import re
import secrets
from contextlib import suppress
from fnmatch import fnmatchcase
from typing import Any

from prepspark.errors import PrepError
from prepspark.storage.connect import ServerFileSystem
from prepspark.storage.hadoop import HadoopFileSystem
from prepspark.storage.local import LocalFileSystem
from prepspark.storage.place import FileSystem, Place, StorageError, reaching
from prepspark.storage.s3 import S3Settings
from prepspark.storage.sessions import is_connect

PROBE = "prepspark-probe-"
_URI = re.compile(r"([a-zA-Z][\w+.-]+:(?://[^/?]*|(?=/)))([^?]*)\??(.*)", re.DOTALL)
_GLOB = re.compile(r"(?<!\\)[*?\[{]")


def locate(path: str, session: Any) -> Place:
    """The place that Spark means by a path, on a file system that this process can write to."""
    # Java cannot open a Databricks volume, but Python can. Spark takes its path with no scheme.
    if volume := re.fullmatch(r"(?:dbfs:)?(/Volumes/[^/]+/[^/]+/[^/]+.*?)/*", path, re.DOTALL):
        is_databricks = "DATABRICKS_RUNTIME_VERSION" in os.environ
        return Place(LocalFileSystem("" if is_databricks else "file:"), volume[1])
    with reaching("reach", path):
        if session is not None and not is_connect(session):
            hadoop = HadoopFileSystem(session, path)
            if not hadoop.resolved.startswith("file:"):
                return Place(hadoop, hadoop.resolved)
            path = hadoop.resolved
        uri = _URI.fullmatch(path)
        if uri is None or path.startswith("file:"):
            # A path with no scheme gets none, as a Connect server may use another file system for
            # it.
            system = LocalFileSystem("" if uri is None and session is not None else "file:")
            return Place(system, os.path.realpath(re.sub(r"^file:(//(?=/))?", "", path)))
        from prepspark.storage.arrow import ArrowFileSystem  # slow to import

        root, below, query = uri.groups()
        is_s3 = session is not None and root.startswith("s3")
        settings = S3Settings(session, root.partition("//")[2]).arguments() if is_s3 else {}
        store = ArrowFileSystem(root, query, settings)
        return Place(store, store.root + (below.rstrip("/") or "/"))


def locate_to_read(path: str, session: Any) -> Place:
    """As `locate`, but under Spark Connect the server reads a path that is not on this machine."""
    fixed = _GLOB.split(path.removeprefix("file:"))[0]
    if is_connect(session) and not os.path.exists(
        os.path.dirname(fixed) if is_glob(path) else fixed
    ):
        return Place(ServerFileSystem(session), path.rstrip("/"))
    return locate(path, session)


def locate_to_compare(path: str, session: Any) -> Place:
    """A place whose `identity` works even if it is unreachable, as a table's folder may be."""
    try:
        return locate_to_read(path, session)
    except StorageError:
        return Place(FileSystem(), path.rstrip("/"))


def locate_to_write(path: str, session: Any) -> Place:
    """As `locate`, but under Spark Connect the error explains why the client needs access."""
    if is_connect(session) and (bucket := re.match(r"s3[an]?://([^/?]*)", path)):
        _refuse_losing_protection(path, S3Settings(session, bucket[1]))
    try:
        return locate(path, session)
    except StorageError as error:
        if not is_connect(session):
            raise
        raise _only_the_server_reaches(path, str(error)) from None


def _refuse_losing_protection(path: str, settings: S3Settings) -> None:
    if name := settings.protection():
        raise PrepError(
            f"The session sets {name}, but under Spark Connect this process writes to {path} "
            "itself, and cannot follow that setting. Make it the bucket's default and remove the "
            "setting, or run the job without Spark Connect."
        )


def _only_the_server_reaches(path: str, cause: str) -> PrepError:
    return PrepError(
        f"{cause}\nSpark Connect cannot move files, so this process must reach {path} just as the "
        "server does. Use a volume, a shared folder or a URI that both reach, or write a table."
    )


def check_writable(folder: Place, session: Any) -> None:
    """Fail now, and not after hours of work, if files cannot be put in a folder."""
    existing = (each for each in [folder, *folder.parents] if each.kind())
    nearest = folder if folder.system.is_object_store else next(existing, folder)
    probe = nearest / f".{PROBE}{secrets.token_hex(6)}"
    try:
        (probe / "probe").write(b"probe")
        server = ServerFileSystem(session)
        if is_connect(session) and not Place(server, probe.uri).files():
            raise _only_the_server_reaches(folder.path, f"The server does not see {nearest}.")
    except StorageError as error:
        cause = error.reason.replace(probe.path, nearest.path)
        raise StorageError(f"Cannot write to {folder}: {cause}") from None
    finally:
        with suppress(StorageError):
            probe.delete()


def is_glob(path: str) -> bool:
    return _GLOB.search(path) is not None


def matching(pattern: Place) -> list[Place]:
    """Expand the wildcards in a glob's folders. Any in its last part are left as they are."""
    if not is_glob(pattern.parent.path) or isinstance(pattern.system, ServerFileSystem):
        return [pattern]
    found = []
    for parent in matching(pattern.parent):
        if is_glob(parent.name):
            names = (name for name in parent.parent.children() if fits(name, parent.name))
            found += [parent.parent / name / pattern.name for name in names]
        else:
            found.append(parent / pattern.name)
    return found


def fits(name: str, glob: str) -> bool:
    """Whether a name matches one part of a Hadoop glob."""
    if choices := re.search(r"\{([^{}]*)\}", glob):
        before, after = glob[: choices.start()], glob[choices.end() :]
        return any(fits(name, before + each + after) for each in choices[1].split(","))
    return name == glob or fnmatchcase(name, glob.replace("[^", "[!"))
