"""Telling a data file's format from its content, and calling its reader."""

import io
import os
import re
import zipfile
from collections.abc import Iterator
from dataclasses import replace
from itertools import islice

from maxmargin._core.errors import InputError
from maxmargin._core.files import PathLike
from maxmargin.io.data import arrays
from maxmargin.io.data.delimited import read_delimited
from maxmargin.io.data.foreign import refuse_foreign, refuse_foreign_zip
from maxmargin.io.data.header import Known
from maxmargin.io.data.json_lines import is_json_lines, read_json_lines
from maxmargin.io.data.labels import Content
from maxmargin.io.data.sparse_text import NUMBER, parse, parse_in_parts, require_rows
from maxmargin.io.data.summaries import without_last_summaries, without_summaries
from maxmargin.io.data.table import Layout, Table, joined
from maxmargin.io.data.weka import is_arff, read_arff
from maxmargin.io.streams import Source, open_source, suffix

_LIKE_A_ROW = re.compile(r"(?:[\w.,+-]*+\s++)?+(?:qid|cost|-?[0-9]++):|[-+.0-9]++\s++\w++:[-+.0-9]")
_ROW = re.compile(rf"(?:[0-9eE.,+-]++\s++)?+(?:\w++:{NUMBER}(?:\s++|$))++")
_TIMESTAMP = re.compile(r"[0-9]++[-.][0-9]++[-.][0-9]++[ T][0-9]++:")
_ZIP, _OLD_OFFICE = (b"PK\x03\x04", b"PK\x05\x06"), b"\xd0\xcf\x11\xe0"


def read_any(
    path: PathLike, layout: Layout, known: Known | None = None, part: str = "train"
) -> Content:
    """`part` chooses between X_train and X_test in an .npz."""
    if os.path.isdir(path):
        return _finished(arrays.read_parquet_folder(os.fspath(path)), layout)
    with open_source(path) as source:
        return read_source(source, layout, known, part)


def read_source(source: Source, layout: Layout, known: Known | None, part: str) -> Content:
    found = _read(source, layout, known or Known(), part)
    if found is None:
        return require_rows(parse(source.name, source.texts()))
    if isinstance(found, arrays.Arrays):
        return found
    return _finished(found if isinstance(found, Table) else joined(found), layout)


def read_in_parts(path: PathLike, layout: Layout, known: Known) -> Iterator[Content]:
    """The rows to predict, some thousands at a time. An .npz comes whole."""
    if os.path.isdir(path) or is_parquet_file(path):
        yield from _in_turn(arrays.read_parquet_batches(os.fspath(path)), layout)
        return
    with open_source(path) as source:
        found = _read(source, layout, known, "test")
        if found is None:
            yield from parse_in_parts(source.name, source.texts())
        elif isinstance(found, arrays.Arrays):
            yield found
        else:
            yield from _in_turn(iter([found]) if isinstance(found, Table) else found, layout)


def _finished(table: Table, layout: Layout) -> Table:
    return without_summaries(replace(table, day_first=layout.day_first))


def _in_turn(tables: Iterator[Table], layout: Layout) -> Iterator[Table]:
    """What one part has settled, of the decimal mark and the order of dates, holds for the next."""
    earlier = None
    for table in without_last_summaries(tables):
        table.day_first = layout.day_first
        if earlier:
            table.decimal, table.orders = earlier.decimal or table.decimal, earlier.orders
        yield (earlier := table)


def _read(
    source: Source, layout: Layout, known: Known, part: str
) -> arrays.Arrays | Table | Iterator[Table] | None:
    """The content, or the parts of a table. None stands for sparse text."""
    separator = layout.separator or ","
    if layout.decimal not in (None, ".", ",") or len(separator) != 1 or separator in '"\r\n':
        raise InputError('The decimal mark must be "." or ",", and the separator one character.')
    content = b"".join(source.blocks()) if source.head.startswith((*_ZIP, _OLD_OFFICE)) else b""
    members = _members(content)
    if content.startswith(_OLD_OFFICE) or "xl/workbook.xml" in members:
        from maxmargin.io.data.workbook import read_workbook

        return read_workbook(source.name, content, layout, known)
    if layout.sheet is not None:
        raise InputError(f"{source.name} is not a workbook, so it has no sheet to choose.")
    if content:
        refuse_foreign_zip(source.name, members)
        return arrays.read_npz(source.name, content, part)
    if source.head.startswith(b"PAR1") and b"\0" in source.head:
        return arrays.read_parquet(source)
    refuse_foreign(source, is_delimited=layout.separator is not None)
    if is_arff(source):
        return read_arff(source, layout)
    if is_json_lines(source):
        return read_json_lines(source, layout)
    if layout.separator is None and is_sparse_text(source):
        return None
    return read_delimited(source, layout, known)


def _members(content: bytes) -> list[str]:
    """Their names in lower case; none unless the content is a sound zip."""
    try:
        return [name.lower() for name in zipfile.ZipFile(io.BytesIO(content)).namelist()]
    except Exception:  # zipfile raises many kinds on damaged bytes.
        return ["xl/workbook.xml"] * (b"[Content_Types].xml" in content[:4096])


def is_parquet_file(path: PathLike) -> bool:
    """One that is not compressed as a whole, and so can be entered anywhere."""
    if path == "-" or not os.path.isfile(path):
        return False
    with open(path, "rb") as file:
        head = file.read(2**16)
    return head.startswith(b"PAR1") and b"\0" in head


def is_sparse_text(source: Source) -> bool:
    contents = (line.partition("#")[0].strip() for line in source.first_lines())
    lines = list(islice((line for line in contents if line and not re.fullmatch(NUMBER, line)), 5))
    if suffix(source.name) in (".csv", ".tsv", ".tab"):
        return bool(lines and _ROW.fullmatch(lines[0]))
    if not lines or _LIKE_A_ROW.match(lines[0]):
        return not (lines and _TIMESTAMP.match(lines[0]))
    # Under a stray first line, such as a title. A header has a word for each column.
    return len(lines) > 1 and all(map(_ROW.fullmatch, lines[1:]))
