"""`init` writes a config that runs as it is, and destroys no value."""

import datetime as dt

import numpy as np
import pandas as pd
import pytest
import yaml

import prepspark as prep


@pytest.fixture
def starter(jobs, tmp_path):
    """The config that `init` writes for a file, as text, and the table that it then prepares."""

    def run(path, *settings):
        text = jobs.run("init", path, *settings)
        (tmp_path / "starter.yaml").write_text(text)
        places = [f"model={tmp_path / 'model'}", f"output.path={tmp_path / 'out'}"]
        jobs.run("fit", tmp_path / "starter.yaml", *places)
        return text, pd.read_parquet(tmp_path / "out")

    return run


def standard(values):
    values = pd.Series(values, dtype=float)
    values = values.fillna(values.median())
    return pytest.approx(list((values - values.mean()) / values.std(ddof=0)))


def test_symbols_are_values_and_formatted_numbers_are_numbers(starter, tmp_path):
    rows = range(120)
    table = {
        "y": ["+", "-"] * 60,
        "price": ["$", "$$", "$$$"] * 40,
        "count": ["900", "1,100", "-"] * 40,
        "rate": [f"{at % 7 + 1}3.70%" for at in rows],
        "flag": ["Y", None, None] * 40,
        "many": [None if at % 9 == 0 else f"k{at % 70}" for at in rows],
        "mostly": ["<5", *(f"{at}.5" for at in rows[1:])],
        "when": ["01/02/2027", "03/04/2027"] * 60,
        "ratio": [np.inf, *rows[1:]],
    }
    pd.DataFrame(table).to_csv(tmp_path / "a.csv")
    text, out = starter(tmp_path / "a.csv", "target=y")
    config, out = yaml.safe_load(text), out.sort_values("_c0")
    assert (config["ids"], config["keep"]) == (["_c0"], ["mostly", "when", "ratio"])
    assert "input.date_format" in text
    assert out.notna().all().all()
    assert list(out["y"]) == [0, 1] * 60
    assert list(out["price_$$"]) == [0, 1, 0] * 40
    assert list(out["flag_Y"]) == [1, 0, 0] * 40
    assert list(out["count"]) == standard([900, 1100, None] * 40)
    assert list(out["rate"]) == standard([at % 7 for at in rows])
    assert [list(out[name]) for name in config["keep"]] == [table[x] for x in config["keep"]]


def test_what_the_profile_finds_is_mended_in_the_model(starter, tmp_path):
    rng = np.random.default_rng(0)
    table = {
        "city": ["Bonn", "bonn ", "Köln", "?"] * 100,
        "sensor": np.where(np.arange(400) % 9, rng.normal(18, 3, 400).round(1), -999),
        "speed": [*range(90, 109), 432] * 20,
        "income": rng.lognormal(9, 1.5, 400),
        "loss": -rng.lognormal(0, 1.5, 400),
        "at": pd.date_range("2027-01-01", periods=400, freq="7h").astype(str),
    }
    pd.DataFrame(table).to_csv(tmp_path / "a.csv", index=False)
    text, out = starter(tmp_path / "a.csv")
    assert out.notna().all().all()
    assert "'speed' has 432 in 20 rows" in text
    assert list(out["speed"]) == standard(table["speed"])
    assert out[["sensor", "income", "loss"]].skew().abs().max() < 1
    row = {"city": " BONN", "sensor": -999, "income": 0, "loss": 0, "at": dt.datetime(2027, 1, 1)}
    served = prep.load(tmp_path / "model").transform_row(row | {"speed": 100})
    assert (served["city_bonn"], served["city_missing"], served["sensor_missing"]) == (1, 0, 1)
    assert {"at", "at_weekday", "at_hour"} <= set(served)


def test_a_decimal_mark_in_doubt_is_asked_for(jobs, tmp_path):
    (tmp_path / "a.csv").write_text("k;n\na;1,100\nb;900\n")
    assert "Set input.decimal" in jobs.fail("init", tmp_path / "a.csv")


def test_an_indented_json_array_keeps_the_options_that_are_no_secret(starter, tmp_path):
    pd.DataFrame({"x": [1, 2, 4]}).to_json(tmp_path / "a.json", orient="records", indent=2)
    options = ["input.options.multiLine=true", "input.options.token=s3cr3t"]
    text, out = starter(tmp_path / "a.json", *options)
    assert yaml.safe_load(text)["input"]["options"] == {"multiLine": "true"}
    assert "s3cr3t" not in text
    assert list(out["x"]) == standard([1, 2, 4])


def test_notes_on_a_table_of_houses():
    rng = np.random.default_rng(0)
    houses = {
        "__index_level_0__": rng.permutation(10**5)[:300],
        "lot": rng.integers(526_000_000, 924_000_000, 300),
        "price": rng.permutation(9_000)[:300] * 1_000 + 10**6,
        "area": rng.permutation(90_000)[:300],
        "bathrooms": rng.integers(0, 4, 300),
        "sold": rng.integers(2006, 2011, 300),
        "MSSubClass": rng.choice([20, 60, 120], 300),
        "sensor": np.where(rng.random(300) < 0.1, -200, rng.normal(18, 9, 300).round(1)),
        "light": np.where(rng.random(300) < 0.1, -200, rng.integers(600, 700, 300) * 3),
    }
    findings = prep.profile(pd.DataFrame(houses)).findings
    assert {finding.column: finding.kind for finding in findings} == {
        "__index_level_0__": "id",
        "lot": "id",
        "MSSubClass": "code",
        "sensor": "placeholder",
        "light": "placeholder",
    }
