"""CSV and its kin: finding the separator, the header, and where the rows begin."""

import contextlib
import csv
import itertools
import re
from collections import Counter
from collections.abc import Collection, Iterable, Iterator
from typing import NamedTuple
from unicodedata import normalize

import numpy as np

from maxmargin._core.errors import InputError
from maxmargin.io.data.table import LABEL_NAMES, TEXT, Table, is_word, readings
from maxmargin.io.streams import Source

_SAMPLE = 200  # lines that decide the layout
_SEPARATORS = "\t;|, "  # the least likely to be part of a cell first


class Layout(NamedTuple):
    """What the user knows of a table. The rest is read off the file."""

    separator: str | None = None
    decimal: str | None = None
    header: bool | None = None


class _Row(NamedTuple):
    line: int
    cells: list[str]

    @property
    def filled(self) -> int:
        return sum(map(bool, self.cells))


def read_table(source: Source, layout: Layout, known: Collection[str] = ()) -> Table:
    """A row that holds the `known` names is the header."""
    name, lines = source.name, _lines(source)
    sample = list(itertools.islice(lines, _SAMPLE))
    separator = layout.separator
    if sample and (declared := re.fullmatch(r'"?sep=(.)"?\s*', sample[0])):  # Excel's
        separator, sample[0] = separator or declared[1], "\n"
    separator = separator or _separator(sample)
    rows = _rows(name, itertools.chain(sample, lines), separator)
    first = _without_titles(list(itertools.islice(rows, _SAMPLE)), known)
    if not first:
        raise InputError(f"{name} has no rows.")
    has_header = _is_header(name, first, known) if layout.header is None else layout.header
    head, blocks, numbers = first[0], [], []
    width = len(head.cells)
    body = itertools.chain(first[has_header:], rows)
    while batch := list(itertools.islice(body, 1 + 2**18 // width)):
        for line, cells in batch:
            if len(cells) != width and (any(cells[width:]) or any(head.cells[len(cells) :])):
                raise InputError(
                    f"{name}, line {line}: the row has {len(cells)} cells, and line {head.line} "
                    f"has {width}. Put quotes round a cell that holds the separator {separator!r}, "
                    "and delete any line that is not a row."
                )
        even = [(cells + [""] * (width - len(cells)))[:width] for _, cells in batch]
        blocks.append(np.array(even, TEXT))
        numbers += [line for line, _ in batch]
    if not blocks:
        raise InputError(f"{name} has a header, but no rows.")

    names = head.cells if has_header else [str(k + 1) for k in range(width)]
    columns = [np.concatenate([block[:, k] for block in blocks]) for k in range(width)]
    while not head.cells[len(columns) - 1] and (columns[-1] == "").all():  # after a last separator
        columns.pop()
        names = names[:-1]
    likely = None if separator == ";" else "."
    return Table(name, names, columns, np.array(numbers), has_header, layout.decimal, likely)


def _lines(source: Source) -> Iterator[str]:
    for text in source.texts():
        if b"\0" in text:
            raise InputError(f"{source.name} is not text. Give sparse text, CSV, .npz or Parquet.")
        for line in text.splitlines(keepends=True):
            try:
                yield normalize("NFC", line.decode().replace("\ufeff", "").replace("\x1a", ""))
            except UnicodeDecodeError:  # What Excel writes in the West.
                yield line.decode("cp1252", "replace")


def _rows(name: str, lines: Iterable[str], separator: str) -> Iterator[_Row]:
    """Those that are not empty."""
    if separator == " ":
        lines = (line.replace("\t", " ").strip() for line in lines)
    reader, line = csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=True), 1
    try:
        for cells in reader:
            if any(cells := [cell.strip() for cell in cells]):
                yield _Row(line, cells)
            line = reader.line_num + 1
    except csv.Error as error:
        raise InputError(f"{name}, line {line}: {error}. A quote may be left open.") from None


def _separator(sample: list[str]) -> str:
    shares = {}
    for separator in _SEPARATORS:
        rows: list[_Row] = []
        with contextlib.suppress(InputError):  # The sample may end within quotes.
            rows.extend(_rows("", (line for line in sample if not line.startswith("#")), separator))
        widths = Counter(len(row.cells) for row in rows if len(row.cells) > 1)
        shares[separator] = max(widths.values(), default=0) / max(len(rows), 1)
        if separator != " ":
            continue
        last = rows[-1].cells if rows else []
        # Spaces are often part of a cell, unless what lies between them is numbers.
        if sum(bool(readings(cell)) and cell[-1] != "," for cell in last) < max(2, len(last) - 1):
            shares[" "] /= 100
        elif shares[" "] >= max(shares.values()) and not re.search("[\t;|]|, ", sample[-1]):
            return " "
    best = max(shares.values(), default=0)
    return next((key for key, share in shares.items() if share > 0.8 * best), ",")


def _without_titles(rows: list[_Row], known: Collection[str]) -> list[_Row]:
    """Drop the lines above the table: comments, lone cells, and whatever precedes a header."""
    widths = Counter(len(row.cells) for row in rows[len(rows) // 2 :])
    width = widths.most_common(1)[0][0] if rows else 0
    for at, row in enumerate(rows[:30] if width > 1 else []):
        if known and set(known) <= set(row.cells):
            return rows[at:]
        if row.cells[0].startswith("#") and len(row.cells) != width:
            continue
        words = sum(map(is_word, row.cells))
        most = max(later.filled for later in rows[at:])
        if len(row.cells) >= most > 1 and words == row.filled >= max(most - 1, 2):
            row.cells[0] = row.cells[0].removeprefix("# ")  # as NumPy writes a header
            return rows[at:]
        if len(row.cells) == width and words < row.filled > width / 2:
            break
    is_title = [
        width > 1
        and (row.cells[0].startswith("#") or (row.filled == 1 and any(map(is_word, row.cells))))
        for row in rows
    ]
    return rows[is_title.index(False) :] if False in is_title else rows


def _is_header(name: str, rows: list[_Row], known: Collection[str]) -> bool:
    head = rows[0].cells
    body = [row.cells for row in rows[1:] if len(row.cells) == len(head)]
    if known and set(known) <= set(head) and any(map(is_word, head)):
        return True
    if not body:
        return all(map(is_word, filter(None, head)))
    columns = [[cell for cell in column if cell] for column in zip(*body, strict=True)]
    numeric = [k for k, cells in enumerate(columns) if 2 * sum(map(is_word, cells)) < len(cells)]
    named = sum(is_word(head[k]) for k in numeric)
    recurs = any(head[k] in cells for k, cells in enumerate(columns) if k not in numeric)
    if named:
        if 2 * named > len(numeric) or sum(bool(readings(head[k])) for k in numeric) == 0:
            return True
    elif not numeric:
        return not recurs
    counted = [cell for cell in head if readings(cell)]
    numberings = [[str(k + base) for k in range(len(counted))] for base in (0, 1)]
    if len(counted) > 2 and counted in numberings:
        return True  # as pandas names columns
    if not recurs and any(cell.lower() in LABEL_NAMES for cell in head):
        return True
    if named:
        raise InputError(
            f"{name}, line {rows[0].line} has both words and numbers above columns of numbers. "
            "Give --header if it names the columns; otherwise mend it."
        )
    return False
