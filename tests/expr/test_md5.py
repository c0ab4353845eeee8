"""MD5 in NumPy, beside hashlib's."""

import hashlib

import numpy as np
import pyarrow as pa
import pytest

from prepspark.expr.md5 import md5_starts
from prepspark.expr.types import STRING


@pytest.mark.parametrize(("shortest", "longest"), [(0, 0), (0, 55), (8, 8), (13, 19), (50, 56)])
def test_it_gives_hashlibs_digests(shortest, longest):
    rng = np.random.default_rng(0)
    lengths = rng.integers(shortest, longest + 1, 17_000)
    texts = [rng.bytes(28).hex()[:length].replace("aa", "é") for length in lengths]
    expected = [int(hashlib.md5(text.encode()).hexdigest()[:16], 16) for text in texts[3:]]
    assert md5_starts(pa.array(texts, STRING)[3:]).tolist() == expected
