"""S3, GCS, ADLS and HDFS through pyarrow, which needs no Spark."""

from __future__ import annotations

import re
from collections.abc import Mapping
from typing import Any

import pyarrow as pa
from pyarrow import fs

from prepspark.storage.place import FileSystem, Kind

_KINDS: dict[Any, Kind] = {fs.FileType.File: "file", fs.FileType.Directory: "folder"}


class ArrowFileSystem(FileSystem):
    def __init__(self, root: str, query: str, s3_settings: Mapping[str, Any]) -> None:
        """`root` is a URI with no path. Any `s3_settings` replace pyarrow's options in `query`."""
        self.root = re.sub(r"//[^/@]*:[^@]*@", "//", root)  # keeps credentials out of messages
        uri = re.sub(r"^s3[an]:", "s3:", root)
        try:
            if s3_settings:
                self._system, self._base = fs.S3FileSystem(**s3_settings), uri.partition("//")[2]
            else:
                self._system, self._base = fs.FileSystem.from_uri(f"{uri}/?{query}".rstrip("?"))
        except (pa.ArrowInvalid, pa.ArrowNotImplementedError) as error:
            raise OSError(f"{error}. Only a Spark session may know this file system") from None
        self.is_object_store = self._system.type_name in ("s3", "gcs")

    def _inner(self, path: str) -> str:
        """The path as pyarrow takes it: absolute on HDFS, and elsewhere led by the bucket."""
        inner = f"{self._base.strip('/')}/{path.removeprefix(self.root).strip('/')}".strip("/")
        return f"/{inner}" if self._system.type_name == "hdfs" else inner

    def kind(self, path: str) -> Kind | None:
        return _KINDS.get(self._system.get_file_info(self._inner(path)).type)

    def _listing(self, path: str, recursive: bool) -> list[fs.FileInfo]:
        return self._system.get_file_info(fs.FileSelector(self._inner(path), True, recursive))

    def children(self, path: str) -> list[str]:
        return [entry.base_name for entry in self._listing(path, False)]

    def files(self, path: str) -> list[str]:
        folder = self._inner(path).rstrip("/") + "/"
        return [x.path.partition(folder)[2] for x in self._listing(path, True) if x.is_file]

    def read(self, path: str) -> bytes:
        with self._system.open_input_stream(self._inner(path), compression=None) as stream:
            return stream.read()

    def write(self, path: str, data: bytes) -> None:
        stream = self._system.open_output_stream(self._inner(path), compression=None)
        stream.write(data)
        stream.close()

    def make_folder(self, path: str) -> None:
        self._system.create_dir(self._inner(path))

    def move(self, source: str, destination: str) -> None:
        try:
            self._move(self._inner(source), self._inner(destination))
        except OSError:
            if self.kind(source) is None:
                raise FileNotFoundError(source) from None
            raise

    def _move(self, source: str, destination: str) -> None:
        try:
            self._system.move(source, destination)
        except NotImplementedError:  # as on Azure without a hierarchical namespace
            self._system.copy_file(source, destination)
            self._system.delete_file(source)

    def delete(self, path: str) -> None:
        if kind := self.kind(path):
            remove = self._system.delete_file if kind == "file" else self._system.delete_dir
            remove(self._inner(path))
