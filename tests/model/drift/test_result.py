"""What a drift check says and shows, and what it never does."""

import re

import numpy as np
import pandas as pd
import pytest

import prepspark as prep

TRAIN = pd.DataFrame(
    {
        "miles": np.arange(1, 1_201),
        "dest": ["ORD", "ORD", "ATL", "LAX"] * 300,
        "stops": [0, 1] * 600,
    }
)


@pytest.fixture(scope="module")
def model():
    return prep.OneHotEncoder("dest", handle_unknown="ignore").fit(TRAIN)


@pytest.mark.parametrize(
    ("change", "told"),
    [
        ({"dest": TRAIN.dest.mask(TRAIN.index < 400)}, "'dest' is 33% missing; it was 0% (PSI"),
        ({"miles": TRAIN.miles * 2}, "'miles' is above 1,080 in 55% of its values; it was 10%."),
        ({"miles": TRAIN.miles * 2}, "Its median went from about 600 to 1,200"),
        ({"stops": -1}, "'stops' is below 0 in 100% of its values; it was 0%"),
        ({"dest": ["ORD", "LAX"] * 600}, "'dest' is 'ATL' in 0% of its values; it was 25%"),
        (
            {"dest": TRAIN.dest.replace({"ORD": "ord", "ATL": "x\ny"})},
            "'dest' no longer has 'ORD', 'ATL', and has an unknown category in 75% of the rows "
            "(limit 5.0%): 'ord' 50%, 'x\\ny' 25%.",
        ),
    ],
)
def test_it_says_what_changed(model, change, told):
    drift = model.drift(TRAIN.assign(**change))
    assert drift.drifted == list(change)
    assert told in repr(drift)


def test_the_details_set_the_shares_side_by_side(model):
    drift = model.drift(TRAIN.assign(stops=[0, 0, 5, None] * 300))
    assert drift.details("stops").to_dict("split") == {
        "index": ["0", "1", "above 1", "(missing)"],
        "columns": ["expected", "seen", "unknown"],
        "data": [[0.5, 0.5, False], [0.5, 0, False], [0, 0.25, False], [0, 0.25, False]],
    }
    assert list(drift.details("miles").index[:2]) == ["up to 120", "above 120, up to 240"]
    with pytest.raises(prep.PrepError, match="Did you mean 'miles'"):
        drift.details("mile")


def test_the_page_has_the_worst_column_first(model):
    page = model.drift(TRAIN.assign(miles=TRAIN.miles * 1.6, stops=np.nan)).to_html()
    assert re.findall("<h3>(.*)</h3>", page) == ["stops", "miles", "dest"]
    assert page.count('class="card drifted"') == 2


def test_names_and_values_stay_text():
    attack = '"><script>alert(1)</script>{{ 7 * 7 }}'
    model = prep.LabelEncoder().fit(pd.DataFrame({attack: [attack, "a"] * 100}))
    drift = model.drift(pd.DataFrame({attack: [attack * 2, "x" * 10**6] * 100}))
    page = drift.to_html()
    assert "&lt;script&gt;alert(1)&lt;/script&gt;{{ 7 * 7 }}" in page
    assert "<script>alert" not in page + drift._repr_html_()
    assert len(page + repr(drift)) < 20_000


def test_no_value_of_a_hashed_column_is_shown():
    train = pd.DataFrame({"name": ["secret-a", "secret-b"] * 100, "pay": 7_654_321})
    steps = [prep.HashEncoder(["name", "pay"]), prep.LabelEncoder(["name", "pay"])]
    drift = prep.Pipeline(steps).fit(train).drift(train.assign(name="secret-c", pay=7_654_322))
    assert sorted(drift.drifted) == ["name", "pay"]
    shown = repr(drift) + drift.to_html() + "".join(str(drift.details(x)) for x in train)
    assert not re.search("secret|7,?654,?32", shown)


def test_ranges_have_the_digits_that_tell_them_apart():
    train = pd.DataFrame({"latitude": 40.7 + np.arange(1, 101) / 10_000})
    labels = prep.StandardScaler().fit(train).drift(train).details("latitude").index
    assert list(labels[:2]) == ["up to 40.701", "above 40.701, up to 40.702"]
