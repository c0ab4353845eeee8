"""A profile as one HTML page."""

from __future__ import annotations

from collections.abc import Collection, Iterator
from itertools import islice
from typing import TYPE_CHECKING, Any

import numpy as np

from prepspark.expr import types
from prepspark.expr.text import label_of
from prepspark.model import describe, pages
from prepspark.model.drift.words import number_label
from prepspark.model.privacy import has_private_name, shown_name, shown_steps
from prepspark.report import figures
from prepspark.report.effects import Effects

if TYPE_CHECKING:
    from prepspark.report.profile import Profile

_BOXES_PER_FIGURE = 25
_MOST_ROWS = 500


def require_libraries() -> None:
    pages.require_libraries("matplotlib")


def render(profile: Profile) -> str:
    require_libraries()
    has_map = profile.matrix is not None and len(profile.correlated) > 1
    return pages.render(
        "prepspark.report",
        "report.html",
        number=number_label,
        label=_label,
        sql_name=types.sql_name,
        profile=profile,
        ids={finding.column for finding in profile.findings if finding.kind == "id"},
        histogram=figures.histogram_drawer(),
        heat_map=has_map and figures.image_of(figures.heat_map(profile.matrix, profile.correlated)),
        pairs=_closest_pairs(profile.matrix, profile.correlated) if has_map else [],
        fit=profile.effects and _fit_section(profile.effects, profile.private),
    )


def _label(value: Any) -> str:
    """A value such that spaces at its ends, and the empty string, can be seen."""
    if isinstance(value, str):
        return repr(value[:200]) if value != value.strip() or not value else value[:200]
    return str(value) if hasattr(value, "isoformat") else label_of(value)


def _closest_pairs(matrix: Any, names: list[str]) -> list[tuple[str, str, float]]:
    rows, columns = np.triu_indices(len(names), 1)
    strength = np.nan_to_num(np.abs(matrix[rows, columns]))
    best = [at for at in np.argsort(-strength, kind="stable")[:10] if strength[at]]
    return [(names[rows[at]], names[columns[at]], matrix[rows[at], columns[at]]) for at in best]


def _fit_section(effects: Effects, private: Collection[str]) -> dict[str, Any]:
    fitted = effects.model.fitted
    steps = zip(shown_steps(fitted, private), effects.rows_dropped, strict=True)
    dropped = (
        (shown_name(field) if has_private_name(field, private) else field.name, reason)
        for field, reason in fitted.output.dropped
    )
    return {
        "headline": effects.model.explain().partition("\n")[0],
        "steps": [
            (repr(shown.step.step), rows, list(describe.learned(shown, _MOST_ROWS)))
            for shown, rows in steps
        ],
        "dropped": list(dict.fromkeys(dropped)),
        "most_rows": _MOST_ROWS,
        "boxes": list(islice(_box_plots(effects), _MOST_ROWS // _BOXES_PER_FIGURE)),
    }


def _box_plots(effects: Effects) -> Iterator[str]:
    names = list(effects.before)
    for start in range(0, len(names), _BOXES_PER_FIGURE):
        some = names[start : start + _BOXES_PER_FIGURE]
        panels = {"Before scaling": effects.before, "After scaling": effects.after}
        cut = {title: {name: boxes[name] for name in some} for title, boxes in panels.items()}
        yield figures.image_of(figures.box_plots(cut))
