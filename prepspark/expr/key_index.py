"""An index of many strings, built once. Arrow's own lookup hashes all its keys on each call."""

from __future__ import annotations

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from prepspark.expr.types import string_buffers

_WORD = 8
# For each count of bytes, the bits of a little-endian word that they fill.
_FILLED = np.array([2 ** (8 * count) - 1 for count in range(_WORD + 1)], np.uint64)
_STIR, _HALF = np.uint64(0x9E3779B97F4A7C15), np.uint64(32)
_STRINGS_IN_CACHE = 16_384


class KeyIndex:
    """The keys' hashes in order, each with its key's position in its low bits."""

    def __init__(self, keys: pa.Array) -> None:
        self._keys = keys
        self._low_bits = np.uint64(2 ** len(keys).bit_length() - 1)
        self._entries = self._sorted_entries(keys)

    def _sorted_entries(self, strings: pa.Array) -> np.ndarray:
        starts = range(0, len(strings), _STRINGS_IN_CACHE)
        hashes = np.concatenate([_hashes(strings[at : at + _STRINGS_IN_CACHE]) for at in starts])
        return np.sort(hashes & ~self._low_bits | np.arange(len(strings), dtype=np.uint64))

    def positions(self, values: pa.Array) -> pa.Array:
        """Each value's position among the keys, or null. The values must be fewer than the keys."""
        sought = self._sorted_entries(values)  # in order, the search stays in the cache
        rows, hashes = (sought & self._low_bits).astype(np.intp), sought & ~self._low_bits
        at = np.searchsorted(self._entries, hashes)
        found = np.full(len(values), -1, np.int32)
        # Keys can share a hash, so compare with each of them in turn.
        while len(rows):
            entries = self._entries.take(at, mode="clip")
            same_hash = (entries & ~self._low_bits == hashes) & (at < len(self._entries))
            rows, hashes, at = rows[same_hash], hashes[same_hash], at[same_hash] + 1
            places = (entries[same_hash] & self._low_bits).astype(np.int32)
            equal = pc.equal(self._keys.take(places), values.take(rows)).fill_null(False)
            equal = equal.to_numpy(zero_copy_only=False)
            found[rows[equal]] = places[equal]
            rows, hashes, at = rows[~equal], hashes[~equal], at[~equal]
        return pa.array(found, mask=found < 0)


def _hashes(strings: pa.Array) -> np.ndarray:
    """64 bits for each string, taken from eight bytes of all the strings at a time."""
    bounds, data = string_buffers(strings, padding=_WORD)
    words = np.ndarray(len(data) - _WORD + 1, "<u8", data, strides=1)
    at, left, live = bounds[:-1], np.diff(bounds), np.arange(len(strings))
    hashes = left.astype(np.uint64) * _STIR
    while len(live):
        stirred = (hashes[live] ^ words[at] & _FILLED[np.minimum(left, _WORD)]) * _STIR
        hashes[live] = (stirred ^ stirred >> _HALF) * _STIR
        longer = np.flatnonzero(left > _WORD)
        at, left, live = at[longer] + _WORD, left[longer] - _WORD, live[longer]
    return hashes
