"""Prevents a TCP deadlock between a Python worker and Spark's JVM.

A task reads and writes on one TCP connection. If the kernel drops a segment while the worker's
receive buffer is full, the worker's side also discards the acknowledgements of what it writes, and
both ends wait forever. So while a write is stuck, a second thread reads the task's input. That
makes room in the buffer, and the connection recovers.
"""

from __future__ import annotations

import math
import threading
import time
from collections import deque
from collections.abc import Callable, Iterator

import pyarrow as pa

Batches = Iterator[pa.RecordBatch]

_PATIENCE_SECONDS = 0.1
_BYTES_PER_DOUBLING = 4 * 2**20


class _Input:
    """A task's input. A second thread reads ahead in it, but only while a write is stuck."""

    def __init__(self, batches: Batches) -> None:
        self._batches = batches
        self._ahead: deque[pa.RecordBatch | Exception] = deque()
        self.reading = threading.Lock()
        self.writing_since: float | None = None
        self.finished = threading.Event()

    def __iter__(self) -> Batches:
        while True:
            with self.reading:
                batch = self._ahead.popleft() if self._ahead else next(self._batches, None)
            if isinstance(batch, Exception):
                raise batch
            if batch is None:
                return
            yield batch

    def watch(self) -> None:
        while not self.finished.wait(_PATIENCE_SECONDS):
            with self.reading:
                try:
                    while self._is_stuck():
                        self._ahead.append(next(self._batches))
                except StopIteration:
                    return
                except Exception as error:
                    self._ahead.append(error)
                    return

    def _is_stuck(self) -> bool:
        """Whether the current write has waited long enough to read one more batch ahead.

        A write also waits when Spark is merely slow, and the whole input must not pile up in memory
        then. So the wait doubles with each batch read ahead, or each few megabytes of small ones.
        """
        if (since := self.writing_since) is None:
            return False
        sizes = [getattr(batch, "nbytes", 0) for batch in self._ahead]
        doublings = min(len(sizes), sum(sizes) / _BYTES_PER_DOUBLING)
        return math.log2(1 + (time.monotonic() - since) / _PATIENCE_SECONDS) > 1 + doublings


def without_deadlock(task: Callable[[Batches], Batches], batches: Batches) -> Batches:
    """Runs `task(batches)`. Spark writes each result while this generator waits at `yield`."""
    source = _Input(iter(batches))
    threading.Thread(target=source.watch, daemon=True).start()
    try:
        for result in task(iter(source)):
            source.writing_since = time.monotonic()
            yield result
            source.writing_since = None
        with (
            source.reading
        ):  # wait for the thread's read, since Spark's worker reads this socket next
            pass
    finally:
        source.writing_since = None
        source.finished.set()
