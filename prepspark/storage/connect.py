"""Reads files through a Spark Connect server, where the client cannot reach them itself."""

from __future__ import annotations

from typing import Any
from urllib.parse import unquote, urlparse

from prepspark.storage.place import FileSystem, Kind, literal_path


class ServerFileSystem(FileSystem):
    """A read-only file system. Like Spark, it does not list names that start with . or _."""

    def __init__(self, session: Any) -> None:
        self._session = session

    def _column(self, path: str, name: str) -> list[Any]:
        from pyspark.errors import PySparkException

        reader = self._session.read.format("binaryFile").option("recursiveFileLookup", "true")
        try:
            return [row[0] for row in reader.load(literal_path(path)).select(name).collect()]
        except PySparkException as error:
            raise (FileNotFoundError if "PATH_NOT_FOUND" in str(error) else OSError)(
                error
            ) from None

    def kind(self, path: str) -> Kind | None:
        return "file" if self.files(path) == [""] else "folder"

    def files(self, path: str) -> list[str]:
        folder = urlparse(path).path.rstrip("/") + "/"
        return [unquote(each).partition(folder)[2] for each in self._column(path, "path")]

    def children(self, path: str) -> list[str]:
        return list({file.partition("/")[0] for file in self.files(path) if file})

    def read(self, path: str) -> bytes:
        return b"".join(self._column(path, "content"))
