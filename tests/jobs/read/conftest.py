"""Reads files as a job would, without the rest of the job."""

from contextlib import contextmanager

import pytest

from prepspark.jobs.config.settings import Input
from prepspark.jobs.failures import mendable
from prepspark.jobs.read import reader
from prepspark.jobs.read.needs import Needs
from prepspark.jobs.session_settings import overridden
from tests.tables import columns


@contextmanager
def as_a_job_reports():
    try:
        yield
    except Exception as error:
        raise mendable(error) or error from None


@pytest.fixture
def read_path(spark):
    """The table at a path as a dict of lists, in the order of its first column."""

    def read(path, needs=None, **settings):
        with as_a_job_reports():
            frame = reader.read(spark, Input(str(path), **settings), needs or Needs()).frame
            return columns(frame, order=frame.columns[0])

    return read


@pytest.fixture
def read(read_path, tmp_path_factory):
    """The table in files that hold these texts."""

    def read_texts(*texts, suffix=".csv", **settings):
        folder = tmp_path_factory.mktemp("files")
        for at, text in enumerate(texts):
            data = text.encode() if isinstance(text, str) else text
            (folder / f"my file {at}{suffix}").write_bytes(data)
        return read_path(folder, format=suffix.split(".")[1], **settings)

    return read_texts


@pytest.fixture
def berlin(spark):
    """A session in whose zone 2026-03-29 02:30 never was."""
    with overridden(spark, {"spark.sql.session.timeZone": "Europe/Berlin"}):
        yield
