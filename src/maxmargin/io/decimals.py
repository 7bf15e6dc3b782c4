"""Reading a decimal number in compiled code, to the nearest float64.

Small numbers take one exact multiplication or division. For the rest, the digits times the leading
64 bits of the power of ten settle the rounding in all but a few cases in a thousand (Lemire, 2021).
Those are left to Python.
"""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.extending import intrinsic

from maxmargin._core.jit import helper, inline

_LEAST, _MOST = -330, 310
_EXACT = np.array([float(10**k) for k in range(23)])
PLUS, MINUS, POINT, ZERO, LOWER_E = b"+-.0e"


def _leading_bits(power: int) -> tuple[int, int]:
    """m and e, with 2⁶³ ≤ m ≤ 10**power / 2**e < m + 1."""
    scaled = (10 ** (power - _LEAST) << 1200) // 10**-_LEAST
    shift = scaled.bit_length() - 64
    return scaled >> shift, shift - 1200


_TABLE = [_leading_bits(power) for power in range(_LEAST, _MOST)]
_MANTISSAS = np.array([m for m, _ in _TABLE], np.uint64)
_EXPONENTS = np.array([e for _, e in _TABLE], np.int64)


@intrinsic
def _high_product(typing: Any, a: Any, b: Any) -> Any:
    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        wide = ir.IntType(128)
        product = builder.mul(*(builder.zext(value, wide) for value in arguments))
        return builder.trunc(builder.lshr(product, wide(64)), ir.IntType(64))

    return types.uint64(types.uint64, types.uint64), build


@intrinsic
def _leading_zeros(typing: Any, a: Any) -> Any:
    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.ctlz(arguments[0], ir.IntType(1)(0))

    return types.int64(types.uint64), build


@inline
def digit(text: Any, at: int) -> int:
    """The value of the digit there, or a number above 9."""
    return int((np.int64(text[np.uint64(at)]) - ZERO) & 255)


@inline
def _nearest(digits: Any, power: int, is_cut: bool) -> float:
    """digits · 10**power, or NaN if that is too near a tie or the ends of the range."""
    if not digits:
        return 0.0
    if digits <= np.uint64(2**53) and -22 <= power <= 22 and not is_cut:
        return float(digits * _EXACT[power] if power >= 0 else digits / _EXACT[-power])
    if not _LEAST <= power < _MOST:
        return np.nan
    shift = _leading_zeros(digits)
    high = _high_product(digits << np.uint64(shift), _MANTISSAS[power - _LEAST])
    spare = 11 - _leading_zeros(high)  # bits below the 53 that are kept
    kept, half = np.int64(high >> np.uint64(spare)), 1 << (spare - 1)
    rest = np.int64(high) & (2 * half - 1)
    exponent = _EXPONENTS[power - _LEAST] + 64 - shift + spare + 1075
    # The true product lies above `high`, by less than 2; or by less than 18 if digits were cut off.
    if half - (18 if is_cut else 2) <= rest <= half or not 0 < exponent < 2046:
        return np.nan
    return float(np.int64(((exponent - 1) << 52) + kept + (rest > half)).view(np.float64))


@helper
def read_number(text: Any, start: int) -> tuple[float, int]:
    """The number at `start`, or NaN if Python must read it; and its end, or -1 if there is none.

    The text ends with a line break.
    """
    sign = text[start]
    at = start + ((sign == PLUS) | (sign == MINUS))
    digits, power, count, is_cut, is_fraction = np.uint64(0), 0, 0, False, False
    while True:
        value = digit(text, at)
        if value <= 9:
            count += 1
            if digits < np.uint64(10**18):
                digits, power = digits * np.uint64(10) + np.uint64(value), power - is_fraction
            else:
                is_cut, power = True, power + (not is_fraction)
        elif text[at] == POINT and not is_fraction:
            is_fraction = True
        else:
            break
        at += 1
    if text[at] | 32 == LOWER_E:
        exponent, is_negative = 0, text[at + 1] == MINUS
        at += 1 + (is_negative | (text[at + 1] == PLUS))
        count = count if digit(text, at) <= 9 else 0
        while digit(text, at) <= 9:
            exponent, at = min(10 * exponent + digit(text, at), 10**12), at + 1
        power += -exponent if is_negative else exponent
    size = _nearest(digits, power, is_cut)
    return -size if sign == MINUS else size, at if count else -1
