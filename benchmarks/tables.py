"""The benchmark's tables, generated from a seed and kept as Parquet between runs."""

import uuid
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
from pyarrow.csv import WriteOptions, write_csv

ROOT = Path(__file__).parent.parent
FOLDER = ROOT / "out" / "bench"
ADULT_COLUMNS = [
    "age",
    "workclass",
    "fnlwgt",
    "education",
    "education-num",
    "marital-status",
    "occupation",
    "relationship",
    "race",
    "gender",
    "capital-gain",
    "capital-loss",
    "hours-per-week",
    "native-country",
    "income",
]

CLICKS_SIZES = [3, 3, 4, 5, 8, 10, 12, 18, 24, 35, 50, 100, 300, 600, 1_500, 3_000]
CLICKS_SIZES += [5_000, 15_000, 60_000, 160_000]
EVENTS_SIZES = [2, 3, 5, 7, 12, 16, 24, 31, 46, 90, 400, 2_500, 9_000, 30_000, 120_000]
SENSORS_SIZES = [4, 9, 20, 700, 25_000]
ORDERS_SIZES = [2, 6, 7, 30, 45, 900, 40_000]


def _columns(numbers, sizes):
    """The number columns, those to one-hot, and those to number."""
    strings = {f"s{at}": size for at, size in enumerate(sizes)}
    small = [name for name, size in strings.items() if size <= 50]
    return [f"n{at}" for at in range(numbers)], small, list(strings)[len(small) :]


CLICKS_COLUMNS, ORDERS_COLUMNS = _columns(20, CLICKS_SIZES), _columns(45, ORDERS_SIZES)
SENSORS_COLUMNS = _columns(40, SENSORS_SIZES)
EVENTS_COLUMNS = _columns(16, EVENTS_SIZES)


def skewed(rng, size, rows, prefix="v"):
    """Strings whose frequencies fall as 1/rank."""
    weights = np.cumsum(1 / np.arange(1, size + 1))
    values = pa.array([f"{prefix}{rank * 2654435761 % 2**32:08x}" for rank in range(size)])
    return values.take(np.searchsorted(weights, rng.random(rows) * weights[-1]))


def clicks(rng, rows):
    """20 numbers, half of them with nulls, and 20 skewed strings of 3 to 160,000 values."""
    columns = {}
    for at in range(20):
        values = rng.lognormal(at % 4, 1, rows) if at % 3 else rng.poisson(3 + at, rows) * 1.0
        if at in (4, 8):  # gives the correlation filter something to find
            values = columns[f"n{at - 2}"].to_numpy() * 2 + rng.normal(0, 0.1, rows)
        columns[f"n{at}"] = pa.array(values, mask=rng.random(rows) < 0.1 * (at % 2))
    return columns | {f"s{at}": skewed(rng, size, rows) for at, size in enumerate(CLICKS_SIZES)}


def orders(rng, rows):
    """A second shape, not used for tuning: integers, heavy tails, many nulls and long strings."""
    columns = {}
    for at in range(45):
        values = [
            rng.integers(0, 10 ** (1 + at % 7), rows),
            np.round(rng.pareto(2.5, rows) * 100, 2),
            rng.normal(1e6, 10, rows),
        ][at % 3]
        columns[f"n{at}"] = pa.array(values, mask=rng.random(rows) < 0.3 * (at % 5 == 0))
    prefix = "https://example.org/catalogue/item/"
    return columns | {f"s{at}": skewed(rng, n, rows, prefix) for at, n in enumerate(ORDERS_SIZES)}


def events(rng, rows):
    """16 numbers, a third of them with nulls, and 15 skewed strings of 2 to 120,000 values."""
    columns = {}
    for at in range(16):
        values = [
            rng.normal(at, 1 + at, rows),
            np.round(rng.lognormal(3, 1, rows), 2),
            rng.poisson(2 + at, rows),
            rng.random(rows),
        ][at % 4]
        columns[f"n{at}"] = pa.array(values, mask=rng.random(rows) < 0.08 * (at % 3 == 0))
    return columns | {f"s{at}": skewed(rng, size, rows) for at, size in enumerate(EVENTS_SIZES)}


def sensors(rng, rows):
    """A shape not used for tuning: floats, small integers, many zeros, and long, even strings."""
    columns = {}
    for at in range(40):
        values = [
            rng.gamma(2, 10, rows).astype(np.float32),
            rng.integers(-500, 500, rows, np.int16),
            np.sin(np.arange(rows) / (50 + 37 * at)) + rng.normal(0, 0.3, rows),
            rng.exponential(5, rows) * (rng.random(rows) < 0.2),
        ][at % 4]
        columns[f"n{at}"] = pa.array(values, mask=rng.random(rows) < 0.02 * (at % 2))
    for at, size in enumerate(SENSORS_SIZES):
        names = pa.array([str(uuid.uuid5(uuid.NAMESPACE_OID, str(n))) for n in range(size)])
        columns[f"s{at}"] = names.take(rng.integers(0, size, rows))
    return columns


def numbers(rng, rows, width, missing=0.0):
    """Normal columns, of which every tenth nearly repeats the one before."""
    values = rng.normal(size=(width, rows))
    values[9::10] = values[8 : width - 1 : 10] + 0.1 * values[9::10]
    return {f"n{at}": pa.array(x, mask=rng.random(rows) < missing) for at, x in enumerate(values)}


def strings(rng, rows, width, size):
    return {f"s{at}": skewed(rng, size, rows) for at in range(width)}


def numbers_and_target(rng, rows, width):
    columns = numbers(rng, rows, width)
    signal = sum(columns[f"n{at}"].to_numpy() for at in range(3))
    return columns | {"y": pa.array(signal + rng.normal(size=rows))}


def strings_and_target(rng, rows, width):
    roles = {"y": pa.array(rng.normal(size=rows)), "id": pa.array(rng.integers(0, 2**62, rows))}
    return strings(rng, rows, width, 4) | roles


def mixed(rng, rows, width):
    return numbers(rng, rows, width, 0.1) | strings(rng, rows, width // 2, 8)


def vocabulary(rng, rows, size):
    """One string column that holds each of `size` values, about equally often."""
    return {"s0": pa.array(rng.permutation(rows) % size).cast(pa.string())}


def grouped(rng, rows, size):
    columns = numbers(rng, rows, 5, 0.1) | {"y": pa.array(rng.integers(0, 2, rows))}
    ids = pa.array(rng.integers(0, 2**62, rows))
    return columns | {"id": ids, "group": pa.array(rng.integers(0, size, rows)).cast(pa.string())}


def adult():
    path = ROOT / "examples" / "data" / "adult.data.gz"
    return pd.read_csv(path, names=ADULT_COLUMNS, skipinitialspace=True)


def parquet(make, rows, *args, files=4):
    """The path of the table that `make` generates, in `files` files."""
    path = FOLDER / "-".join(map(str, [make.__name__, rows, *args, files]))
    if not (path / "_SUCCESS").exists():
        path.mkdir(parents=True, exist_ok=True)
        for part in range(files):
            share = rows // files + (part < rows % files)
            table = pa.table(make(np.random.default_rng([2027, part]), share, *args))
            pq.write_table(table, path / f"part-{part:05}.parquet", row_group_size=250_000)
        (path / "_SUCCESS").touch()
    return str(path)


def by_day(make, rows, days=8):
    """As `parquet`, with an id, and in a folder for each day from 2027-01-01."""
    path = FOLDER / f"{make.__name__}-{rows}-by-day"
    if not (path / "_SUCCESS").exists():
        for day in range(days):
            share, folder = rows // days, path / f"day=2027-01-{day + 1:02}"
            ids = {"id": np.arange(day * share, (day + 1) * share)}
            table = pa.table(ids | make(np.random.default_rng([2027, day]), share))
            folder.mkdir(parents=True, exist_ok=True)
            pq.write_table(table, folder / "part-00000.parquet")
        (path / "_SUCCESS").touch()
    return str(path)


def as_text(kind, make, rows, files=4):
    """The rows of `parquet` as "csv" with a header, or as "json" with an object on each line."""
    source = Path(parquet(make, rows, files=files))
    path = source.with_name(f"{source.name}-{kind}")
    if not (path / "_SUCCESS").exists():
        path.mkdir(exist_ok=True)
        for file in source.glob("*.parquet"):
            table, text = pq.read_table(file), path / f"{file.stem}.{kind}"
            if kind == "csv":
                write_csv(table, text, WriteOptions(quoting_style="none"))
            else:
                table.to_pandas(integer_object_nulls=True).to_json(
                    text, orient="records", lines=True, double_precision=15
                )
        (path / "_SUCCESS").touch()
    return str(path)
