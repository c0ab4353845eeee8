"""Replace and CleanText, beyond their contract cases."""

import datetime
import math
import sys
from decimal import Decimal

import pyarrow as pa
import pytest

import prepspark as prep
from prepspark.jobs.config.schema import parse_config
from tests.tables import columns, to_spark

DAY, NEVER = datetime.date(2024, 1, 31), datetime.date(9999, 12, 31)


@pytest.mark.parametrize(
    ("values", "mapping", "expected"),
    [
        (pa.array([-999.9, 0.5], pa.float32()), {-999.9: None}, [None, 0.5]),
        (pa.array([math.inf, -0.0, 1.0]), {math.inf: math.nan, 0: 7}, [None, 7.0, 1.0]),
        (pa.array([1, 2], pa.int8()), {1: 1_000}, [1_000, 2]),
        (pa.array([2**53, 2**53 + 1]), {2**53 + 1: 0}, [2**53, 0]),
        (pa.array([Decimal("0.10"), Decimal(2)]), {0.1: None}, [None, 2]),
        (pa.array([DAY, NEVER]), {NEVER: None}, [DAY, None]),
        (pa.array([True, False]), {True: None}, [None, False]),
        (pa.array(["1", "?"]), {1: "one", "?": None}, ["one", None]),
    ],
    ids=lambda value: str(getattr(value, "type", "")),
)
def test_a_mapping_is_read_in_the_columns_type(values, mapping, expected):
    table = pa.table({"x": values})
    model = prep.Replace("x", mapping=mapping).fit(table)
    assert model.transform(table)["x"].to_pylist() == expected
    assert [model.transform_row(row)["x"] for row in table.to_pylist()] == expected


@pytest.mark.parametrize("fitted", [pa.float32(), pa.float64()])
@pytest.mark.parametrize("arrived", [pa.float32(), pa.float64()])
def test_a_placeholder_is_found_in_either_precision(fitted, arrived):
    model = prep.Replace("x", mapping={-999.9: None}).fit(pa.table({"x": pa.array([1], fitted)}))
    batch = pa.table({"x": pa.array([-999.9, 0.5], arrived)})
    assert model.transform(batch)["x"].to_pylist() == [None, 0.5]


def test_a_config_gives_the_same_model_as_python():
    text = b"steps:\n  - replace: {columns: x, mapping: {-999: null, 1: 2}}"
    table = pa.table({"x": [1, -999]})
    model = parse_config(text, "config").pipeline.fit(table)
    assert model.transform(table)["x"].to_pylist() == [2, None]
    assert model.fingerprint == prep.Replace("x", mapping={-999: None, 1: 2}).fit(table).fingerprint


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: prep.Replace(mapping={1: 2}), "give the columns and a mapping"),
        (lambda: prep.Replace("x", mapping={None: 0}), "use Imputer"),
        (lambda: prep.Replace("x", mapping={1: [2]}), "single values"),
        (lambda: prep.Replace("x", mapping={1: 0.5}), "does not fit 'x', which is bigint"),
        (lambda: prep.Replace("x", mapping={"1": 2, "01": 3}), "the same value of 'x'"),
        (lambda: prep.CleanText("x"), "'x' is not text"),
    ],
)
def test_what_does_not_fit_the_column_is_refused(make, message):
    with pytest.raises(prep.PrepError, match=message):
        make().fit(pa.table({"x": [1]}))


def test_spark_takes_the_same_characters_for_white_space(spark):
    spaces = "".join(filter(str.isspace, map(chr, range(sys.maxunicode + 1))))
    table = pa.table({"s": [f"{spaces}A{spaces}\u200bB{spaces}", spaces]})
    model = prep.CleanText().fit(table)
    for frame in (table, to_spark(spark, table)):
        assert columns(model.transform(frame)) == {"s": ["a \u200bb", None]}
