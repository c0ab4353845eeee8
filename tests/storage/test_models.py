"""A saved model: one file, put in one step, and known when it is damaged."""

import json
import multiprocessing
import os
import pickle
import shutil

import pyarrow as pa
import pytest

import prepspark as prep
from prepspark.storage import models
from prepspark.storage.locate import locate
from tests.conftest import ROOT
from tests.job_fixtures import ROWS, snapshot
from tests.tables import columns

VERSION_0_1 = ROOT / "tests" / "data" / "version_0_1"
MODELS = [step("x").fit(pa.table(ROWS)) for step in (prep.StandardScaler, prep.MinMaxScaler)]


def test_a_model_is_one_file(tmp_path):
    MODELS[0].save(tmp_path)
    with pytest.raises(prep.PrepError, match="overwrite=True"):
        MODELS[1].save(tmp_path)
    MODELS[1].save(tmp_path, overwrite=True)
    assert os.listdir(tmp_path) == ["model.prepspark"]
    assert prep.load(tmp_path).fingerprint == MODELS[1].fingerprint


def test_a_change_to_any_byte_is_damage(tmp_path):
    MODELS[0].save(tmp_path)
    file = tmp_path / "model.prepspark"
    data = file.read_bytes()
    flipped = (data[:at] + bytes([data[at] ^ 1]) + data[at + 1 :] for at in range(len(data)))
    for damaged in [*flipped, data[:-1], data + b"\n", b""]:
        file.write_bytes(damaged)
        with pytest.raises(prep.PrepError, match="damaged or cut short"):
            prep.load(tmp_path)


def test_a_newer_format_is_named(tmp_path):
    models.save(str(tmp_path), {"model.json": json.dumps({"format_version": 99}).encode()}, False)
    with pytest.raises(prep.PrepError, match="99, newer"):
        prep.load(tmp_path)


@pytest.mark.parametrize("name", ["model.json", "arrays.arrow", "saves/slot.dat", "notes.txt"])
def test_a_folder_with_other_files_is_left_alone(tmp_path, name):
    (tmp_path / "saves").mkdir()
    (tmp_path / name).write_text("mine")
    with pytest.raises(prep.PrepError, match="not a prepspark model"):
        MODELS[0].save(tmp_path, overwrite=True)
    assert snapshot(tmp_path) == {tmp_path / name: b"mine"}


@pytest.mark.parametrize("path", ["/Volumes/main/default/prep", "dbfs:/Volumes/main/default/prep/"])
def test_a_databricks_volume_is_reached_without_java(path, monkeypatch):
    monkeypatch.setenv("DATABRICKS_RUNTIME_VERSION", "15.4")
    assert locate(path, session=object()).uri == "/Volumes/main/default/prep"


def load_until(stop, path, results):
    seen = set()
    while not stop.is_set():
        try:
            seen.add(prep.load(path).fingerprint)
        except Exception as error:
            seen.add(repr(error))
    results.put(seen)


@pytest.mark.slow
def test_ten_thousand_saves_beside_three_readers(tmp_path):
    MODELS[0].save(tmp_path)
    context = multiprocessing.get_context("spawn")
    stop, results = context.Event(), context.Queue()
    readers = [context.Process(target=load_until, args=(stop, tmp_path, results)) for _ in range(3)]
    try:
        for reader in readers:
            reader.start()
        for turn in range(10_000):
            MODELS[turn % 2].save(tmp_path, overwrite=True)
    finally:
        stop.set()
    assert [results.get() for _ in readers] == [{model.fingerprint for model in MODELS}] * 3
    assert os.listdir(tmp_path) == ["model.prepspark"]


class TestVersion01:
    def check(self, model):
        assert model.fingerprint == "964122d6a460"
        prepared = ROWS | {"x": [0, 0.5, 1, None], "s": [0, 1, 0, 1]}
        assert columns(model.transform(pa.table(ROWS))) == prepared

    @pytest.mark.parametrize("layout", ["model", "saves_layout"])
    def test_its_model_opens_and_can_be_saved_over(self, tmp_path, layout):
        folder = shutil.copytree(VERSION_0_1 / layout, tmp_path / "model")
        before = snapshot(tmp_path)
        self.check(prep.load(folder))
        assert snapshot(tmp_path) == before
        prep.load(folder).save(folder, overwrite=True)
        assert os.listdir(folder) == ["model.prepspark"]
        self.check(prep.load(folder))

    def test_its_pickle_opens(self):
        self.check(pickle.loads((VERSION_0_1 / "model.pickle").read_bytes()))

    def test_a_model_that_a_killed_job_moved_aside_opens_and_stays(self, tmp_path):
        run = tmp_path / ".model.prepspark-1798894553_0a1b2c3d_77_abcdef"
        shutil.copytree(VERSION_0_1 / "model", run / "old" / "0")
        (run / "journal").write_text("[]")
        before = snapshot(run)
        self.check(prep.load(tmp_path / "model"))
        MODELS[0].save(tmp_path / "model")
        assert prep.load(tmp_path / "model").fingerprint == MODELS[0].fingerprint
        assert snapshot(run) == before

    @pytest.mark.parametrize(
        ("name", "damage"),
        [
            ("model.json", lambda data: data[:-20]),
            ("arrays.arrow", lambda data: data[:-20]),
            ("model.json", lambda data: data.replace(b"10.0", b"11.0")),
        ],
    )
    def test_damage_is_noticed(self, tmp_path, name, damage):
        file = shutil.copytree(VERSION_0_1 / "model", tmp_path / "model") / name
        file.write_bytes(damage(file.read_bytes()))
        with pytest.raises(prep.PrepError, match="damaged or cut short"):
            prep.load(tmp_path / "model")
