"""Opens the contents of a model in format 1, which prepspark 0.1 wrote."""

from __future__ import annotations

import hashlib
from collections.abc import Callable, Mapping
from typing import Any

from prepspark.errors import PrepError
from prepspark.model.fingerprint import fingerprint_of
from prepspark.model.state import Fitted
from prepspark.storage.models import DAMAGED

# Format 1 left out any option that had its default. These were the defaults, so never change them.
_DEFAULTS: dict[str, dict[str, Any]] = {
    "drop_correlated": {"threshold": 0.9},
    "hash_encoder": {"n_buckets": 1048576},
    "imputer": {"strategy": "mean", "add_indicator": False},
    "k_bins_discretizer": {"n_bins": 5, "strategy": "quantile"},
    "label_encoder": {"handle_unknown": "error", "order": "sorted"},
    "min_max_scaler": {"feature_range": [0.0, 1.0], "clip": False},
    "normalizer": {"norm": "l2"},
    "one_hot_encoder": {"handle_unknown": "error"},
    "outlier_filter": {"method": "zscore", "action": "drop"},
    "robust_scaler": {"quantile_range": [25.0, 75.0], "with_centering": True, "with_scaling": True},
    "standard_scaler": {"with_mean": True, "with_std": True, "ddof": 0},
    "target_encoder": {"smooth": 20.0, "cv": 5},
    "variance_threshold": {"threshold": 0.0},
}


def fitted_of(
    manifest: Mapping[str, Any], arrays: bytes, decode: Callable[[Mapping[str, Any], bytes], Fitted]
) -> Fitted:
    """Check a model of format 1 for damage, and open it. `decode` reads the current format."""
    if hashlib.sha256(arrays).hexdigest() != manifest["arrays_sha256"]:
        raise PrepError(DAMAGED)
    steps = [step | {"step": with_defaults(step["step"])} for step in manifest["steps"]]
    added: dict[str, Any] = {"readings": {}, "derivation": {"formulas": {}}, "extends": None}
    fitted = decode({**manifest, "steps": steps, "time_zone": "UTC", **added}, arrays)
    # Format 1 had no checksum over its JSON, so the fingerprint serves as one.
    options = [each for step in manifest["steps"] for each in step["step"].values()]
    if fingerprint_of(fitted, options) != manifest["fingerprint"]:
        raise PrepError(DAMAGED)
    return fitted


def with_defaults(step: Mapping[str, dict[str, Any]]) -> dict[str, Any]:
    return {key: _DEFAULTS.get(key, {}) | options for key, options in step.items()}
