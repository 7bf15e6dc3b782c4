"""Excel's workbooks, which python-calamine reads. `workbook_size` first checks that they fit."""

import contextlib
import datetime
import io
from collections.abc import Iterator
from dataclasses import replace
from typing import Any
from unicodedata import normalize

from maxmargin._core.errors import InputError
from maxmargin.io.data.grid import tables_of
from maxmargin.io.data.header import Known, Row
from maxmargin.io.data.sparse_text import quoted, shortest
from maxmargin.io.data.spelling import listed
from maxmargin.io.data.table import Layout, Table
from maxmargin.io.data.workbook_size import SizeCheck


def read_workbook(name: str, content: bytes, layout: Layout, known: Known) -> Iterator[Table]:
    """One sheet, part by part."""
    try:
        import python_calamine
    except ImportError:
        raise InputError(
            f"{name} is an Excel workbook, which needs the extra excel: pip install python-calamine"
        ) from None
    with _reading(name, python_calamine):
        check = SizeCheck(name, content)
        book = python_calamine.CalamineWorkbook.from_filelike(io.BytesIO(content))
        sheet, notes = _chosen(name, book, layout.sheet, check, python_calamine)
    if not sheet.height:
        raise InputError(f"{name} has no rows in its sheet {quoted(sheet.name)}.")
    mark = layout.decimal or "."
    for table in tables_of(name, _rows(sheet, mark), layout.header, known, None):
        yield replace(table, decimal=mark, unit="row", notes=notes + table.notes)
        notes = ()


@contextlib.contextmanager
def _reading(name: str, calamine: Any) -> Iterator[None]:
    try:
        yield
    except calamine.PasswordError:
        raise InputError(f"{name} is a workbook with a password. Save it without one.") from None
    except (InputError, MemoryError, KeyboardInterrupt, SystemExit):
        raise
    except BaseException as error:  # A panic of the library's Rust is no Exception.
        raise InputError(
            f"{name} is a damaged workbook, or another kind of Office file ({error}). "
            "Save its sheet as CSV."
        ) from error


def _chosen(
    name: str, book: Any, wanted: str | int | None, check: SizeCheck, calamine: Any
) -> tuple[Any, tuple[str, ...]]:
    """The sheet, and a note if there was a choice: the first that is visible and has a table."""

    def load(title: str) -> Any:
        check.sheet(title)
        return book.get_sheet_by_name(title)

    if wanted is not None:
        return load(_named(name, book.sheet_names, str(wanted))), ()
    shown = calamine.SheetTypeEnum.WorkSheet, calamine.SheetVisibleEnum.Visible
    titles = [one.name for one in book.sheets_metadata if (one.typ, one.visible) == shown]
    if not titles:
        raise InputError(f"{name} has no visible sheet of cells. Give --sheet.")
    tables = (sheet for sheet in map(load, titles) if sheet.height > 1 and sheet.width > 1)
    sheet = next(tables, None) or load(titles[0])
    if not (others := [title for title in titles if title != sheet.name]):
        return sheet, ()
    return sheet, (
        f"Read the sheet {quoted(sheet.name)}; --sheet names another: {listed(others)}.",
    )


def _named(name: str, titles: list[str], wanted: str) -> str:
    """By its name in any case, or by its number from 1."""
    for title in titles:
        if title.strip().casefold() == wanted.strip().casefold():
            return title
    if wanted.isdecimal() and 1 <= int(wanted) <= len(titles):
        return titles[int(wanted) - 1]
    raise InputError(f"{name} has no sheet {quoted(wanted)}. Its sheets are {listed(titles, 20)}.")


def _rows(sheet: Any, mark: str) -> Iterator[Row]:
    """Those that are not empty. The library starts at row 1, and at the first column in use."""
    for number, values in enumerate(sheet.iter_rows(), 1):
        if values.count("") < len(values) and any(cells := [_cell(v, mark) for v in values]):
            yield Row(number, cells)


def _cell(value: Any, mark: str) -> str:
    """As in a CSV file with this decimal mark. A duration is a number of days, as in Excel."""
    if isinstance(value, str):
        return normalize("NFC", value.strip())
    if isinstance(value, datetime.timedelta):
        value = value / datetime.timedelta(days=1)
    if isinstance(value, float):
        return shortest(value).replace(".", mark)
    return str(value).upper()
