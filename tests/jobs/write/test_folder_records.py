"""The files that a job keeps beside the rows: no reader takes them for data, and none is lost."""

import json
import os
import shutil
from pathlib import Path

import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import prepspark as prep
from prepspark.jobs.config.settings import Input
from prepspark.jobs.write.destination import short_hash
from prepspark.jobs.write.earlier_outputs import receipts_of
from prepspark.storage.locate import locate
from prepspark.storage.runs import Run
from tests.conftest import ROOT
from tests.job_fixtures import ROWS, snapshot
from tests.jobs.write.folders import APPEND, BY_DAY, give, ids


@pytest.mark.parametrize("kind", ["json", pytest.param("parquet", marks=pytest.mark.slow)])
def test_a_glob_finds_only_the_rows(jobs, spark, config, out, tmp_path, kind):
    jobs.run("fit", config, APPEND, f"output.format={kind}")
    found = spark.read.load(f"{out}/*", kind)
    assert (found.count(), sorted(found.columns)) == (4, ["day", "id", "s", "x"])
    config |= {"input": {"path": f"{out}/*", "format": kind}, "model": tmp_path / "other"}
    assert jobs.run("fit", config, "output=null")["rows_read"] == 4


def test_staged_files_are_not_read_and_go_with_their_partitions(jobs, config, out, monkeypatch):
    give(config, ["p", "q"])
    jobs.run("fit", config, BY_DAY)
    with monkeypatch.context() as patch:  # killed just before the commit, so nothing is cleaned up
        patch.setattr(Run, "commit", lambda *_: prep.load(out / "absent"))
        patch.setattr(Run, "__exit__", lambda *_: None)
        jobs.fail("fit", config, BY_DAY)
    assert len(pl.read_parquet(f"{out}/**/*.parquet")) == 2
    for day, left in [("p", 2), ("q", 0)]:
        jobs.run("fit", config, BY_DAY, f"input.where=day = '{day}'")
        assert len(list(out.glob("_prepspark/**/part-*"))) == left
    assert os.listdir(out / "_prepspark") == ["_output"]


@pytest.mark.slow
def test_jobs_that_differ_only_in_a_reader_option_both_succeed(jobs, config, out, monkeypatch):
    folder, commit = config["input"]["path"].with_name("days"), Run.commit
    folder.mkdir()
    for number, day in enumerate("pq"):
        give(config, [day], first_id=number)
        config["input"]["path"].rename(folder / f"{day}.parquet")
    config["input"]["path"] = folder

    def overtaken(run, make_plan):
        monkeypatch.undo()
        jobs.run("fit", config, BY_DAY, "input.options.pathGlobFilter=q*")
        return commit(run, make_plan)

    monkeypatch.setattr(Run, "commit", overtaken)
    jobs.run("fit", config, BY_DAY, "input.options.pathGlobFilter=p*")
    assert ids(out) == [0, 1]


def test_only_a_splits_own_parts_are_deleted(jobs, spark, config, out):
    jobs.run("fit", config, "split.test_where=id = 3")
    jobs.run("fit", config)
    assert not [path for path in out.iterdir() if path.is_dir() and path.name != "_prepspark"]
    spark.range(3).write.parquet(str(out / "test"))
    for settings in ([], ["split.test_where=id = 3"]):
        assert "'test/" in jobs.fail("fit", config, *settings)
    assert ids(out / "test") == [0, 1, 2]


def test_a_job_on_a_copy_leaves_the_originals_model(jobs, config, tmp_path, out, stopped):
    jobs.run("fit", config, "input.where=id < 3")
    stopped("_remove_old")
    jobs.fail("fit", config)
    shutil.copytree(out, tmp_path / "copy")
    before = snapshot(out) | snapshot(config["model"])
    jobs.run("fit", config, f"output.path={tmp_path / 'copy'}", f"model={tmp_path / 'other'}")
    assert ids(tmp_path / "copy") == [1, 2, 3, 4]
    assert snapshot(out) | snapshot(config["model"]) == before


@pytest.mark.parametrize("left", [b"", b'{"job": "fit", "lay', b"[]"])
def test_a_damaged_record_is_named(jobs, config, out, left):
    (out / "_prepspark").mkdir(parents=True)
    (out / "_prepspark" / "_output").write_bytes(left)
    assert "_output is damaged" in jobs.fail("fit", config)


class TestVersion01:
    @pytest.fixture(autouse=True)
    def earlier(self, config, out):
        shutil.copytree(ROOT / "tests" / "data" / "version_0_1" / "output", out)
        shutil.copytree(ROOT / "tests" / "data" / "version_0_1" / "model", config["model"])
        config["output"]["partition_by"] = ["day"]

    def test_its_output_is_still_ours(self, jobs, config, out):
        assert "the output of a fit job" in jobs.fail("transform", config)
        told = jobs.fail("fit", config, "input.where=id = 3", "steps.1=one_hot_encoder")
        assert "output.mixed_models" in told
        jobs.run("fit", config, "input.where=id = 3")
        assert ids(out) == [1, 2, 3]
        assert os.listdir(config["model"]) == ["model.prepspark"]

    def test_what_its_killed_job_moved_aside_is_never_deleted(self, jobs, config, tmp_path, out):
        run = tmp_path / ".out.prepspark-1798894553_0a1b2c3d_77_abcdef"
        (run / "old").mkdir(parents=True)
        (out / "day=q").rename(run / "old" / "0")
        (run / "journal").write_text("[]")
        before = snapshot(tmp_path)
        assert f"{run}/old" in jobs.fail("fit", config)
        assert snapshot(tmp_path) == before


class TestVersion02:
    """Its jobs read /tmp/job/in.parquet, and wrote /tmp/job/out and /tmp/job/model."""

    @pytest.fixture
    def earlier(self, config, tmp_path, out):
        def copy(name):
            shutil.copytree(ROOT / "tests" / "data" / "version_0_2" / name / "output", out)
            shutil.copytree(
                ROOT / "tests" / "data" / "version_0_2" / name / "model", config["model"]
            )
            for plan in out.glob("_prepspark/*/plan.json"):
                plan.write_text(plan.read_text().replace("/tmp/job", str(tmp_path)))

        config["output"]["partition_by"] = ["day"]
        return copy

    def test_its_output_is_still_ours_and_keeps_one_schema(self, jobs, spark, config, out, earlier):
        earlier("finished")
        assert "the output of a fit job" in jobs.fail("transform", config)
        glob = f"input.path={out}/*", "output=null"
        assert "output.json, which Spark would read as rows" in jobs.fail("fit", config, *glob)
        assert "output.json" in jobs.fail("fit", config, f"input.path={out}/*/*", "output=null")
        times = pa.array([0] * 4, pa.timestamp("us", "UTC"))
        pq.write_table(pa.table(ROWS | {"at": times})[2:3], config["input"]["path"])
        config["keep"].append("at")
        assert "output.mixed_models" in jobs.fail("fit", config)
        for _ in range(2):
            jobs.run("fit", config, "output.mixed_models=true")
        assert sorted(pl.read_parquet(f"{out}/**/*.parquet")["id"]) == [1, 2, 3]
        assert os.listdir(out / "_prepspark") == ["_output"]

    @pytest.mark.parametrize("is_copy", [False, True])
    def test_its_stopped_commit_is_finished(self, jobs, config, tmp_path, out, earlier, is_copy):
        earlier("stopped_overwrite")
        before, elsewhere = snapshot(config["model"]), [f"model={tmp_path / 'other'}"] * is_copy
        assert "output.mode is error" in jobs.fail("fit", config, "output.mode=error", *elsewhere)
        assert ids(out) == [1, 2, 3, 4]
        if is_copy:
            assert snapshot(config["model"]) == before
        else:
            models = json.loads((out / "_prepspark" / "output.json").read_text())["models"]
            assert models == {"": [prep.load(config["model"]).fingerprint]}

    def test_its_stopped_append_is_not_added_again(self, jobs, config, out, earlier):
        earlier("stopped_append")
        records = locate(str(out / "_prepspark"), None)
        [receipt] = receipts_of(records, "fit", Input("/tmp/job/in.parquet"))
        key = short_hash(["fit", str(config["input"]["path"]), [], None, {}])
        moved = Path(receipt.path).rename(f"{records}/{key}.0.receipt")
        assert f"delete {moved}" in jobs.fail("fit", config, APPEND)
        assert ids(out) == [1, 2, 3, 4]
