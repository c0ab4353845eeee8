"""Keys that only saved models hold. Each stood for a step that is now another step's options."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

# Today's key, and the options that the retired key implied. Never change a row.
_RETIRED: dict[str, tuple[str, dict[str, Any]]] = {
    "sklearn_k_bins_discretizer": (
        "k_bins_discretizer",
        {"min_width": 1e-8, "allow_float32": False},
    ),
    "sklearn_one_hot_encoder": (
        "one_hot_encoder",
        {"handle_missing": "category", "keep_empty_pool": False},
    ),
    "sklearn_ordinal_encoder": ("label_encoder", {}),
    "sklearn_pca": ("pca", {}),
    "sklearn_quantile_transformer": ("quantile_transformer", {"fixed_margin": True}),
    "sklearn_select_percentile": ("select_k_best", {}),
    "sklearn_simple_imputer": ("imputer", {"indicators_last": True, "fill_text_only": True}),
    "sklearn_target_encoder": ("target_encoder", {}),
}


def up_to_date(key: str, options: Mapping[str, Any]) -> tuple[str, Mapping[str, Any]]:
    """A saved step's key and options, as they are written today."""
    if key not in _RETIRED:
        return key, options
    if key == "sklearn_pca":  # it saved "" for no prefix
        options = {**options, "prefix": options["prefix"] or None}
    key, implied = _RETIRED[key]
    return key, {**options, **implied}
