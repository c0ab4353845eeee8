"""The places that hold files, behind the few operations that publishing needs."""

from __future__ import annotations

import base64
import os
import re
import shutil
import sys
import tempfile
import time
from contextlib import closing
from pathlib import Path
from typing import Any
from urllib.parse import unquote, urlparse

from prepspark.errors import PrepError

# Elsewhere, as on S3, a rename copies file by file and can stop halfway.
_ATOMIC_RENAME = {"file", "hdfs", "viewfs", "webhdfs", "swebhdfs", "abfs", "abfss", "adl", "ofs"}
WORK_MARK = "prepspark-"


class Storage:
    """Paths are absolute, in the form that `locate` gives."""

    renames = True  # whether a folder can be renamed in one step

    def exists(self, path: str) -> bool:
        raise NotImplementedError

    def children(self, path: str) -> list[str]:
        """The names in a folder; none for a file or for nothing."""
        raise NotImplementedError

    def is_file(self, path: str) -> bool:
        raise NotImplementedError

    def read(self, path: str) -> bytes:
        raise NotImplementedError

    def write(self, path: str, data: bytes) -> None:
        raise NotImplementedError

    def add_record(self, folder: str, data: bytes) -> None:
        """Add to a series of records, in one step. Even a store that cannot rename can do this."""
        self.write(f"{folder}/{time.time_ns():020d}", base64.b64encode(data))

    def last_record(self, folder: str) -> bytes | None:
        # Spark hides its unfinished files, and puts a finished one in a folder of that name.
        finished = [file for file in self.files(folder) if not re.search(r"(^|/)[._]", file)]
        return base64.b64decode(self.read(f"{folder}/{max(finished)}")) if finished else None

    def rename(self, source: str, destination: str) -> None:
        """Move to a path that does not exist, making its parent if need be."""
        raise NotImplementedError

    def delete(self, path: str) -> None:
        raise NotImplementedError

    def for_spark(self, path: str) -> str:
        return path

    def files(self, path: str) -> list[str]:
        """Every file under a folder, relative to it."""
        found = []
        for name in self.children(path):
            below = self.files(f"{path}/{name}")
            found += [f"{name}/{file}" for file in below]
            found += [name] if not below and self.is_file(f"{path}/{name}") else []
        return found

    def work_path(self, target: str, run: str, part: str = "") -> str:
        """Where a run keeps a `part` of its work on `target`: beside it, hidden from readers."""
        parent, _, name = target.rpartition("/")
        return f"{parent}/.{name.replace('=', '-')}.{WORK_MARK}{run}/{part}".rstrip("/")

    def runs_at(self, target: str) -> list[str]:
        """The runs that have work beside `target`."""
        parent, _, prefix = self.work_path(target, "").rpartition("/")
        return [name[len(prefix) :] for name in self.children(parent) if name.startswith(prefix)]

    def delete_work(self, target: str, run: str) -> None:
        self.delete(self.work_path(target, run))


class LocalStorage(Storage):
    def exists(self, path: str) -> bool:
        return os.path.lexists(path)

    def children(self, path: str) -> list[str]:
        return sorted(os.listdir(path or "/")) if os.path.isdir(path or "/") else []

    def is_file(self, path: str) -> bool:
        return os.path.isfile(path)

    def read(self, path: str) -> bytes:
        return Path(path).read_bytes()

    def write(self, path: str, data: bytes) -> None:
        os.makedirs(os.path.dirname(path), exist_ok=True)
        with open(path, "wb") as file:
            file.write(data)
            file.flush()
            os.fsync(file.fileno())

    def rename(self, source: str, destination: str) -> None:
        os.makedirs(os.path.dirname(destination), exist_ok=True)
        os.rename(source, destination)

    def delete(self, path: str) -> None:
        if os.path.isdir(path):
            shutil.rmtree(path)
        elif self.exists(path):
            os.remove(path)

    def for_spark(self, path: str) -> str:
        return f"file:{path}"


class MountedStorage(LocalStorage):
    """A path that a Spark Connect server and this process both see, such as a Databricks volume."""

    def for_spark(self, path: str) -> str:
        return path


class HadoopStorage(Storage):
    """Any file system that a classic session reaches, with that session's credentials."""

    def __init__(self, session: Any, path: str) -> None:
        self._jvm = session._jvm
        self._path = self._jvm.org.apache.hadoop.fs.Path
        settings = session._jsparkSession.sessionState().newHadoopConf()
        self._system = self._path(path).getFileSystem(settings)
        self.resolved: str = self._system.makeQualified(self._path(path)).toString()
        self.renames = urlparse(self.resolved).scheme in _ATOMIC_RENAME

    def exists(self, path: str) -> bool:
        return self._system.exists(self._path(path))

    def children(self, path: str) -> list[str]:
        if not self._system.isDirectory(self._path(path)):
            return []
        return sorted(
            each.getPath().getName() for each in self._system.listStatus(self._path(path))
        )

    def is_file(self, path: str) -> bool:
        return self._system.isFile(self._path(path))

    def read(self, path: str) -> bytes:
        with closing(self._system.open(self._path(path))) as stream:
            return bytes(self._jvm.org.apache.commons.io.IOUtils.toByteArray(stream))

    def write(self, path: str, data: bytes) -> None:
        with closing(self._system.create(self._path(path), True)) as stream:
            for start in range(0, len(data), 2**24):
                stream.write(data[start : start + 2**24])

    def rename(self, source: str, destination: str) -> None:
        # Hadoop would put the source inside an existing folder, and reports failure by a flag.
        self._system.mkdirs(self._path(destination).getParent())
        if self.exists(destination) or not self._system.rename(
            *map(self._path, (source, destination))
        ):
            raise OSError(f"Could not rename {source} to {destination}.")

    def delete(self, path: str) -> None:
        self._system.delete(self._path(path), True)


class ConnectStorage(Storage):
    """What only a Connect server reaches. DataFrames can read and add files, and nothing more."""

    renames = False

    def __init__(self, session: Any) -> None:
        self._session = session

    def _listing(self, path: str, column: str) -> list[Any] | None:
        from pyspark.errors import AnalysisException

        reader = self._session.read.format("binaryFile").option("recursiveFileLookup", "true")
        try:
            return [row[0] for row in reader.load(literal_path(path)).select(column).collect()]
        except AnalysisException as error:
            if "PATH_NOT_FOUND" not in str(error):
                raise
            return None

    def exists(self, path: str) -> bool:
        return self._listing(path, "path") is not None

    def files(self, path: str) -> list[str]:
        """Only those that Spark does not hide."""
        folder = urlparse(path).path.rstrip("/") + "/"
        found = (unquote(each) for each in self._listing(path, "path") or [])
        return [each.partition(folder)[2] for each in found if folder in each]

    def children(self, path: str) -> list[str]:
        return sorted({file.partition("/")[0] for file in self.files(path)})

    def is_file(self, path: str) -> bool:
        return bool(self._listing(path, "path")) and not self.files(path)

    def read(self, path: str) -> bytes:
        return b"".join(self._listing(path, "content") or [])

    def write(self, path: str, data: bytes) -> None:
        """Writes text, as a folder that holds one file."""
        lines = self._session.createDataFrame([(data.decode(),)], "value string")
        lines.coalesce(1).write.text(path)


def literal_path(path: str) -> str:
    """A path that Spark's readers will not take for a glob."""
    return re.sub(r"([\\*?\[\]{}])", r"\\\1", path)


def active_session() -> Any:
    """The running Spark session, if there is one. This never imports pyspark or starts Java."""
    if "pyspark.sql" not in sys.modules:
        return None
    try:
        return sys.modules["pyspark.sql"].SparkSession.active()
    except Exception:
        return None


def is_classic(session: Any) -> bool:
    return ".connect." not in type(session).__module__


def locate(path: str, session: Any) -> tuple[Storage, str]:
    """The storage that holds a path, and the path made absolute as Spark would make it."""
    path = path.rstrip("/") or "/"
    has_scheme = re.match(r"[a-zA-Z][\w+.-]+:/", path) is not None
    if session is not None and is_classic(session):
        storage = HadoopStorage(session, path)
        if not storage.resolved.startswith("file:"):
            return storage, storage.resolved
        path = storage.resolved
    local = os.path.realpath(re.sub(r"^file:(//(?=/))?", "", path))
    if path.startswith("file:") or not has_scheme:
        if session is None or is_classic(session):
            return LocalStorage(), local
        if _server_sees(session, local):
            return MountedStorage(), local
    if session is None:
        raise PrepError(f"{path} is reached through Spark. Start a Spark session first.")
    return ConnectStorage(session), path


def _server_sees(session: Any, path: str) -> bool:
    """Whether the Connect server finds a file that this process puts near `path`."""
    folder = next(each for each in Path(path).parents or [Path("/")] if each.is_dir())
    try:
        probe = tempfile.TemporaryDirectory(prefix=f".{WORK_MARK}probe-", dir=folder)
    except OSError:
        return False
    with probe as name:
        Path(name, "probe").write_text("probe")
        return ConnectStorage(session).exists(name)
