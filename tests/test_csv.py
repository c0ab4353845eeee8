"""CSV as people save it: the clean file's result, or a message that names the cause."""

import datetime as dt
import gzip

import pytest

from prepspark import PrepError
from prepspark.jobs.config.schema import Config
from prepspark.jobs.config.settings import Input
from prepspark.jobs.failures import mendable
from prepspark.jobs.read.csv_layout import layout_of
from prepspark.jobs.session import session_for
from tests.engines import columns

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


@pytest.fixture
def read(spark, tmp_path):
    from prepspark.storage import reader

    def read_files(*texts, suffix=".csv", **settings):
        for at, text in enumerate(texts):
            (tmp_path / f"my file {at}{suffix}").write_bytes(
                text.encode() if isinstance(text, str) else text
            )
        given = Input(str(tmp_path), format="csv", **settings)
        with session_for(Config(given), "test"):
            try:
                frame = reader.read(spark, given).frame
                return columns(frame, order=frame.columns[0])
            except Exception as error:
                raise mendable(error) or error from None

    return read_files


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


def test_quotes_keep_what_is_inside(read):
    text = 'id,note\n1,"two\nlines, 2"\n2,"say ""hi"""\n3," padded "\n4,5" nail\n5,C:\\\n6,#7\n'
    assert read(text)["note"] == ["two\nlines, 2", 'say "hi"', " padded ", '5" nail', "C:\\", "#7"]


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
            r"looks like numbers.*\{x: string\}",
            {"types": {"x": "string"}},
            ["$2", "$3"],
        ),
        (
            'id,x\n1,"1,234"\n2,7\n',
            "decimal mark of 'x'.*input.decimal",
            {"decimal": ","},
            [1.234, 7],
        ),
        (
            "id,x\n1,01/02/2027\n",
            "dates in 'x'.*date_format",
            {"date_format": "d/M/yyyy"},
            [dt.date(2027, 2, 1)],
        ),
        ("5,1.5\n6,2.5\n", "looks like data.*input.columns", {"columns": ["id", "x"]}, [1.5, 2.5]),
        (
            "a,b,c\nid,x\n1,2\n2,3\n3,4\n",
            "3 cells where most have 2.*skip_rows",
            {"skip_rows": 1},
            [2, 3, 4],
        ),
        (
            "id,x\na,1\nb,2\nTotal,3\n,\n",
            "row of totals.*totals_row",
            {"totals_row": "drop"},
            [1, 2],
        ),
    ],
    ids=["placeholder", "currency", "decimal", "date", "headerless", "title", "totals"],
)
def test_a_doubt_names_the_setting_that_mends_it(read, text, message, settings, values):
    with pytest.raises(PrepError, match=message):
        read(text)
    assert read(text, **settings)["x"] == values


@pytest.mark.parametrize(
    ("texts", "message"),
    [
        (["a,b\n1,x\n2,y,z\n3,w\n4,v\n"], "does not have 2 cells: 2,y,z"),
        (['a,b\n1,x\n2,"open\n3,y\n'], "quote that is never closed"),
        (['a,b\n1,"x"y"\n2,z\n'], "Double each quote"),
        (["a,b\n1,2027-02-30\n"], "'b' is read as date, but holds '2027-02-30'"),
        (["a,a\n1,2\n"], "names 'a' more than once"),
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


def test_where_skips_the_folders_of_other_days(spark, tmp_path):
    from prepspark.storage import reader

    for day, text in {"2027-01-01": "x\n1\n", "2027-01-02": 'y,z\n"broken'}.items():
        (tmp_path / f"day={day}").mkdir()
        (tmp_path / f"day={day}" / "rows.csv").write_text(text)
    source = reader.read(spark, Input(str(tmp_path), format="csv", where="day = '2027-01-01'"))
    assert columns(source.frame) == {"x": [1], "day": [dt.date(2027, 1, 1)]}


@pytest.mark.parametrize(
    ("head", "delimiter", "names"),
    [
        ("name\nAnn\nBob\n", ",", ("name",)),
        ('name\n"Smith, Ann"\n"Lee, Bo"\n', ",", ("name",)),
        ("sep=;\na;b\n1,5;2,5\n3,5;4,5\n", ";", ("a", "b")),
        ("a|b\nit's|x\nAnn's|y\n", "|", ("a", "b")),
        ("id,tags\n1,a;b\n2,c;d\n", ",", ("id", "tags")),
        (",a,b\n\n0,x,y\n1,z,w\n", ",", ("", "a", "b")),
        ("Report,\nname,x\nAnn,1\n", ",", ("name", "x")),
    ],
)
def test_layouts(head, delimiter, names):
    assert layout_of(head, None, (), None)[:2] == (delimiter, names)
