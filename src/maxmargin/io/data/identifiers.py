"""Columns whose digits name things, and measure nothing: row numbers, identifiers and codes."""

import re

import numpy as np

from maxmargin._core.rows import Floats
from maxmargin.io.data.sparse_text import MAX_EXACT
from maxmargin.io.data.table import Table

_ENOUGH = 10  # rows whose count is no accident
_NAME = re.compile(
    r"^id |(?:^| )(?:id|uid|identifier|key|no|nr|num|number|index|idx|row|serial|code|ref|#)$"
    r"|^(?:user|customer|client|order|invoice|item|product|patient|passenger|employee|student"
    r"|account|transaction|record|row|case|sample|loan|member)(?:id|no|nr|num|number|key)$"
)
_MEASUREMENT = re.compile(
    r"(?i:about|approx|ca?|circa|around|over|under|above|below|min|max|less than|more than|up to"
    r"|usd|eur|gbp|chf)\.? [0-9].*"  # a number with a hedge or a currency
    r"|[^\w]*[0-9]+(?:\s.*|[^A-Z0-9].*)|[0-9]{1,3}[A-Z]+[0-9]?"  # a unit, a range or a slip
)


def is_named_as_identifier(name: str) -> bool:
    words = re.findall(r"[^\W_]+|#", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).lower())
    return bool(_NAME.search(" ".join(words)))


def identifier_sign(table: Table, place: int, values: Floats) -> str:
    """Why this column of numbers only names the rows, or "" if it may be a feature."""
    is_filled = ~np.isnan(values)
    numbers = values[is_filled]
    if len(numbers) < max(3, len(values) / 2) or (numbers % 1).any():
        return ""
    is_exact = np.abs(numbers).max() < MAX_EXACT
    if len(np.unique(numbers if is_exact else table.texts(place)[is_filled])) < len(numbers):
        return ""
    if is_named_as_identifier(table.names[place]):
        return "it is named as an identifier, and its numbers all differ"
    low, high, steps = numbers.min(), numbers.max(), np.diff(numbers)
    is_year = (low >= 1700 and high <= 2200) or "year" in table.names[place].lower()
    if len(numbers) < _ENOUGH or is_year:
        return ""
    is_shuffled = low in (0, 1) and high - low < 1.05 * len(numbers)
    # Rows may have been deleted since they were numbered.
    is_in_order = any((own > 0).all() and np.mean(own == 1) > 0.6 for own in (steps, -steps))
    return "it counts the rows" if is_shuffled or is_in_order else ""


def are_codes(table: Table, place: int) -> bool:
    """Whether the words in a column of mostly numbers are like PC 17599 beside 113803, and not
    stray words or units among measurements."""
    values, is_word = table.parse(place)
    cells, is_number = table.texts(place), ~np.isnan(values)
    if not np.strings.isdecimal(cells[is_number]).all():
        return False
    words = cells[is_word].tolist()
    codes = sum(map(_is_code, words))
    return 2 * codes > len(words) and codes >= min(3, len(cells) / 20)


def _is_code(cell: str) -> bool:
    has_both = any(map(str.isalpha, cell)) and any(map(str.isdecimal, cell))
    return has_both and not _MEASUREMENT.fullmatch(cell)
