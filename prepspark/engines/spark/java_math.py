"""Logarithms that match Spark's bit for bit.

NumPy's can differ in the last bit. A fit could then learn a bin edge or a category that just misses
the value that Spark computes later. Spark calls Java's StrictMath, which is defined by the fdlibm
library: write x as 2**k * (1 + f) with f near 0, and use a polynomial for log(1 + f). Do not
reorder the operations below, because that would change the rounding.
"""

from __future__ import annotations

import numpy as np

_LN2_HIGH, _LN2_LOW = 6.93147180369123816490e-01, 1.90821492927058770002e-10
_C1, _C2, _C3, _C4, _C5, _C6, _C7 = (
    6.666666666666735130e-01,
    3.999999999940941908e-01,
    2.857142874366239149e-01,
    2.222219843214978396e-01,
    1.818357216161805012e-01,
    1.531383769920937332e-01,
    1.479819860511658591e-01,
)


def _split(x: np.ndarray, least_halved: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Writes x as 2**k * (1 + f), and returns k, f and the first 20 bits of x's fraction.

    Where those bits are at least `least_halved`, k is one higher and f is negative.
    """
    half, exponent = np.frexp(x)
    bits = (half.view(np.int64) >> 32) & 0xFFFFF
    is_doubled = bits < least_halved
    return (exponent - is_doubled).astype(float), half * (1.0 + is_doubled) - 1.0, bits


def log(x: np.ndarray) -> np.ndarray:
    """Java's `StrictMath.log`, for positive numbers."""
    k, f, bits = _split(x, 0x6A09C)
    s, half_square, low = f / (2.0 + f), 0.5 * f * f, k * _LN2_LOW
    z = s * s
    w = z * z
    rest = z * (_C1 + w * (_C3 + w * (_C5 + w * _C7))) + w * (_C2 + w * (_C4 + w * _C6))
    below_f = np.select(
        [(bits + 2) & 0xFFFFF < 3, (bits >= 0x6147A) & (bits <= 0x6B851)],
        [f * f * (0.5 - f * (1 / 3)) - low, half_square - (s * (half_square + rest) + low)],
        s * (f - rest) - low,
    )
    return np.where(np.isfinite(x), k * _LN2_HIGH - (below_f - f), x)


def log1p(x: np.ndarray) -> np.ndarray:
    """Java's `StrictMath.log1p`, for numbers above -1."""
    is_exact = x < 2.0**53
    u = np.where(is_exact, 1.0 + x, x)
    k, f, bits = _split(u, 0x6A09E)
    lost = np.where(u >= 2, 1.0 - (u - x), x - (u - 1.0)) / u * is_exact  # rounding error of u
    is_tiny = (bits == 0) | (bits > 0xFFFFC)

    high = x.view(np.int64) >> 32 & 0x7FFFFFFF
    is_near_zero = np.where(x < 0, high <= 0x3FD2BEC3, high < 0x3FDA827A)
    k, f = np.where(is_near_zero, 0.0, k), np.where(is_near_zero, x, f)
    s, half_square = f / (2.0 + f), 0.5 * f * f
    z, low = s * s, np.where(k == 0, 0.0, k * _LN2_LOW + lost)
    rest = z * (_C1 + z * (_C2 + z * (_C3 + z * (_C4 + z * (_C5 + z * (_C6 + z * _C7))))))
    below_f = np.where(
        is_tiny & ~is_near_zero,
        half_square * (1.0 - f * (2 / 3)) - low,
        half_square - (s * (half_square + rest) + low),
    )
    return np.select(
        [~np.isfinite(x) | (np.abs(x) < 2.0**-54), np.abs(x) < 2.0**-29],
        [x, x - half_square],
        k * _LN2_HIGH - (below_f - f),
    )
