"""Chunks are bounded in bytes."""

import pyarrow as pa
import pytest

from prepspark.backends.arrow import BYTES_PER_CHUNK, regrouped


@pytest.mark.parametrize("batch_rows", [10, 300])
@pytest.mark.parametrize("encoded", [False, True])
def test_long_text_makes_short_chunks(batch_rows, encoded):
    text = pa.repeat("x" * 2**20, 300)
    table = pa.table({"id": range(300), "text": text.dictionary_encode() if encoded else text})
    chunks = list(regrouped(table.to_batches(batch_rows), 131_072))
    assert pa.concat_tables(chunks)["id"] == table["id"]
    assert max(map(len, chunks)) * 2**20 <= BYTES_PER_CHUNK
    assert len(chunks) < 12
