"""What in a profile deserves a look before encoding."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from prepspark.errors import counted, listed
from prepspark.expr import types
from prepspark.report.columns import ColumnProfile
from prepspark.stats.spellings import DRESSED_NUMBERS, MISSING, NUMBER_SHAPES, PLACEHOLDERS

_LEAK = 0.97
_LEAST_ROWS = 20
_MOST_CODES = 20
_LEAST_OTHERS = 10
_HEAVY_SKEW = 3  # an exponential distribution has 2
_BLANK_SHAPES = ("placeholder", "missing")
_BLANK = re.compile(rf"{PLACEHOLDERS}|{MISSING}", re.IGNORECASE)
_SENTINEL = re.compile(r"-9{2,}(\.9+)?|9{4,}(\.9+)?")
# What pandas and R call the row labels that they write beside a table.
_INDEX_NAME = re.compile(r"__index_level_\d+__|_c0|Unnamed: 0(\.\d+)?|rownames")
_ID_WORDS = {"id", "pid", "key", "no", "nr", "number", "parcel", "index"}
_CODE_WORDS = {"id", "code", "zip", "zipcode", "postcode", "type", "category", "class"}
_ID_MESSAGE = "differs in almost every row, like an id. List it in `ids`, or drop it."
_ORDER = ("leak", "empty", "constant", "infinite", "number as text", "placeholder", "spelling")


class Finding(NamedTuple):
    column: str
    kind: str
    message: str
    values: Sequence[str] = ()

    def __str__(self) -> str:
        return f"{self.column!r} {self.message}"


def findings_of(
    columns: Mapping[str, ColumnProfile], closeness: Mapping[str, float]
) -> list[Finding]:
    """The gravest first."""
    found = [
        Finding(name, "leak", f"all but equals the target ({score:.3f} of 1). It may leak it.")
        for name, score in closeness.items()
        if score >= _LEAK
    ]
    for name, column in columns.items():
        found += [Finding(name, *each) for each in _of_column(name, column)]
    return sorted(found, key=lambda each: _ORDER.index(each.kind) if each.kind in _ORDER else 99)


def _of_column(name: str, column: ColumnProfile) -> Iterator[tuple]:
    if not column.present:
        yield "empty", "has no values."
    elif _INDEX_NAME.fullmatch(name) and (
        column.kind == "number" or column.distinct == column.present
    ):
        yield "id", "is named like the row labels that pandas writes. List it in `ids`, or drop it."
    elif column.distinct == 1:
        where = " wherever it has a value" if column.missing else ""
        yield "constant", f"is constant{where}: {str(column.top(1)[0][0])!r}."
    elif column.kind == "string":
        yield from _of_text(column)
    elif column.kind == "number":
        yield from _of_numbers(name, column)


def _is_id(column: ColumnProfile) -> bool:
    return column.present >= _LEAST_ROWS and column.distinct >= 0.95 * column.present


def _of_text(column: ColumnProfile) -> Iterator[tuple]:
    shapes, values = column.shapes, [str(value) for value, _ in column.top(column.distinct)]
    blanks = shapes.rows(_BLANK_SHAPES)
    numbers = shapes.rows(NUMBER_SHAPES | DRESSED_NUMBERS)
    if numbers and numbers >= 0.9 * (column.present - blanks) and "digits" not in shapes:
        examples = listed(shapes.examples(NUMBER_SHAPES | DRESSED_NUMBERS), 3)
        yield "number as text", f"holds numbers stored as text, such as {examples}."
    elif _is_id(column):
        yield "id", _ID_MESSAGE
    if blanks:
        seen = {value for value in values if _BLANK.fullmatch(value.strip())}
        words = sorted(seen or shapes.examples(_BLANK_SHAPES))
        yield (
            "placeholder",
            f"has {listed(words, 4)} in {counted(blanks, 'row')}, which may mean missing.",
            words,
        )
    alike = defaultdict(list)
    for value in values:
        alike[" ".join(value.casefold().split())].append(value)
    if clashes := [each for each in alike.values() if len(each) > 1]:
        shown = "; ".join(listed(each, 4) for each in clashes[:3])
        more = f"; and {len(clashes) - 3:,} more" if len(clashes) > 3 else ""
        yield "spelling", f"has spellings that differ only by case or spaces: {shown}{more}."


def _of_numbers(name: str, column: ColumnProfile) -> Iterator[tuple]:
    numbers = column.numbers
    if infinite := column.present - (numbers.count if numbers else 0):
        yield (
            "infinite",
            f"is infinite in {counted(infinite, 'row')}. No step can learn from those.",
        )
    if numbers is None:
        return
    if column.counts is None:
        return
    values, counts = types.cast(column.counts.values, types.DOUBLE).to_numpy(), column.counts.counts
    least, greatest = numbers.quantiles[0], numbers.quantiles[-1]
    has_placeholder = False
    for extreme in (least, greatest):
        others = values[np.isfinite(values) & (values != extreme)]
        if (rows := int(counts[values == extreme].sum())) > 1 and _is_sentinel(extreme, others):
            text, has_placeholder = f"{extreme:.15g}", True
            yield "placeholder", f"has {text} in {rows:,} rows, which may mean missing.", [text]
    if not has_placeholder and column.distinct > _MOST_CODES and abs(numbers.skew) > _HEAVY_SKEW:
        yield "skew", f"has a long tail (skew about {numbers.skew:.0f}), which a scaler leaves in."
    # pandas turns whole numbers into floats to hold a missing one.
    if (pa.types.is_floating(column.type) and not column.missing) or infinite or (values % 1).any():
        return
    last_word = re.sub(r"(?s).*(?:[\W_]|(?<=[a-z])(?=[A-Z]))", "", name.rstrip(". ")).lower()
    # Prices and counts differ in length, end in zeros or repeat. Serial numbers do not.
    is_serial = least >= 1e6 and greatest < 10 * least and column.distinct >= 0.99 * column.present
    is_serial = is_serial and ((values % 100 == 0).mean() < 0.5)
    is_dense = greatest - least < 10 * column.present
    if _is_id(column) and (
        is_dense or is_serial or least > 1e9 or last_word in _ID_WORDS | _CODE_WORDS
    ):
        yield "id", _ID_MESSAGE
    # A few small numbers are as likely to be counts, and a few near 2000 to be years.
    elif last_word in _CODE_WORDS or (
        2 < column.distinct <= min(_MOST_CODES, column.present / 5)
        and least >= 100
        and not 1800 < least < greatest < 2200
    ):
        yield (
            "code",
            f"holds {column.distinct:,} whole numbers that may be codes. If so, name it in an "
            "encoder, and leave it out of the scalers.",
        )


def _is_sentinel(extreme: float, others: np.ndarray) -> bool:
    """Whether a repeated extreme is all nines, or a whole number far from all the others."""
    if _SENTINEL.fullmatch(f"{extreme:.15g}"):
        return True
    if extreme % 1 or extreme == 0 or len(others) < _LEAST_OTHERS:
        return False
    gap, spread = np.abs(others - extreme).min(), np.ptp(others)
    return gap > spread or (extreme < 0 <= others.min() and gap > 1)
