"""What to write here, for someone who wrote what scikit-learn would take or lacks an extra."""

from __future__ import annotations

import importlib.util
import re
import sys
from collections.abc import Iterable

from prepspark.errors import PrepError, suggestion

_COLUMNS = "give each step its own columns, as in StandardScaler(['age', 'income'])"
_CLASSES = {
    "SimpleImputer": "use Imputer",
    "MissingIndicator": "use Imputer(add_indicator=True)",
    "KNNImputer": "the nearest is Imputer(by=...), which fills from a row's group",
    "IterativeImputer": "the nearest is Imputer(by=...), which fills from a row's group",
    "OrdinalEncoder": "use LabelEncoder, which takes features as well as the target",
    "LabelBinarizer": "use OneHotEncoder",
    "FeatureHasher": "use HashEncoder",
    "Binarizer": "use Derive({'large': 'x > 0'})",
    "FunctionTransformer": "use Derive or Log1p, or write a step with prepspark.extend",
    "PolynomialFeatures": "use Derive({'xy': 'x * y'})",
    "ColumnTransformer": _COLUMNS,
    "make_column_transformer": _COLUMNS,
    "make_column_selector": "use numeric(), categorical() or matches(regex)",
    "make_pipeline": "use Pipeline([...])",
}
# `import prepspark` leaves these out, since each loads another library.
_ADAPTERS = {
    "PrepTransformer": "from prepspark.sklearn import PrepTransformer",
    "PrepEstimator": "from prepspark.mllib import PrepEstimator",
    "PrepModel": "from prepspark.mllib import PrepModel",
}
_SUBMODULES = ("extend", "mlflow", "mllib")
_IN_PLACE = "transform always returns a new table"
_SPARSE = "for sparse output, use model.to_matrix(frame) or transform(frame, vector='features')"
_OPTIONS = {
    "sparse_output": _SPARSE,
    "sparse": _SPARSE,
    "copy": _IN_PLACE,
    "dtype": "codes are integers, and measurements are doubles",
    "missing_values": "null and NaN are missing; for another mark, put Replace first",
    "encode": "bins are numbered, unless you set one_hot=True",
    "score_func": "use score='f_classif', 'f_regression', 'chi2' or 'mutual_info'",
    "random_state": "every row is used, and the result is the same on each run",
    "shuffle": "a row's fold follows from its `ids`",
}
_AFTER_FIT = "fit changes nothing, and returns a model. Keep it: model = {}.fit(frame)"
_REFIT = "a model is already fitted. Call its transform, or fit the Pipeline again"
_METHODS = {
    "transform": _AFTER_FIT,
    "inverse_transform": _AFTER_FIT,
    "fit": _REFIT,
    "fit_transform": _REFIT,
    "get_feature_names_out": "use model.feature_names",
    "feature_names_in_": "see model.lineage()",
    "named_steps": "use model.steps, in order",
    "set_output": "transform returns the kind of table that it was given",
    "predict": "a model only prepares data. Train a learner on what transform gives",
}
_LEARNED = "what a step learned is in model.steps[0].summary()"


class UnknownNameError(PrepError, AttributeError):
    """Also an AttributeError, so that `hasattr` works."""


class UnknownOptionError(PrepError, TypeError):
    """Also a TypeError, as Python raises for an unknown keyword."""


class MissingExtraError(PrepError, ModuleNotFoundError):
    """Also an ImportError, so that a program can test for the extra as for any library."""


def instead_of(name: str) -> str | None:
    """A sentence that says what to use for one of scikit-learn's classes, if anything."""
    return f"Instead, {_CLASSES[name]}." if name in _CLASSES else None


def require_extra(module: str, extra: str, need: str) -> None:
    """Refuse to go on without an optional library."""
    if importlib.util.find_spec(module) is None:
        raise MissingExtraError(f"{need}. Install prepspark's `{extra}` extra.")


def unknown_export(name: str, known: Iterable[str]) -> Exception:
    """The error for `prepspark.<name>`."""
    if name in _SUBMODULES:  # `from prepspark import mlflow` takes an AttributeError as its cue
        return UnknownNameError(f"prepspark.{name} is not loaded. Write: import prepspark.{name}")
    hint = f"Write: {_ADAPTERS[name]}" if name in _ADAPTERS else instead_of(name)
    message = f"prepspark has no {name!r}. {hint or suggestion(name, known)}"
    # `from prepspark import ...` would replace an AttributeError's message with its own.
    is_import = sys._getframe(2).f_code.co_name == "_handle_fromlist"
    return ImportError(message) if hint and is_import else UnknownNameError(message)


def unknown_step(key: str, known: Iterable[str]) -> PrepError:
    """The error for a step's key in a config file."""
    hints = {name.lower(): hint for name, hint in _CLASSES.items()}
    if hint := hints.get(key.lower().replace("_", "")):
        hint = re.sub(r"[A-Z][a-z]\w*", lambda name: _snake_case(name[0]), hint)
        return PrepError(f"unknown step {key!r}. Instead, {hint}.")
    return PrepError(f"unknown step {key!r}. {suggestion(key, known)}")


def _snake_case(name: str) -> str:
    return re.sub(r"(?<!^)(?=[A-Z])", "_", name).lower()


def unknown_option(owner: str, name: str, known: Iterable[str]) -> PrepError:
    hint = f"Leave it out: {_OPTIONS[name]}." if name in _OPTIONS else suggestion(name, known)
    return UnknownOptionError(f"{owner}: unknown option {name!r}. {hint}")


def unknown_attribute(owner: object, name: str) -> AttributeError:
    kind = type(owner).__name__
    message = f"{kind!r} object has no attribute {name!r}"
    is_learned = name.endswith("_") and not name.startswith("_")
    hint = _METHODS.get(name, _LEARNED if is_learned else None)
    if hint is None:
        return AttributeError(message, name=name, obj=owner)
    return UnknownNameError(f"{message}: {hint.format(f'{kind}(...)')}.")


def refuse_labels(y: object) -> None:
    """For the `y` of `fit(X, y)`."""
    if y is not None:
        raise PrepError(
            "fit takes one table, and no y. Put the target in the table, and name it: "
            "Pipeline(steps, target='y').fit(frame)."
        )


def not_a_step(given: object) -> PrepError:
    hint = "Give a list of steps, such as [prep.Imputer()]."
    if isinstance(given, tuple):
        hint = f"Steps have no names here. {hint} prep.from_sklearn takes scikit-learn's Pipeline."
    elif type(given).__module__.startswith("sklearn."):
        name = type(given).__name__
        own = f", or {_CLASSES[name]}" if name in _CLASSES else ""
        hint = f"It is scikit-learn's; translate it with prep.from_sklearn(estimator){own}."
    return PrepError(f"{given!r} is not a step. {hint}")
