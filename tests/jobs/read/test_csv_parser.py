"""From a CSV file's bytes to its cells. This part needs no Spark."""

import pyarrow as pa
import pytest

from prepspark import PrepError
from prepspark.jobs.config.settings import Input
from prepspark.jobs.read import csv_parser
from prepspark.jobs.read.lines import FileSplit


def cells(text, **settings):
    pieces = iter(text.encode().split(b"\n"))
    tables = csv_parser.CsvParser(Input(**settings)).tables(FileSplit("file", 0, 0), pieces)
    return pa.concat_tables(tables).to_pydict()


SALES = {"city": ["Berlin", "Bonn", "Berlin"], "sales": ["1", "2", "3"]}
ROWS = "Berlin,1\nBonn,2\nBerlin,3\n"


@pytest.mark.parametrize(
    "above",
    [
        "Berlin\n",
        "Berlin,\n",
        "sep=,\n",
        '"Sales" in 2027\nby city\nand nothing else\nin euros\n',
        "Sales, by city, in euros\n\n",
        "\n\nBerlin\n,\n",
    ],
)
def test_what_is_above_the_header_is_skipped_by_position(above):
    assert cells(f"{above}city,sales\n{ROWS}") == SALES


def test_skip_rows_skips_lines_whatever_they_hold():
    assert cells(f'Berlin,1\n"open\ncity,sales\n{ROWS}', skip_rows=2) == SALES


def test_rows_that_repeat_the_header_in_part_are_data():
    assert cells("a,b\na,x\n") == {"a": ["a"], "b": ["x"]}


@pytest.mark.parametrize("first", ["", "CITY,Sales\n"])
def test_given_names_replace_a_header_that_repeats_them(first):
    assert cells(first + ROWS, columns=["city", "sales"]) == SALES


@pytest.mark.parametrize(
    ("text", "table"),
    [
        ("name\nAnn\nBob\n", {"name": ["Ann", "Bob"]}),
        ('name\n"Lee, Bo"\n', {"name": ["Lee, Bo"]}),
        ("sep=;\na;b\n1,5;2,5\n", {"a": ["1,5"], "b": ["2,5"]}),
        ("a|b\nit's|x\nAnn's|y\n", {"a": ["it's", "Ann's"], "b": ["x", "y"]}),
        ("id,tags\n1,a;b\n2,c;d\n", {"id": ["1", "2"], "tags": ["a;b", "c;d"]}),
        (",a,b\n\n0,x,y\n", {"_c0": ["0"], "a": ["x"], "b": ["y"]}),
        ("land,2026,2027\nde,1,2\n", {"land": ["de"], "2026": ["1"], "2027": ["2"]}),
        ('"two\nlines",b\n1,2\n', {"two\nlines": ["1"], "b": ["2"]}),
        ("k,x\na,1,\n\nb,2,\n", {"k": ["a", "b"], "x": ["1", "2"], "_c2": [None, None]}),
        ("k,x,\na,1\nb,2\n", {"k": ["a", "b"], "x": ["1", "2"]}),
        ("k,x\na,1\nb,\n", {"k": ["a", "b"], "x": ["1", None]}),
        ("k,x\nTotal,1\nTotal,2\n", {"k": ["Total", "Total"], "x": ["1", "2"]}),
    ],
)
def test_layouts(text, table):
    assert cells(text) == table


def test_quotes_keep_what_is_inside():
    notes = '"a\r\n\r\nb, 2"', '"say ""hi"""', '" padded "', ' "x, y" ', '5" nail ', "C:\\", "#7"
    table = cells("id,note\n" + "".join(f"0,{note}\n" for note in notes))
    assert table["note"] == [
        "a\r\n\r\nb, 2",
        'say "hi"',
        " padded ",
        "x, y",
        '5" nail',
        "C:\\",
        "#7",
    ]


@pytest.mark.parametrize(
    ("text", "settings", "values"),
    [
        (
            'a,b\n1,"x \\"y\\" \\\\"\n2,C:\\x\n',
            {"options": {"escape": "\\"}},
            ['x "y" \\', "C:\\x"],
        ),
        ('a,b\n1,"x\n2,y"\n', {"options": {"quote": ""}}, ['"x', 'y"']),
        ("a,b\n1,'x,y'\n", {"options": {"quote": "'"}}, ["x,y"]),
        ("a,b\n1,x\n2,y,z\n3,w\n", {"options": {"mode": "dropMalformed"}}, ["x", "w"]),
        ("a,b\n1,x\n2,-\n", {"options": {"nullvalue": "-"}}, ["x", None]),
        ("a,b\n1, x \n", {"options": {"ignoreleadingwhitespace": "false"}}, [" x "]),
        ('a::b\n1::"x::y"\n', {"delimiter": "::"}, ["x::y"]),
        ('a b\n1 "x y"\n', {"delimiter": " "}, ["x y"]),
        ("a,b\n1,-$5\n2,$ 6\n", {"units": {"B": "$"}}, ["-5", "6"]),
        ("a,b\n-,-\n", {"null_values": {"a": ["-"]}}, ["-"]),
    ],
)
def test_settings(text, settings, values):
    assert cells(text, **settings)["b"] == values


@pytest.mark.parametrize(
    "footer",
    [
        "\nSource: the office,\n",
        ",\nAs counted in May\n\n",
        "Total,6\n,\n",
        "Total,6\n\nNote: net\n",
    ],
)
def test_a_note_or_a_total_below_the_rows_is_never_data_unasked(footer):
    with pytest.raises(PrepError, match=r"row of totals or a note.*totals_row"):
        cells(f"city,sales\n{ROWS}{footer}")
    assert cells(f"city,sales\n{ROWS}{footer}", totals_row="drop") == SALES


def test_a_last_row_can_be_kept():
    assert cells("k,x\na,1\nTotal,2\n", totals_row="keep")["k"] == ["a", "Total"]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("a,b\n1,x\n2,y,z\n3,w\n4,v\n", "does not have 2 cells: «2,y,z"),
        ("a,b\n1,x\n2\n3,w\n", "does not have 2 cells: «2»"),
        ('a,b\n1,x\n2,"open\n3,y\n', 'quote is never closed.*2,"open'),
        ('a,b\n1,"x"y"\n2,z\n', "Double each quote"),
        ("a,b\nx,y\na,b\nz,w\n", "header is repeated"),
        ("a,b\n".encode("utf-16-le").decode(), "not utf-8 text"),
        ("a,a\n1,2\n", "names .'a'. more than once"),
        ("a,b\nrow,1,2\nnames,3,4\n", "2 cells where most rows have 3"),
        ("Ann,3,7\nBob,4,8\n", "looks like data"),
        ("2027-01-01,x\n2027-01-02,y\n", "looks like data"),
    ],
)
def test_a_broken_file_is_refused(text, message):
    with pytest.raises(PrepError, match=message):
        cells(text)


def test_a_file_is_parsed_in_pieces_that_end_with_a_row(monkeypatch):
    monkeypatch.setattr(csv_parser, "_PIECE", 20_000)
    text = "Title\nid,note\n" + "".join(f'{at},"a\n{at},b\n"\n' for at in range(5_000))
    table = cells(text + "Total,\n", totals_row="drop")
    assert table["note"] == [f"a\n{at},b\n" for at in range(5_000)]
