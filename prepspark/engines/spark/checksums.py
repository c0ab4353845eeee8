"""Checks a local file against the `.crc` that Hadoop wrote beside it, as Spark's reader does."""

from __future__ import annotations

import io
import os
import re
import struct
import zlib
from pathlib import Path

import numpy as np
import pyarrow as pa

from prepspark.engines.spark.direct import CHECKS

# pyarrow's error for a damaged page has these words. Ours repeats them, so one check finds both.
FAILED = "checksum verification"
_HEADER = struct.Struct(">4si")  # a magic number, and how many bytes each checksum covers
# A Parquet page's header starts with three Thrift integers, or four if the page has a checksum.
_PAGE_WITH_CHECKSUM = re.compile(rb"PAR1(\x15[\x80-\xff]*[\0-\x7f]){4}")


def checked(source: pa.NativeFile, path: str) -> pa.NativeFile:
    """Wraps the file to check reads against its `.crc`, unless pyarrow checks each page anyway."""
    sums = Path(path).with_name(f".{Path(path).name}.crc")
    if not sums.exists() or (CHECKS and _PAGE_WITH_CHECKSUM.match(source.read_at(32, 0))):
        return source
    data = sums.read_bytes()
    mark, block = _HEADER.unpack_from(data) if len(data) >= _HEADER.size else (b"", 0)
    if mark != b"crc\0" or block <= 0:  # Hadoop ignores such a file too
        return source
    expected = np.frombuffer(data, ">u4", (len(data) - _HEADER.size) // 4, _HEADER.size)
    return pa.PythonFile(_Checked(source, expected, block), mode="r")


class _Checked(io.RawIOBase):
    """Widens each read to whole blocks, and checks each block's CRC-32."""

    def __init__(self, source: pa.NativeFile, expected: np.ndarray, block: int) -> None:
        self._source, self._expected, self._block = source, expected, block

    def readable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = os.SEEK_SET) -> int:
        return self._source.seek(offset, whence)

    def tell(self) -> int:
        return self._source.tell()

    def read(self, size: int = -1) -> bytes:
        start, block = self.tell(), self._block
        end = self._source.size() if size < 0 else min(start + size, self._source.size())
        first, last = start // block, -(-end // block)
        data = memoryview(self._source.read_at((last - first) * block, first * block))
        found = [zlib.crc32(data[at : at + block]) for at in range(0, len(data), block)]
        if found != self._expected[first:last].tolist():
            raise OSError(f"{FAILED} failed")
        self.seek(end)
        return bytes(data[start - first * block : end - first * block])
