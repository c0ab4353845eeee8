"""Reads an estimator's parameters, so that none can be overlooked."""

from __future__ import annotations

import inspect
import re
from typing import Any

import numpy as np

from prepspark.columns.selectors import Selector, matches
from prepspark.errors import PrepError, listed

# These change how scikit-learn works, or how it holds the result, but no value.
_HARMLESS = {"copy", "memory", "n_jobs", "verbose", "sparse_output", "sparse_threshold"}


class Parameters:
    """An estimator's parameters, with a note of those that its translation has read.

    The estimator's input is the features whose names start with `prefix`. `may_be_sparse` says
    whether scikit-learn could hand it those as a sparse matrix.
    """

    def __init__(self, estimator: Any, prefix: str, may_be_sparse: bool) -> None:
        self.prefix, self.may_be_sparse = prefix, may_be_sparse
        self._name = type(estimator).__name__
        self._parameters = estimator.get_params(deep=False)
        self._defaults = inspect.signature(type(estimator)).parameters
        self._read = set(_HARMLESS)

    @property
    def columns(self) -> Selector:
        return matches("^" + re.escape(self.prefix))

    def __getitem__(self, name: str) -> Any:
        self._read.add(name)
        return self._parameters[name]

    def take(self, *names: str) -> dict[str, Any]:
        return {name: self[name] for name in names}

    def ignore(self, *names: str) -> None:
        self._read.update(names)

    def choice(self, name: str, *allowed: Any) -> Any:
        if not any(type(self[name]) is type(each) and self[name] == each for each in allowed):
            raise self.refusal(name, f"Choose from {listed(allowed)}.")
        return self[name]

    def refusal(self, name: str, remedy: str) -> PrepError:
        return PrepError(f"cannot match {self._name}({name}={self[name]!r}). {remedy}")

    def require_all_read(self) -> None:
        """Any other parameter, such as one from a later version, must have its default."""
        for name, value in self._parameters.items():
            if name not in self._read and repr(value) != repr(self._defaults[name].default):
                raise self.refusal(name, "Leave that parameter out.")


def is_sklearns(thing: Any) -> bool:
    return str(getattr(thing, "__module__", "")).startswith("sklearn.")


def plain(value: Any) -> Any:
    return value.item() if isinstance(value, np.generic) else value
