"""A habit from scikit-learn gets a pointer to what to write here."""

import pandas as pd
import pytest
from sklearn.impute import SimpleImputer

import prepspark as prep
from prepspark.steps.registry import step_from_config

DF = pd.DataFrame({"x": [1, 2]})


@pytest.mark.parametrize(
    ("habit", "usual_error", "pointer"),
    [
        (lambda: prep.SimpleImputer, AttributeError, "use Imputer"),
        (lambda: prep.OrdinalEncoder, AttributeError, "use LabelEncoder"),
        (lambda: prep.StandardScalar, AttributeError, "Did you mean 'StandardScaler'"),
        (lambda: prep.OneHotEncoder(sparse_output=False), TypeError, "model.to_matrix"),
        (lambda: prep.Imputer(stratgy="mean"), TypeError, "Did you mean 'strategy'"),
        (lambda: prep.Imputer().fit(DF, DF["x"]), Exception, "target='y'"),
        (lambda: prep.Pipeline([]).fit_transform(DF, y=[0, 1]), Exception, "target='y'"),
        (lambda: prep.Imputer().transform(DF), AttributeError, r"model = Imputer\(...\).fit"),
        (lambda: prep.Imputer().statistics_, AttributeError, "summary"),
        (lambda: prep.Imputer().fit(DF).get_feature_names_out(), AttributeError, "feature_names"),
        (lambda: prep.Pipeline([("fill", prep.Imputer())]), Exception, "no names"),
        (lambda: prep.Pipeline([SimpleImputer()]), Exception, "from_sklearn.*, or use Imputer"),
        (lambda: prep.Imputer().fit(DF).fit_transform(DF), AttributeError, "already fitted"),
        (lambda: prep.PrepTransformer, AttributeError, "from prepspark.sklearn import"),
        (lambda: prep.__getattr__("mlflow"), AttributeError, "import prepspark.mlflow"),
        (lambda: step_from_config("ordinal_encoder"), Exception, "use label_encoder"),
    ],
)
def test_a_habit_gets_a_pointer(habit, usual_error, pointer):
    with pytest.raises(prep.PrepError, match=pointer) as raised:
        habit()
    assert isinstance(raised.value, usual_error)


def test_an_import_gets_the_pointer_too():
    with pytest.raises(ImportError, match="use Imputer"):
        from prepspark import SimpleImputer  # noqa: F401
    assert not hasattr(prep, "SimpleImputer")
