"""This machine's disk, and whatever is mounted on it."""

from __future__ import annotations

import errno
import os
import shutil
import stat
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from prepspark.storage.place import FileSystem, Kind


@contextmanager
def _where_supported() -> Iterator[None]:
    """Ignore "not supported": a mounted bucket or network share may lack a disk's operations."""
    try:
        yield
    except OSError as error:
        if error.errno not in (errno.ENOTSUP, errno.EOPNOTSUPP, errno.ENOSYS, errno.EINVAL):
            raise


class LocalFileSystem(FileSystem):
    moves_folders = True

    def __init__(self, scheme_for_spark: str = "file:") -> None:
        self._scheme_for_spark = scheme_for_spark

    def kind(self, path: str) -> Kind | None:
        try:
            return "folder" if stat.S_ISDIR(os.stat(path).st_mode) else "file"
        except FileNotFoundError:
            return None

    def children(self, path: str) -> list[str]:
        return os.listdir(path)

    def files(self, path: str) -> list[str]:
        found = []
        with os.scandir(path) as entries:
            for entry in entries:
                if entry.is_dir(follow_symlinks=False):
                    found += [f"{entry.name}/{file}" for file in self.files(entry.path)]
                else:
                    found.append(entry.name)
        return found

    def read(self, path: str) -> bytes:
        return Path(path).read_bytes()

    def write(self, path: str, data: bytes) -> None:
        with open(path, "wb") as file:
            file.write(data)
            file.flush()
            if data:
                with _where_supported():
                    os.fsync(file.fileno())

    def make_folder(self, path: str) -> None:
        os.makedirs(path, exist_ok=True)

    def move(self, source: str, destination: str) -> None:
        os.replace(source, destination)

    def replace(self, source: str, destination: str) -> None:
        os.replace(source, destination)

    def move_folder(self, source: str, destination: str) -> None:
        os.rename(source, destination)

    def access(self, path: str) -> object:
        status, attributes = os.stat(path), {}
        if hasattr(os, "listxattr"):  # Linux keeps access control lists in extended attributes
            with _where_supported():
                attributes = {name: os.getxattr(path, name) for name in os.listxattr(path)}
        return status.st_mode, status.st_uid, status.st_gid, attributes

    def protected(self, path: str, names: Sequence[str]) -> list[str]:
        status = os.stat(path)
        if not status.st_mode & stat.S_ISVTX or os.geteuid() in (0, status.st_uid):
            return []
        present = sorted({*names} & {*os.listdir(path)})
        return [name for name in present if os.lstat(f"{path}/{name}").st_uid != os.geteuid()]

    def delete(self, path: str) -> None:
        if not os.path.isdir(path):
            os.remove(path)
            return
        # Another job may be deleting the same files, so the first attempt ignores errors. The
        # second reports why anything is left.
        shutil.rmtree(path, ignore_errors=True)
        shutil.rmtree(path)

    def delete_if_empty(self, path: str) -> None:
        os.rmdir(path)

    def for_spark(self, path: str) -> str:
        return self._scheme_for_spark + path

    def identity(self, path: str) -> str:
        return os.path.realpath(path)
