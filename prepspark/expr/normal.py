"""The standard normal distribution, from arithmetic that every engine has."""

from __future__ import annotations

import math
import sys
from collections.abc import Sequence
from functools import cache
from statistics import NormalDist
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.polynomial import chebyshev

from prepspark.expr import ops
from prepspark.expr.basic import Apply
from prepspark.expr.curves import Polynomial, horner_sql
from prepspark.expr.nodes import Constant, Expr, Literal
from prepspark.expr.types import DOUBLE

# The least tail that is told from none. It is scikit-learn's, and lies about 5.2 from the centre.
LEAST_TAIL = 1e-7
LEAST_SHARE = LEAST_TAIL - sys.float_info.epsilon
_FARTHEST = 6.0

# The two ratios of polynomials that Wichura's algorithm AS 241 has for tails down to 1e-11.
# fmt: off
CENTRE_ABOVE = (
    2509.0809287301227, 33430.57558358813, 67265.7709270087, 45921.95393154987,
    13731.69376550946, 1971.5909503065513, 133.14166789178438, 3.3871328727963665,
)
CENTRE_BELOW = (
    5226.495278852854, 28729.085735721943, 39307.89580009271, 21213.794301586597,
    5394.196021424751, 687.1870074920579, 42.31333070160091, 1.0,
)
TAIL_ABOVE = (
    0.0007745450142783414, 0.022723844989269184, 0.2417807251774506, 1.2704582524523684,
    3.6478483247632045, 5.769497221460691, 4.630337846156546, 1.4234371107496835,
)
TAIL_BELOW = (
    1.0507500716444169e-09, 0.0005475938084995345, 0.015198666563616457, 0.14810397642748008,
    0.6897673349851, 1.6763848301838038, 2.053191626637759, 1.0,
)
# fmt: on


class NormalQuantile(Expr):
    """The value below which a share of the distribution lies, with no tail under `LEAST_TAIL`."""

    repeats_args = True
    finite = True
    is_approximate = True

    def __init__(self, share: Expr) -> None:
        super().__init__(DOUBLE, [ops.number(share)])

    def sql(self, *args: str) -> str:
        def ratio(value: str, above: Sequence[float], factor: str, below: Sequence[float]) -> str:
            top, bottom = (horner_sql("_r", each) for each in (above, below))
            return f"transform(array({value}), _r -> {top} * {factor} / {bottom})[0]"

        [share], least = args, LEAST_SHARE
        offset = f"({share} - 0.5D)"
        tail = f"IF({offset} < 0, greatest({share}, {least}D), 1 - least({share}, {1 - least}D))"
        near = ratio(f"0.180625D - {offset} * {offset}", CENTRE_ABOVE, offset, CENTRE_BELOW)
        far = ratio(f"sqrt(-ln({tail})) - 1.6D", TAIL_ABOVE, f"sign{offset}", TAIL_BELOW)
        return f"IF(abs{offset} <= 0.425D, {near}, {far})"

    def arrow(self, *args: Any) -> pa.Array:
        shares = args[0].to_numpy(zero_copy_only=False).clip(LEAST_SHARE, 1 - LEAST_SHARE)
        offsets = shares - 0.5
        rows = np.flatnonzero(np.abs(offsets) > 0.425)
        near = np.maximum(0.180625 - offsets * offsets, 0)
        far = np.sqrt(-np.log(np.minimum(shares[rows], 1 - shares[rows]))) - 1.6
        results = np.polyval(CENTRE_ABOVE, near) * offsets / np.polyval(CENTRE_BELOW, near)
        sizes = np.polyval(TAIL_ABOVE, far) / np.polyval(TAIL_BELOW, far)
        results[rows] = np.copysign(sizes, offsets[rows])
        return pa.array(results, from_pandas=True)

    def python(self, constant: Constant, *args: str) -> str:
        # The standard library has the same algorithm.
        share = f"min(max({args[0]}, {constant(LEAST_SHARE)}), {constant(1 - LEAST_SHARE)})"
        return f"{constant(NormalDist().inv_cdf)}({share})"

    def simplified(self) -> Expr:
        share = ops.clip(self.args[0], LEAST_SHARE, 1 - LEAST_SHARE)
        offset = ops.subtract(share, 0.5)
        near = ops.subtract(0.180625, ops.square(offset))
        logarithm = ops.ln(ops.least(share, ops.subtract(1, share)))
        far = ops.subtract(ops.sqrt(ops.absolute(logarithm)), 1.6)
        centre = ops.multiply(Polynomial(near, CENTRE_ABOVE), offset)
        tail = ops.multiply(Polynomial(far, TAIL_ABOVE), Apply("sign", DOUBLE, offset))
        return ops.choose(
            ops.less(0.425, ops.absolute(offset)),
            ops.divide(tail, Polynomial(far, TAIL_BELOW)),
            ops.divide(centre, Polynomial(near, CENTRE_BELOW)),
        )


def normal_share(value: Expr) -> Expr:
    """The share of the distribution below a value, to 1e-14, with no tail under 1e-9."""
    distance = ops.clip(ops.absolute(value), 0, _FARTHEST)
    squeezed = ops.subtract(ops.divide(Literal(4 * _FARTHEST), ops.add(distance, _FARTHEST)), 3)
    density = ops.exp(ops.multiply(ops.multiply(distance, distance), -0.5))
    tail = ops.multiply(density, Polynomial(squeezed, _tail_over_density()))
    return ops.choose(ops.less(value, 0), tail, ops.subtract(Literal(1), tail))


@cache
def _tail_over_density() -> list[float]:
    """A polynomial for that ratio, which is smooth in the distance squeezed into -1 to 1."""

    def ratio(squeezed: Any) -> Any:
        distances = 4 * _FARTHEST / (squeezed + 3) - _FARTHEST
        return np.array([math.erfc(z / 2**0.5) / 2 * math.exp(z * z / 2) for z in distances])

    return chebyshev.cheb2poly(chebyshev.chebinterpolate(ratio, 16))[::-1].tolist()
