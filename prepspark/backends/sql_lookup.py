"""A lookup among constant strings, as SQL.

Spark searches a map literal from end to end, so a larger lookup is written as a hash table made of
array literals.
"""

from __future__ import annotations

from typing import Any

import numpy as np
import pyarrow as pa

from prepspark.expr import literals
from prepspark.expr.types import CODE, string_buffers

LONGEST_MAP = 16
_SLOTS_PER_KEY = 2
_SLOTS_PER_SPILL = 8


def position_sql(keys: pa.Array, value: str) -> str:
    """The index of the string `value` among `keys`, or null."""
    listed = literals.python_list(keys)
    if not listed:
        return literals.scalar(None, CODE)
    if len(listed) <= LONGEST_MAP:
        pairs = (f"{literals.string(key)}, {index}" for index, key in enumerate(listed))
        return f"map({', '.join(pairs)})[{value}]"

    # The first key to hash to a slot owns it, and is found with one comparison. Keys that collide
    # spill into short lists, which are searched. Those cannot be maps, since Spark's JSON parser
    # refuses a key of over 50,000 characters.
    size = 1 << (_SLOTS_PER_KEY * len(listed) - 1).bit_length()
    owners: list[str | None] = [None] * size
    indices: list[int | None] = [None] * size
    spills: list[dict[str, int]] = [{} for _ in range(size // _SLOTS_PER_SPILL)]
    for index, slot in enumerate((spark_hashes(keys) % size).tolist()):
        if owners[slot] is None:
            owners[slot], indices[slot] = listed[index], index
        else:
            spills[slot % len(spills)][listed[index]] = index
    owner, own = _hashed(owners, "string", value), _hashed(indices, "int", value)
    spilled = _hashed([list(spill) for spill in spills], "array<string>", value)
    # `array_position` counts from 1, and gives 0 for what is absent.
    theirs = _hashed([[None, *spill.values()] for spill in spills], "array<int>", value)
    return f"IF({owner} = {value}, {own}, {theirs}[array_position({spilled}, {value})])"


def _hashed(table: list[Any], dtype: str, value: str) -> str:
    """SQL for the entry of `table` that `value` hashes to. The length must be a power of two."""
    packed = literals.string(literals.compact_json(table))
    return f"{literals.parsed_array(packed, dtype)}[hash({value}) & {len(table) - 1}]"


def spark_hashes(keys: pa.Array) -> np.ndarray:
    """What Spark's `hash` function gives for each string, as an unsigned number.

    It is Murmur3 with seed 42, except that each trailing byte is mixed in as a signed block of its
    own. Spark cannot change it, because bucketed tables depend on it.
    """
    bounds, unsigned = string_buffers(keys, padding=3)
    data = unsigned.view(np.int8)
    words = np.ndarray(len(data) - 3, "<u4", data, strides=1)
    at, ends = bounds[:-1].copy(), bounds[1:]
    state = np.full(len(keys), 42, np.uint32)
    live = np.arange(len(keys))
    while len(live := live[at[live] < ends[live]]):
        whole = ends[live] - at[live] >= 4
        block = np.where(whole, words[at[live]], data[at[live]].astype(np.uint32))
        mixed = state[live] ^ _rotated(block * 0xCC9E2D51, 15) * 0x1B873593
        state[live] = _rotated(mixed, 13) * 5 + 0xE6546B64
        at[live] += np.where(whole, 4, 1)
    state ^= np.diff(bounds).astype(np.uint32)
    for shift, factor in ((16, 0x85EBCA6B), (13, 0xC2B2AE35), (16, 1)):
        state = (state ^ state >> shift) * factor
    return state


def _rotated(values: np.ndarray, bits: int) -> np.ndarray:
    return values << bits | values >> (32 - bits)
