"""Text that arrives as a dictionary gives what the same text gives in full."""

import numpy as np
import pyarrow as pa
import pytest

import prepspark as prep
from prepspark.backends.arrow import Chunk
from prepspark.expr.nodes import Column
from prepspark.expr.types import STRING
from prepspark.stats.checksum import Checksums

# With an entry that no row uses, one that is repeated, and a null.
ENTRIES = pa.array(["b", "unused", "é", "b", None, ""])
CODED = pa.DictionaryArray.from_arrays(pa.array([0, 2, 3, 4, None, 5] * 5, pa.int8()), ENTRIES)
PLAIN = pa.array(CODED.to_pylist())


@pytest.mark.parametrize(
    "encoder",
    [prep.OneHotEncoder, prep.LabelEncoder, prep.FrequencyEncoder, prep.HashEncoder],
)
def test_an_encoder_learns_and_gives_the_same(encoder):
    coded, plain = pa.table({"s": CODED}), pa.table({"s": PLAIN})
    model = encoder().fit(plain)
    assert encoder().fit(coded).transform(plain) == model.transform(plain)
    assert model.transform(coded) == model.transform(plain)


def test_only_an_entry_that_a_row_uses_is_refused():
    model = prep.LabelEncoder(handle_unknown="error").fit(pa.table({"s": PLAIN}))
    assert model.transform(pa.table({"s": CODED})) == model.transform(pa.table({"s": PLAIN}))
    unknown = pa.DictionaryArray.from_arrays(np.arange(6), ENTRIES)
    with pytest.raises(prep.PrepError, match="'unused'"):
        model.transform(pa.table({"s": unknown}))


def test_two_passes_agree_on_the_checksums_in_either_form():
    column = Column("s", STRING)
    sums = (Checksums((column,)).partial(Chunk({column: x}, len(x)), None) for x in (CODED, PLAIN))
    np.testing.assert_array_equal(*sums)
