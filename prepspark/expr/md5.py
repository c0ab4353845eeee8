"""MD5 of many short strings at once. One call to hashlib for each takes several times as long."""

from __future__ import annotations

import hashlib
import math
from itertools import pairwise

import numpy as np
import pyarrow as pa

from prepspark.expr.types import string_buffers

_LONGEST_IN_ONE_BLOCK = 55
_STRINGS_IN_CACHE = 16_384
_FEWEST_AT_ONCE = 1_000
# From RFC 1321: the first state, and for each round its shifts and the order of its words.
_START = (0x67452301, 0xEFCDAB89, 0x98BADCFE, 0x10325476)
_SHIFTS = ((7, 12, 17, 22), (5, 9, 14, 20), (4, 11, 16, 23), (6, 10, 15, 21))
_ORDERS = ((0, 1), (1, 5), (5, 3), (0, 7))
_SINES = [np.uint32(int(abs(math.sin(step + 1)) * 2**32)) for step in range(64)]
# For a string that ends so many bytes into a word: the bits that it fills, and its end mark.
_FILLED = np.array([0, 0, 0xFF, 0xFFFF, 0xFFFFFF, 0xFFFFFFFF], np.uint32)
_END_MARK = np.array([0, 0x80, 0x8000, 0x800000, 0x80000000, 0], np.uint32)


def md5_starts(strings: pa.Array) -> np.ndarray:
    """The first eight bytes of each string's digest, as a big-endian number. None may be null."""
    bounds, data = string_buffers(strings, padding=64)
    lengths = np.diff(bounds)
    if len(strings) < _FEWEST_AT_ONCE or lengths.max() > _LONGEST_IN_ONE_BLOCK:
        view = data.data
        digests = [
            hashlib.md5(view[start:end], usedforsecurity=False).digest()
            for start, end in pairwise(bounds.tolist())
        ]
        return np.frombuffer(b"".join(digests), ">u8")[::2]
    words = np.ndarray(len(data) - 3, "<u4", data, strides=1)
    spans = (slice(at, at + _STRINGS_IN_CACHE) for at in range(0, len(strings), _STRINGS_IN_CACHE))
    return np.concatenate([_digested(_block(words, bounds[:-1][x], lengths[x])) for x in spans])


def _block(words: np.ndarray, starts: np.ndarray, lengths: np.ndarray) -> dict[int, np.ndarray]:
    """The words of the padded strings, by their place. Those that are all zero are left out."""
    block = {14: (8 * lengths).astype(np.uint32)}
    for at in range(lengths.max() // 4 + 1):
        block[at] = words[starts + 4 * at]
        if at >= lengths.min() // 4:
            ends = np.clip(lengths - 4 * at, -1, 4) + 1
            block[at] = block[at] & _FILLED[ends] | _END_MARK[ends]
    return block


def _digested(block: dict[int, np.ndarray]) -> np.ndarray:
    a, b, c, d = (np.full(len(block[0]), word, np.uint32) for word in _START)
    for step, sine in enumerate(_SINES):
        stage = step // 16
        if stage < 2:
            mixed = d ^ (b & (c ^ d)) if stage == 0 else c ^ (d & (b ^ c))
        else:
            mixed = b ^ c ^ d if stage == 2 else c ^ (b | ~d)
        a += mixed
        a += sine
        first, stride = _ORDERS[stage]
        if (word := block.get((first + stride * step) % 16)) is not None:
            a += word
        shift = _SHIFTS[stage][step % 4]
        np.right_shift(a, 32 - shift, out=mixed)
        a <<= shift
        a |= mixed
        a += b
        a, b, c, d = d, a, b, c
    halves = np.stack([a + np.uint32(_START[0]), b + np.uint32(_START[1])], axis=1)
    return halves.astype("<u4", copy=False).view(">u8")[:, 0]
