"""From the rows of cells of delimited text or a sheet, with their titles and header, to tables."""

import itertools
from collections.abc import Iterator
from typing import Any

import numpy as np

from maxmargin._core.errors import InputError
from maxmargin.io.data.header import Known, Row, is_header, without_titles
from maxmargin.io.data.table import TEXT, Table, part_rows

SAMPLE = 200
"""So many lines decide the layout."""


def tables_of(
    name: str, rows: Iterator[Row], has_header: bool | None, known: Known, separator: str | None
) -> Iterator[Table]:
    """The table, part by part. Only the first part has notes."""
    notes: list[str] = []
    first = without_titles(list(itertools.islice(rows, SAMPLE)), known, notes.append)
    if not first:
        raise InputError(f"{name} has no rows.")
    if has_header is None:
        has_header = is_header(name, first, known, notes.append)
    if len(first) == has_header:
        raise InputError(f"{name} has a header, but no rows.")
    head, width = first[0], len(first[0].cells)
    names = head.cells if has_header else [str(k + 1) for k in range(width)]
    body = itertools.chain(first[has_header:], rows)
    used = max((place + 1 for place, cell in enumerate(head.cells) if cell), default=1)
    while batch := list(itertools.islice(body, part_rows(width))):
        columns = columns_of([_fitted(name, row, head, separator) for row in batch])
        while len(columns) > used and (columns[-1] == "").all():
            columns.pop()  # It is what follows a last separator.
        used = len(columns)
        lines = np.array([line for line, _ in batch])
        del batch
        yield Table(
            name, names[: len(columns)], columns, lines, has_header, separator=separator,
            notes=tuple(notes),
        )  # fmt: skip
        notes = []


def columns_of(rows: list[list[str]]) -> list[Any]:
    """Of rows that have one width."""
    return [np.array(cells, TEXT) for cells in zip(*rows, strict=True)]


def _fitted(name: str, row: Row, head: Row, separator: str | None) -> list[str]:
    """As wide as the first row. Only empty cells may be added or dropped."""
    cells, width = row.cells, len(head.cells)
    if len(cells) == width:
        return cells
    if any(cells[width:]) or any(head.cells[len(cells) :]):
        raise InputError(
            f"{name}, line {row.line}: the row has {len(cells)} cells, and line {head.line} "
            f"has {width}. Put quotes round a cell that holds the separator {separator!r}, "
            "and delete any line that is not a row."
        )
    return (cells + [""] * (width - len(cells)))[:width]
