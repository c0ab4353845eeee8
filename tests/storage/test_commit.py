"""The commit is stopped before each of its operations, while others read and write.

A file holds the name of the run that wrote it. Spark is not needed from the staged files on.
"""

import itertools
import os
import shutil
import uuid
from collections import Counter
from types import SimpleNamespace

import pytest

from prepspark.errors import PrepError
from prepspark.jobs.config.schema import Config
from prepspark.jobs.config.settings import Input, Output
from prepspark.jobs.write.folder import Folder
from prepspark.jobs.write.folder_files import StagedFiles
from prepspark.jobs.write.staging import Staged
from prepspark.storage import locate, models, runs
from prepspark.storage.commit import Commits
from prepspark.storage.runs import Run
from tests.storage.stores import Disk, FailingMount, Mount, NoOverwrite, Objects

# The mode, and the folders that an earlier job, the job under test and a second job write.
LAYOUTS = {
    "whole": ("overwrite", [""], [""], [""]),
    "split": ("overwrite", *[["train/", "test/"]] * 3),
    "same day": ("overwrite", ["day=1", "day=2"], ["day=2"], ["day=2"]),
    "other days": ("overwrite", ["day=1", "day=2"], ["day=2", "day=3"], ["day=1"]),
    "append": ("append", [""], [""], [""]),
}


class Killed(BaseException):
    pass


class Site:
    """An output and a model, and what a reader finds there."""

    def __init__(self, folder, layout):
        self.folder, self.out = folder, folder / "out"
        self.mode, *folders = LAYOUTS[layout]
        self.folders = dict(zip(["old", "first", "second"], folders, strict=True))
        self.is_whole = layout in ("whole", "split")

    def reset(self):
        Disk.before_operation = staticmethod(lambda: None)
        shutil.rmtree(self.folder)
        self.folder.mkdir()
        self.write("old")

    def write(self, name):
        written = self.folders[name]
        parts = ["train", "test"] if "train/" in written else [""]
        keys = ["day"] if "day" in written[0] else []
        output = Output(str(self.out), partition_by=keys, mode=self.mode)
        job = Folder(None, Config(Input(name), output=output), "fit", parts)
        job.commits.finish()
        with Run(job.commits, job.key) as run:
            staged = {}
            for part in parts:
                root = run.folder / f"new{part}"
                files = {
                    x: [f"part-0000{at}-{uuid.uuid4()}" for at in (0, 1)]
                    for x in (written if keys else [""])
                }
                for folder, names in files.items():
                    os.makedirs((root / folder).path, exist_ok=True)
                    for file in names:
                        with open(f"{root / folder / file}.staged", "w") as stream:
                            stream.write(name)
                staged[part] = StagedFiles(root, files, dict.fromkeys(files, 2), ".staged")
            place = locate.locate(str(self.folder / "model"), None)
            model = models.model_file(place, {"name": name.encode()})
            replacing = dict.fromkeys(files if keys else (), 2)
            columns = {"x": "int", "day": "int"}
            batch = SimpleNamespace(
                name=name, batch_id=None, partition_by=keys, columns=columns, fingerprint="abc"
            )
            job.commit(run, batch, lambda: Staged(staged, replacing), [model])

    def rows(self):
        """How many files each run has in each folder."""
        files = (x for x in self.out.rglob("part-*") if "_prepspark" not in x.parts)
        return Counter((str(x.parent.relative_to(self.out)), x.read_text()) for x in files)

    def model(self):
        return models.load(str(self.folder / "model"))["name"].decode()

    def after(self, *names):
        """What clean runs, one after another, leave."""
        rows = Counter()
        for name in ("old", *names):
            folders = [x.strip("/") or "." for x in self.folders[name]]
            if self.mode == "overwrite":
                rows = Counter({key: n for key, n in rows.items() if key[0] not in folders})
            rows.update({(folder, name): 2 for folder in folders})
        return rows

    def is_marked_done(self):
        roots = ["train", "test"] if "train/" in self.folders["old"] else [""]
        return all((self.out / root / "_SUCCESS").exists() for root in roots)

    def check_what_a_reader_sees(self):
        rows, model = self.rows(), self.model()
        listed_by_spark = (x for x in os.listdir(self.out / "_prepspark") if x[0] not in "._")
        assert all(name.endswith(".commit") for name in listed_by_spark)
        if self.mode == "overwrite":
            assert len({folder for folder, _ in rows}) == len(rows), "old beside new"
        if self.is_whole:
            assert {name for _, name in rows} <= {model}, "rows beside another model"
        orders = [x for n in range(3) for x in itertools.permutations(["first", "second"], n)]
        if rows not in [self.after(*order) for order in orders]:
            assert not self.is_marked_done()
            assert Commits(locate.locate(str(self.out), None), None).unfinished()

    def leftovers(self):
        hidden = [x.name for x in self.folder.rglob(".*")]
        records = (x.name for x in (self.out / "_prepspark").rglob("*"))
        return hidden + [
            x
            for x in records
            if not x.startswith(("_output", "_appends-")) and not x.endswith("-append")
        ]

    def interrupt(self, name, moment, action):
        """Whether the run got as far as that operation. A reader looks before every one."""
        counter, is_reading = itertools.count(), False

        def before_operation():
            nonlocal is_reading
            if is_reading:
                return
            at = next(counter)
            if at >= moment:
                is_reading = True
                self.check_what_a_reader_sees()
                is_reading = False
                action(at == moment)

        Disk.before_operation = staticmethod(before_operation)
        try:
            self.write(name)
        except Killed:
            return True
        finally:
            Disk.before_operation = staticmethod(lambda: None)
        return next(counter) > moment


def kill(is_first_time):
    raise Killed  # for every later operation too, so that nothing can tidy up


STORES = [Disk, Mount, FailingMount, NoOverwrite, Objects]
QUICK = [(Disk, "same day"), (Mount, "split"), (Objects, "append")]


def every(layouts=LAYOUTS):
    """Each layout on each store. Most of them run with the slow tests."""
    pairs = itertools.product(STORES, layouts)
    marks = {pair: [] if pair in QUICK else [pytest.mark.slow] for pair in pairs}
    cases = [pytest.param(x, marks=marks[x], id=f"{x[0].__name__}-{x[1]}") for x in marks]
    return pytest.mark.parametrize("site", cases, indirect=True)


@pytest.fixture
def site(request, monkeypatch, tmp_path):
    store, layout = request.param
    monkeypatch.setattr(locate, "LocalFileSystem", store)
    monkeypatch.setattr("prepspark.storage.place._REQUESTS_AT_ONCE", 1)
    monkeypatch.setattr(runs, "_LONGEST_PAUSE_SECONDS", 0)
    monkeypatch.setattr(os, "fsync", lambda descriptor: None)
    return Site(tmp_path, layout)


def moments(site):
    for moment in itertools.count():
        site.reset()
        yield moment


@every()
def test_a_retry_after_a_kill_gives_what_one_clean_run_would(site):
    for moment in moments(site):
        if not site.interrupt("first", moment, kill):
            break
        site.check_what_a_reader_sees()
        site.write("first")
        assert (site.rows(), site.model()) == (site.after("first"), "first"), moment
        assert site.is_marked_done()
        assert site.leftovers() == [], moment
    assert moment > 30


@every()
def test_another_job_between_a_kill_and_its_retry(site):
    for moment in moments(site):
        if not site.interrupt("first", moment, kill):
            break
        site.write("second")
        assert site.rows() in (site.after("second"), site.after("first", "second")), moment
        assert site.model() == "second"
        site.write("first")
        assert (site.rows(), site.model()) == (site.after("second", "first"), "first"), moment
    assert moment > 30


@every()
def test_a_job_that_stalls_while_another_runs_and_then_goes_on(site):
    def run_another(is_first_time):
        if is_first_time:
            site.write("second")

    for moment in moments(site):
        outcomes = [("first", "second"), ("second", "first")]
        try:
            if not site.interrupt("first", moment, run_another):
                break
        except PrepError as error:
            is_outdated = (
                site.mode == "overwrite" and site.folders["first"] == site.folders["second"]
            )
            assert is_outdated, "only a job that replaces all of another's rows may outrank it"
            assert "Another job wrote the same data" in str(error)
            outcomes = [("second",)]
        assert (site.rows(), site.model()) in [(site.after(*x), x[-1]) for x in outcomes], moment
        assert site.is_marked_done(), moment
        assert site.leftovers() == [], moment
    assert moment > 30


@every(["split", "append"])
def test_a_retry_after_a_failed_operation(site):
    def fail_once(is_first_time):
        if is_first_time:
            raise OSError("Connection reset")

    for moment in moments(site):
        try:
            if not site.interrupt("first", moment, fail_once):
                break
        except PrepError as error:
            assert "Connection reset" in str(error)
            site.write("first")
        assert (site.rows(), site.model()) == (site.after("first"), "first"), moment
    assert moment > 30


@every(["same day"])
def test_a_later_save_outranks_the_model_of_an_unfinished_commit(site, tmp_path):
    for moment in moments(site):
        if not site.interrupt("first", moment, kill):
            break
        models.save(str(tmp_path / "model"), {"name": b"saved"}, overwrite=True)
        Commits(locate.locate(str(site.out), None), None).finish()
        assert site.model() == "saved"
    assert moment > 30
