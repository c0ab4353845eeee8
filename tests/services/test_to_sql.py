"""`to_sql` on PostgreSQL."""

import subprocess
from urllib.parse import urlsplit

import pyarrow as pa
import pytest

import prepspark as prep
from prepspark.expr import types
from tests.model.sql.suite import Database, PortedDialect, from_json, numbered
from tests.services.conftest import POSTGRES

pytestmark = pytest.mark.service

_TYPES = {
    "double": "float8",
    "string": 'text COLLATE "und-x-icu"',
    "timestamp": "timestamptz",
    "timestamp_ntz": "timestamp",
}
# The SQL must not depend on these.
_SETTINGS = """SET TimeZone = 'Asia/Kathmandu'; SET DateStyle = 'German';
SET standard_conforming_strings = off; SET client_encoding = 'UTF8';"""


def _name(name):
    return '"{}"'.format(name.replace('"', '""'))


def _value(value):
    return "NULL" if value is None else f"$value${value}$value$"


class Postgres(Database):
    dialect, error = "postgres", RuntimeError

    def __init__(self):
        self.script = [_SETTINGS]  # each call is a new session, which needs the tables again

    def load(self, table, name):
        kinds = (types.sql_name(types.from_arrow(dtype)) for dtype in table.schema.types)
        pairs = zip(table.column_names, kinds, strict=True)
        fields = ", ".join(f"{_name(column)} {_TYPES.get(kind, kind)}" for column, kind in pairs)
        rows = ", ".join(f"({', '.join(map(_value, row.values()))})" for row in table.to_pylist())
        self.script.append(f"CREATE TEMPORARY TABLE {_name(name)} ({fields});")
        self.script.append(f"INSERT INTO {_name(name)} VALUES {rows};")

    def rows(self, statements):
        queries = [
            f"SELECT array_to_json(array_agg(_rows)) FROM ({sql}) _rows;" for sql in statements
        ]
        server = urlsplit(POSTGRES["url"].removeprefix("jdbc:"))
        ended = subprocess.run(
            [
                "psql",
                f"-h{server.hostname}",
                f"-p{server.port}",
                "-Upostgres",
                "-XAtq",
                "-vON_ERROR_STOP=1",
            ],
            input="\n".join([*self.script, *queries]).encode(),
            capture_output=True,
            check=False,
        )
        if ended.returncode:
            raise RuntimeError(ended.stderr.decode())
        return [from_json(line) for line in ended.stdout.splitlines()]


@pytest.fixture
def database(services):
    return Postgres()


class TestPostgres(PortedDialect):
    def test_names_may_differ_only_by_case(self, database):
        table = numbered({"x": [1.0, 2.0], "X": [4.0, 3.0]})
        database.check((prep.MinMaxScaler(["x", "X"]).fit(table), table, 0))

    def test_a_table_near_the_limit_of_width(self, database):
        table = numbered(
            {f"x{at}": pa.array([at, 2 * at + 1, None], pa.int32()) for at in range(800)}
        )
        steps = [prep.Imputer(), prep.StandardScaler(), prep.MinMaxScaler()]
        database.check((prep.Pipeline(steps, ids="id").fit(table), table, 0))
