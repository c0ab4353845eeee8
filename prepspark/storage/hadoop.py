"""Any file system that a classic Spark session reaches, with that session's credentials."""

from __future__ import annotations

import re
from collections.abc import Iterator
from contextlib import closing, contextmanager
from typing import Any

from prepspark.storage.place import FileSystem, Kind

_OBJECT_STORES = ("s3", "s3a", "s3n", "gs")
_BYTES_PER_CALL = 2**24
_reached_buckets: set[str] = set()


@contextmanager
def _as_os_error() -> Iterator[None]:
    try:
        yield
    except Exception as error:
        # pyspark wraps a few of Java's exceptions in its own classes, and Py4J wraps the rest.
        java = getattr(error, "java_exception", None) or getattr(error, "_origin", None)
        if java is None:
            raise
        name = java.getClass().getSimpleName()
        kind = FileNotFoundError if name == "FileNotFoundException" else OSError
        raise kind(f"{name}: {java.getMessage()}") from None


class HadoopFileSystem(FileSystem):
    @_as_os_error()
    def __init__(self, session: Any, path: str) -> None:
        self._jvm, self._hadoop = session._jvm, session._jvm.org.apache.hadoop.fs
        self._path = self._hadoop.Path
        self._settings = session._jsparkSession.sessionState().newHadoopConf()
        path += "/" if re.fullmatch(r"\w+://[^/]*", path) else ""  # Hadoop needs a / for a root
        if (bucket := re.match(r"s3a://[^/]*", path)) and bucket[0] not in _reached_buckets:
            self._try_briefly(path)
            _reached_buckets.add(bucket[0])
        self._system = self._path(path).getFileSystem(self._settings)
        self.resolved: str = self._system.makeQualified(self._path(path)).toString()
        scheme = self.resolved.partition(":")[0]
        self.is_object_store = scheme in _OBJECT_STORES
        self._is_hdfs = self.moves_folders = scheme == "hdfs"

    def _try_briefly(self, path: str) -> None:
        """Fail fast on a wrong secret. The S3 client blames the clock, and retries for minutes."""
        settings = self._jvm.org.apache.hadoop.conf.Configuration(self._settings)
        settings.set("fs.s3a.attempts.maximum", "3")
        settings.set("fs.s3a.retry.limit", "1")
        place = self._path(path)
        with closing(self._hadoop.FileSystem.newInstance(place.toUri(), settings)) as system:
            system.exists(place)

    @_as_os_error()
    def kind(self, path: str) -> Kind | None:
        if not self._system.exists(self._path(path)):
            return None
        return "folder" if self._system.getFileStatus(self._path(path)).isDirectory() else "file"

    @_as_os_error()
    def children(self, path: str) -> list[str]:
        found = (each.getPath().toString() for each in self._system.listStatus(self._path(path)))
        return [each.rpartition("/")[2] for each in found if each != path]  # a file lists itself

    @_as_os_error()
    def files(self, path: str) -> list[str]:
        listing, found = self._system.listFiles(self._path(path), True), []
        while listing.hasNext():
            found.append(listing.next().getPath().toString()[len(path) :].lstrip("/"))
        return found

    @_as_os_error()
    def read(self, path: str) -> bytes:
        with closing(self._system.open(self._path(path))) as stream:
            return bytes(self._jvm.org.apache.commons.io.IOUtils.toByteArray(stream))

    @_as_os_error()
    def write(self, path: str, data: bytes) -> None:
        # The stream stays open after an error, since closing it would publish half of an object.
        stream = self._system.create(self._path(path), True)
        for start in range(0, len(data), _BYTES_PER_CALL):
            stream.write(data[start : start + _BYTES_PER_CALL])
        stream.close()

    @_as_os_error()
    def make_folder(self, path: str) -> None:
        self._system.mkdirs(self._path(path))

    def move(self, source: str, destination: str) -> None:
        try:
            with _as_os_error():
                if not self._system.rename(self._path(source), self._path(destination)):
                    raise OSError(f"the rename to {destination} was refused")
        except OSError:
            if not self.kind(source):
                raise FileNotFoundError(source) from None
            if self.kind(destination) != "file":
                raise
            self.delete(source)  # finishes a move that was stopped between its copy and delete

    def replace(self, source: str, destination: str) -> None:
        if self._is_hdfs:
            self._rename_strictly(source, destination, "OVERWRITE")
        else:
            super().replace(source, destination)

    def move_folder(self, source: str, destination: str) -> None:
        self._rename_strictly(source, destination, "NONE")

    @_as_os_error()
    def _rename_strictly(self, source: str, destination: str, option: str) -> None:
        """Avoids HDFS's plain rename, which never overwrites, and nests a folder in another."""
        choice = getattr(self._hadoop, "Options$Rename").valueOf(option)
        options = self._jvm.java.lang.reflect.Array.newInstance(choice.getDeclaringClass(), 1)
        options[0] = choice
        self._system.rename(self._path(source), self._path(destination), options)

    @_as_os_error()
    def access(self, path: str) -> object:
        status = self._system.getFileStatus(self._path(path))
        acl = status.hasAcl() and self._system.getAclStatus(self._path(path)).toString()
        return status.getPermission().toString(), status.getOwner(), status.getGroup(), acl

    @_as_os_error()
    def delete(self, path: str) -> None:
        self._system.delete(self._path(path), True)

    @_as_os_error()
    def delete_if_empty(self, path: str) -> None:
        if not self.children(path):
            self._system.delete(self._path(path), False)

    @_as_os_error()
    def identity(self, path: str) -> str:
        if self._is_hdfs:  # a name node can have several names, but has one canonical address
            return f"hdfs://{self._system.getCanonicalServiceName()}/{path.split('/', 3)[3]}"
        if not path.startswith("viewfs:"):
            return super().identity(path)
        if not self.kind(path):
            folder, _, name = path.rpartition("/")
            return f"{self.identity(folder)}/{name}"
        return self._system.resolvePath(self._path(path)).toString().removeprefix("file:")
