"""What every exported step promises, on every engine."""

import numpy as np
import pandas as pd
import pytest

import prepspark as prep
from prepspark import pipeline, steps
from prepspark.jobs.session_settings import overridden
from tests.contract_cases import CASES, ROLES, TABLE
from tests.tables import assert_close, columns, to_pandas, to_spark, type_names


@pytest.mark.parametrize("name", steps.__all__)
def test_every_exported_step_has_a_case(name):
    assert any(type(case.step).__name__ == name for case in CASES)


@pytest.fixture(params=CASES, ids=lambda case: repr(case.step), scope="module")
def case(request):
    return request.param


@pytest.fixture(scope="module")
def one_step(case):
    return prep.Pipeline([case.step], **ROLES)


@pytest.fixture(scope="module")
def model(one_step):
    return one_step.fit(TABLE)


@pytest.fixture(scope="module")
def frame(spark):
    """The table shuffled, with an empty partition among the others."""
    shuffled = TABLE.take(np.random.default_rng(1).permutation(len(TABLE)))
    return to_spark(spark, shuffled).union(to_spark(spark, TABLE[:1]).coalesce(1).where("id < 0"))


@pytest.mark.parametrize("training", [False, True])
def test_equals_the_oracle(case, model, training):
    oracle = (training and case.training_oracle) or case.oracle
    assert_close(columns(model.transform(TABLE, training)), columns(oracle(TABLE.to_pandas())))


def test_same_model_after_shuffling_and_without_shortcuts(one_step, model):
    shuffled = TABLE.take(np.random.default_rng(0).permutation(len(TABLE)))
    for other in (
        one_step.fit(to_pandas(shuffled)),
        pipeline.fit(one_step, TABLE, shortcuts=False),
    ):
        assert other.fingerprint == model.fingerprint
        assert_close(columns(other.transform(TABLE)), columns(model.transform(TABLE)))


def test_save_and_load(model, tmp_path):
    model.save(tmp_path / "model")
    loaded = prep.load(tmp_path / "model")
    assert (loaded.fingerprint, loaded.explain()) == (model.fingerprint, model.explain())
    assert columns(loaded.transform(TABLE, True)) == columns(model.transform(TABLE, True))
    pd.testing.assert_frame_equal(loaded.steps[0].summary(), model.steps[0].summary())


def test_inverse(case, model):
    if not case.restores and type(case.step).__name__ != "LabelEncoder":
        with pytest.raises(prep.PrepError, match="Nothing to invert"):
            model.inverse_transform(model.transform(TABLE))
        return
    restored, original = columns(model.inverse_transform(model.transform(TABLE))), columns(TABLE)
    assert list(restored) == list(original)
    for name in case.restores:
        assert restored[name] == pytest.approx(original[name], abs=1e-9)


def test_pandas_gives_the_same_bits_and_is_left_unchanged(model):
    table = to_pandas(TABLE).set_axis(pd.Index([f"r{at % 7}" for at in range(len(TABLE))]))
    before = table.copy()
    prepared = model.transform(table)
    assert columns(prepared) == columns(model.transform(TABLE))
    assert prepared.index.equals(table.index)
    assert columns(model.transform(table, True)) == columns(model.transform(TABLE, True))
    pd.testing.assert_frame_equal(table, before)


def test_single_rows_give_the_same_bits(model):
    rows = pd.DataFrame([model.transform_row(row) for row in TABLE.to_pylist()])
    assert columns(rows) == columns(model.transform(TABLE))


def test_no_rows_in_gives_no_rows_out(model):
    assert type_names(model.transform(TABLE[:0])) == type_names(model.transform(TABLE))


def test_spark_fits_the_same_model(one_step, model, frame):
    fitted = one_step.fit(frame)
    assert (fitted.fingerprint, fitted.passes) == (model.fingerprint, model.passes)
    assert_close(columns(fitted.transform(TABLE)), columns(model.transform(TABLE)))


@pytest.mark.parametrize("ansi", ["true", "false"])
def test_spark_gives_the_same_bits(case, model, frame, spark, ansi):
    with overridden(spark, {"spark.sql.ansi.enabled": ansi}):
        for training in {False, bool(case.training_oracle)}:
            prepared, expected = model.transform(frame, training), model.transform(TABLE, training)
            assert columns(prepared, order="id") == columns(expected)
            assert type_names(prepared) == type_names(expected)
        if case.restores:
            restored = columns(model.inverse_transform(prepared), order="id")
            assert restored == columns(model.inverse_transform(expected))
