"""Every built-in step keeps the contract of `check_step`, and equals its oracle."""

import pytest

import prepspark as prep
from prepspark import steps
from prepspark.extend import check_step
from tests import contract_cases
from tests.contract_cases import ROLES
from tests.steps import transform_cases
from tests.steps.computing import cases as computing_cases
from tests.tables import assert_close, columns, to_spark

CASES = [*contract_cases.CASES, *transform_cases.CASES, *computing_cases.CASES]
each_case = pytest.mark.parametrize("case", CASES, ids=lambda case: repr(case.step))


def test_every_exported_step_has_a_case():
    assert {type(case.step).__name__ for case in CASES} == set(steps.__all__) < set(prep.__all__)


@each_case
def test_a_step_keeps_the_contract_on_every_engine(case, spark):
    check_step(case.step, to_spark(spark, case.table), **ROLES, tolerance=case.tolerance)


@each_case
def test_a_step_equals_its_oracle(case):
    model = prep.Pipeline([case.step], **ROLES).fit(case.table)
    for training, oracle in [(False, case.oracle), (True, case.training_oracle or case.oracle)]:
        expected = columns(oracle(case.table.to_pandas()))
        assert_close(columns(model.transform(case.table, training)), expected)


@each_case
def test_the_inverse_restores_what_it_can(case):
    model = prep.Pipeline([case.step], **ROLES).fit(case.table)
    if case.restores is None:
        with pytest.raises(prep.PrepError, match="Nothing to invert"):
            model.inverse_transform(model.transform(case.table))
        return
    restored = columns(model.inverse_transform(model.transform(case.table)))
    original = columns(case.table)
    assert list(restored) == list(original)
    for name in case.restores:
        assert restored[name] == pytest.approx(original[name], abs=1e-9)
