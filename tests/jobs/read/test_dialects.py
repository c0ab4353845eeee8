"""Random tables in random dialects: a batch gives its values back, or is refused."""

import csv
import datetime as dt
import io
import random

from prepspark import PrepError
from prepspark.jobs.config.settings import Input
from prepspark.jobs.read import reader
from prepspark.jobs.read.needs import Needs
from tests.jobs.read.test_csv_parser import cells
from tests.tables import columns

WORDS = [
    "Berlin",
    "a, b",
    "x;y",
    "p|q",
    'say "hi"',
    "two\nlines",
    "서울",
    "it's",
    "NA",
    "C:\\",
    "t\tab",
]
DATES = ["%Y-%m-%d", "%d/%m/%Y", "%m/%d/%Y", "%d.%m.%Y", "%Y/%m/%d", "%d %b %Y"]


class Dialect:
    def __init__(self, rng):
        self.delimiter = rng.choice(",;\t|")
        self.marks = rng.choice([".", ".,"] + [",", ",.", ", "] * (self.delimiter != ","))
        self.date = rng.choice(DATES)
        self.quoting = rng.choice([csv.QUOTE_MINIMAL, csv.QUOTE_ALL])
        self.newline = rng.choice(["\n", "\r\n"])
        self.above = rng.choice(["", "\ufeff", "Berlin\n", "Sales in Berlin\n\n"])
        self.trailing = rng.choice([[], [], [""]])

    def spell(self, value):
        if isinstance(value, dt.date):
            return value.strftime(self.date)
        if isinstance(value, (int, float)):
            marks = {ord("."): self.marks[0], ord(","): self.marks[1:]}
            return f"{value:,}".translate(marks)
        return value

    def text(self, table):
        out = io.StringIO()
        options = {"delimiter": self.delimiter, "lineterminator": self.newline}
        rows = [list(table), *(map(self.spell, row) for row in zip(*table.values(), strict=True))]
        csv.writer(out, quoting=self.quoting, **options).writerows(
            [*x, *self.trailing] for x in rows
        )
        return self.above + out.getvalue()


def random_table(rng, rows):
    makers = {
        "word": lambda: rng.choice(WORDS),
        "count": lambda: rng.choice([7, 1_250, rng.randrange(10**7)]),
        "price": lambda: rng.choice([1.125, rng.randrange(-(10**7), 10**7) / 100]),
        "day": lambda: dt.date(2026, rng.randint(1, 12), rng.choice([2, rng.randint(1, 28)])),
        "code": lambda: f"0{rng.randrange(999)}",
    }
    names = rng.sample(list(makers), rng.randint(2, len(makers)))
    table = {
        x: [makers[x]() if at == 0 or rng.random() < 0.8 else None for at in range(rows)]
        for x in names
    }
    return {"row": list(range(rows)), **table}


def test_every_cell_comes_back():
    rng = random.Random(0)
    for _ in range(300):
        dialect, table = Dialect(rng), random_table(rng, rng.choice([1, 3, 70]))
        seen = cells(dialect.text(table))
        assert {x: seen.get(x) for x in table} == {
            name: list(map(dialect.spell, values)) for name, values in table.items()
        }, dialect.text(table)


def test_a_batch_gives_its_values_back_or_is_refused(spark, tmp_path):
    rng, refused = random.Random(0), []
    for case in range(10):
        dialect, batch = Dialect(rng), random_table(rng, 12)
        train = {name: values[2:] for name, values in batch.items()}
        batch = {name: values[:2] for name, values in batch.items()}
        for name, table in {"train": train, "batch": batch}.items():
            (tmp_path / f"{name}{case}.csv").write_bytes(dialect.text(table).encode())
        try:
            learned = reader.read(spark, Input(str(tmp_path / f"train{case}.csv"))).readings
            source = reader.read(
                spark, Input(str(tmp_path / f"batch{case}.csv")), Needs(readings=learned)
            )
        except PrepError as error:
            refused.append(str(error))
            continue
        assert columns(source.frame, order="row") == batch, dialect.text(batch)
    assert len(refused) <= 3, refused
