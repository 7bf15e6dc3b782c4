"""The compiled reader of sparse text. It says where a line goes wrong; `sparse_text` says why."""

from typing import Any, NamedTuple

import numpy as np

from maxmargin._core.jit import inline, jit
from maxmargin._core.rows import MAX_FEATURES, Floats, Indices
from maxmargin.io.decimals import digit, read_number

_TAB, _NEWLINE, _RETURN, _SPACE, _HASH, _COMMA, _COLON = b"\t\n\r #,:"
_QID, _COST = np.frombuffer(b"qid:", np.uint8), np.frombuffer(b"cost:", np.uint8)
LINE, LABELS, ENTRIES, QID = range(4)
"""The columns of `Scan.rows`: the line from 0, the counts up to the row's end, and its query."""
VALUE, LABEL, COST = range(3)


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
            while digit(text, end) <= 9:
                whole, end = min(10 * whole + digit(text, end), 9 * 10**17), end + 1
            if is_qid:
                if end == at + 4 or whole == 9 * 10**17:
                    return rows, line, unread, is_sorted, start
                qid, fields = whole, leading
            else:
                if end > at and text[end] == _COLON and whole < MAX_FEATURES:
                    kind, at, fields = VALUE, end + 1, leading
                elif text[at] == _COST[0] and np.isnan(cost) and _starts_with(text, at, _COST):
                    kind, at, fields = COST, at + 5, leading
                elif fields == leading:
                    return rows, line, unread, is_sorted, start
                number, end = read_number(text, at)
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
                    if leading == 1 and text[end] == _COMMA and digit(text, end + 1) <= 9:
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
