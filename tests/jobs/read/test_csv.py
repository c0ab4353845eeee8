"""CSV as people save it: the clean file's result, or a message that names the cause."""

import datetime as dt
import gzip

import pytest

from prepspark import PrepError
from prepspark.jobs.config.settings import Input
from prepspark.jobs.read import reader
from prepspark.jobs.session_settings import overridden
from tests.tables import columns

CLEAN = (
    "id,도시,price,day,zip\n1,서울,1234.5,2027-01-15,007\n2,NA,NA,2027-02-20,120\n3,a b,2.25,,130\n"
)
TABLE = {
    "id": [1, 2, 3],
    "도시": ["서울", "NA", "a b"],
    "price": [1234.5, None, 2.25],
    "day": [dt.date(2027, 1, 15), dt.date(2027, 2, 20), None],
    "zip": ["007", "120", "130"],
}
LINES = CLEAN.splitlines()


def dated(first, second):
    return CLEAN.replace("2027-01-15", first).replace("2027-02-20", second)


SAME = {
    "clean": CLEAN,
    "BOM, CRLF and quotes": "\ufeff"
    + "".join('"' + x.replace(",", '","') + '"\r\n' for x in LINES),
    "semicolons and decimal commas": CLEAN.replace(",", ";")
    .replace("1234.5", "1.234,5")
    .replace("2.25", "2,25"),
    "tabs and old line ends": CLEAN.replace(",", "\t").replace("\n", "\r"),
    "spaces, blank lines and empty rows": CLEAN.replace(",", " , ").replace("\n", "\n\n  \n,,,,\n"),
    "a title and notes": "Sales, by city\nExported,2027\n\nIn euros,,,,\n" + CLEAN,
    "a trailing delimiter and thousands": CLEAN.replace("\n", ",\n").replace("1234.5", '"1,234.5"'),
    "day first": dated("15.01.2027", "20.2.2027"),
    "month first": dated("1/15/2027", "02/20/2027"),
    "month names": dated("15 Jan 2027", "20-FEB-2027"),
}


@pytest.mark.parametrize("name", SAME)
def test_gives_the_clean_result(read, name):
    assert read(SAME[name]) == TABLE


def test_gzip_files_with_their_columns_in_other_orders(read):
    backwards = [";".join(line.upper().split(",")[::-1]) for line in LINES]
    texts = ["\n".join([LINES[0], LINES[3]]), "\n".join(backwards[:3]), ""]
    assert read(*(gzip.compress(text.encode()) for text in texts), suffix=".csv.gz") == TABLE


@pytest.mark.parametrize("encoding", ["cp949", "utf-16"])
def test_another_encoding_is_a_setting(read, encoding):
    with pytest.raises(PrepError, match=r"not utf-8 text. Set input.encoding"):
        read(CLEAN.encode(encoding))
    assert read(CLEAN.encode(encoding), encoding=encoding) == TABLE


def test_after_spaced_thousands_a_mark_before_three_digits_is_decimal(read):
    text = "comma;point\n10 000,125;10'000.125\n1\u00a0234\u00a0567,500;1 234 567.500\n"
    values = [10_000.125, 1_234_567.5]
    assert read(text) == {"comma": values, "point": values}


def test_lakhs_and_crores_are_numbers(read):
    text = 'id,x\n1,"1,00,000"\n2,"-12,34,56,789.5"\n3,"1,250"\n'
    assert read(text)["x"] == [100_000, -123_456_789.5, 1_250]


@pytest.mark.parametrize(
    ("text", "message", "settings", "values"),
    [
        (
            "id,x\n1,2\n2,?\n3,4\n",
            r"looks like numbers, but holds '\?'.*null_values",
            {"null_values": ["?"]},
            [2, None, 4],
        ),
        (
            "id,x\n1,$2\n2,$3\n",
            r"looks like numbers.*input.units.*\{x: string\}",
            {"units": {"x": "$"}},
            [2, 3],
        ),
        (
            'id,x\n1,"1,234"\n2,7\n',
            "'x' has no clear decimal mark.*input.decimal",
            {"decimal": ","},
            [1.234, 7],
        ),
        (
            "id,x\n1,01/02/2027\n",
            "'x' has no clear date format.*date_format",
            {"date_format": "d/M/yyyy"},
            [dt.date(2027, 2, 1)],
        ),
        ("5,1.5\n6,2.5\n", "looks like data.*input.columns", {"columns": ["id", "x"]}, [1.5, 2.5]),
    ],
    ids=["placeholder", "currency", "decimal", "date", "headerless"],
)
def test_a_doubt_names_the_setting_that_mends_it(read, text, message, settings, values):
    with pytest.raises(PrepError, match=message):
        read(text)
    assert read(text, **settings)["x"] == values


@pytest.mark.parametrize(
    ("texts", "message"),
    [
        (["a,b\n1,x\n", 'a,b\n1,x\n2,"open\n3,y\n'], "my file 1.csv: a quote is never closed"),
        (["a,b\n1,135000000000000001\n2,1.35E+17\n"], "a double would round '135000000000000001'"),
        (["a,b\n1,2027-01-01 10:00\n2,2027-01-01 10:00Z\n"], "zone in every value or in none"),
        (["a,b\n1,(2)\n2,3-\n3,4\n"], "looks like numbers, but holds '.2.', '3-'"),
        (["a,b\n1,2%\n2,3%\n3,soon\n"], "looks like numbers, but holds '2%', '3%', 'soon'"),
        (["a,b\n1,2027-02-30\n"], "'b' is read as date, but holds '2027-02-30'"),
        (["a,b\n1,2\n", "a,c\n1,2\n"], "do not both have the column 'b', 'c'"),
        (["a,b\n"], "has no rows"),
        ([""], "has no rows"),
    ],
)
def test_a_broken_file_is_refused(read, texts, message):
    with pytest.raises(PrepError, match=message):
        read(*texts)


def test_long_numbers_keep_their_digits(read):
    table = read("id,big,flag\n1,12345678901234567890123,TRUE\n2,9007199254740993,false\n")
    assert table == {
        "id": [1, 2],
        "big": [12345678901234567890123, 2**53 + 1],
        "flag": [True, False],
    }


def test_sparks_options_name_the_dialect(read):
    options = {"sep": "\\t", "Comment": "#", "header": "true"}
    assert read("#a\tb\n5\tx\n1\t2\n#3\t4\n", options=options) == {"5": [1], "x": [2]}


def test_a_delimiter_may_end_the_rows_and_not_the_header(read):
    assert read("k,x\na,1,\nb,2,\n") == {"k": ["a", "b"], "x": [1, 2]}


def test_a_date_in_any_form_may_have_a_time(read):
    table = read("a,b,c\n1,1/31/2027 9:05,31 Jan 2027 09:05:00\n2,2/1/2027,1 Feb 2027\n")
    assert table["b"] == table["c"] == [dt.datetime(2027, 1, 31, 9, 5), dt.datetime(2027, 2, 1)]


def test_times_do_not_depend_on_the_sessions_zone(spark, tmp_path, berlin):
    (tmp_path / "a.csv").write_text(
        "iso,zoned,own,utc\n"
        "2026-03-29 02:30:00,2026-03-29T02:30+02:00,29.3.2026 2:30,2026-03-29 02:30\n"
    )
    settings = Input(
        str(tmp_path / "a.csv"), date_format="d.M.yyyy H:mm", types={"utc": "timestamp"}
    )
    frame = reader.read(spark, settings).frame
    assert [dtype for _, dtype in frame.dtypes] == ["timestamp_ntz", "timestamp"] * 2
    seen = frame.selectExpr(
        "string(iso)", "string(own)", "unix_seconds(zoned)", "unix_seconds(utc)"
    )
    utc = dt.datetime(2026, 3, 29, 2, 30, tzinfo=dt.timezone.utc).timestamp()
    assert tuple(seen.first()) == ("2026-03-29 02:30:00", "2026-03-29 02:30:00", utc - 7200, utc)


@pytest.mark.parametrize(("note", "passes"), [("a, b", 1), ("a\n7,b\n" * 9, 2)])
def test_a_file_is_shared_among_tasks_unless_it_is_cut_inside_quotes(spark, tmp_path, note, passes):
    rows = "".join(f'{at},"{note}"\n' for at in range(10_000, 15_000))
    (tmp_path / "a.csv").write_text(f"Title\nid,note\n{rows}Total,\n")
    with overridden(spark, {"spark.sql.files.maxPartitionBytes": str(len(rows) // 3 + 99)}):
        source = reader.read(spark, Input(str(tmp_path / "a.csv"), totals_row="drop"))
        table = columns(source.frame, order="id")
    assert table == {"id": list(range(10_000, 15_000)), "note": [note] * 5_000}
    assert source.passes == passes
