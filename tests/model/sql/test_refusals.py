"""What `to_sql` refuses, and what the statement reads."""

import datetime
import re

import pyarrow as pa
import pytest

import prepspark as prep
from prepspark.backends.dialects import DIALECTS
from prepspark.backends.dialects.ported import BY_SQLGLOT
from prepspark.expr.operations import OPERATIONS

TABLE = pa.table({"id": [1, 2], "x": [1.0, 2.0], "unused": [0, 0], "y": [0, 1]})
MODEL = prep.Pipeline([prep.Drop("unused"), prep.MinMaxScaler()], target="y", ids="id").fit(TABLE)
TIMES = {"at": [datetime.datetime(2024, 7, 1, tzinfo=datetime.timezone.utc)]}


@pytest.mark.parametrize(
    ("dialect", "step", "data", "message"),
    [
        ("postgres", prep.OneHotEncoder(), {"s": ["é" * 31]}, "OneHotEncoder .* than 63 bytes"),
        ("postgres", prep.OneHotEncoder("n"), {"n": range(1_665)}, "OneHotEncoder .* is 1,664"),
        ("postgres", prep.DateParts(), TIMES, "DateParts .* time zone 'CET'"),
        ("postgres", prep.LabelEncoder(), {"s": ["a\0"]}, "LabelEncoder for postgres: .* NUL"),
        ("duckdb", prep.Replace("s", mapping={"a": "\0"}), {"s": ["a"]}, "Replace .* NUL"),
        ("duckdb", prep.Derive({"t": r"'\u0000'"}), {"s": ["a"]}, "Derive .* NUL"),
        ("duckdb", prep.Imputer(), {"a\0": [1]}, "this model .* NUL"),
        ("duckdb", prep.Imputer(), {"x": [1], "X": [2]}, "'X' and 'x' differ only by case"),
        ("spark", prep.Imputer(), {"x": [1], "X": [2]}, "'X' and 'x' differ only by case"),
        ("spark", prep.Select("x"), {"x": [1], "X": [2]}, "'X' and 'x' differ only by case"),
        ("oracle", prep.Imputer(), {"x": [1]}, "not a choice. .*'duckdb', 'postgres'"),
    ],
)
def test_what_a_dialect_cannot_do_is_refused(dialect, step, data, message):
    model = prep.Pipeline([step], time_zone="CET").fit(pa.table(data))
    with pytest.raises(prep.PrepError, match=message):
        model.to_sql("t", dialect)


@pytest.mark.parametrize("table", ["", "a.", "a b", "(SELECT 1)", "t; DROP TABLE t", '"a', None])
def test_a_table_that_is_not_a_name_is_refused(table):
    with pytest.raises(prep.PrepError, match="is not a name"):
        MODEL.to_sql(table)


def test_each_part_of_a_table_is_quoted_in_the_dialects_way():
    table = 'my-lake."a.""b".`c``d`'
    assert 'FROM `my-lake`.`a."b`.`c``d` AS' in MODEL.to_sql(table)
    assert 'FROM "my-lake"."a.""b"."c`d" AS' in MODEL.to_sql(table, "postgres")


def test_it_reads_the_inputs_and_what_is_handed_on_unless_that_is_excluded():
    def read(**options):
        return set(re.findall(r"_source\.`(\w+)`", MODEL.to_sql("t", **options)))

    assert read() == {"id", "x", "y"}
    assert read(exclude=["id", "y"]) == set(MODEL.inputs)
    for name, message in (("x", "the features need 'x'"), ("ids", "Did you mean 'id'")):
        with pytest.raises(prep.PrepError, match=message):
            read(exclude=name)


@pytest.mark.parametrize("dialect", ["duckdb", "postgres"])
def test_every_operation_has_a_form(dialect):
    # Only the inverse rounds to even, and only a column of another type than at fit is cut short.
    assert set(OPERATIONS) - BY_SQLGLOT - set(DIALECTS[dialect].forms) == {"round", "seven_digits"}
