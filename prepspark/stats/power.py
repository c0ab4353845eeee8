"""The power that makes a column most nearly normal, by maximum likelihood, in one pass.

The likelihood of any power is a sum of smooth functions of the values' logarithms. So the pass cuts
the logarithms' range into narrow bins, and sums the first few powers of the offsets in each bin.
Those sums give weights to a few points in each bin, and the points then stand in for all the rows.
"""

from __future__ import annotations

import math
import sys
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from prepspark.backends.arrow import Chunk
from prepspark.stats.base import Budget, OfColumn

# These keep a sum's error near 1e-14 even at the largest power, and far under it at usual ones.
_BINS, _TERMS = 512, 12
_NODES = np.cos(np.pi * (np.arange(_TERMS) + 0.5) / _TERMS)
_RATIO_SERIES = [1 / math.factorial(k + 1) for k in reversed(range(8))]
_CHANGE_SERIES = np.polyder(_RATIO_SERIES)
_MOST_ITERATIONS = 100

_LOG_EPSILON = math.log(sys.float_info.epsilon)
# SciPy's bounds on a power times a logarithm, within which a variance can be computed.
_LEAST = (math.log(sys.float_info.min) - _LOG_EPSILON) / 2
_MOST = (math.log(sys.float_info.max) + _LOG_EPSILON) / 2
_LARGEST_EXPONENT = 700


class Span(NamedTuple):
    """A column's training range, and the kind of transform."""

    low: float
    high: float
    is_box_cox: bool

    @property
    def origin(self) -> float:
        """The point of the range that is nearest to 0.

        Logarithms are taken from here, or those of 1e9 + noise would keep few of their digits.
        """
        return max(self.low, 0.0) + min(self.high, 0.0)

    def logs(self, values: np.ndarray) -> np.ndarray:
        """Signed logarithms that are 0 at the origin."""
        if self.is_box_cox:
            return np.log(values / self.origin)
        offsets = (values - self.origin) / (1 + abs(self.origin))
        return np.copysign(np.log1p(np.abs(offsets)), offsets)

    def bounds(self) -> tuple[float, float]:
        """The least and the greatest power to try."""
        if self.is_box_cox:
            most = _MOST / float(self.logs(np.array(self.high)))
            small, large = math.log(self.low), math.log(self.high)
            return (
                max(-most, _LARGEST_EXPONENT / small if small < 0 else -most),
                min(most, _LARGEST_EXPONENT / large if large > 0 else most),
            )
        largest = math.log1p(20 * max(-self.low, self.high))
        least, most = _LEAST / largest, _MOST / largest
        if self.high < 0:
            return 2 - most, 2 - least
        return (max(2 - most, least), min(2 - least, most)) if self.low < 0 else (least, most)


class PowerFit(NamedTuple):
    power: float
    # Of expm1(power * log) / power, for the span's logs. Below 0 the power is power - 2.
    mean: float
    deviation: float


@dataclass(frozen=True)
class BestPower(OfColumn[np.ndarray, PowerFit]):
    """Lambda and the moments that it gives, for a column that is not constant."""

    span: Span
    label = "power likelihood"

    def _grid(self) -> tuple[float, int]:
        """The bins' width, and the number of the first. The formula changes at 0, an edge."""
        low, high = self.span.logs(np.array([self.span.low, self.span.high]))
        width = (high - low) / (_BINS - 2)
        return width, math.floor(low / width)

    def partial(self, chunk: Chunk, budget: Budget) -> np.ndarray:
        width, first = self._grid()
        # A derived range may fall short by a last bit.
        values = chunk.present(self.column).clip(self.span.low, self.span.high)
        places = self.span.logs(values) / width
        whole = np.floor(places)
        bins, offsets = (whole.astype(np.intp) - first).clip(0, _BINS - 1), 2 * (places - whole) - 1
        sums, powers = np.empty((_TERMS, _BINS)), np.ones(len(values))
        for term in sums:
            term[:] = np.bincount(bins, powers, _BINS)
            powers *= offsets
        return sums

    def merge(self, states: Sequence[np.ndarray], budget: Budget) -> np.ndarray:
        return np.sum(states, axis=0)

    def finish(self, state: np.ndarray, budget: Budget) -> PowerFit:
        width, first = self._grid()
        used = np.flatnonzero(state[0])
        weights = np.linalg.solve(np.vander(_NODES, increasing=True).T, state[:, used])
        logs = (first + used + (_NODES[:, None] + 1) / 2) * width
        points = _Points(logs.ravel(), weights.ravel() / state[0].sum())
        return points.fit(_peak(points.slope, *self.span.bounds()))


class _Points(NamedTuple):
    logs: np.ndarray
    weights: np.ndarray  # they add up to 1

    def _transformed(self, power: float) -> tuple[np.ndarray, np.ndarray, float]:
        """The values and their derivatives by the power, in a unit in which squares are safe."""
        z = np.where(self.logs < 0, power - 2, power) * self.logs
        # A value is log * expm1(z) / z. Near 0, that ratio and its derivative need a series.
        small = np.flatnonzero(np.abs(z) < 0.01)
        near_zero, z[small] = z[small], 1
        ratio = np.expm1(z) / z
        change = (1 + (z - 1) * ratio) / z
        ratio[small] = np.polyval(_RATIO_SERIES, near_zero)
        change[small] = np.polyval(_CHANGE_SERIES, near_zero)
        unit = np.abs(self.logs * ratio).max()
        return self.logs * ratio / unit, self.logs * change / unit * self.logs, unit

    def slope(self, power: float) -> float:
        """The derivative of a row's mean log-likelihood, by the power."""
        values, changes, _ = self._transformed(power)
        values -= self.weights @ values
        weighted = self.weights * values
        return float(self.weights @ self.logs - weighted @ changes / (weighted @ values))

    def fit(self, power: float) -> PowerFit:
        values, _, unit = self._transformed(power)
        mean = self.weights @ values
        return PowerFit(power, mean * unit, math.sqrt(self.weights @ (values - mean) ** 2) * unit)


def _peak(slope: Callable[[float], float], least: float, most: float) -> float:
    """Where a concave function is greatest, rounded so that the order of the rows cannot show."""
    near = far = min(max(1.0, least), most)
    near_slope = far_slope = slope(near)
    # Far from the peak the sums are less exact, so the search works outwards.
    stride = math.copysign(1, near_slope)
    while stride * far_slope > 0:
        near, near_slope, far = far, far_slope, min(max(far + stride, least), most)
        if far == near:
            return _rounded(far)
        far_slope, stride = slope(far), 2 * stride
    # The Illinois method: the slopes at the two ends keep opposite signs.
    for _ in range(_MOST_ITERATIONS):
        if not far_slope or _rounded(near) == _rounded(far):
            break
        guess = far - (far - near) * (far_slope / (far_slope - near_slope))
        guess_slope = slope(guess)
        crossed = (guess_slope > 0) != (far_slope > 0)
        near, near_slope = (far, far_slope) if crossed else (near, near_slope / 2)
        far, far_slope = guess, guess_slope
    return _rounded(far)


def _rounded(power: float) -> float:
    return float(f"{round(power, 8):.8e}") + 0.0
