"""Strips a unit such as "%" or "US$" from a CSV column's cells, so that they parse as numbers."""

from __future__ import annotations

import re
from collections.abc import Sequence

import pyarrow as pa
import pyarrow.compute as pc

from prepspark.stats.spellings import CURRENCY, MINUS, NUMBER_SHAPES, Shapes

_GAP = "[ \u00a0\u202f]*"
_NEGATIVE = r"^\(([\d.][^()]*)\)$|^([\d., ]*\d)-$"
_UNIT = re.compile(rf"[^\d\s.,+()'{MINUS}-]+(\.(?= ))?")


def without_unit(cells: pa.ChunkedArray, unit: str) -> pa.ChunkedArray:
    """Strips the unit. For a currency, it also reads ($10) and $10- as -10, and $- as 0."""
    mark, signs = f"{_GAP}{re.escape(unit)}{_GAP}", f"[-+{MINUS}(]?"
    rewrites = {rf"^({signs}){mark}|{mark}(\)?)$": r"\1\2", f"^{MINUS}": "-"}
    if pc.match_substring_regex(pa.scalar(unit), rf"(?i)^({CURRENCY})\.?$").as_py():
        rewrites = {f"^({mark}-|-{mark})$": "0", **rewrites, _NEGATIVE: r"-\1\2"}
    cells = pc.utf8_trim(cells, " ")
    for pattern, replacement in rewrites.items():
        cells = pc.replace_substring_regex(cells, pattern, replacement)
    return cells


def common_unit(texts: Sequence[str]) -> str | None:
    """The single unit, if there is one, whose removal makes all of these texts numbers."""
    units = {found[0] for text in texts for found in _UNIT.finditer(text)}
    if len(units) != 1:
        return None
    bare = Shapes.of(without_unit(pa.chunked_array([texts]), min(units)))
    return min(units) if bare.rows(NUMBER_SHAPES) == len(texts) else None
