"""A path on some file system, and the few operations that publishing needs there."""

from __future__ import annotations

import re
import secrets
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from typing import Literal, TypeVar

from prepspark.errors import PrepError

Kind = Literal["file", "folder"]
T = TypeVar("T")

_REQUESTS_AT_ONCE = 8

# Each pattern in a file system's error message, and the remedy to suggest for it.
_REMEDIES = {
    r"NoSuchBucket|NO_SUCH_BUCKET|UnknownStore|ucket .*does not exist": "Check the bucket's name, "
    "or create it.",
    r"\b40[13]\b|ACCESS_DENIED|INVALID_ACCESS|SIGNATURE|AccessDenied|redentials": "Check the "
    "access key, its secret and its rights.",
    r"Permission denied|Read-only|not permitted": "Get the right, or choose another place.",
    r"cross-device": "Keep all the folders of an output on one file system.",
    r"No FileSystem for scheme|Class \S+ not found": "Check the URI, or add its file system's "
    "package with --packages.",
    r"libhdfs|libjvm": "With no Spark session, HDFS needs Hadoop's libhdfs: set HADOOP_HOME and "
    "CLASSPATH, or start a session first.",
    r"": "Check the path, and that its storage is up and has room.",
}


class StorageError(PrepError):
    """A file system refused an operation, or could not be reached."""

    def __init__(self, message: str, reason: str = "") -> None:
        super().__init__(message)
        self.reason = reason  # the cause and the remedy without the path, for use in other messages


@contextmanager
def reaching(verb: str, path: str) -> Iterator[None]:
    """Turn an OSError into a StorageError that names the path and a remedy."""
    try:
        yield
    except OSError as error:
        cause = str(error).strip().partition("\n")[0]
        remedy = next(words for sign, words in _REMEDIES.items() if re.search(sign, cause))
        reason = f"{cause[:400].rstrip('. ')}. {remedy}"
        raise StorageError(f"Cannot {verb} {path}: {reason}", reason) from None


class FileSystem:
    """The operations that each kind of storage implements. They raise OSError when they fail."""

    # On an object store, a write is atomic, folders are only prefixes, and a move is a slow copy.
    is_object_store = False
    # Whether a commit should try to rename a whole folder before it moves files one by one.
    moves_folders = False

    def kind(self, path: str) -> Kind | None:
        raise NotImplementedError

    def children(self, path: str) -> list[str]:
        """The names in a folder."""
        raise NotImplementedError

    def files(self, path: str) -> list[str]:
        """Every file under a folder, relative to it."""
        raise NotImplementedError

    def read(self, path: str) -> bytes:
        raise NotImplementedError

    def write(self, path: str, data: bytes) -> None:
        raise NotImplementedError

    def make_folder(self, path: str) -> None:
        raise NotImplementedError

    def move(self, source: str, destination: str) -> None:
        """Move a file into an existing folder. A file of that name there must be a copy of it."""
        raise NotImplementedError

    def replace(self, source: str, destination: str) -> None:
        """Move a small file over another, so that `Place.read_latest` finds one or the other."""
        if self.is_object_store:
            self.write(destination, self.read(source))
            self.delete(source)
            return
        # A move cannot overwrite here, so the old file is first renamed to `.<name>.previous`.
        # `Place.read_latest` looks there too.
        aside = _aside(destination)
        if self.kind(destination) and self.kind(aside):
            self.delete(aside)  # left by a replace that was stopped
        if not self.kind(source):
            raise FileNotFoundError(source)
        with suppress(FileNotFoundError):
            self.move(destination, aside)
        try:
            self.move(source, destination)
        finally:
            if self.kind(destination):
                self.delete(aside)
            elif self.kind(aside):
                self.move(aside, destination)

    def move_folder(self, source: str, destination: str) -> None:
        """Fails if the destination holds anything, or if its parent is absent."""
        raise NotImplementedError

    def access(self, path: str) -> object:
        """A value that two folders share only if they have the same owner and permissions."""
        raise NotImplementedError

    def protected(self, path: str, names: Sequence[str]) -> list[str]:
        """Which `names` this user may not delete, even with the right to write to the folder."""
        return []

    def delete(self, path: str) -> None:
        """Delete a file, or a folder with all that it holds."""
        raise NotImplementedError

    def delete_if_empty(self, path: str) -> None:
        """Delete an empty folder. This default leaves it, for stores that cannot do so safely."""

    def for_spark(self, path: str) -> str:
        return path

    def identity(self, path: str) -> str:
        """The canonical form of a path, by which two paths are known to be the same place."""
        return re.sub(r"^file:/+", "/", re.sub(r"^s3[an]:", "s3:", path))


@dataclass(frozen=True)
class Place:
    """A path on a file system. Absence is no error, as another job may have just moved a file."""

    system: FileSystem = field(compare=False, repr=False)
    path: str

    def __str__(self) -> str:
        return self.path

    def __truediv__(self, below: str) -> Place:
        return Place(self.system, f"{self.path.rstrip('/')}/{below}") if below else self

    @property
    def name(self) -> str:
        return self.path.rpartition("/")[2]

    @property
    def parents(self) -> list[Place]:
        """From the nearest to the root."""
        root, below = re.match(r"([\w+.-]+:(?://[^/]*)?)?(.*)", self.path, re.DOTALL).groups("")  # type: ignore[union-attr]
        names = list(filter(None, below.split("/")))
        ends = reversed(range(len(names)))
        return [Place(self.system, f"{root}/{'/'.join(names[:end])}") for end in ends]

    @property
    def parent(self) -> Place:
        return (self.parents or [self])[0]

    @property
    def uri(self) -> str:
        """The path as Spark takes it."""
        return self.system.for_spark(self.path)

    @contextmanager
    def _trying(self, verb: str) -> Iterator[None]:
        with reaching(verb, self.path), suppress(FileNotFoundError, NotADirectoryError):
            yield

    def kind(self) -> Kind | None:
        with self._trying("reach"):
            return self.system.kind(self.path)
        return None

    def children(self) -> list[str]:
        with self._trying("list"):
            return sorted(self.system.children(self.path))
        return []

    def files(self) -> list[str]:
        with self._trying("list"):
            return sorted(self.system.files(self.path))
        return []

    def read(self) -> bytes | None:
        with self._trying("read"):
            return self.system.read(self.path)
        return None

    def read_latest(self) -> bytes | None:
        """Read a file that `put` or `replace` may be replacing at this moment."""
        return self.read() or Place(self.system, _aside(self.path)).read() or self.read()

    def write(self, data: bytes) -> None:
        self.parent.make_folder()
        with reaching("write", self.path):
            self.system.write(self.path, data)

    def stage(self, data: bytes) -> Place:
        """Write a hidden file beside this one, that can then `replace` it."""
        staged = self.parent / f".{self.name}.{secrets.token_hex(6)}.staged"
        try:
            staged.write(data)
        except BaseException:
            with suppress(StorageError):
                staged.delete()
            raise
        return staged

    def staged(self) -> list[Place]:
        """The files that `stage` wrote for this one, and that no `replace` has moved yet."""
        pattern = re.compile(rf"\.{re.escape(self.name)}\.\w+\.staged")
        return [self.parent / name for name in self.parent.children() if pattern.fullmatch(name)]

    def put(self, data: bytes) -> None:
        """Write a file so that a reader gets all of the old one or all of the new."""
        if self.system.is_object_store:
            self.write(data)
        else:
            self.stage(data).replace(self)

    def replace(self, destination: Place) -> None:
        with destination._trying("replace"):
            self.system.replace(self.path, destination.path)

    def make_folder(self) -> None:
        if not self.system.is_object_store:
            with reaching("create", self.path):
                self.system.make_folder(self.path)

    def move(self, destination: Place) -> bool:
        """Move this file, and return whether it was still here."""
        with self._trying("move"):
            self.system.move(self.path, destination.path)
            return True
        return False

    def try_to_move_folder(self, destination: Place) -> None:
        """Rename this folder if that works. The caller must move whatever files are left."""
        with suppress(OSError):
            self.system.move_folder(self.path, destination.path)

    def each(self, action: Callable[[T], object], items: Sequence[T]) -> None:
        """Call `action` on each item. On an object store, where requests are slow, use threads."""
        if self.system.is_object_store and len(items) > 1:
            with ThreadPoolExecutor(_REQUESTS_AT_ONCE) as pool:
                list(pool.map(action, items))
        else:
            for item in items:
                action(item)

    def has_access_of(self, other: Place) -> bool:
        with self._trying("reach"):
            return self.system.access(self.path) == self.system.access(other.path)
        return True

    def protected(self, names: Sequence[str]) -> list[str]:
        with self._trying("reach"):
            return self.system.protected(self.path, names)
        return []

    def delete(self) -> None:
        with self._trying("delete"):
            self.system.delete(self.path)

    def delete_if_empty(self) -> None:
        with suppress(OSError):
            self.system.delete_if_empty(self.path)

    def identity(self) -> str:
        with reaching("reach", self.path):
            return self.system.identity(self.path)


def literal_path(path: str) -> str:
    """A path that Spark's readers will not take for a glob."""
    return re.sub(r"([\\*?\[\]{}])", r"\\\1", path)


def _aside(path: str) -> str:
    folder, _, name = path.rpartition("/")
    return f"{folder}/.{name}.previous"
