"""JSON as pandas and other tools write it: all its rows, or a refusal with a remedy."""

import json

import pandas as pd
import pytest

from prepspark import PrepError
from prepspark.jobs.read.json_values import parsed_lines

TABLE = {"id": [1, 2, 3], "s": ["007", "n/a", ""], "x": [1.5, None, 3.0]}
FRAME = pd.DataFrame(TABLE)
RECORDS = json.loads(FRAME.to_json(orient="records"))


@pytest.fixture
def read_json(read):
    return lambda *texts, **settings: read(*texts, suffix=".json", **settings)


@pytest.mark.parametrize(
    "text",
    [
        FRAME.to_json(orient="records", lines=True),
        FRAME.to_json(orient="records"),
        "\ufeff" + FRAME.to_json(orient="records", indent=2).replace("\n", "\r\n"),
        json.dumps(FRAME.to_dict("records")),
        FRAME.to_json(orient="records", lines=True).replace("\n", "\r").replace("1.5", '"1.5"'),
    ],
    ids=["lines", "array", "indented", "NaN", "old line ends and a number in quotes"],
)
def test_records_need_no_option(read_json, text):
    assert read_json(text) == TABLE


@pytest.mark.parametrize("orient", ["columns", "split", "table", "values"])
def test_a_table_in_one_value_is_refused(read_json, orient):
    with pytest.raises(PrepError, match="orient='records'"):
        read_json(FRAME.to_json(orient=orient))


@pytest.mark.parametrize(("indent", "options"), [(2, {"multiLine": "true"}), (2, {}), (None, {})])
def test_values_that_spark_would_pass_over_are_refused(read_json, indent, options):
    text = "".join(json.dumps(record, indent=indent) for record in RECORDS)
    with pytest.raises(PrepError, match="one JSON value follows another"):
        read_json(text, options=options)


def test_words_for_missing_leave_numbers_numbers(read_json):
    text = '[{"id":1,"x":1.5,"y":1},{"id":2,"x":"?","y":""},{"id":3,"x":4.5,"y":"n/a"}]'
    with pytest.raises(PrepError, match=r"'x' looks like numbers, but holds '\?'"):
        read_json(text)
    table = read_json(text, null_values=["?"])
    assert table == {"x": [1.5, None, 4.5], "y": [1, None, None], "id": [1, 2, 3]}


def test_nested_values_reach_derive(read_json):
    table = read_json('{"x":1,"p":{"x":2}}\n{"x":2,"p":{"x":3}}', derive={"p": "p.x"})
    assert table == {"x": [1, 2], "p": [2, 3]}


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('{"x":1}\n{"x":2,}\n', "not JSON near"),
        ('{"x":135000000000000001}\n{"x":1.35E+17}\n', "a double would round"),
        ("[]", "has no rows"),
    ],
)
def test_a_broken_file_is_refused(read_json, text, message):
    with pytest.raises(PrepError, match=message):
        read_json(text)


def test_sparks_looser_dialects_stay(read_json):
    assert read_json("{x: 1}\n", options={"allowUnquotedFieldNames": "true"}) == {"x": [1]}


@pytest.mark.parametrize(
    "lines",
    [
        '{"a": 1}{"a": 2}',
        '{"a": 1}{"a":\n2}',
        '{"a": [{"b": 1}\n]}{"a": []}',
        '{"a": 1, "a": 2}',
        '{"a": "\\udc00"}',
        '{"\\udc00": 1}',
        '{"a": 1}\n{"a": "1"}',
    ],
)
def test_pyarrow_is_not_trusted_with_lines_that_spark_reads_otherwise(lines):
    assert parsed_lines(lines.encode(), {}, infers=True) is None


def test_a_long_whole_number_among_fractions_is_not_rounded(read_json):
    with pytest.raises(PrepError, match="a double would round '9007199254740993'"):
        read_json('{"x": 0.5}\n{"x": 9007199254740993}')
