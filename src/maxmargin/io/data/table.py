"""A table of named columns, and the numbers in its cells however they are spelled."""

import contextlib
import re
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, field, replace
from itertools import takewhile
from typing import Any, NamedTuple, NoReturn
from unicodedata import normalize

import numpy as np
from numpy.typing import NDArray

from maxmargin._core.errors import InputError
from maxmargin._core.rows import Floats, Indices
from maxmargin.io.data.sparse_text import MAX_EXACT, NUMBER, quoted, shortest
from maxmargin.io.data.spelling import decoded, label_text, listed, plain

TEXT = np.dtypes.StringDType()
MISSING = frozenset(("", "na", "n/a", "#n/a", "nan", "null", "none", "<na>", "?", "-", ".", "\\n"))
LABEL_NAMES = ("label", "class", "target")
AMOUNT = re.compile(r"[-+(]?[$€£¥]\s?[-+]?[0-9][0-9.,\s]*\)?|[-+]?[0-9][0-9.,\s]*[%$€£¥]")
"""A number with a currency or a percent sign."""
_UNNAMED = re.compile(r"(?:Unnamed: [0-9.]+|__index_level_[0-9]+__)?")
_GAPS = " \u00a0\u202f\u2009'\u2019"  # between thousands


def _grammar(point: str, thousands: str) -> re.Pattern[str]:
    grouped = rf"[-+]?[1-9][0-9]{{0,2}}(?:[{thousands}{_GAPS}][0-9]{{3}})+(?:[{point}][0-9]*)?"
    return re.compile(NUMBER.replace(r"\.", f"[{point}]") + "|" + grouped)


_GRAMMARS = {".": _grammar(".", ","), ",": _grammar(",", ".")}
_PLAIN = {
    ".": str.maketrans("", "", "," + _GAPS),
    ",": str.maketrans(",", ".", "." + _GAPS),
}


def readings(cell: str) -> dict[str, float]:
    """The cell's value under each decimal mark that makes it a number."""
    cell = cell.replace("\u2212", "-")
    marks = [mark for mark, grammar in _GRAMMARS.items() if grammar.fullmatch(cell)]
    return {mark: float(cell.translate(_PLAIN[mark])) for mark in marks}


def is_word(cell: str) -> bool:
    return cell.lower() not in MISSING and not readings(cell)


def part_rows(width: int) -> int:
    """How many rows a reader takes at a time."""
    return min(1 + 2**18 // width, 2**15)


class Layout(NamedTuple):
    """What the user knows of a table. The rest is read off the file."""

    separator: str | None = None
    decimal: str | None = None
    header: bool | None = None
    sheet: str | int | None = None
    day_first: bool | None = None


@dataclass
class Table:
    name: str
    names: list[str]
    """Without a header, the columns' numbers from 1."""
    columns: list[NDArray[Any]]
    """Of float64, of integers, or of text with no space around it."""
    lines: Indices
    has_header: bool = True
    decimal: str | None = None
    """The decimal mark, if it is known."""
    likely_decimal: str | None = "."
    """For a number such as 1.234, if no other cell tells."""
    unit: str = "line"
    trained_decimal: str | None = None
    """That of a model's training table. It settles 1,234 too, if no other cell tells."""
    separator: str | None = None
    named_index: Collection[int] = ()
    """The places of the columns that were a data frame's index."""
    notes: tuple[str, ...] = ()
    """For the user, on what the reader guessed or left out."""
    day_first: bool | None = None
    """The user's word on dates such as 01/02/2024, for the columns that do not tell."""
    orders: dict[int, bool] = field(default_factory=dict)
    """By place: whether the day comes first, where the file declares it or earlier rows did."""
    zones: Mapping[str, str | None] = field(default_factory=dict)
    """By name: the time zone of a column that is stored in UTC."""
    encoded: dict[int, tuple[Any, Any]] = field(default_factory=dict)
    """By place: an encoding that was learnt from the column, and the features that it gave."""
    _parsed: dict[int, tuple[Floats, Any]] = field(default_factory=dict)

    @property
    def index(self) -> list[int]:
        """The places of the columns that only name or number the rows."""
        unnamed = takewhile(_UNNAMED.fullmatch, self.names)
        return [*range(len(list(unnamed))), *self.named_index]

    def take(self, rows: Any) -> "Table":
        columns = [cells[rows] for cells in self.columns]
        return replace(self, columns=columns, lines=self.lines[rows], encoded={}, _parsed={})

    def title(self, column: int) -> str:
        is_named = self.has_header and self.names[column]
        return f"column {quoted(self.names[column]) if is_named else column + 1}"

    def refuse(self, row: Any, column: int, fault: str) -> NoReturn:
        cell = quoted(str(self.columns[column][row]))
        place = f"{self.name}, {self.unit} {self.lines[row]}, {self.title(column)}"
        raise InputError(f"{place}: {cell} {fault}")

    def search(self, name: str) -> int | None:
        """By its name; or else by that name in another case."""
        for form in str, lambda text: plain(text).casefold():
            names, key = list(map(form, self.names)), form(name)
            if names.count(key) > 1:
                raise InputError(f"{self.name} has two columns named {quoted(name)}. Rename one.")
            if key in names:
                return names.index(key)
        return None

    def find(self, name: str | int) -> int:
        """By its name, or by its number from 1."""
        found, name = self.search(str(name).strip()), str(name).strip()
        if found is None and name.isdecimal() and 1 <= int(name) <= len(self.names):
            return int(name) - 1
        if found is None:
            names = listed(self.names, 20)
            raise InputError(f"{self.name} has no column {quoted(name)}. Its columns are {names}.")
        return found

    def usual_label(self) -> int:
        own = [at for at in range(len(self.names)) if at not in self.named_index]
        for places in own, self.named_index:
            if named := [at for at in places if self.names[at].lower() in LABEL_NAMES]:
                break
        return named[0] if len(named) == 1 else max(own, default=0)

    def texts(self, column: int) -> NDArray[Any]:
        cells = self.columns[column]
        if cells.dtype == TEXT:
            return cells
        return np.array(["" if x != x else label_text(x) for x in cells.tolist()], TEXT)

    def parse(self, column: int) -> tuple[Floats, NDArray[np.bool_]]:
        """The numbers, with NaN for the rest; and which cells hold words."""
        if column not in self._parsed:
            self._parsed[column] = self._parse(column)
        return self._parsed[column]

    def numbers(self, column: int, cure: str = "Mend the cell, or leave it empty.") -> Floats:
        values, is_text = self.parse(column)
        if is_text.any():
            self.refuse(is_text.argmax(), column, f"is not a number. {cure}")
        if (is_infinite := np.isinf(values)).any():
            self.refuse(is_infinite.argmax(), column, "is infinite. Mend it, or leave it empty.")
        return values

    def _parse(self, column: int) -> tuple[Floats, NDArray[np.bool_]]:
        cells = self.columns[column]
        if cells.dtype != TEXT:
            return cells.astype(np.float64, copy=False), np.zeros(len(cells), bool)
        joined = "".join(cells.tolist())
        if re.fullmatch(r"[-+0-9eE.]*+", joined) and ("." not in joined or self._mark() == "."):
            with contextlib.suppress(ValueError):
                numbers = np.where(cells == "", "nan", cells).astype(np.float64)
                return numbers, np.zeros(len(cells), bool)
        distinct, places = distinct_cells(cells)
        values, is_text = np.full(len(distinct), np.nan), np.zeros(len(distinct), bool)
        for at, cell in enumerate(distinct):
            found = readings(cell)
            if len(found) == 2 and found["."] == found[","]:
                values[at] = found["."]
            elif found:
                values[at] = self._choose(found, places, at, column)
            elif cell.lower().lstrip("+-") in ("inf", "infinity"):
                values[at] = np.inf
            else:
                is_text[at] = cell.lower() not in MISSING
        return values[places], is_text[places]

    def _choose(self, found: dict[str, float], places: Indices, at: int, column: int) -> float:
        mark = self._mark()
        if mark is None:
            options = " or ".join(map(shortest, found.values()))
            fault = f"may be {options}. Give --decimal with . or , as the mark."
        elif mark not in found:
            cure = "Use one throughout, or give --decimal."
            fault = f'does not have the decimal mark "{mark}" of the others. {cure}'
        else:
            return found[mark]
        self.refuse((places == at).argmax(), column, fault)

    def _mark(self) -> str | None:
        """The decimal mark of the first cell that can be read in only one way."""
        if self.decimal is None:
            has_comma = False
            for cells in (cells for cells in self.columns if cells.dtype == TEXT):
                commas = np.strings.find(cells, ",") >= 0
                for cell in cells[commas | (np.strings.find(cells, ".") >= 0)].tolist():
                    found = readings(cell)
                    if len(found) == 1:
                        self.decimal = next(iter(found))
                        return self.decimal
                    has_comma |= bool(found) and "," in cell
            likely = None if has_comma else self.likely_decimal
            self.decimal = self.trained_decimal or likely or ""
        return self.decimal or None


def distinct_cells(cells: NDArray[Any]) -> tuple[list[str], Indices]:
    """In the order of their first rows, and each row's place among them. It spares a sort."""
    places: dict[str, int] = {}
    codes = [places.setdefault(cell, len(places)) for cell in cells.tolist()]
    return list(places), np.array(codes, np.int64)


def joined(parts: Iterable[Table]) -> Table:
    """One below another. A later part may have further columns, which are empty above it."""
    tables = list(parts)
    widest = max(tables, key=lambda table: len(table.names))
    columns = []
    for place in range(len(widest.names)):
        # Each part gives up its cells, so that the table is never held twice.
        own = [t.columns.pop(0) if place < len(t.names) else _blank(t) for t in tables]
        columns.append(np.concatenate(own))
    lines = np.concatenate([table.lines for table in tables])
    return replace(tables[0], names=widest.names, columns=columns, lines=lines)


def _blank(table: Table) -> NDArray[Any]:
    return np.full(len(table.lines), "", TEXT)


def from_columns(name: str, columns: dict[Any, Any], index: Collection[str] = ()) -> Table:
    """From arrays of any type, in which None and NaN are empty cells. `index` names some."""
    for title, values in columns.items():
        if np.ndim(values) > 1:
            raise InputError(f"{name} has two columns named {quoted(str(title))}. Rename one.")
    arrays = [_cells(np.asarray(values)) for values in columns.values()]
    if not arrays or not len(arrays[0]):
        raise InputError(f"{name} has no rows.")
    names, rows = [str(key).strip() for key in columns], np.arange(1, len(arrays[0]) + 1)
    places = [place for place, key in enumerate(columns) if key in index]
    return Table(name, names, arrays, rows, decimal=".", unit="row", named_index=places)


def _cells(array: NDArray[Any]) -> NDArray[Any]:
    if array.dtype.kind in "iuf":
        return array.astype(np.float64) if array.dtype.kind == "f" else array
    items = array.astype(str).tolist() if array.dtype.kind in "MmS" else array.tolist()
    items = [None if str(x) in ("nan", "<NA>", "NaT") else x for x in items]
    items = [decoded(x) if type(x) is bytes else x for x in items]
    if all(x is None or type(x) is float or (type(x) is int and abs(x) < MAX_EXACT) for x in items):
        return np.array(items, np.float64)
    return np.array([normalize("NFC", "" if x is None else str(x).strip()) for x in items], TEXT)
