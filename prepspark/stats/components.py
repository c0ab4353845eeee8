"""Principal components, in a form that rounding errors cannot flip or rotate."""

from __future__ import annotations

from itertools import pairwise
from typing import NamedTuple

import numpy as np

_EPSILON = np.finfo(float).eps
# Two values that are this close, relative to their size, differ only by rounding.
_TIE = 1e-9


class Components(NamedTuple):
    axes: np.ndarray  # [component, column], each of length 1
    variance: np.ndarray
    share: np.ndarray  # of all the variance


def principal_components(
    correlation: np.ndarray, deviations: np.ndarray, wanted: int | float
) -> Components:
    """The first `wanted` components, or the fewest that exceed that share of the variance."""
    spreads, axes = _decomposed(correlation, deviations)
    share = np.square(spreads / (spreads[0] or 1))
    share /= share.sum() or 1
    count = int(wanted)
    if isinstance(wanted, float):
        needed = np.count_nonzero(np.cumsum(share) <= wanted * (1 + _TIE)) + 1
        count = max(min(int(needed), int(np.count_nonzero(spreads))), 1)

    # Among components of equal variance any rotation is as good, so one is chosen by a rule.
    starts = np.flatnonzero(spreads[1:] < spreads[:-1] * (1 - _TIE)) + 1
    for start, end in pairwise([0, *starts, len(spreads)]):
        if start < count and end - start > 1:
            kept = min(end, count)
            axes[start:kept] = _nearest_to_columns(axes[start:end], kept - start)
    return Components(_signed(axes[:count]), np.square(spreads[:count]), share[:count])


def _decomposed(correlation: np.ndarray, deviations: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The standard deviation along each axis, largest first, and the axes.

    The covariance's own eigenvalues would lose a column whose scale is far below another's. So the
    rank is read from the correlations, and the axes from a square root of the covariance.
    """
    varies = deviations > 0
    values, vectors = np.linalg.eigh(np.where(np.outer(varies, varies), correlation, 0))
    is_real = values > values[-1] * _EPSILON * (len(values) + 100)
    root = np.sqrt(values[is_real, None]) * vectors.T[is_real] * deviations
    if not len(root):
        return np.zeros(len(values)), np.eye(len(values))
    _, spreads, axes = np.linalg.svd(root)
    return np.pad(spreads, (0, len(values) - len(spreads))), axes


def _nearest_to_columns(axes: np.ndarray, count: int) -> np.ndarray:
    """`count` axes in the span of `axes`, which depend only on that span."""
    chosen = np.zeros((count, axes.shape[1]))
    remaining = np.square(axes).sum(axis=0)  # how much of each column lies in what is left of it
    for at in range(count):
        # The odd factor is one that no simple table makes a tie of.
        column = np.argmax(remaining > 0.613 * remaining.max())
        axis = axes[:, column] @ axes - chosen[:at, column] @ chosen[:at]
        chosen[at] = axis / np.linalg.norm(axis)
        remaining -= np.square(chosen[at])
    return chosen


def _signed(axes: np.ndarray) -> np.ndarray:
    """With each one's largest loading positive, as in scikit-learn; of equal ones, the first."""
    sizes = np.abs(axes)
    largest = np.argmax(sizes >= sizes.max(axis=1, keepdims=True) * (1 - _TIE), axis=1)
    return axes * np.sign(axes[np.arange(len(axes)), largest])[:, None]
