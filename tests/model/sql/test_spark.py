"""`to_sql` on Spark."""

import pytest
from py4j.protocol import Py4JJavaError
from pyspark.errors import PySparkException

from prepspark.jobs.session_settings import overridden
from tests.model.sql.suite import Database, EveryDialect, from_json
from tests.tables import to_spark

_JSON = "map('ignoreNullFields', 'false')"
_PER_ACTION = 6  # the time to plan a union grows faster than its length
_AS_WRITTEN = {"spark.sql.variable.substitute": "false"}
# On a few rows, compiling takes far longer than running.
_INTERPRETED = {
    "spark.sql.codegen.wholeStage": "false",
    "spark.sql.codegen.factoryMode": "NO_CODEGEN",
}


class Spark(Database):
    dialect, error = "spark", (PySparkException, Py4JJavaError)  # the second on Spark 3.5

    def __init__(self, session):
        self.session, self.views = session, []

    def load(self, table, name):
        frame = to_spark(self.session, table).coalesce(1).localCheckpoint()
        with overridden(self.session, _AS_WRITTEN):
            frame.createOrReplaceTempView(f"`{name}`")
        self.views.append(f"`{name}`")

    def rows(self, statements):
        parts = [
            f"SELECT {at}, to_json(struct(*), {_JSON}) FROM ({sql})"
            for at, sql in enumerate(statements)
        ]
        results = [[] for _ in statements]
        for start in range(0, len(parts), _PER_ACTION):
            union = " UNION ALL ".join(parts[start : start + _PER_ACTION])
            for at, row in self.session.sql(union).collect():
                results[at].append(from_json(row))
        return results


@pytest.fixture
def database(spark):
    database = Spark(spark)
    with overridden(spark, _INTERPRETED):
        yield database
    with overridden(spark, _AS_WRITTEN):
        for view in database.views:
            spark.catalog.dropTempView(view)


class TestSpark(EveryDialect):
    pass
