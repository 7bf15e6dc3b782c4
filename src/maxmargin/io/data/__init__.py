"""Reading a data file. `formats` detects the format, and calls its reader:

    sparse_text   the text of LIBSVM and SVMlight, as `Rows`; `scanner` is its compiled loop
    delimited     CSV and TSV, as a `table.Table`; `dialect` finds the separator and the quotes
    workbook      Excel, as a table; `workbook_size` has its limits
    weka          ARFF, as a table
    json_lines    JSON Lines, as a table
    arrays        .npz, as `Arrays`; Parquet, as a table; `folders` finds a folder's files
    foreign       names the formats that are not read

`grid` makes a table of the rows of delimited text or a sheet, and `header` finds where they begin.
The other modules work on what a reader returns:

    summaries     its rows of totals, which are left out
    spelling      how its labels and categories are written, and which are the same
    labels        its labels and qids
    dataset       X and y to train on
    columns       what each column of a table holds; `identifiers` knows row numbers and codes
    dates         the features of dates and times, whose spellings `timestamps` reads
    words         the features of sentences
    preparation   the encoding and scaling of its columns, which a model keeps
    alignment     X for a model that is already trained
    notes         what the user is told of all this
"""

import warnings
from collections.abc import Sequence
from typing import Any

from maxmargin._core.errors import InputError
from maxmargin._core.files import PathLike
from maxmargin._core.public import public
from maxmargin.io.data.dataset import ColumnUse, Dataset, for_training
from maxmargin.io.data.formats import read_any as read_any
from maxmargin.io.data.formats import read_source as read_source
from maxmargin.io.data.labels import label_sets, qid_column, qids_of
from maxmargin.io.data.sparse_text import Rows
from maxmargin.io.data.table import Layout, Table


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
    sheet: str | int | None = None,
    infer: bool = False,
    text: Sequence[str | int] = (),
    numeric: Sequence[str | int] = (),
    day_first: bool | None = None,
) -> tuple[Any, ...]:
    r"""Read features and labels from a data file.

    The file may be the sparse text of LIBSVM and SVMlight, a table (CSV and its kin, Excel, ARFF,
    JSON Lines or Parquet), or a NumPy ``.npz`` with the arrays ``X`` and ``y``. The format is
    detected from the content.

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
    sheet : str or int, default=None
        A workbook's sheet, by its name or by its number from 1. If None, it is the first visible
        one that holds a table.
    infer : bool, default=False
        Whether to treat a table's columns as ``maxmargin train`` does. Dates and times then become
        elapsed time and cycles, sentences become tf-idf features, codes that mix digits and words
        are categories, and identifiers are left out.
    text : sequence of str or int, default=()
        A table's columns to turn into tf-idf features, whatever they look like.
    numeric : sequence of str or int, default=()
        A table's columns to take as numbers, even if they look like identifiers, codes or dates.
    day_first : bool, default=None
        With ``infer``: whether 01/02/2024 is in February, for a column in which no date tells. If
        None, such a column is refused.

    Returns
    -------
    X : ndarray or sparse array of shape (n_samples, n_features)
        Sparse text gives a CSR array that is as wide as the file's highest feature. Column 0 is
        feature 1, unless the file has a feature 0. A table gives a dense array, or a CSR array
        if it has tf-idf features.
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

    With ``infer``, a date becomes the elapsed time and a point on the cycle of the week:

    >>> import warnings
    >>> _ = Path("days.csv").write_text("day,open\n5 Jan 2024,yes\n6 Jan 2024,no\n")
    >>> with warnings.catch_warnings(action="ignore"):
    ...     X, y = load_data("days.csv", infer=True)
    >>> X.round(2).tolist()
    [[0.0, -0.43, -0.9], [1.0, -0.97, -0.22]]
    """
    notes: list[str] = []
    source = read_any(path, Layout(separator, decimal, header, sheet, day_first))
    column = None if isinstance(query_id, bool) else query_id
    if query_id is not False and (place := qid_column(source, column)) is not None:
        assert isinstance(source, Table)
        ignore = [*([ignore] if isinstance(ignore, str) else ignore), source.names[place]]
    if isinstance(source, Table) and label is None:
        label = source.names[source.usual_label()] or len(source.names)
    if isinstance(source, Rows) and (source.counts > 1).any():
        data = Dataset(source.features(), label_sets(source), source)
    else:
        use = ColumnUse(label, ignore, categorical, infer=infer, text=text, numeric=numeric)
        data = for_training(source, notes.append, use)
    if notes:
        warnings.warn(f"{source.name}: {' '.join(notes)}", stacklevel=2)
    if query_id is False:
        return data.X, data.y
    if (qid := qids_of(data.source, column)) is None:
        raise InputError(f"{source.name} has no qid.")
    return data.X, data.y, qid
