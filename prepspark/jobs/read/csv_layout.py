"""Detects a CSV file's delimiter and header, and any footer of totals or notes."""

from __future__ import annotations

import csv
import io
import re
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from itertools import islice, zip_longest
from typing import NamedTuple

from prepspark.errors import PrepError, listed
from prepspark.jobs.config.settings import Input
from prepspark.jobs.read.csv_cells import quote_of
from prepspark.jobs.read.excerpts import excerpt

HEAD_LINES = 60
FOOTER = 2**14  # how many characters at a file's end are searched for totals and notes
_DELIMITERS = ",;\t|"
_MOST_NOTES = 30
_LINE = re.compile(r"[^\r\n]*(\r\n?|\n)|[^\r\n]+")
_NUMBER = re.compile(r"[+-]?\d*[.,]?\d+")
_YEAR = re.compile(r"(18|19|20)\d\d")
_DATE = re.compile(r"\d+[-/.]\d+[-/.]\d+\b")
_TOTAL = "(grand )?totals?|sum|summe|gesamt|합계|총계|合計|合计"
_NOTE = "(sources?|notes?|quelle) ?:|©"

Row = list[str]


class CsvLayout(NamedTuple):
    delimiter: str
    names: tuple[str, ...]  # one for each cell of a row


class NoHeaderError(PrepError):
    width = 0


def split_head(text: str, delimiter: str | None, settings: Input) -> tuple[CsvLayout | None, str]:
    """The layout, or None if there are no rows, and the text below the header."""
    skipped = settings.skip_rows or 0
    head = [line[0] for line in islice(_LINE.finditer(text), skipped + HEAD_LINES)]
    lines, columns, quote = head[skipped:], list(settings.columns), quote_of(settings.options)

    def fit(delimiter: str) -> tuple[bool, float, bool]:
        width, share = _usual_width(_rows(lines, delimiter, quote)[0])
        # In a tie another delimiter beats the comma, because commas often occur inside values.
        return width == len(columns), share * (width > 1), (delimiter == ",") == (width == 1)

    delimiter = delimiter or max(_DELIMITERS, key=fit)
    rows, ends = _rows(lines, delimiter, quote)
    if not any(map(any, rows)):
        if re.search(r"\w", text[sum(map(len, head[:skipped])) :]):
            raise PrepError("its first lines hold no row. Set input.skip_rows, or close the quote.")
        return None, ""
    at, width = next(at for at, row in enumerate(rows) if any(row)), _usual_width(rows)[0]
    if not columns and settings.skip_rows is None:
        at = _header_index(rows, width)
    names, end = columns or rows[at], ends[at]
    if not columns:
        _require_header(names, rows[at + 1 :], settings.options.get("header", "").lower())
    elif [x.casefold() for x in rows[at] if x] != [x.casefold() for x in columns]:
        end = 0
    # Allow a trailing delimiter on the rows but not on the header, or the other way round.
    if not any(names[width:]) and not any(any(row[len(names) :]) for row in rows[at:]):
        names = [*names, ""][:width]
    if len(names) not in (width, *map(len, rows[at + 1 :])):
        raise PrepError(
            f"the header {excerpt(listed(names, 5))} has {len(names)} cells where most rows have "
            f"{width}. If it is not the header, set input.skip_rows to the number of lines above "
            "the header. Otherwise set input.delimiter, or name every column in input.columns."
        )
    if repeated := [name for name, count in Counter(names).items() if name and count > 1]:
        raise PrepError(
            f"its header names {excerpt(listed(repeated))} more than once. If that row is data, "
            "list the names in input.columns; otherwise do that and set input.skip_rows to 1."
        )
    layout = CsvLayout(delimiter, tuple(name or f"_c{at}" for at, name in enumerate(names)))
    return layout, text[sum(map(len, head[: skipped + end])) :]


def _rows(lines: Sequence[str], delimiter: str, quote: str) -> tuple[list[Row], list[int]]:
    """The rows, and the number of the line on which each ends."""
    plain, rows, ends = (line.replace("\0", "") for line in lines), [], []
    reader = csv.reader(plain, delimiter=delimiter, quotechar=quote, skipinitialspace=True)
    with suppress(csv.Error):  # a cell over the csv module's size limit ends the sample
        for row in reader:
            if reader.line_num < HEAD_LINES:  # the sample's last row may be cut off
                rows.append([cell.strip() for cell in row])
                ends.append(reader.line_num)
    return rows, ends


def _usual_width(rows: Sequence[Row]) -> tuple[int, float]:
    """The commonest cell count, and its share of the rows. One-cell rows get half a vote."""
    widths = Counter(len(row) for row in rows if any(row)) or Counter([1])
    width = max(widths, key=lambda each: (widths[each] * min(each, 2), each))
    return width, widths[width] / widths.total()


def _header_index(rows: Sequence[Row], width: int) -> int:
    """The header's index: the first row after any titles, and any notes above a blank row."""
    filled = [sum(map(bool, row)) for row in rows]
    full = max(count for count, row in zip(filled, rows, strict=True) if len(row) == width)
    header = 0
    for at, row in enumerate(rows[:_MOST_NOTES]):
        is_title = filled[at] == 1 < width and (row[0] or full > 2)
        is_note = filled[at] != full and (filled[at] <= 2 or len(row) not in (width, width - 1))
        if not filled[at] or (is_title and header == at):
            header = at + 1
        elif not (is_title or (is_note and row[0])):
            break
    return header if any(filled[header:]) else next(at for at, n in enumerate(filled) if n)


def _require_header(names: Row, below: Sequence[Row], stated: str) -> None:
    pairs = list(zip_longest(names, below[0] if below else [], fillvalue=""))
    # Numbers suggest data, but years or a series such as 1, 2, 3 can be column names.
    years = {name for name, cell in pairs if _YEAR.fullmatch(name) and not _YEAR.fullmatch(cell)}
    numbers = [name for name in names if _NUMBER.fullmatch(name) and name not in years]
    first = int(numbers[0]) if numbers and numbers[0].isdecimal() else 0
    is_series = len(numbers) > 2 and numbers == [str(first + at) for at in range(len(numbers))]
    is_data = (numbers and not is_series) or any(all(map(_DATE.match, pair)) for pair in pairs)
    if stated == "false" or (is_data and stated != "true"):
        error = NoHeaderError(
            f"it starts with {excerpt(listed(names, 4))}, which looks like data and not a header. "
            "List the names in input.columns, or if it is the header, set input.options.header to "
            "true."
        )
        error.width = len(names)
        raise error


def without_footer(text: str, layout: CsvLayout, totals_row: str | None) -> str:
    """Drops, keeps or refuses a footer of totals or notes, as `input.totals_row` says."""
    delimiter, lines = re.escape(layout.delimiter), list(io.StringIO(text[-FOOTER:], newline=""))
    rest = rf"[{delimiter}\s]*$"
    kind_of = re.compile(
        rf'(?P<blank>{rest})|(?P<total>[{delimiter} ]*"?({_TOTAL}):?"? *{delimiter})'
        rf'|(?P<note>({_NOTE})[^"]*$|"({_NOTE}).*"{rest})'
        rf'|(?P<one_cell>("[^"]*"|[^"{delimiter}]+){rest})',
        re.IGNORECASE,
    ).match
    initials = "".join(str(kind.lastgroup)[0] if kind else "-" for kind in map(kind_of, lines))
    # Each line is now a letter: t(otal), n(ote), b(lank), o(ne cell) or "-" for data. If several
    # lines start with "Total", that word is a category and not a footer.
    footer = re.search("(t|n|bo)[bno]*$" if initials.count("t") == 1 else "(n|bo)[bno]*$", initials)
    if not footer or len(layout.names) == 1 or totals_row == "keep":
        return text
    notes = "".join(lines[footer.start() :])
    if totals_row == "drop":
        return text.removesuffix(notes)
    raise PrepError(
        f"it ends in {excerpt(repr(notes.strip()[:200]))}, which looks like a row of totals or a "
        "note. Set input.totals_row to drop, or to keep if it is data."
    )
