"""Where the rows of a delimited file begin: below any titles, and below a header if it has one."""

from collections import Counter
from collections.abc import Collection, Sequence
from typing import Any, NamedTuple

import numpy as np

from maxmargin._core.errors import InputError
from maxmargin._core.rows import Floats
from maxmargin.io.data.notes import Say
from maxmargin.io.data.spelling import listed
from maxmargin.io.data.table import LABEL_NAMES, is_word, readings

_ENOUGH = 5  # rows that show what a column's numbers are like


class Row(NamedTuple):
    line: int
    cells: list[str]

    @property
    def filled(self) -> int:
        return sum(map(bool, self.cells))


class Known(NamedTuple):
    """What training settled about the table that a model takes."""

    names: Sequence[str] = ()
    """Those that a header should have."""
    values: Collection[str] = ()
    """The categories of all columns of text."""
    separator: str | None = None
    decimal: str | None = None
    has_quotes: bool = False
    """Whether a name, a category or a class has single quotes round it, which are then text."""
    is_one_phrase: bool = False
    """Whether it takes only one column, of sentences or dates. A file of only that column has no
    separator, though its cells may seem to."""


def without_titles(rows: list[Row], known: Known, say: Say) -> list[Row]:
    """Drop the lines above the table: comments, lone cells, and whatever precedes a header."""
    widths = Counter(len(row.cells) for row in rows[len(rows) // 2 :])
    width = widths.most_common(1)[0][0] if rows else 0
    start = _start(rows, width, known.names) if width > 1 else 0
    for row in rows[:start]:
        if len(row.cells) == width < 2 * row.filled and not _is_comment(row, width):
            say(f"Left out line {row.line}, which is taken for a title.")
    return rows[start:]


def _start(rows: list[Row], width: int, names: Collection[str]) -> int:
    for at, row in enumerate(rows[:30]):
        if names and set(names) <= set(row.cells):
            return at
        if row.cells[0].startswith("#") and len(row.cells) != width:
            continue
        words = sum(map(is_word, row.cells))
        most = max(later.filled for later in rows[at:])
        if len(row.cells) >= most > 1 and words == row.filled >= max(most - 1, 2):
            if row.filled < most and _begins_with_header(rows[at + 1 :], most):
                continue
            row.cells[0] = row.cells[0].removeprefix("# ")  # as NumPy writes a header
            return at
        if len(row.cells) == width and words < row.filled > width / 2:
            break
    is_title = [
        _is_comment(row, width) or (row.filled == 1 and any(map(is_word, row.cells)))
        for row in rows
    ]
    return is_title.index(False) if False in is_title else 0


def _begins_with_header(rows: list[Row], width: int) -> bool:
    """Whether the first row is so many words, and one of them is above nothing but numbers."""
    if len(rows) < 2 or sum(map(is_word, rows[0].cells)) < width:
        return False
    columns = zip(*(row.cells for row in rows[1:]), strict=False)
    return any(any(map(readings, cells)) and not any(map(is_word, cells)) for cells in columns)


def _is_comment(row: Row, width: int) -> bool:
    """A whole row that begins with a value such as #N/A or #ff0000 is none, nor is #,2019,2020."""
    first = row.cells[0]
    is_cell = len(row.cells) == width and not first.startswith("# ") and not readings(first[1:])
    return first.startswith("#") and not is_cell


def is_header(name: str, rows: list[Row], known: Known, say: Say) -> bool:
    """Of the first row."""
    line, head = rows[0]
    body = [row.cells for row in rows[1:] if len(row.cells) == len(head)]
    is_known = bool(known.names) and set(known.names) <= set(head)
    if is_known and any(is_word(cell) for cell in known.names):
        return True
    is_valued = 2 * sum(cell in known.values for cell in head) >= len(head)
    if not body:
        return not is_valued and all(map(is_word, filter(None, head)))
    columns = [[cell for cell in column if cell] for column in zip(*body, strict=True)]
    numeric = [k for k, cells in enumerate(columns) if 2 * sum(map(is_word, cells)) < len(cells)]
    named = sum(is_word(head[k]) for k in numeric)
    others = [k for k in range(len(head)) if k not in numeric]
    recurs = any(head[k] in columns[k] or head[k] in known.values for k in others)
    counted = [k for k in numeric if readings(head[k])]
    if named:
        if 2 * named > len(numeric) or not counted:
            return True
    elif not numeric:
        return not (is_valued or any(head[k] in columns[k] for k in others))
    if not recurs and any(cell.lower() in LABEL_NAMES for cell in head):
        return True

    tops = _numbers([head[k] for k in counted])
    below = np.array([_numbers([cells[k] for k in counted]) for cells in body])
    numbers = [cell for cell in head if readings(cell)]
    numberings = [[str(k + base) for k in range(len(numbers))] for base in (0, 1)]
    is_numbering = len(numbers) > 2 and numbers in numberings  # as pandas names columns
    is_known = is_known and not recurs and len(set(head)) == len(head)
    if is_known and {"0", "1"} & set(known.names):  # Rows often hold those too.
        is_known = numbers == list(known.names) or any(map(is_word, head))
    verdict = is_numbering or is_known or _are_names(tops, below, bool(others) and not recurs)
    if verdict:
        if not ((is_numbering or is_known) and (below % 1 > 0).any()):
            say(f"Line {line}, {listed(head, 4)}, is taken for a header; --no-header keeps it.")
        return True
    if named:
        raise InputError(
            f"{name}, line {line} has both words and numbers above columns of numbers. "
            "Give --header if it names the columns; otherwise mend it."
        )
    if verdict is None:
        raise InputError(
            f"{name}, line {line}, {listed(head, 4)}, is unlike the rows below it. "
            "Give --header if it names the columns, or --no-header if it is a row."
        )
    return False


def _numbers(cells: list[str]) -> Floats:
    """Under either decimal mark, and NaN for the rest."""
    values = np.array([min(readings(cell).values(), key=abs, default=np.nan) for cell in cells])
    return np.where(np.abs(values) < 1e100, values, np.nan)


def _are_names(tops: Floats, below: Floats, has_new_word: bool) -> bool | None:
    """Whether numbers name the columns `below` them, as years or wavelengths do. None if they may.

    `has_new_word` says that the row's text is not found again in its columns.
    """
    is_usable = ~np.isnan(tops) & ~np.isnan(below).all(axis=0)
    tops, below = tops[is_usable], below[:, is_usable]
    rows, count = below.shape
    if count < 2 or len(np.unique(tops)) < count:
        return False
    low, high = np.nanmin(below, axis=0), np.nanmax(below, axis=0)
    spread = np.where(high > low, high - low, np.maximum(np.abs(high), 1))
    margin = spread * max(1, 100 / rows**2)  # A few rows say little about a column's range.
    is_far = (tops < low - margin) | (tops > high + margin)
    is_whole = tops % 1 == 0
    is_odd = is_far | (is_whole & ~(below % 1 == 0).any(axis=0) & (rows >= _ENOUGH))

    steps = np.diff(np.vstack([tops, below]), axis=1)
    is_ordered: Any = (steps > 0).all(axis=1) | (steps < 0).all(axis=1)
    is_even: Any = is_ordered & np.isclose(steps, steps[:, :1], 1e-6, 0).all(axis=1)
    are_years = is_ordered[0] and (is_whole & (tops >= 1900) & (tops <= 2100)).all()
    is_series = are_years or (count > 2 and is_even[0] and not is_even[1:].any())
    if is_series and 2 * is_far.sum() > count:
        return True
    is_new = 2 * (tops == below).any(axis=0).sum() < count
    doubts = (
        is_far.all(),
        is_ordered[0] and 2 * is_odd.sum() > count and (count > 2 or has_new_word),
        is_series and is_new and (are_years or (count > 3 and rows >= _ENOUGH)),
        is_ordered[0] and count > 7 and rows >= _ENOUGH and not is_ordered[1:].any(),
    )
    return None if any(doubts) else False
