"""How a label or a category is written in a file, and which spellings stand for the same one."""

import ast
import re
from collections import defaultdict
from collections.abc import Sequence
from decimal import Decimal
from typing import Any
from unicodedata import normalize

import numpy as np
from numpy.typing import NDArray

from maxmargin.io.data.sparse_text import MAX_EXACT, NUMBER, quoted, shortest

PANDAS_MISSING = frozenset((
    "#N/A", "#N/A N/A", "#NA", "-1.#IND", "-1.#QNAN", "-NaN", "-nan", "1.#IND", "1.#QNAN", "<NA>",
    "N/A", "NA", "NULL", "NaN", "None", "n/a", "nan", "null",
))  # fmt: skip
"""The words that `pandas.read_csv` does not tell from an empty cell."""
WHOLE, PADDED = re.compile(r"[-+]?[0-9]+"), re.compile(r"[-+]?0[0-9]+")

_TRUTHS = {"false": 0.0, "true": 1.0}
_BYTES = re.compile(r"""b(['"])(?:(?!\1)[ -\[\]-~]|\\[\\'tnr]|\\x[0-9a-f]{2})*+\1""")
_FORMULA = re.compile(rf"'*+(?!{NUMBER}\Z)(?:[\t\r]|\s*[-+=@])")


def label_text(value: Any) -> str:
    """A list is a row of an indicator matrix."""
    if isinstance(value, list):
        return ",".join(str(label) for label, is_on in enumerate(value) if is_on)
    return shortest(value) if isinstance(value, float) else str(value)


def decoded(cell: bytes) -> str:
    """Some writers of Parquet store text as bytes."""
    return cell.decode(errors="backslashreplace")


def listed(texts: Sequence[str], most: int = 8) -> str:
    return ", ".join(map(quoted, texts[:most])) + ", ..." * (len(texts) > most)


def escaped(text: str) -> str:
    """With an apostrophe before what a spreadsheet would take for a formula. Such text gets one
    more if it has some already, so that `unescaped` always gives it back."""
    return f"'{text}" if _FORMULA.match(text) else text


def unescaped(cell: str) -> str:
    return cell[1:] if cell.startswith("'") and _FORMULA.match(cell) else cell


def csv_cell(text: str, rest: str = "") -> str:
    """The text and the `rest`, as one cell under any separator that a spreadsheet may expect."""
    return csv_quoted(escaped(text) + rest)


def csv_quoted(cell: str) -> str:
    return '"' + cell.replace('"', '""') + '"' if re.search('[,;|\t"\r\n]|^$', cell) else cell


def plain(text: str) -> str:
    """Without what reading a table takes away."""
    text = normalize("NFC", text.strip())
    return (text.lstrip("'").strip() if _FORMULA.match(text) else text) or text


def one_spelling_of_truths(texts: NDArray[Any]) -> NDArray[Any]:
    """True, TRUE and true all become the first of them."""
    spellings = [text for text in dict.fromkeys(texts.tolist()) if text.lower() in _TRUTHS]
    firsts: dict[str, str] = {}
    for text in spellings:
        if (first := firsts.setdefault(text.lower(), text)) != text:
            texts = np.where(texts == text, first, texts)
    return texts


def unpadded(classes: NDArray[Any]) -> NDArray[Any]:
    """Classes such as 01 and 02 as integers, if those tell them apart. Others stay as they are."""
    if classes.dtype.kind != "U":
        return classes
    texts = classes.tolist()
    if not (all(map(WHOLE.fullmatch, texts)) and any(map(PADDED.fullmatch, texts))):
        return classes
    numbers = np.array(list(map(float, texts)))
    are_apart = len(np.unique(numbers)) == len(texts) and np.abs(numbers).max() < MAX_EXACT
    return numbers.astype(np.int64) if are_apart else classes


def matches(cells: Sequence[str], known: Sequence[str], by_number: bool) -> list[list[int]]:
    """For each cell, the places of the `known` values that it may stand for.

    With `by_number`, one side was stored as numbers, and has lost its spelling. Otherwise 007 is
    not 7, and a value that is spelled as the cell is has no rival.
    """
    exact, alike = {text: place for place, text in enumerate(known)}, defaultdict(list)
    for place, text in enumerate(known):
        alike[_meaning(text, by_number)].append(place)
    return [
        [exact[cell]]
        if cell in exact and not by_number
        else [k for k in alike.get(_meaning(cell, by_number), ()) if not _differ(cell, known[k])]
        for cell in cells
    ]


def _meaning(text: str, by_number: bool) -> str | float:
    if _BYTES.fullmatch(text):  # As Python prints them, and as some stored models have them.
        text = decoded(ast.literal_eval(text))
    text = plain(text)
    if re.fullmatch(NUMBER, text) and (by_number or not PADDED.fullmatch(text)):
        return float(text)
    return _TRUTHS.get(text.lower(), text)


def _differ(one: str, other: str) -> bool:
    """Whether they are two whole numbers that only float64 takes for one."""
    return bool(WHOLE.fullmatch(one) and WHOLE.fullmatch(other)) and Decimal(one) != Decimal(other)
