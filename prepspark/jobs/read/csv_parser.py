"""Parses one split of a CSV file into Arrow tables of strings, inside a Spark task."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from functools import reduce
from itertools import chain

import pyarrow as pa
import pyarrow.compute as pc

from prepspark.errors import PrepError
from prepspark.jobs.config.settings import Input
from prepspark.jobs.read.csv_cells import CsvSyntax
from prepspark.jobs.read.csv_layout import FOOTER, CsvLayout, split_head, without_footer
from prepspark.jobs.read.excerpts import excerpt
from prepspark.jobs.read.lines import FileSplit, NeedsWholeFilesError
from prepspark.jobs.read.units import without_unit

_PIECE = 2**24  # how many characters are parsed at once
_LONGEST_ROW = 2**27
_ONE_BYTE = "\x1f"  # stands in for a longer delimiter, which pyarrow does not take


@dataclass(frozen=True)
class CsvParser:
    settings: Input  # whose options have lower-case keys
    guess: CsvLayout | None = None  # the layout assumed for splits that lack the header

    @property
    def _long_delimiter(self) -> str:
        delimiter = self.settings.delimiter or ""
        return delimiter if len(delimiter.encode()) > 1 else ""

    def decoded(self, data: bytes) -> str:
        encoding = self.settings.encoding or "utf-8"
        try:
            text = data.decode(encoding) + "\n"
        except UnicodeError:
            text = "\0"
        if "\0" in text[:2]:  # as when UTF-16 is taken for another encoding
            raise PrepError(
                f"it is not {encoding} text. Set input.encoding to its encoding, such as cp1252, "
                "cp949 or utf-16, or set input.format if it is not CSV."
            )
        return text.replace(self._long_delimiter, _ONE_BYTE) if self._long_delimiter else text

    def head(self, text: str) -> tuple[CsvLayout | None, str]:
        delimiter = _ONE_BYTE if self._long_delimiter else self.settings.delimiter
        return split_head(text.removeprefix("\ufeff"), delimiter, self.settings)

    def tables(self, split: FileSplit, pieces: Iterator[bytes]) -> Iterator[pa.Table]:
        layout, held, has_head = self.guess, "", split.before == 0
        for data in chain(pieces, [None]):
            held += "" if data is None else self.decoded(data)
            if not (is_last := data is None) and len(held) < _PIECE:
                continue
            if has_head:
                (layout, held), has_head = self.head(held), False
            if (split.before or split.after) and (layout != self.guess or not layout):
                raise NeedsWholeFilesError("it is laid out unlike the other files.")
            if layout is None:
                return
            if is_last and not split.after:
                held = without_footer(held, layout, self.settings.totals_row)
            syntax = CsvSyntax(layout.delimiter, self.settings.options)
            text = held if is_last else held[:-FOOTER]
            end = len(text) - len(syntax.after_rows(text))
            text, held = held[:end], held[end:]
            if is_last and split.after and (held or split.after < FOOTER):
                raise NeedsWholeFilesError("it is cut inside a quoted cell or near its end.")
            if len(held) > (0 if is_last else _LONGEST_ROW):
                raise PrepError(
                    f"a quote is never closed, or is not doubled, in {excerpt(repr(held[:200]))}. "
                    'Double each quote inside a quoted cell (""), or set input.options.escape to '
                    "the character that escapes it. If quotes are plain text, set "
                    "input.options.quote to ''."
                )
            yield self._table(layout.names, syntax.cells(text, layout.names))

    def _table(self, names: tuple[str, ...], columns: list[pa.ChunkedArray]) -> pa.Table:
        """Builds the table, with nulls for missing values and without the empty rows."""
        is_header = reduce(pc.and_, map(pc.equal, columns[:5], names))
        if len(names) > 1 and pc.any(is_header).as_py():
            raise PrepError("its header is repeated among the rows. Keep one table in each file.")
        table, is_filled = (
            pa.table(list(map(self._values, names, columns)), names),
            pa.scalar(False),
        )
        for column in columns:
            if pc.all(is_filled := pc.or_(is_filled, pc.not_equal(column, ""))).as_py():
                return table
        return table.filter(is_filled)

    def _values(self, name: str, cells: pa.ChunkedArray) -> pa.ChunkedArray:
        if self._long_delimiter:
            cells = pc.replace_substring(cells, _ONE_BYTE, self._long_delimiter)
        missing = ["", self.settings.options.get("nullvalue", ""), *self.settings.nulls_of(name)]
        is_missing = reduce(pc.or_, (pc.equal(cells, word) for word in set(missing)))
        cells = pc.if_else(is_missing, None, cells) if pc.any(is_missing).as_py() else cells
        unit = self.settings.unit_of(name)
        return without_unit(cells, unit) if unit else cells
