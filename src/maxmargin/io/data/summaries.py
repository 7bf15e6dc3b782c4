"""The rows of a table that only sum up others, such as a last row of totals.

A word alone does not make one, since a class may be called "total". The numbers must agree too.
"""

import contextlib
import re
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import replace
from decimal import Decimal
from functools import partial
from typing import Any

import numpy as np

from maxmargin._core.errors import InputError
from maxmargin._core.rows import Floats, Indices
from maxmargin.io.data.notes import Say
from maxmargin.io.data.sparse_text import quoted, shortest
from maxmargin.io.data.table import TEXT, Table, joined, readings

LAST_ROWS = 10
"""The words are first looked for in so many, and in the first row."""
_ENOUGH = 5  # rows whose sums are no accident

_TOTAL, _MEAN = "(?:sub)?totals?", "averages?"
_STATISTICS: dict[str, Callable[[Floats], Any]] = {
    f"{_TOTAL}|totale|totaal|sums?|summe|somme|suma|gesamt|all|overall": np.sum,
    f"{_MEAN}|mean|avg|mittelwert|moyenne|promedio": np.mean,
    "median": np.median,
    "min|minimum": np.min,
    "max|maximum": np.max,
    "count": len,
    "std|stdev|sd": partial(np.std, ddof=1),
}
_IN_A_PHRASE = re.compile(rf"\b(?:({_TOTAL})|{_MEAN})\b", re.IGNORECASE)

Whole = Callable[[int], Table]
"""For a column's place, a table that has all its cells."""


def without_summaries(table: Table) -> Table:
    notes = list(table.notes)
    if found := summary_rows(ends_of(table), lambda place: table, notes.append):
        table = table.take(np.delete(np.arange(len(table.lines)), found))
    table.notes = tuple(notes)
    return table


def without_last_summaries(parts: Iterator[Table]) -> Iterator[Table]:
    """For a table that is never held whole. Of one in several parts, only sums and counts are kept,
    and so only the summaries at its very end are found."""
    table, totals = next(parts), dict[int, Floats]()
    is_whole = True
    for following in parts:
        if len(following.lines) <= LAST_ROWS and _are_alike(table, following):
            table = joined([table, following])
            continue
        yield table
        for place in range(len(table.names)):  # By now, most of its numbers have been parsed.
            totals[place] = totals.get(place, 0) + _sum_and_count(table, place, len(table.lines))
        table, is_whole = following, False
    yield without_summaries(table) if is_whole else _without_end(table, totals)


def _are_alike(table: Table, other: Table) -> bool:
    """Whether their columns have the same names and types."""
    types = [[cells.dtype for cells in own.columns] for own in (table, other)]
    return table.names == other.names and types[0] == types[1]


def _sum_and_count(table: Table, place: int, rows: int) -> Floats:
    """Of the numbers in the first `rows`."""
    values = _numbers(table, place, np.arange(rows)[:: 1 + rows // 100])[:rows]
    return np.array([np.nansum(values), np.count_nonzero(~np.isnan(values))])


def _without_end(table: Table, totals: dict[int, Floats]) -> Table:
    """Without the last rows that have a word of summary, if one of them has the columns' sums or
    means. A last row of sums needs no word."""
    texts = [cells for cells in table.columns if cells.dtype == TEXT]
    size = first = len(table.lines)
    while first > max(size - LAST_ROWS, 1) and any(_statistic(own[first - 1]) for own in texts):
        first -= 1
    is_named = first < size
    rows = np.arange(first if is_named else max(size - 1, 1), size)
    leads = np.zeros(len(rows), int)
    for place in range(len(table.names) if len(rows) else 0):
        total, count = totals.get(place, 0) + _sum_and_count(table, place, rows[0])
        expected = [total, total / max(count, 1)] if is_named else [total]
        for k, value in enumerate(_numbers(table, place, rows)[rows].tolist()):
            if value and value == value and place not in table.index:
                leads[k] += 1 if any(_agrees(value, one, 1e-6) for one in expected) else -1
    if leads.max(initial=0) <= (0 if is_named else 1):
        return table
    note = _left_out(len(rows), f"{table.unit} {table.lines[rows[0]]}")
    return replace(table.take(slice(rows[0])), notes=(*table.notes, note))


def _left_out(count: int, first: str) -> str:
    return f"Left out {count} rows that sum up the others, the first at {first}."


def ends_of(table: Table) -> Table:
    """The first row and the last ones."""
    return table.take(np.append(0, np.arange(len(table.lines))[-LAST_ROWS:]))


def summary_rows(ends: Table, whole: Whole, say: Say) -> list[int]:
    named = _named_rows(ends, whole)
    lines = whole(0).lines
    last = len(lines) - 1
    # A common category fails on its first row, which saves trying all of them.
    firsts = {name: row for row, name in reversed(named.items())}
    likely = {named[row] for row in _confirmed(named, sorted(firsts.values()), ends, whole)}
    found = _confirmed(named, [row for row in named if named[row] in likely], ends, whole)
    if last not in found and _is_sum_of_the_rest(ends, whole, found):
        found.append(last)
    if found:
        first = f"{ends.unit} {lines[found[0]]}"
        first += f", {quoted(named[found[0]])}" if found[0] in named else ""
        say(_left_out(len(found), first))
    if last in named and last not in found and list(named.values()).count(named[last]) == 1:
        say(
            f"The last row says {quoted(named[last])}, but its numbers do not sum up the others, "
            "so it is kept. Delete it if it is not data."
        )
    return found


def _named_rows(ends: Table, whole: Whole) -> dict[int, str]:
    """The rows with a word of summary, and that cell."""
    named: dict[int, str] = {}
    for place, cells in enumerate(ends.columns):
        if cells.dtype == TEXT and any(map(_statistic, cells.tolist())):
            texts = whole(place).texts(place).tolist()
            counts = Counter(texts)
            # Most rows cannot be summaries of the rest.
            names = {text for text, n in counts.items() if 2 * n < len(texts) and _statistic(text)}
            named = {row: text for row, text in enumerate(texts) if text in names} | named
    return dict(sorted(named.items()))


def _statistic(cell: str) -> Callable[[Floats], Any] | None:
    """The one that the cell names, alone or as in "Grand total"."""
    if len(cell.split()) <= 4 and (found := _IN_A_PHRASE.search(cell)):
        return np.sum if found[1] else np.mean
    word = cell.lower().strip(" :.*")
    return next((own for words, own in _STATISTICS.items() if re.fullmatch(words, word)), None)


def _confirmed(named: dict[int, str], tried: list[int], ends: Table, whole: Whole) -> list[int]:
    """Of the `tried` rows, those in which most numbers are the named statistic, of all data or of
    the block above. Rows with the same name are all summaries, or none is."""
    if not tried:
        return []
    is_data = np.ones(len(whole(0).lines), bool)
    is_data[list(named)] = False
    data_rows = np.flatnonzero(is_data)
    if not len(data_rows):
        return []
    stops = np.searchsorted(data_rows, tried)  # How many rows of data lie above each.
    edges = np.append(0, np.searchsorted(data_rows, list(named)))
    starts = edges[np.maximum(np.searchsorted(edges, stops) - 1, 0)]
    statistics = {name: _statistic(name) for name in {named[row] for row in tried}}
    leads = np.zeros(len(tried), int)
    for place in range(len(ends.names)):
        values = _numbers(whole(place), place, np.array(tried))
        data = values[data_rows]
        of_all = {own: _expected(own, data) for own in set(statistics.values())}
        for k in np.flatnonzero(~np.isnan(values[tried])):
            own, value = statistics[named[tried[k]]], values[tried[k]]
            block = data[starts[k] : stops[k]]
            # Within the data, a row named Max may well hold the largest values.
            expected = [of_all[own]] if stops[k] in (0, len(data)) else []
            expected += [_expected(own, block)] if own in (np.sum, np.mean) else []
            if any(_agrees(value, one, 1e-3) for one in expected):
                leads[k] += value != 0
            elif own is not np.sum or not _agrees(value, _expected(np.mean, block), 1e-3):
                leads[k] -= 1  # A row of totals may have the mean of some columns.
    refuted = {named[row] for row, lead in zip(tried, leads, strict=True) if lead <= 0}
    return [row for row in tried if named[row] not in refuted]


def _expected(statistic: Any, values: Floats) -> float:
    values = values[~np.isnan(values)]
    return float(statistic(values)) if len(values) > 1 else np.nan


def _is_sum_of_the_rest(ends: Table, whole: Whole, left_out: list[int]) -> bool:
    """Whether the last row is one of totals, whatever its word and if it has none."""
    proofs = 0
    for place, cells in enumerate(ends.columns):
        if place in ends.index or (cells.dtype == TEXT and not readings(cells[-1])):
            continue
        values = _numbers(whole(place), place, np.array([-1]))
        if np.isnan(values[-1]):
            continue
        rest = np.delete(values[:-1], left_out)
        rest = rest[~np.isnan(rest)]
        if len(rest) < _ENOUGH or not _agrees(values[-1], rest.sum(), 1e-6):
            return False
        proofs += abs(values[-1]) > np.abs(rest).max()
    return proofs > 1


def _numbers(table: Table, place: int, rows: Indices) -> Floats:
    """NaN where there is none, and throughout if those `rows` have none."""
    cells = table.columns[place]
    if cells.dtype != TEXT or any(map(readings, cells[rows].tolist())):
        with contextlib.suppress(InputError):  # If the column is used, it is refused then.
            values = table.parse(place)[0]
            return np.where(np.abs(values) < 1e100, values, np.nan)
    return np.full(len(cells), np.nan)


def _agrees(value: float, expected: float, tolerance: float) -> bool:
    """Whether the value may be the expected one, rounded."""
    last_digit = 10.0 ** int(Decimal(shortest(value)).as_tuple().exponent)
    return bool(abs(value - expected) <= last_digit / 2 + tolerance * abs(expected))
