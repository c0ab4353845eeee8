"""Finds the delimiter, the header and any title in the first lines of a CSV file."""

from __future__ import annotations

import csv
import io
import re
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from typing import NamedTuple

from prepspark.errors import PrepError, listed

DELIMITERS = ",;\t|"
_MOST_TITLE_ROWS = 12
_NUMBER = re.compile(r"[+-]?\d*[.,]?\d+")

Row = tuple[str, ...]


class CsvLayout(NamedTuple):
    delimiter: str
    names: Row
    above: tuple[Row, ...]  # the rows before the data that are not blank, the header among them

    @property
    def header_is_data(self) -> bool:
        """Whether the header holds numbers, other than an ascending run such as years."""
        numbers = [name for name in self.names if _NUMBER.fullmatch(name)]
        if len(numbers) < 2 or not all(name.isdecimal() for name in numbers):
            return bool(numbers)
        values = list(map(int, numbers))
        return values != sorted(set(values))


def layout_of(
    head: str, delimiter: str | None, columns: Sequence[str], skip_rows: int | None
) -> CsvLayout | None:
    """None if there is nothing in the file. `head` ends where a line ends."""
    lines = list(io.StringIO(head.removeprefix("\ufeff").replace("\0", ""), newline=""))
    skipped, lines = lines[: skip_rows or 0], lines[skip_rows or 0 :]
    delimiter = delimiter or _sniffed(lines, len(columns))
    rows, above = _rows(lines, delimiter), _rows(skipped, delimiter)
    if not any(map(any, rows)):
        return None
    at = next(at for at, row in enumerate(rows) if any(row))
    if columns:
        repeats_names = [x.casefold() for x in rows[at]] == [x.casefold() for x in columns]
        names, at = tuple(columns), at + 1 if repeats_names else 0
    else:
        at = at if skip_rows is not None else _header_index(rows)
        names, at = rows[at], at + 1
    if repeated := [name for name, count in Counter(names).items() if name and count > 1]:
        raise PrepError(
            f"its header names {listed(repeated)} more than once. If that row is data, list the "
            "names in input.columns; otherwise do that and set input.skip_rows to 1."
        )
    return CsvLayout(delimiter, names, tuple(row for row in above + rows[:at] if any(row)))


def _rows(lines: Sequence[str], delimiter: str) -> list[Row]:
    if len(delimiter) > 1:  # Spark takes a longer one, and the csv module does not
        lines, delimiter = [line.replace(delimiter, "\x1f") for line in lines], "\x1f"
    rows = []
    with suppress(csv.Error):  # a cell past the module's limit ends the sample
        for row in csv.reader(lines, delimiter=delimiter, skipinitialspace=True):
            rows.append(tuple(cell.strip() for cell in row))
    return rows


def _usual_width(rows: Sequence[Row]) -> tuple[int, float]:
    """The commonest number of cells, and the share of the rows that have it."""
    widths = Counter(len(row) for row in rows if any(row)) or Counter([1])
    width = max(widths, key=lambda each: (widths[each], each))
    return width, widths[width] / widths.total()


def _sniffed(lines: Sequence[str], columns: int) -> str:
    """A title misleads the sniffer, so it sees several samples and the best fit wins."""
    filled = [line[:2_000] for line in lines if line.strip()]
    guesses = {","}
    for start in range(min(len(filled), _MOST_TITLE_ROWS)):
        for sample in (filled[start : start + 1], filled[start : start + 5]):
            with suppress(csv.Error):
                guesses.add(csv.Sniffer().sniff("\n".join(sample), DELIMITERS).delimiter)

    def fit(delimiter: str) -> tuple[bool, float, bool, str]:
        width, share = _usual_width(_rows(lines, delimiter))
        # Where two fit alike, commas are the likelier to be inside the values.
        return width == columns, share * (width > 1), (delimiter == ",") == (width == 1), delimiter

    return max(guesses & set(DELIMITERS), key=fit)


def _header_index(rows: Sequence[Row]) -> int:
    width, _ = _usual_width(rows)
    filled = [sum(map(bool, row)) for row in rows]
    start = 0
    for at in range(1, min(len(rows), _MOST_TITLE_ROWS)):
        is_note = [len(rows[k]) != width or filled[k] <= min(2, width - 2) for k in range(at)]
        if not filled[at - 1] and all(is_note[k] or not filled[k] for k in range(at)):
            start = at  # notes, then a blank row
    for at in range(start, len(rows)):
        is_title = filled[at] == 1 and width > 1 and bool(rows[at][0])
        if filled[at] and not is_title:
            if len(rows[at]) == width or len(rows) < at + 3:
                return at
            raise PrepError(
                f"the row {listed(rows[at], 5)} has {len(rows[at])} cells where most have {width}. "
                "If it is not the header, set input.skip_rows to the number of lines above the "
                "header. Otherwise mend the rows, or set input.delimiter."
            )
    return next(at for at, count in enumerate(filled) if count)
