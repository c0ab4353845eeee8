"""The profile, its findings and its page."""

import base64
import re
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

import prepspark as prep


def test_the_summary_equals_pandas(engine):
    rng = np.random.default_rng(0)
    table = pd.DataFrame(
        {
            "x": rng.normal(size=300),
            "n": rng.integers(0, 50, 300),
            "s": rng.choice(["a", "a", "b", None], 300),
        }
    )
    table.loc[::7, "x"] = np.nan
    summary, described = (
        prep.profile(engine(table)).summary(),
        table.describe().T.drop(columns="count"),
    )
    np.testing.assert_allclose(summary.loc[["x", "n"], described.columns], described, rtol=1e-12)
    assert summary["missing"].tolist() == table.isna().mean().tolist()
    assert summary["distinct"].tolist() == table.nunique().tolist()
    assert summary.loc["s", "top"] == ["a", "b"]


def test_an_id_column_takes_two_passes_and_bounded_memory(spark):
    table = spark.range(300_000).selectExpr(
        "IF(id % 100 = 0, 'hot', md5(string(id))) key", "sin(id) x"
    )
    seen = prep.profile(table)
    counts = seen.value_counts("key")
    assert (seen.passes, len(counts), counts["hot"]) == (2, 1_000, 3_000)
    assert counts.sum() + counts.attrs["other_rows"] == 300_000
    assert seen.summary().loc["key", "distinct"] == pytest.approx(297_001, rel=0.04)
    assert seen.summary().loc["x", "25%"] == pytest.approx(
        np.quantile(np.sin(range(300_000)), 0.25), 1e-12
    )


def test_findings():
    rng = np.random.default_rng(0)
    y = rng.choice(["no", "yes"], 400)
    table = {
        "y": y,
        "fine": rng.normal(size=400),
        "colour": rng.choice(["red", "blue"], 400),
        "constant": [1] * 400,
        "empty": [None] * 400,
        "id": [f"k{at}" for at in range(400)],
        "spelling": rng.choice(["Male", " male", "Female"], 400),
        "placeholder": rng.choice(["?", "clerk"], 400),
        "number as text": rng.integers(0, 99, 400).astype(str),
        "code": rng.integers(1, 7, 400),
        "infinite": [np.inf, *rng.normal(size=399)],
        "leak": np.where(y == "yes", "paid", rng.choice(["late", "lost"], 400)),
        "leak 2": (y == "yes") + rng.normal(0, 0.01, 400),
        "nested": [[1]] * 400,
    }
    seen = prep.profile(pa.table(table), target="y")
    assert seen.passes <= 2
    expected = {name: name.removesuffix(" 2") for name in list(table)[3:-1]}
    assert {finding.column: finding.kind for finding in seen.findings} == expected
    assert "' male', 'Male'" in repr(seen) or "'Male', ' male'" in repr(seen)


def test_the_page_of_a_fit_keeps_values_as_text():
    attack = '</h3><script>alert("$x^$")</script>'
    table = pd.DataFrame(
        {attack: [*range(40), 1e6], "s": [attack, "서울"] * 20 + [None], "flat": 1, "z": range(41)}
    )
    steps = [
        prep.OutlierFilter(),
        prep.StandardScaler(),
        prep.OneHotEncoder(),
        prep.VarianceThreshold(),
    ]
    model = prep.Pipeline(steps).fit(table)
    seen = prep.profile(table, model=model)
    assert (seen.passes <= 2, seen.effects.rows_dropped) == (True, [1, 0, 0, 0])
    assert seen.effects.before[attack] == [0, 9.75, 19.5, 29.25, 39]
    assert seen.effects.after[attack][2] == pytest.approx(0)

    page = seen.to_html()
    assert "<script>alert" not in page + seen._repr_html_() + model._repr_html_()
    assert "VarianceThreshold: variance 0 is not above 0" in page
    assert not re.search(r'(src|href)="(?!data:)', page)
    images = [base64.b64decode(each) for each in re.findall(r'base64,([^"]+)', page)]
    assert len(images) == 4  # two histograms, the heat map and the box plots
    assert not any(list(ElementTree.fromstring(svg).iterfind(".//{*}script")) for svg in images)


def test_the_box_plots_follow_suffixes_and_formulas():
    table = pd.DataFrame({"x": [0.0, 1, 2, 4, 8], "x_unit": 5.0, "z": [0.0, 1, 3, 7, 15]})
    steps = [
        prep.MaxAbsScaler("x", suffix="_unit"),  # its name is taken
        prep.Log1p("z", suffix="_log"),
        prep.MaxAbsScaler("z"),
        prep.Derive({"twice": "2 * x", "z": "x + 2"}),
        prep.MinMaxScaler(["twice", "z", "z_log"]),
        prep.QuantileTransformer("x", n_quantiles=5),
    ]
    model = prep.Pipeline(steps).fit(table)
    effects, prepared = prep.profile(table, model=model).effects, model.transform(table)
    x, z = table["x"], table["z"]
    sources = {"x_unit_2": x, "z_log": z, "z": x + 2, "twice": 2 * x, "x": x}
    # Five sorted rows are their own five-number summary.
    assert effects.before == {name: values.tolist() for name, values in sources.items()}
    assert effects.after == {name: prepared[name].tolist() for name in sources}


@pytest.mark.parametrize("scaler", [prep.MaxAbsScaler(suffix="_s"), prep.Log1p(suffix="_s")])
def test_a_comparison_shows_what_the_scaler_gives(scaler):
    table = pd.DataFrame({"x": [0.0, 1, 2, 4, 8]})
    _, scaled = prep.compare_scalers(table, "x", scaler).boxes.values()
    assert scaled == scaler.fit_transform(table)["x_s"].tolist()


def test_a_fit_tells_each_pass(caplog):
    with caplog.at_level("INFO", "prepspark"):
        prep.Pipeline([prep.OutlierFilter(), prep.MinMaxScaler()]).fit(pa.table({"x": [1, 2]}))
    assert caplog.messages == [
        "fit, pass 1: moments of 'x'; drift baseline of 'x'",
        "fit, pass 2: moments of 'x'",
    ]


def test_two_values_are_no_evidence_of_a_leak():
    table = pa.table({"promo": [5, 10, *[None] * 98], "twin": range(100), "y": range(100)})
    leaks = [x.column for x in prep.profile(table, target="y").findings if x.kind == "leak"]
    assert leaks == ["twin"]


def test_a_report_matches_floats_with_learned_doubles_as_transform_does():
    steps = prep.Pipeline([prep.LabelEncoder("x", handle_unknown="ignore"), prep.DropMissing("x")])
    model = steps.fit(pd.DataFrame({"x": [0.1, 0.2]}))
    floats = pd.DataFrame({"x": [0.1, 0.2, 0.3]}, dtype="float32")
    assert len(model.transform(floats, training=True)) == 2
    assert prep.profile(floats, model=model).effects.rows_dropped == [0, 1]


def test_a_report_needs_no_column_that_the_model_only_carries():
    frame = pd.DataFrame({"x": [1.0, 2.0, 4.0], "y": [1.0, 5.0, 6.0]})
    model = prep.Pipeline([prep.MinMaxScaler(["x", "y"])], target="y").fit(frame)
    report = prep.profile(frame[["x"]], model=model)
    assert (report.effects.after["x"][-1], report.effects.after["y"]) == (1, [])
    assert "MinMaxScaler" in report.to_html()
