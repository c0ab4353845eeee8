"""Parses a block of a CSV file into columns of text, with pyarrow, in a Spark task."""

from __future__ import annotations

import io
import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial, reduce
from itertools import chain

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from prepspark.errors import PrepError
from prepspark.jobs.config.settings import Input
from prepspark.jobs.read.csv_layout import Layout, split_head
from prepspark.jobs.read.lines import Block, NeedsWholeFilesError

_PIECE = 2**23  # how many characters are parsed at once
_FOOTER = 2**14  # how many at a file's end are searched for totals and notes
_LONGEST_ROW = 2**27
# Stand-ins that no text holds: for no quote, and for a delimiter of several bytes.
_NO_QUOTE, _ONE_BYTE = "\x01", "\x1f"
_TOTAL = "(grand )?totals?|sum|summe|gesamt|합계|총계|合計|合计"
_NOTE = "(sources?|notes?|quelle) ?:|©"


@dataclass(frozen=True)
class CsvParser:
    settings: Input  # whose options have lower-case keys
    guess: Layout | None = None  # for the blocks that do not hold their file's header

    @property
    def _quote(self) -> str:
        return self.settings.options.get("quote", '"').strip("\0") or _NO_QUOTE

    def decoded(self, data: bytes) -> str:
        encoding, delimiter = self.settings.encoding or "utf-8", self.settings.delimiter or ""
        try:
            text = data.decode(encoding) + "\n"
        except UnicodeError:
            raise PrepError(
                f"it is not {encoding} text. Set input.encoding to its encoding, such as cp1252, "
                "cp949 or utf-16, or set input.format if it is not CSV."
            ) from None
        return text.replace(delimiter, _ONE_BYTE) if len(delimiter.encode()) > 1 else text

    def head(self, text: str) -> tuple[Layout | None, str]:
        settings = self.settings
        if len((settings.delimiter or "").encode()) > 1:
            settings = replace(settings, delimiter=_ONE_BYTE)
        return split_head(text.removeprefix("\ufeff"), settings, self._quote)

    def tables(self, block: Block, pieces: Iterator[bytes]) -> Iterator[pa.Table]:
        layout, held, has_head = self.guess, "", block.before == 0
        for data in chain(pieces, [None]):
            held += "" if data is None else self.decoded(data)
            if data is not None and len(held) < _PIECE:
                continue
            if has_head:
                (layout, held), has_head = self.head(held), False
            if (block.before or block.after) and (layout != self.guess or not layout):
                raise NeedsWholeFilesError("it is laid out unlike the other files.")
            if layout is None:
                return
            if data is None and not block.after:
                held = self._without_footer(held, layout)
            text = held if data is None else held[:-_FOOTER]
            end = len(text) - len(self._after_rows(text, layout))
            text, held = held[:end], held[end:]
            if data is None and block.after and (held or block.after < _FOOTER):
                raise NeedsWholeFilesError("it is cut inside a quoted cell or near its end.")
            if len(held) > (0 if data is None else _LONGEST_ROW):
                raise PrepError(
                    f"a quote is never closed, or is not doubled, in {held[:200]!r}. Double each "
                    'quote inside a quoted cell (""), or set input.options.escape to the character '
                    "that escapes it. If quotes are plain text, set input.options.quote to ''."
                )
            yield self._table(text, layout)

    def _patterns(self, layout: Layout) -> tuple[str, str, str, str]:
        """A quote, what can pad a cell, what can end one, and what can stand between quotes."""
        quote = re.escape(self._quote)
        escape = re.escape(self.settings.options.get("escape", self._quote))
        inside = f"[^{quote}]|{quote}{quote}"
        if escape not in (quote, ""):
            inside = rf"[^{quote}{escape}]|{escape}[\s\S]|{quote}{quote}"
        pad = " \t".replace(layout.delimiter, "")
        return quote, pad, re.escape(layout.delimiter) + "\r\n", f"(?:{inside})*"

    def _after_rows(self, text: str, layout: Layout, cell: str = "") -> str:
        """What is left after the whole rows at the start, each of whose cells fits a pattern."""
        quote, pad, ends, inside = self._patterns(layout)
        cell = (
            cell or f"[{pad}]*(?:{quote}{inside}{quote}[{pad}]*|[^{quote}{pad}{ends}][^{ends}]*)?"
        )
        rows = rf"\A(?:(?:{cell}{re.escape(layout.delimiter)})*{cell}[\r\n])*"
        return pc.replace_substring_regex(pa.array([text], pa.large_string()), rows, "")[0].as_py()

    def _without_footer(self, text: str, layout: Layout) -> str:
        """The text without a last row of totals, or notes below the rows, if those are to go."""
        delimiter, lines = re.escape(layout.delimiter), list(io.StringIO(text[-_FOOTER:], ""))
        kind = re.compile(
            rf"(?P<b>[{delimiter}\s]*$)"  # blank
            rf'|(?P<t>[{delimiter} ]*"?(?:{_TOTAL}):?"? *{delimiter})'  # totals
            rf'|(?P<n>(?:{_NOTE})[^"]*$|"(?:{_NOTE}).*"[{delimiter}\s]*$)'  # a note
            rf'|(?P<c>(?:"[^"]*"|[^"{delimiter}]+)[{delimiter}\s]*$)',  # one cell
            re.IGNORECASE,
        )
        kinds = "".join(found.lastgroup or "" if (found := kind.match(x)) else "-" for x in lines)
        footer = re.search(
            "(t|n|bc)[bnc]*$", kinds.replace("t", "-") if kinds.count("t") > 1 else kinds
        )
        if not footer or len(layout.names) == 1 or self.settings.totals_row == "keep":
            return text
        dropped = "".join(lines[footer.start() :])
        if self.settings.totals_row == "drop":
            return text.removesuffix(dropped)
        raise PrepError(
            f"it ends in {dropped.strip()[:200]!r}, which looks like a row of totals or a note. "
            "Set input.totals_row to drop, or to keep if it is data."
        )

    def _table(self, text: str, layout: Layout) -> pa.Table:
        """The cells of whole rows, with null for an empty one, and without the empty rows."""
        quote, pad, ends, inside = self._patterns(layout)
        options, mark = self.settings.options, self._quote
        escape, trims = options.get("escape", mark), mark not in text
        # pyarrow neither trims cells nor tells which were quoted, whose spaces must stay.
        bare = f"[^{quote}{pad}{ends}](?:[^{ends}]*[^{pad}{ends}])?"
        if not trims and self._after_rows(text, layout, f"(?:{quote}{inside}{quote}|{bare})?"):
            trims = not re.search(f"{quote}(?:[{pad}]|(?<=[{pad}]{quote}))", text)
            padded = f"(?<![^{ends}])(?:[{pad}]*({quote}{inside}{quote})[{pad}]*|[{pad}]+)"
            text = text if trims else re.sub(f"{padded}|[{pad}]+(?=[{ends}])", r"\1", text)
        if escape not in (mark, "") and escape in text:
            escaped = re.compile(f"{re.escape(escape)}({quote}|{re.escape(escape)})")
            doubled = partial(escaped.sub, lambda found: found[1] * (1 + (found[1] == mark)))
            text = re.sub(f"(?<![^{ends}]){quote}{inside}{quote}", lambda x: doubled(x[0]), text)

        malformed = []

        def skip(row: pyarrow.csv.InvalidRow) -> str:
            malformed.extend([row.text] if row.text.strip(pad + layout.delimiter) else [])
            return "skip"

        data = f"{text}\n".encode()
        table = pyarrow.csv.read_csv(
            pa.BufferReader(data),
            pyarrow.csv.ReadOptions(
                use_threads=False, block_size=len(data) + 1, column_names=layout.names
            ),
            pyarrow.csv.ParseOptions(
                delimiter=layout.delimiter,
                quote_char=mark,
                newlines_in_values=True,
                invalid_row_handler=skip,
            ),
            pyarrow.csv.ConvertOptions(column_types=dict.fromkeys(layout.names, pa.string())),
        )
        if malformed and options.get("mode", "").upper() != "DROPMALFORMED":
            raise PrepError(
                f"a row does not have {len(layout.names)} cells: {malformed[0][:300]}. Mend the "
                "row, quote the cells that hold the delimiter, or set input.delimiter."
            )
        cells = [pc.ascii_trim(x, pad) if trims else x for x in table.combine_chunks().columns]
        is_filled = reduce(pc.or_, (pc.not_equal(column, "") for column in cells))
        cleaned = map(self._cleaned, layout.names, cells)
        return pa.table(list(cleaned), layout.names).filter(is_filled)

    def _cleaned(self, name: str, cells: pa.ChunkedArray) -> pa.ChunkedArray:
        settings = self.settings
        if len((settings.delimiter or "").encode()) > 1:
            cells = pc.replace_substring(cells, _ONE_BYTE, settings.delimiter)
        missing = ["", settings.options.get("nullvalue", ""), *settings.nulls_of(name)]
        cells = pc.if_else(pc.is_in(cells, pa.array(missing)), None, cells)
        if unit := re.escape(settings.unit_of(name)):
            cells = pc.replace_substring_regex(cells, f"^(-?){unit} *| *{unit}$", r"\1")
        return cells
