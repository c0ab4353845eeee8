"""Splits CSV text into cells with pyarrow, and adds the quote checks and trimming it lacks."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence

import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv

from prepspark.errors import PrepError
from prepspark.jobs.read.excerpts import excerpt

_NO_QUOTE, _NO_PADDING = "\x01", "\x02"  # placeholders that never occur in real text
_TRIMMING = ("ignoreleadingwhitespace", "ignoretrailingwhitespace")


def quote_of(options: Mapping[str, str]) -> str:
    return options.get("quote", '"').strip("\0") or _NO_QUOTE


class CsvSyntax:
    def __init__(self, delimiter: str, options: Mapping[str, str]) -> None:
        self._delimiter, self._quote = delimiter, quote_of(options)
        self._escape = options.get("escape", "").replace(self._quote, "")
        self._drops_malformed = options.get("mode", "").upper() == "DROPMALFORMED"
        self._padding = pad = " \t".replace(delimiter, "")
        if any(options.get(key, "").lower() == "false" for key in _TRIMMING):
            self._padding = pad = _NO_PADDING
        quote, escape = re.escape(self._quote), re.escape(self._escape)
        ends, plain = re.escape(delimiter) + "\r\n", f"[^{quote}{escape}]*"
        special = quote * 2 + (escape and rf"|{escape}[\s\S]")
        quoted = f"{quote}{plain}(?:(?:{special}){plain})*{quote}"
        bare = f"[^{quote}{pad}{ends}](?:[^{ends}]*[^{pad}{ends}])?"
        self._tight_cell = f"(?:{quoted}|{bare})?"
        self._any_cell = f"[{pad}]*{self._tight_cell}[{pad}]*"
        edge = f"(?:[^{quote}{pad}]|{quote * 2})"
        unpadded = f"{quote}(?:{edge}(?:(?:[^{quote}]|{quote * 2})*{edge})?)?{quote}"
        self._trimmable_cell = f"(?:{unpadded}|[{pad}]*(?:{bare})?[{pad}]*)"
        self._quoted_or_padding = re.compile(
            f"(?<![^{ends}])(?:[{pad}]*({quoted})[{pad}]*|[{pad}]+)|[{pad}]+(?=[{ends}])"
        )

    def after_rows(self, text: str, cell: str = "") -> str:
        """The rest of `text` after its leading rows that are complete and correctly quoted."""
        if not cell and self._quote not in text:
            return text[max(text.rfind("\n"), text.rfind("\r")) + 1 :]
        cell = cell or self._any_cell
        rows = rf"\A(?:(?:{cell}{re.escape(self._delimiter)})*{cell}[\r\n])*"
        return pc.replace_substring_regex(pa.array([text], pa.large_string()), rows, "")[0].as_py()

    def cells(self, text: str, names: Sequence[str]) -> list[pa.ChunkedArray]:
        """Parses complete rows into text columns, and trims whitespace outside quotes."""
        # Trimming after parsing is far faster, and is the same if no quoted cell is padded.
        trims = self._quote not in text or not self.after_rows(text, self._trimmable_cell)
        if (self._escape and self._escape in text) or (
            not trims and self.after_rows(text, self._tight_cell)
        ):
            text, trims = self._quoted_or_padding.sub(self._standard, text), False
        data, uneven = f"{text}\n".encode(), []

        def set_aside(row: csv.InvalidRow) -> str:
            uneven.append(row.text)
            return "skip"

        table = csv.read_csv(
            pa.BufferReader(data),
            csv.ReadOptions(use_threads=False, block_size=len(data) + 1, column_names=names),
            csv.ParseOptions(
                delimiter=self._delimiter,
                quote_char=self._quote,
                newlines_in_values=True,
                invalid_row_handler=set_aside,
            ),
            csv.ConvertOptions(column_types=dict.fromkeys(names, pa.string())),
        )
        for row in uneven:
            if row.strip(self._padding + self._delimiter) and not self._drops_malformed:
                raise PrepError(
                    f"a row does not have {len(names)} cells: {excerpt(row[:300])}. Mend the row, "
                    "quote the cells that hold the delimiter, or set input.delimiter."
                )
        trims = trims and any(character in text for character in self._padding)
        return [pc.ascii_trim(x, self._padding) if trims else x for x in table.columns]

    def _standard(self, found: re.Match[str]) -> str:
        """Removes matched padding, or rewrites a quoted cell's escapes as RFC 4180 has them."""
        cell, escape = found[1] or "", self._escape
        if not escape:
            return cell
        parts = cell.split(escape * 2)
        return escape.join(part.replace(escape + self._quote, self._quote * 2) for part in parts)
