"""A job replaces only its own output, and a failure loses nothing."""

import os
import signal
import subprocess
import sys

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import prepspark as prep
from prepspark.storage.publish import Place, recover
from tests.engines import columns
from tests.job_fixtures import ROWS


def snapshot(folder):
    files = (path for path in folder.rglob("*") if path.is_file() and path.name != "job.yaml")
    return {path: path.read_bytes() for path in files}


def ids(spark, path):
    return sorted(columns(spark.read.parquet(str(path)))["id"])


@pytest.mark.parametrize("extra", [[], ["output.partition_by=[day]"], ["output.mode=append"]])
def test_f23_a_failed_rerun_leaves_yesterdays_output(jobs, config, tmp_path, extra):
    jobs.run("fit", config, "output=null")
    jobs.run("transform", config, *extra)
    (tmp_path / "batch").mkdir()
    pq.write_table(pa.table(ROWS), tmp_path / "batch" / "1.parquet")
    pq.write_table(pa.table(ROWS | {"s": list("abac")})[3:], tmp_path / "batch" / "2.parquet")
    before = snapshot(tmp_path)
    told = jobs.fail("transform", config, f"input.path={tmp_path / 'batch'}", *extra)
    assert "LabelEncoder: 's' has the unknown category 'c'" in told
    assert snapshot(tmp_path) == before


def test_a_model_is_published_only_with_its_data(jobs, config, tmp_path):
    jobs.run("fit", config)
    before = snapshot(tmp_path)
    # The test rows hold a category that the training rows lack, and are written last.
    assert "unknown category 'b'" in jobs.fail("fit", config, "split.test_where=s = 'b'")
    assert snapshot(tmp_path) == before


def test_the_three_modes(jobs, spark, config, tmp_path):
    jobs.run("fit", config, "output.mode=error")
    assert "output.mode is error" in jobs.fail("fit", config, "output.mode=error")
    jobs.run("fit", config, "input.where=id < 3")
    jobs.run("fit", config, "output.mode=append")
    assert ids(spark, tmp_path / "out") == [1, 1, 2, 2, 3, 4]
    assert "differ" in jobs.fail("fit", config, "output.mode=append", "steps.1=one_hot_encoder")


def test_a_rerun_replaces_only_its_partitions(jobs, spark, config, tmp_path):
    config["output"]["partition_by"] = ["day"]
    jobs.run("fit", config)
    jobs.run("fit", config, "input.where=id = 3")
    assert ids(spark, tmp_path / "out") == [1, 2, 3]
    assert "was written as" in jobs.fail("fit", config, "output.partition_by=[]")


def test_a_partition_that_moves_to_train_leaves_test(jobs, spark, config, tmp_path):
    config["output"]["partition_by"] = ["day"]
    jobs.run("fit", config, "split.test_where=day = 'q'")
    jobs.run("fit", config, "split.test_where=day = 'p'")
    assert (ids(spark, tmp_path / "out/train"), ids(spark, tmp_path / "out/test")) == (
        [3, 4],
        [1, 2],
    )


@pytest.mark.parametrize(
    ("setting", "message"),
    [
        ("output.path={}", "overlap"),
        ("output.path={}/in.parquet", "overlaps the input"),
        ("input.path={}/o*", "overlaps the input"),
        ("model={}/out/model", "overlap"),
        ("output.path={}/theirs", "data that no fit job wrote"),
        ("model={}/theirs", "not a prepspark model"),
    ],
)
def test_what_is_not_ours_is_left_alone(jobs, config, tmp_path, setting, message):
    (tmp_path / "theirs").mkdir()
    pq.write_table(pa.table(ROWS), tmp_path / "theirs" / "part-00000.parquet")
    before = snapshot(tmp_path)
    assert message in jobs.fail("fit", config, setting.format(tmp_path))
    assert snapshot(tmp_path) == before


def test_a_file_put_among_the_output_is_not_deleted(jobs, config, tmp_path):
    jobs.run("fit", config)
    (tmp_path / "out" / "notes.txt").write_text("mine")
    assert "'notes.txt'" in jobs.fail("fit", config)


def test_a_uri_that_only_spark_reaches(jobs, spark, config, mount, request):
    config |= {
        "model": "viewfs://test/data/job/model",
        "output": {"path": "viewfs://test/data/job/out"},
    }
    jobs.run("fit", config, "input.where=id < 3")
    if request.config.getoption("--connect"):  # it cannot rename
        assert "cannot be replaced safely" in jobs.fail("fit", config)
        config["output"] = {"path": "viewfs://test/data/job/daily", "partition_by": ["day"]}
        jobs.run("fit", config, "input.where=id < 3")
    fingerprint = jobs.run("fit", config)["fingerprint"]
    assert ids(spark, config["output"]["path"]) == [1, 2, 3, 4]
    assert prep.load(config["model"]).fingerprint == fingerprint

    other = prep.StandardScaler("x").fit(pa.table(ROWS))
    with pytest.raises(prep.PrepError, match="overwrite=True"):
        other.save(config["model"])
    other.save(config["model"], overwrite=True)
    assert prep.load(mount / "job" / "model").fingerprint == other.fingerprint


KILLED = """
import os, signal, sys
from prepspark.storage.publish import Place, Publication

left = int(sys.argv[2])

def die_in_time(event, arguments):
    global left
    if event in ("os.rename", "os.remove") and (left := left - 1) < 0:
        os.kill(os.getpid(), signal.SIGKILL)

with Publication(None) as publication:
    for name in ("data", "model"):
        place = Place.of(f"{sys.argv[1]}/{name}", None)
        place.storage.write(publication.staging(place) + "/file", b"new")
        publication.move(place)
    sys.addaudithook(die_in_time)
"""


@pytest.mark.parametrize("moment", range(6))
def test_kill_9_before_each_rename(tmp_path, moment):
    files = [tmp_path / name / "file" for name in ("data", "model")]
    for file in files:
        file.parent.mkdir()
        file.write_text("old")
    done = subprocess.run([sys.executable, "-c", KILLED, tmp_path, str(moment)])
    assert done.returncode == -signal.SIGKILL
    assert len({file.read_text() for file in files if file.exists()}) <= 1  # never a mixture
    for file in reversed(files):
        recover(Place.of(str(file.parent), None), None)
    # Four renames, then the journal is removed, which commits.
    assert [file.read_text() for file in files] == ["new" if moment == 5 else "old"] * 2
    assert sorted(os.listdir(tmp_path)) == ["data", "model"]
