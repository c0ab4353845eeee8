"""`to_sql` on DuckDB."""

import duckdb
import pyarrow as pa
import pytest

import prepspark as prep
from tests.model.sql.suite import Database, PortedDialect, numbered


class DuckDB(Database):
    dialect, error = "duckdb", duckdb.Error

    def __init__(self, connection):
        self.connection = connection

    def load(self, table, name):
        self.connection.register(name, table)

    def rows(self, statements):
        return [pa.table(self.connection.sql(sql)).to_pylist() for sql in statements]


@pytest.fixture
def database():
    with duckdb.connect(config={"autoinstall_known_extensions": False}) as connection:
        # The SQL must not depend on these.
        connection.sql("SET TimeZone = 'Asia/Kathmandu'; SET default_collation = 'nocase'")
        yield DuckDB(connection)


class TestDuckDB(PortedDialect):
    def test_the_outputs_have_the_types_of_transform(self, database):
        table = numbered({"x": [1.0, 2.0], "s": ["a", "b"], "t": ["a", "b"]})
        steps = [prep.StandardScaler(), prep.LabelEncoder("t"), prep.OneHotEncoder("s")]
        model = prep.Pipeline(steps, ids="id").fit(table)
        result = database.connection.sql(model.to_sql(database.loaded(table), "duckdb"))
        assert pa.table(result).schema.types == model.transform(table).schema.types
