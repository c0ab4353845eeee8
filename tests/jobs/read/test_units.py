"""Amounts are told from codes and ranges, and lose their unit but not their sign."""

import pyarrow as pa
import pytest

from prepspark.jobs.read.units import common_unit, without_unit
from prepspark.stats.spellings import Shapes


@pytest.mark.parametrize(
    ("text", "unit", "bare"),
    [
        ("US$1,037.50", "US$", "1,037.50"),
        ("($10.00) ", "$", "-10.00"),
        (" $ (10.00)", "$", "-10.00"),
        ("$10.00-", "$", "-10.00"),
        ("-$10.00", "$", "-10.00"),
        ("$-10.00", "$", "-10.00"),
        ("\u2212£.50", "£", "-.50"),
        ("+R$ 5", "R$", "+5"),
        (" $-   ", "$", "0"),
        ("- €", "€", "0"),
        ("(1.037,50\u00a0€)", "€", "-1.037,50"),
        ("CHF 1'000", "CHF", "1'000"),
        ("Rs. 500", "Rs.", "500"),
        ("KES 1,037.50", "KES", "1,037.50"),
        ("5,000원", "원", "5,000"),
        ("-12.5 %", "%", "-12.5"),
        ("7 kg", "kg", "7"),
    ],
)
def test_an_amount_becomes_its_number(text, unit, bare):
    assert list(Shapes.of(pa.array([text]))) == ["amount"]
    assert common_unit([text]) == unit
    assert without_unit(pa.chunked_array([[text, None]]), unit).to_pylist() == [bare, None]


@pytest.mark.parametrize("texts", [["$1.5M"], ["$5 USD"], ["10,- €"], ["(5%)"], ["$1", "€1"]])
def test_an_amount_that_needs_a_guess_has_no_unit(texts):
    assert list(Shapes.of(pa.array(texts))) == ["amount"]
    assert common_unit(texts) is None


def test_codes_and_ranges_are_no_amounts():
    texts = ["$", "$$", "$10-$20", "$50+", ">50K", "Apt 12", "rs12345", "E11.65", "CAD100", "5G"]
    assert list(Shapes.of(pa.array(texts))) == ["word"]
