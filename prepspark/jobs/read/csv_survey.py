"""One quick read of CSV files as lines, for what Spark's parser would not tell.

It finds each file's layout, whether quoted cells hold line breaks (without them a file can be
split among tasks), quotes that never close, and a spreadsheet's row of totals.
"""

from __future__ import annotations

import pickle
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby
from typing import Any, NamedTuple
from urllib.parse import unquote

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from prepspark.engines.shipping import Batches, shipped
from prepspark.errors import PrepError
from prepspark.jobs.read.csv_layout import DELIMITERS, CsvLayout, layout_of

TOTAL = "(grand )?totals?|sum|summe|gesamt|합계|총계|合計|合计"
_TOTAL_LINE = re.compile(rf'\n *"?({TOTAL}):?"? *[{DELIMITERS}]', re.IGNORECASE)
_HEAD_LINES = 60


class Hints(NamedTuple):
    encoding: str
    delimiter: str | None
    columns: Sequence[str]
    skip_rows: int | None
    checks_quotes: bool


class Survey(NamedTuple):
    files: dict[CsvLayout, list[str]]
    multiline: bool
    totalled: list[str]  # the files whose last row, and no other, starts with a word for total


@dataclass
class _Block:
    """A run of one file's lines."""

    file: str
    start: int
    layout: CsvLayout | None = None
    multiline: bool = False
    # Whether it ends inside a quoted cell: if it starts outside one, and if it starts inside one.
    ends_quoted: tuple[bool, bool] = (False, True)
    totals: int = 0
    ends_in_total: bool | None = None  # None while it has only empty rows


def survey(lines: Any, hints: Hints) -> Survey:
    """`lines` is a DataFrame of each line's file, block start and bytes."""
    rows = lines.mapInArrow(shipped(_blocks, hints), "block binary").collect()
    blocks = sorted((pickle.loads(row[0]) for row in rows), key=lambda b: (b.file, b.start))
    files: dict[CsvLayout, list[str]] = {}
    totalled = []
    for file, alike in groupby(blocks, key=lambda block: block.file):
        its_blocks, quoted = list(alike), False
        ends = [block.ends_in_total for block in its_blocks if block.ends_in_total is not None]
        if any(ends[-1:]) and sum(block.totals for block in its_blocks) == 1:
            totalled.append(file)
        for block in its_blocks:
            quoted = block.ends_quoted[quoted]
            if block.layout:
                files.setdefault(block.layout, []).append(file)
        if quoted:
            raise PrepError(
                f"{unquote(file)} has a quote that is never closed, which would swallow the rows "
                "after it. Close it, or if quotes are plain text there, set "
                "input.options.quote to ''."
            )
    return Survey(files, any(block.multiline for block in blocks), totalled)


def _blocks(batches: Batches, hints: Hints) -> Batches:
    for (file, start), runs in groupby(_runs(batches), key=lambda run: run[:2]):
        block, head = _Block(file, start), ""
        wanted = _HEAD_LINES + (hints.skip_rows or 0)
        try:
            for _, _, data in runs:
                text = _decoded(data, hints.encoding)
                if start == 0 and head.count("\n") < wanted:
                    head += text + "\n"
                _look_for_totals(block, text)
                if hints.checks_quotes and '"' in text:
                    _follow_quotes(block, text, hints.delimiter or DELIMITERS)
            if start == 0:
                head = "\n".join(head.split("\n", wanted)[:wanted])
                block.layout = layout_of(head, hints.delimiter, hints.columns, hints.skip_rows)
        except PrepError as error:
            raise PrepError(f"{unquote(file)}: {error}") from None
        yield pa.RecordBatch.from_arrays([pa.array([pickle.dumps(block)])], ["block"])


def _runs(batches: Batches) -> Iterator[tuple[str, int, bytes]]:
    for batch in batches:
        files, starts, lines = batch.columns
        changes = np.diff(files.dictionary_encode().indices.to_numpy()) | np.diff(starts.to_numpy())
        edges = [0, *(np.flatnonzero(changes) + 1).tolist(), len(lines)] if len(lines) else [0]
        joined = pc.binary_join(
            pa.ListArray.from_arrays(edges, lines), pa.scalar(b"\n", lines.type)
        )
        for first, data in zip(edges, joined, strict=False):
            yield files[first].as_py(), starts[first].as_py(), data.as_py()


def _decoded(data: bytes, encoding: str) -> str:
    try:
        return data.decode(encoding)
    except UnicodeError:
        raise PrepError(
            f"it is not {encoding} text. Set input.encoding to its encoding, such as cp1252, "
            "cp949 or utf-16, or set input.format if it is not CSV."
        ) from None


def _look_for_totals(block: _Block, text: str) -> None:
    if filled := text.rstrip(f'{DELIMITERS} "\r\n'):
        block.totals += len(_TOTAL_LINE.findall(f"\n{text}"))
        block.ends_in_total = bool(_TOTAL_LINE.match("\n" + filled.rpartition("\n")[2]))


def _follow_quotes(block: _Block, text: str, delimiters: str) -> None:
    ends = re.escape(delimiters) + r"\r\n"
    inside, rest = '"(?:[^"]|"")*', f'(?:[^" {ends}][^{ends}]*)?'
    opened = rf'\A(?: *(?:{inside}" *)?{rest}[{ends}])* *{inside}'
    text = text.removeprefix("\ufeff") + "\n"
    starts = pa.array([text, f'"{text}'], pa.large_string())
    after = pc.match_substring_regex(starts, rf"{opened}\z").to_pylist()
    block.ends_quoted = (after[block.ends_quoted[0]], after[block.ends_quoted[1]])
    block.multiline |= pc.match_substring_regex(starts[:1], rf"{opened}[\r\n]")[0].as_py()
