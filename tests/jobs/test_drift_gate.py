"""The gate of the transform job, and what the fit job learns for it and reports of a refit."""

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import prepspark as prep
from prepspark.jobs.config.schema import parse_config


def write_days(config, days, **changes):
    """Every seventh day has larger values."""
    day = np.repeat(days, 400)
    x = np.random.default_rng(days[0]).normal(size=len(day)) + (day % 7 == 0)
    rows = {"id": np.arange(len(day)), "day": day, "x": x, "s": ["a", "b"] * (len(day) // 2)}
    pq.write_table(pa.table(rows | changes), config["input"]["path"])


def test_the_gate_allows_for_ordinary_partitions_and_reports_a_refusal(jobs, config, tmp_path):
    report = tmp_path / "drift.html"
    config |= {"drift": {"report": report}, "report": tmp_path / "fit.html"}
    config["output"]["partition_by"] = ["day"]
    write_days(config, range(14))
    jobs.run("fit", config, "report=null", "output=null", "drift.by=day")
    assert not report.exists()

    write_days(config, [14])
    drift = prep.load(config["model"]).drift(pq.read_table(config["input"]["path"]))
    assert drift.summary().psi["x"] > 0.5
    jobs.run("transform", config)
    assert "No column has drifted" in report.read_text()

    write_days(config, [15], x=[0.5, None] * 200, s=["a", "<b>"] * 200)
    told = jobs.fail("transform", config, status=3)
    assert "'x' is 50% missing; it was 0%" in told
    assert "'<b>' 50%" in told
    assert "&lt;b&gt;" in report.read_text()
    assert not (tmp_path / "out" / "day=15").exists()
    assert not (tmp_path / "fit.html").exists()

    jobs.run("fit", config, "output=null")
    assert "meaning of code 0: &#39;a&#39; -&gt; &#39;&lt;b&gt;" in config["report"].read_text()


def test_the_drift_report_never_replaces_another_file(jobs, config, tmp_path):
    prep.LabelEncoder("s").fit(pq.read_table(config["input"]["path"])).save(config["model"])
    (tmp_path / "mine.html").write_text("mine")
    told = jobs.fail("transform", config, f"drift.report={tmp_path / 'mine.html'}")
    assert "a prepspark report" in told
    assert (tmp_path / "mine.html").read_text() == "mine"
    assert "overlap" in jobs.fail(
        "transform", config, f"drift.report={tmp_path / 'out' / 'd.html'}"
    )


@pytest.mark.parametrize(
    ("drift", "by"),
    [("{}", ("day",)), ("{by: week}", ("week",)), ("{by: []}", ()), ("null", ())],
)
def test_batches_are_the_outputs_partitions_where_there_is_a_gate(drift, by):
    text = f"output: {{path: out, partition_by: day}}\ndrift: {drift}"
    assert parse_config(text.encode(), "job").drift_by == by
