"""Scalar functions that leave a loop free to vectorise, where the usual ones would not."""

import math
from typing import Any

import numpy as np

from maxmargin._core.jit import inline, intrinsic, types
from maxmargin._core.simd import exp2

_LN2 = math.log(2)
_ROOT_HALF = int(np.float64(math.sqrt(0.5)).view(np.int64))


@intrinsic
def plus(typing: Any, total: Any, term: Any) -> Any:
    """``total + term``, in a sum whose order is the compiler's choice.

    Numba's `fastmath` would also reach the callees, and undo the rounding step of `exp2`.
    """

    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.fadd(*arguments, flags=["reassoc", "nsz", "contract"])

    return types.float64(types.float64, types.float64), build


@inline
def greater(a: float, b: float) -> float:
    return a if a > b else b


@inline
def lesser(a: float, b: float) -> float:
    return a if a < b else b


@inline
def exp(x: float) -> float:
    """For x ≤ 0. It is 0 below −300, so that products of results are never denormal."""
    value: float = exp2(x * (1 / _LN2))
    return value if x > -300 else 0.0


@inline
def _log_ratio(z: float) -> float:
    """log((1 + z) / (1 − z)) for |z| ≤ 0.172, by its series."""
    square, total = z * z, 0.0
    for k in range(10):
        total = total * square + 2 / (19 - 2 * k)
    return z * total


@inline
def log(x: float) -> float:
    """For x > 0. It is finite at 0, so that 0 · log(0) is 0."""
    bits = np.float64(x).view(np.int64)
    power = (bits - _ROOT_HALF) >> 52
    rest = np.int64(bits - (power << 52)).view(np.float64)
    return float(power * _LN2 + _log_ratio((rest - 1) / (rest + 1)))


@inline
def log1p(x: float) -> float:
    """log(1 + x), for x ≥ 0."""
    rounded = 1 + x
    return log(rounded) + (x - (rounded - 1)) / rounded
