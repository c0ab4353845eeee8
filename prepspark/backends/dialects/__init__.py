"""Expressions as the text of one SELECT, in the SQL of Spark, DuckDB or PostgreSQL."""

from typing import Literal

from prepspark.backends.dialects.base import Dialect
from prepspark.backends.dialects.duckdb import DuckDB
from prepspark.backends.dialects.postgres import Postgres
from prepspark.backends.dialects.spark import Spark

DialectName = Literal["spark", "duckdb", "postgres"]
DIALECTS: dict[str, Dialect] = {
    dialect.name: dialect for dialect in (Spark(), DuckDB(), Postgres())
}
