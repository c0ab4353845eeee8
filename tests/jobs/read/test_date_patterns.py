"""`input.date_format` finds its own columns."""

import datetime as dt

import pyarrow as pa
import pytest

from prepspark import PrepError
from prepspark.jobs.read.date_patterns import regex_of
from prepspark.jobs.read.needs import Needs
from prepspark.stats.spellings import FITTING, UNFITTING, Shapes

DAY = dt.date(2018, 1, 7)


@pytest.mark.parametrize(
    ("pattern", "date", "other"),
    [
        ("d-MMM-yy", "7-JAN-18", "7-Jan-2018"),
        ("yyyyMMdd", "20180107", "20181307"),
        ("LLLL yyyy", "January 2018", "Winter 2018"),
        ("d.M.yy[ h:mm a]", "7.1.18 3:05 PM", "7x1x18"),
        ("d 'de' MM (yy)[ HH", "7 de 01 (18)", "7 01 18"),
        ("yyyy년 M월 d일", "2018년 1월 7일", "2018년"),
        ("dd/MMM/yyyy:HH:mm:ss Z", "07/Jan/2018:10:00:00 +0100", "07/Jan/2018"),
    ],
)
def test_a_pattern_tells_its_dates_from_other_text(pattern, date, other):
    shapes = Shapes.of(pa.array([date, other, "N/A"]), expected=regex_of(pattern))
    assert (shapes.examples([FITTING]), shapes.examples([UNFITTING])) == ([date], [other])


@pytest.mark.parametrize(
    ("pattern", "text"), [("d-MMM-yy", "7-Jan-18"), ("d.M.yy", "7.1.18"), ("yyyyMMdd", "20180107")]
)
def test_a_column_in_the_format_needs_no_type(read, pattern, text):
    table = read(f"n,day,s\n20180107,{text},a\n20189999,NA,b\n", date_format=pattern)
    assert table == {"n": [20180107, 20189999], "day": [DAY, None], "s": ["a", "b"]}


@pytest.mark.parametrize(
    ("cells", "pattern", "message"),
    [
        (["7-Jan-18"], None, "no clear date format"),
        (["7.1.18", "8.1.18", "soon"], "d.M.yy", "looks like dates, but holds 'soon'"),
        (["7.1.18"], "d.M.yyyy", "'d.M.yyyy' matches no column"),
        (["7-Jan-68", "1-Jan-69"], "d-MMM-yy", "'1-Jan-69', whose century is unclear"),
        (["2018"], "yyyy", "matches no column.*input.types"),
    ],
)
def test_dates_in_doubt_are_refused(read, cells, pattern, message):
    with pytest.raises(PrepError, match=message):
        read("n,day\n" + "".join(f"1,{cell}\n" for cell in cells), date_format=pattern)


def test_a_later_batch_need_not_use_the_format(read):
    table = read("day\n2018-01-07\n", date_format="d.M.yy", needs=Needs(types={"day": "date"}))
    assert table == {"day": [DAY]}
