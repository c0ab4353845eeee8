"""A cast keeps a value or refuses it, and `null_values` holds for every type."""

import pytest

from prepspark.jobs.read import casts

UTC = "timestamp'2026-03-29 02:30:00Z'"
CLOCK = "timestamp_ntz'2026-03-29 02:30:00'"
# The value, its type, the type wanted, and the result in SQL.
CASTS = [
    ("2D", "double", "int", "2"),
    ("1.9D", "double", "int", "NULL"),
    ("1D", "double", "boolean", "true"),
    ("7.5D", "double", "boolean", "NULL"),
    ("0.1D", "double", "float", "0.1F"),
    ("1e300D", "double", "float", "NULL"),
    ("1e-300D", "double", "float", "NULL"),
    ("16777217", "int", "float", "NULL"),
    ("9007199254740993L", "bigint", "double", "NULL"),
    ("300", "int", "tinyint", "NULL"),
    ("1.25D", "double", "decimal(9,2)", "1.25"),
    ("1.255D", "double", "decimal(9,2)", "NULL"),
    ("'12.0'", "string", "int", "12"),
    ("'12.5'", "string", "int", "NULL"),
    ("'1.255'", "string", "decimal(9,2)", "NULL"),
    ("'007.50'", "string", "double", "7.5D"),
    ("'9007199254740994'", "string", "double", "9007199254740994D"),
    ("'9007199254740993'", "string", "double", "NULL"),
    ("'5f'", "string", "double", "NULL"),
    ("'1e999'", "string", "double", "NULL"),
    ("'1e300'", "string", "float", "NULL"),
    ("'2026-03-29 00:00'", "string", "date", "date'2026-03-29'"),
    ("'2026-03-29 02:30'", "string", "date", "NULL"),
    ("'2026'", "string", "date", "NULL"),
    ("'2026-03-29 02:30:00Z'", "string", "timestamp_ntz", "NULL"),
    ("'2026-03-29 02:30:00.1234567'", "string", "timestamp_ntz", "NULL"),
    ("'2026-03-29 02:30'", "string", "timestamp", UTC),
    ("'2026-03-29T04:30:00.000+02:00'", "string", "timestamp", UTC),
    (CLOCK, "timestamp_ntz", "date", "NULL"),
    (CLOCK, "timestamp_ntz", "timestamp", UTC),
    (UTC, "timestamp", "timestamp_ntz", CLOCK),
    (UTC, "timestamp", "string", "'2026-03-29 02:30:00Z'"),
    (UTC, "timestamp", "date", "NULL"),
    ("timestamp'2026-03-29 00:00:00Z'", "timestamp", "date", "date'2026-03-29'"),
]


def test_a_cast_gives_the_same_value_or_none(spark, berlin):
    checks = [f"{casts.converted(*case[:3])} <=> {case[3]}" for case in CASTS]
    results = spark.range(1).selectExpr(*(f"{x} AS c{at}" for at, x in enumerate(checks))).first()
    assert [case for case, is_right in zip(CASTS, results, strict=True) if not is_right] == []


@pytest.mark.parametrize(
    ("dtype", "values", "left"),
    [
        ("double", ["-999", "-999.9", "-1e30", "-999.8"], ["-999.8"]),
        ("float", ["-999", "-999.9", "-1e30", "-999.8"], ["-999.8"]),
        ("decimal(9,2)", ["-999", "-999.9", "-999.8"], ["-999.80"]),
        ("int", ["-999", "-1000"], ["-1000"]),
        ("date", ["1900-01-01", "1900-01-02"], ["1900-01-02"]),
    ],
)
def test_null_values_are_matched_in_the_columns_type(spark, dtype, values, left):
    nulls = ["-999", "-999.9", "-1e30", "n/a", "1900-01-01"]
    kept = [casts.without(f"CAST('{value}' AS {dtype})", dtype, nulls) for value in values]
    [seen] = spark.range(1).selectExpr(f"CAST(array({', '.join(kept)}) AS array<string>)").first()
    assert [value for value in seen if value] == left


def test_plain_numbers_are_read_to_the_last_digit_however_they_are_written(read):
    plain = ["0.1", "-0.30000000000000004", "1.7976931348623157e308", "5e-324", "1e-400", "7"]
    odd = ["+1.", '" .5 "', "-INF", "Infinity", "1E+5", "2"]
    whole = ["+5", '" 6"', "-0", "-8999999999999999", "1", "2"]
    rows = (",".join(row) for row in zip("abcdef", plain, odd, whole, strict=True))
    table = read("key,plain,odd,whole\n" + "\n".join(rows))
    assert table["plain"] == list(map(float, plain))
    assert table["odd"] == [1, 0.5, float("-inf"), float("inf"), 1e5, 2]
    assert table["whole"] == [5, 6, 0, -8999999999999999, 1, 2]
