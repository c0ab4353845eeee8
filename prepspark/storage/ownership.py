"""Checks who owns a place. prepspark replaces only what it wrote for the same purpose."""

from __future__ import annotations

from collections.abc import Sequence

from prepspark.errors import PrepError, listed


def require_own(
    place: object, wanted: str, found: str | None = None, foreign: Sequence[str] = ()
) -> None:
    """Refuse a place that holds `foreign` files, or whose contents (`found`) are not `wanted`."""
    if found not in (None, wanted):
        contents = f"{found}, which is not {wanted}"
    elif foreign:
        contents = f"{listed(foreign, 3)}, which is not {wanted}"
    else:
        return
    raise PrepError(f"{place} holds {contents}. Write somewhere else, or move it away yourself.")


def output_of(job: str) -> str:
    return f"the output of a {job} job"
