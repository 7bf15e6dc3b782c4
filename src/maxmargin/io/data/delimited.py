"""CSV and its kin: finding the separator, and dividing the lines into cells."""

import contextlib
import csv
import itertools
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from typing import NamedTuple
from unicodedata import normalize

import numpy as np

from maxmargin._core.errors import InputError
from maxmargin.io.data.header import Known, Row, is_header, without_titles
from maxmargin.io.data.spelling import unescaped
from maxmargin.io.data.table import TEXT, Table, readings
from maxmargin.io.streams import Source

_SAMPLE = 200  # lines that decide the layout
_SEPARATORS = "\t;|, "  # the least likely to be part of a cell first
_CUT = re.compile(r'[\t;|,] ?"[^"]*$')  # The wrong separator has ended a cell within quotes.


class Layout(NamedTuple):
    """What the user knows of a table. The rest is read off the file."""

    separator: str | None = None
    decimal: str | None = None
    header: bool | None = None


def read_table(source: Source, layout: Layout, known: Known | None = None) -> Table:
    known = known or Known()
    notes: list[str] = []
    name, lines = source.name, _lines(source)
    sample = list(itertools.islice(lines, _SAMPLE))
    separator = layout.separator
    if sample and (declared := re.fullmatch(r'"?sep=(.)"?\s*', sample[0])):  # Excel's
        separator, sample[0] = separator or declared[1], "\n"
    separator = separator or _separator(sample)
    rows = _rows(name, itertools.chain(sample, lines), separator)
    first = without_titles(list(itertools.islice(rows, _SAMPLE)), known, notes.append)
    if not first:
        raise InputError(f"{name} has no rows.")
    if (has_header := layout.header) is None:
        has_header = is_header(name, first, known, notes.append)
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

    names = list(map(unescaped, head.cells)) if has_header else [str(k + 1) for k in range(width)]
    columns = [np.concatenate([block[:, k] for block in blocks]) for k in range(width)]
    while not head.cells[len(columns) - 1] and (columns[-1] == "").all():  # after a last separator
        columns.pop()
        names = names[:-1]
    for column in columns:
        if (is_marked := np.strings.startswith(column, "'")).any():
            column[is_marked] = list(map(unescaped, column[is_marked].tolist()))
    return Table(
        name, names, columns, np.array(numbers), has_header, layout.decimal,
        likely_decimal=None if separator == ";" else ".",
        trained_decimal=known.decimal if separator == known.separator else None,
        separator=separator, notes=tuple(notes),
    )  # fmt: skip


def _lines(source: Source) -> Iterator[str]:
    for text in source.texts():
        if b"\0" in text:
            raise InputError(f"{source.name} is not text. Give sparse text, CSV, .npz or Parquet.")
        for line in text.splitlines(keepends=True):
            try:
                yield normalize("NFC", line.decode().replace("\ufeff", "").replace("\x1a", ""))
            except UnicodeDecodeError:  # What Excel writes in the West.
                yield line.decode("cp1252", "replace")


def _rows(name: str, lines: Iterable[str], separator: str) -> Iterator[Row]:
    """Those that are not empty."""
    if separator == " ":
        lines = (line.replace("\t", " ").strip() for line in lines)
    reader, line = csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=True), 1
    try:
        for cells in reader:
            if any(cells := [cell.strip() for cell in cells]):
                yield Row(line, cells)
            line = reader.line_num + 1
    except csv.Error as error:
        raise InputError(f"{name}, line {line}: {error}. A quote may be left open.") from None


def _separator(sample: list[str]) -> str:
    shares = {}
    for separator in _SEPARATORS:
        rows: list[Row] = []
        with contextlib.suppress(InputError):  # The sample may end within quotes.
            rows.extend(_rows("", (line for line in sample if not line.startswith("#")), separator))
        divided = [cells for _, cells in rows if len(cells) > 1]
        widths = Counter(len(cells) for cells in divided if not any(map(_CUT.search, cells)))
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
    # Titles excuse some uneven lines, unless a separator leaves none.
    enough = (key for key, share in shares.items() if share == 1 or 0.8 * best < share <= best < 1)
    return next(enough, ",")
