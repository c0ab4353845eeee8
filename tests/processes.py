"""Runs real processes, and ends them."""

import json
import subprocess
import time
from contextlib import suppress

import psutil


def output_of(*command, **settings):
    done = subprocess.run(list(map(str, command)), capture_output=True, text=True, **settings)
    assert done.returncode == 0, f"{done.stdout[-6_000:]}\n{done.stderr[-6_000:]}"
    return done.stdout


def summary_of(*command, **settings):
    return json.loads(output_of(*command, **settings).splitlines()[-1])


def wait_for(condition, process):
    """What `condition` gives, once that is true. The process must still be running."""
    deadline = time.monotonic() + 600  # so that a mistake fails, and does not hang the whole run
    while not (found := condition()):
        assert process.poll() is None, "it ended too soon"
        assert time.monotonic() < deadline, "it never came about"
        time.sleep(0.02)
    return found


def kill_tree(process_id):
    root = psutil.Process(process_id)
    for process in [root, *root.children(recursive=True)]:
        with suppress(psutil.NoSuchProcess):
            process.kill()
