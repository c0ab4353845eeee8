"""Profiles of tables whose answers are known."""

import prepspark as prep


def test_value_counts_of_adult(engine, adult):
    counts = prep.profile(engine(adult[["gender"]])).value_counts("gender")
    assert list(counts.items()) == [("Male", 21_790), ("Female", 10_771)]
