"""Times contenders in turn, and records the peak memory of each kind of process."""

import gc
import os
import statistics
import threading
import time
from contextlib import suppress
from dataclasses import dataclass, field

import psutil

REPEATS = int(os.environ.get("REPEATS", "3"))


@dataclass
class Timing:
    seconds: list = field(default_factory=list)
    megabytes: dict = field(default_factory=dict)

    @property
    def median(self):
        return statistics.median(self.seconds)

    def __str__(self):
        figures = (self.median, min(self.seconds), max(self.seconds))
        return "{} ({} to {})".format(*(f"{x:.3g}" if x < 999 else f"{x:,.0f}" for x in figures))

    def __add__(self, other):
        return Timing([a + b for a, b in zip(self.seconds, other.seconds, strict=True)])


class PeakMemory(threading.Thread):
    """Samples the resident memory of this process, of the JVM and of Spark's Python workers."""

    def __init__(self, peaks):
        super().__init__(daemon=True)
        self._peaks, self._done = peaks, threading.Event()

    def run(self):
        driver = psutil.Process()
        while not self._done.wait(0.25):
            for process in [driver, *driver.children(recursive=True)]:
                with suppress(psutil.Error):
                    kind = "JVM" if process.name() == "java" else "worker"
                    kind = "driver" if process is driver else kind
                    size = process.memory_info().rss // 2**20
                    self._peaks[kind] = max(self._peaks.get(kind, 0), size)

    def __enter__(self):
        self.start()

    def __exit__(self, *error):
        self._done.set()
        self.join()


def seconds_of(work):
    started = time.perf_counter()
    work()
    return time.perf_counter() - started


def race(contenders, repeats=REPEATS, warm=()):
    """Run the contenders in turn, `repeats` times. Those not yet `warm` first run once untimed."""
    for name, work in contenders.items():
        if name not in warm:
            work()
    timings = {name: Timing() for name in contenders}
    for _ in range(repeats):
        for name, work in contenders.items():
            gc.collect(1)
            with PeakMemory(timings[name].megabytes):
                timings[name].seconds.append(seconds_of(work))
    return timings


def faster_of_cached_and_not(work, frame):
    """`work(frame)`, with the input cached if that is faster, the caching counted.

    The uncached form runs second and so is the warmer, which a tie should favour anyway.
    """

    def cached():
        work(frame.cache())
        frame.unpersist(blocking=True)

    return min([cached, lambda: work(frame)], key=seconds_of)


def drain(frame):
    """Compute every column of every row, and write nothing."""
    frame.write.format("noop").mode("overwrite").save()


def table(title, header, rows):
    """Print Markdown, a row at a time."""
    print(f"\n### {title}\n\n| {' | '.join(header)} |\n|{'---|' * len(header)}", flush=True)
    for row in rows:
        print(f"| {' | '.join(map(str, row))} |", flush=True)


def ratio(theirs, ours):
    times = theirs.median / ours.median
    return f"{times:.2g}x" if times < 10 else f"{times:,.0f}x"
