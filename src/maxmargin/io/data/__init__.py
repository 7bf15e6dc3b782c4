"""Reading a data file. This module detects the format, and calls its reader:

    sparse_text   the text of LIBSVM and SVMlight, as `Rows`; `scanner` is its compiled loop
    delimited     CSV and TSV, as a `table.Table`; `header` finds where the rows begin
    arrays        .npz, as `Arrays`; Parquet, as a `table.Table`; `folders` finds a folder's files

The other modules work on what a reader returns:

    summaries     its rows of totals, which are left out
    spelling      how its labels and categories are written, and which are the same
    labels        its labels and qids
    dataset       X and y to train on
    preparation   the encoding and scaling of its columns, which a model keeps
    alignment     X for a model that is already trained
"""

import os
import re
import warnings
from collections.abc import Sequence
from itertools import islice
from typing import Any

from maxmargin._core.errors import InputError
from maxmargin._core.files import PathLike
from maxmargin._core.public import public
from maxmargin.io.data import arrays
from maxmargin.io.data.dataset import ColumnUse, Dataset, for_training
from maxmargin.io.data.delimited import Layout, read_table
from maxmargin.io.data.header import Known
from maxmargin.io.data.labels import Content, label_sets, qid_column, qids_of
from maxmargin.io.data.sparse_text import NUMBER, Rows, parse, require_rows
from maxmargin.io.data.summaries import without_summaries
from maxmargin.io.data.table import Table
from maxmargin.io.streams import Source, open_source, suffix

_LIKE_A_ROW = re.compile(r"(?:[\w.,+-]*+\s++)?+(?:qid|cost|-?[0-9]++):|[-+.0-9]++\s++\w++:[-+.0-9]")
_ROW = re.compile(rf"(?:[0-9eE.,+-]++\s++)?+(?:\w++:{NUMBER}(?:\s++|$))++")


@public()
def load_data(
    path: PathLike,
    *,
    label: str | int | None = None,
    ignore: Sequence[str | int] = (),
    categorical: Sequence[str | int] = (),
    separator: str | None = None,
    decimal: str | None = None,
    header: bool | None = None,
    query_id: bool | str | int = False,
) -> tuple[Any, ...]:
    r"""Read features and labels from a data file.

    The file may be the sparse text of LIBSVM and SVMlight, a table (CSV, TSV or Parquet), or a
    NumPy ``.npz`` with the arrays ``X`` and ``y``. The format is detected from the content.

    In a table, a text column is one-hot encoded, and a missing number is replaced by its column's
    median. Rows without a label and rows of totals are left out, and so are columns that are empty,
    that are a data frame's index, or whose text differs in most rows. A warning lists these steps.
    They are worked out anew for each file, so two files may be encoded differently.

    Parameters
    ----------
    path : str or path-like
        The file, which may be compressed with gzip, bzip2 or xz; or a folder of Parquet files,
        which may have Hive's partitions. ``"-"`` is standard input.
    label : str or int, default=None
        A table's column of labels, by its name or by its number from 1. If None, it is the column
        named ``label``, ``class`` or ``target``, or else the last column.
    ignore : sequence of str or int, default=()
        A table's columns to leave out, by name or by number from 1.
    categorical : sequence of str or int, default=()
        A table's columns to treat as text even if they hold numbers, by name or by number from 1.
    separator : str, default=None
        The character between a table's cells. If None, it is whichever of tab, semicolon, vertical
        bar, comma and spaces divides the lines evenly. If it is given, a text file is always read
        as a table.
    decimal : None or {".", ","}, default=None
        A table's decimal mark. If None, the first unambiguous number decides.
    header : bool, default=None
        Whether a table's first row names the columns. If None, this is detected.
    query_id : bool, str or int, default=False
        Whether to return each row's query too. True takes it from ``qid:`` in sparse text, or from
        a table's column named ``qid``. A name, or a number from 1, takes it from that column. The
        column does not become a feature.

    Returns
    -------
    X : ndarray or sparse array of shape (n_samples, n_features)
        Sparse text gives a CSR array that is as wide as the file's highest feature. Column 0 is
        feature 1, unless the file has a feature 0. A table gives a dense array.
    y : ndarray of shape (n_samples,) or (n_samples, n_labels)
        Floats for sparse text, floats or strings for a table, and as stored for an ``.npz``. Codes
        in a table that a float would alter, such as ``007``, are strings. If a row of sparse text
        has several labels, as in ``0,3``, it is a matrix of 0s and 1s in which column k stands for
        label k.
    qid : ndarray of shape (n_samples,)
        Only with ``query_id``. Integers for sparse text, and strings for a table.

    Raises
    ------
    ValueError
        If the file is malformed or ambiguous. The message names the file, the line and the cause.

    See Also
    --------
    load : Read a model file.

    Examples
    --------
    >>> from pathlib import Path
    >>> from maxmargin import load_data
    >>> _ = Path("data.txt").write_text("+1 1:0.5 3:2\n-1 2:7\n")
    >>> X, y = load_data("data.txt")
    >>> X.toarray().tolist(), y.tolist()
    ([[0.5, 0.0, 2.0], [0.0, 7.0, 0.0]], [1.0, -1.0])

    A table, with semicolons and decimal commas:

    >>> _ = Path("pets.csv").write_text("kind;weight;age\ncat;4,5;2\ndog;20,5;7\n")
    >>> X, y = load_data("pets.csv", label="kind")
    >>> X.tolist(), y.tolist()
    ([[4.5, 2.0], [20.5, 7.0]], ['cat', 'dog'])
    """
    notes: list[str] = []
    source = read_any(path, Layout(separator, decimal, header))
    column = None if isinstance(query_id, bool) else query_id
    if query_id is not False and (place := qid_column(source, column)) is not None:
        assert isinstance(source, Table)
        ignore = [*([ignore] if isinstance(ignore, str) else ignore), source.names[place]]
    if isinstance(source, Table) and label is None:
        label = source.names[source.usual_label()] or len(source.names)
    if isinstance(source, Rows) and (source.counts > 1).any():
        data = Dataset(source.features(), label_sets(source), source)
    else:
        data = for_training(source, notes.append, ColumnUse(label, ignore, categorical))
    if notes:
        warnings.warn(f"{source.name}: {' '.join(notes)}", stacklevel=2)
    if query_id is False:
        return data.X, data.y
    if (qid := qids_of(data.source, column)) is None:
        raise InputError(f"{source.name} has no qid.")
    return data.X, data.y, qid


def read_any(
    path: PathLike, layout: Layout, known: Known | None = None, part: str = "train"
) -> Content:
    """`part` chooses between X_train and X_test in an .npz."""
    if os.path.isdir(path):
        return without_summaries(arrays.read_parquet_folder(os.fspath(path)))
    with open_source(path) as source:
        return read_source(source, layout, known, part)


def read_source(source: Source, layout: Layout, known: Known | None, part: str) -> Content:
    separator = layout.separator or ","
    if layout.decimal not in (None, ".", ",") or len(separator) != 1 or separator in '"\r\n':
        raise InputError('The decimal mark must be "." or ",", and the separator one character.')
    if source.head.startswith((b"PK\x03\x04", b"PK\x05\x06")):
        return arrays.read_npz(source, part)
    if source.head.startswith(b"PAR1") and b"\0" in source.head:
        return without_summaries(arrays.read_parquet(source))
    if source.head.startswith(b"\xd0\xcf\x11\xe0"):
        raise InputError(f"{source.name} is a workbook. Save its sheet as CSV.")
    if source.head.startswith(b"\x93NUMPY"):
        raise InputError(f"{source.name} is one NumPy array. Use numpy.savez, with arrays X and y.")
    if layout.separator is None and is_sparse_text(source):
        return require_rows(parse(source.name, source.texts()))
    return without_summaries(read_table(source, layout, known))


def is_sparse_text(source: Source) -> bool:
    contents = (line.partition("#")[0].strip() for line in source.first_lines())
    lines = list(islice((line for line in contents if line and not re.fullmatch(NUMBER, line)), 5))
    if suffix(source.name) in (".csv", ".tsv", ".tab"):
        return bool(lines and _ROW.fullmatch(lines[0]))
    if not lines or _LIKE_A_ROW.match(lines[0]):
        return True
    # Under a stray first line, such as a title. A header has a word for each column.
    return len(lines) > 1 and all(map(_ROW.fullmatch, lines[1:]))
