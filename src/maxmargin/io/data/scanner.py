"""The compiled reader of sparse text. It says where a line goes wrong; `sparse_text` says why.

Each number is read as the nearest float64. Short ones take one exact multiplication or division.
For the rest, the digits times the leading 64 bits of the power of ten settle the rounding in all
but a few cases in a thousand (Lemire, 2021). Those are left to Python.
"""

from typing import Any, NamedTuple

import numpy as np

from maxmargin._core.jit import helper, inline, intrinsic, ir, jit, types
from maxmargin._core.rows import MAX_FEATURES, Floats, Indices

_TAB, _NEWLINE, _RETURN, _SPACE, _HASH, _COMMA, _COLON = b"\t\n\r #,:"
_QID, _COST = np.frombuffer(b"qid:", np.uint8), np.frombuffer(b"cost:", np.uint8)
LINE, LABELS, ENTRIES, QID = range(4)
"""The columns of `Scan.rows`: the line from 0, the counts up to the row's end, and its query."""
VALUE, LABEL, COST = range(3)
MAX_QID = 2**63 - 1


class Scan(NamedTuple):
    rows: Indices
    costs: Floats
    labels: Floats
    indices: Any
    values: Floats
    unread: Indices
    """For each number that is left to Python: its kind, its place, its start and its end."""


@inline
def _is_blank(byte: int) -> bool:
    return byte == _SPACE or (_TAB <= byte < _RETURN and byte != _NEWLINE)


@inline
def _ends_row(byte: int) -> bool:
    return (byte == _NEWLINE) | (byte == _RETURN) | (byte == _HASH)


@inline
def _starts_with(text: Any, at: int, word: Any) -> bool:
    matched = 0
    while matched < len(word) and text[at + matched] == word[matched]:
        matched += 1
    return matched == len(word)


@jit
def scan(text: Any, leading: int, out: Scan) -> tuple[int, int, int, bool, int]:
    """Read lines that each start with up to `leading` numbers. The text ends with a line break.

    Returns the counts of rows, lines and unread numbers, whether indices increase along each row,
    and where the faulty line starts, or -1.
    """
    at = rows = line = labels = entries = unread = 0
    is_sorted = True
    while at < len(text):
        start, fields, last, qid, cost, is_empty = at, 0, -1, -1, np.nan, True
        while True:
            while _is_blank(text[at]):
                at += 1
            if _ends_row(text[at]):
                break
            is_empty, kind = False, LABEL
            is_qid = text[at] == _QID[0] and qid < 0 and _starts_with(text, at, _QID)
            end, whole = at + 4 * is_qid, 0
            if is_qid:
                while _digit(text, end) <= 9 and whole <= (MAX_QID - _digit(text, end)) // 10:
                    whole, end = 10 * whole + _digit(text, end), end + 1
                if end == at + 4:  # A digit that is left over fails below.
                    return rows, line, unread, is_sorted, start
                qid, fields = whole, leading
            else:
                while _digit(text, end) <= 9:
                    whole, end = min(10 * whole + _digit(text, end), MAX_FEATURES), end + 1
                if end > at and text[end] == _COLON and whole < MAX_FEATURES:
                    kind, at, fields = VALUE, end + 1, leading
                elif text[at] == _COST[0] and np.isnan(cost) and _starts_with(text, at, _COST):
                    kind, at, fields = COST, at + 5, leading
                elif fields == leading:
                    return rows, line, unread, is_sorted, start
                number, end = _read_number(text, at)
                if end < 0:
                    return rows, line, unread, is_sorted, start
                if np.isnan(number):
                    place = entries if kind == VALUE else labels if kind == LABEL else rows
                    out.unread[unread, 0], out.unread[unread, 1] = kind, place
                    out.unread[unread, 2], out.unread[unread, 3] = at, end
                    unread, number = unread + 1, 0.0
                if kind == VALUE:
                    out.indices[entries], out.values[entries] = whole, number
                    entries, last, is_sorted = entries + 1, whole, is_sorted & (whole > last)
                elif kind == COST:
                    cost = number
                else:
                    out.labels[labels] = number
                    labels += 1
                    if leading == 1 and text[end] == _COMMA and _digit(text, end + 1) <= 9:
                        at = end + 1
                        continue
                    fields += 1
            at = end
            if not (_is_blank(text[at]) or _ends_row(text[at])):
                return rows, line, unread, is_sorted, start
        if not is_empty:
            out.rows[rows, LINE], out.rows[rows, QID], out.costs[rows] = line, qid, cost
            out.rows[rows, LABELS], out.rows[rows, ENTRIES] = labels, entries
            rows += 1
        while text[at] != _NEWLINE and text[at] != _RETURN:
            at += 1
        at += 1 + (text[at] == _RETURN and at + 1 < len(text) and text[at + 1] == _NEWLINE)
        line += 1
    return rows, line, unread, is_sorted, -1


# Reading one number.

_LEAST, _MOST = -330, 310
_EXACT = np.array([float(10**k) for k in range(23)])
_PLUS, _MINUS, _POINT, _ZERO, _LOWER_E = b"+-.0e"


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
def _digit(text: Any, at: int) -> int:
    """The value of the digit there, or a number above 9."""
    return int((np.int64(text[np.uint64(at)]) - _ZERO) & 255)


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
    temporary = 11 - _leading_zeros(high)  # bits below the 53 that are kept
    kept, half = np.int64(high >> np.uint64(temporary)), 1 << (temporary - 1)
    rest = np.int64(high) & (2 * half - 1)
    exponent = _EXPONENTS[power - _LEAST] + 64 - shift + temporary + 1075
    # The true product lies above `high`, by less than 2; or by less than 18 if digits were cut off.
    if half - (18 if is_cut else 2) <= rest <= half or not 0 < exponent < 2046:
        return np.nan
    return float(np.int64(((exponent - 1) << 52) + kept + (rest > half)).view(np.float64))


@helper
def _read_number(text: Any, start: int) -> tuple[float, int]:
    """The number at `start`, or NaN if Python must read it; and its end, or -1 if there is none.

    The text ends with a line break.
    """
    sign = text[start]
    at = start + ((sign == _PLUS) | (sign == _MINUS))
    digits, power, count, is_cut, is_fraction = np.uint64(0), 0, 0, False, False
    while True:
        value = _digit(text, at)
        if value <= 9:
            count += 1
            if digits < np.uint64(10**18):
                digits, power = digits * np.uint64(10) + np.uint64(value), power - is_fraction
            else:
                is_cut, power = True, power + (not is_fraction)
        elif text[at] == _POINT and not is_fraction:
            is_fraction = True
        else:
            break
        at += 1
    if text[at] | 32 == _LOWER_E:
        exponent, is_negative = 0, text[at + 1] == _MINUS
        at += 1 + (is_negative | (text[at + 1] == _PLUS))
        count = count if _digit(text, at) <= 9 else 0
        while _digit(text, at) <= 9:
            exponent, at = min(10 * exponent + _digit(text, at), 10**12), at + 1
        power += -exponent if is_negative else exponent
    size = _nearest(digits, power, is_cut)
    return -size if sign == _MINUS else size, at if count else -1
