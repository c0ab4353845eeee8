"""Models that hold the keys of the steps that `from_sklearn` once had for itself."""

import json

import pyarrow.parquet as pq
import pytest

import prepspark as prep
from prepspark.model import from_files
from prepspark.steps.registry import loaded_step
from tests.conftest import ROOT
from tests.sklearn import old_keys
from tests.tables import assert_close, columns

FIXTURES = ROOT / "tests" / "data"


def table_for(model):
    path = FIXTURES / "version_0_2" / "input.parquet"
    return pq.read_table(path, columns=list(model.fitted.schema))


@pytest.mark.parametrize("folder", ["version_0_2", "format_3"])
def test_a_model_keeps_its_fingerprint_and_its_output_even_if_saved_again(folder):
    model = prep.load(FIXTURES / folder / "sklearn_keys")
    known = json.loads((FIXTURES / folder / "sklearn_keys.json").read_text())
    for each in (model, from_files(model.to_files())):
        assert each.fingerprint == known["fingerprint"]
        assert_close(columns(each.transform(table_for(model), True)), known["training"], 1e-13)
        assert_close(columns(each.transform(table_for(model))), known["output"], 1e-13)


def test_todays_translation_learns_the_same_and_extends_the_model():
    pytest.importorskip("sklearn", minversion="1.10", reason="its quantiles differed before")
    model = prep.load(FIXTURES / "format_3" / "sklearn_keys")
    assert model.diff(old_keys.pipeline().fit(table_for(model))).empty
    extended = old_keys.pipeline().fit(table_for(model)[:30], extend=model)
    assert extended.feature_names == model.feature_names


def test_a_pca_outside_a_column_transformer_has_no_prefix():
    saved = {"step": {"sklearn_pca": {"n_components": 2, "svd_solver": "auto", "prefix": ""}}}
    assert loaded_step(saved) == prep.PCA(n_components=2, svd_solver="auto")
