"""python -m benchmarks quick | full | SECTION...   Prints Markdown tables of seconds."""

import os
import subprocess
import sys
from functools import partial

from benchmarks import (
    adapters,
    formulas,
    groups,
    jobs,
    local,
    pipelines,
    scale,
    steps,
    stores,
    sweeps,
    transforms,
)
from benchmarks.session import start

SECTIONS = {
    "quick": lambda spark: pipelines.clicks(spark, 500_000),
    **{
        f"{shape}-{work.__name__.replace('_', '-')}": partial(work, shape=shape)
        for shape in jobs.SHAPES
        for work in (jobs.daily, jobs.split, jobs.one_machine)
    },
    "csv": partial(jobs.text, kind="csv"),
    "json": partial(jobs.text, kind="json"),
    "append": jobs.append,
    "ten-times": jobs.ten_times,
    "clicks": pipelines.clicks,
    "orders": pipelines.orders,
    "wide": pipelines.wide,
    "small": pipelines.small,
    "steps": steps.run,
    "widths": sweeps.widths,
    "vocabularies": sweeps.vocabularies,
    "groups": groups.run,
    "formulas": formulas.run,
    "transforms": transforms.run,
}
WITHOUT_SESSION = {
    "adapters": adapters.run,
    "local": local.run,
    "scale": scale.run,
    "cold-start": jobs.cold_start,
}
ON_SERVICES = {"stores": stores.run, "connect": stores.through_connect}  # not in `full`


def main(names):
    if names == ["full"]:  # each in a process of its own, so that none inherits another's heap
        for name in [*list(SECTIONS)[1:], *WITHOUT_SESSION]:
            subprocess.run([sys.executable, "-m", "benchmarks", name], check=True)
        return
    known = SECTIONS | WITHOUT_SESSION | ON_SERVICES
    if not names or set(names) - known.keys():
        sys.exit(f"Choose full, or any of: {', '.join(known)}")
    print(f"\n{os.cpu_count()} cores. Seconds: median (least to most).")
    for name in names:
        if name not in SECTIONS:
            known[name]()
        else:
            known[name](start())


if __name__ == "__main__":
    main(sys.argv[1:])
