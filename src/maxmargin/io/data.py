"""Reading any data file: telling its format, and turning it into features and labels."""

import re
import warnings
from collections.abc import Collection, Sequence
from itertools import islice
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from maxmargin._core.errors import InputError
from maxmargin._core.files import PathLike
from maxmargin._core.rows import Floats, Indices, Matrix
from maxmargin.io import arrays, preparation
from maxmargin.io.delimited import Layout, read_table
from maxmargin.io.preparation import Preparation, Say
from maxmargin.io.sparse_text import NUMBER, Rows, parse, require_rows
from maxmargin.io.streams import Source, open_source, suffix
from maxmargin.io.table import Table

_LIKE_A_ROW = re.compile(r"(?:[\w.,+-]*+\s++)?+(?:qid|cost|-?[0-9]++):|[-+.0-9]++\s++\w++:[-+.0-9]")
_ROW = re.compile(rf"(?:[0-9eE.,+-]++\s++)?+(?:\w++:{NUMBER}(?:\s++|$))++")
_MOST_LABELS = 2**31  # cells of an indicator matrix


class Arrays(NamedTuple):
    name: str
    X: Matrix
    y: Any


class Dataset(NamedTuple):
    X: Matrix
    y: Any
    """Numbers or text; None if there are no labels."""
    source: Rows | Table | Arrays
    preparation: Preparation | None = None
    has_label: Any = None
    """For each row, if some may lack one."""

    @property
    def weights(self) -> Floats | None:
        return self.source.weights() if isinstance(self.source, Rows) else None

    @property
    def index_base(self) -> int:
        return self.source.index_base if isinstance(self.source, Rows) else 1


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
    """Read X and y from sparse text, a CSV or TSV table, an .npz or Parquet.

    Sparse text gives a CSR matrix; its features count from 1, unless the file has a feature 0. A
    table gives an array. With `query_id`, True or a table's column, each row's query comes third.
    The other arguments are for tables: docs/formats.md explains them.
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
        data = for_training(source, notes.append, label, ignore, categorical)
    if notes:
        warnings.warn(f"{source.name}: {' '.join(notes)}", stacklevel=2)
    if query_id is False:
        return data.X, data.y
    if (qid := qids_of(data.source, column)) is None:
        raise InputError(f"{source.name} has no qid.")
    return data.X, data.y, qid


def qid_column(source: Rows | Table | Arrays, name: str | int | None) -> int | None:
    if isinstance(source, Table):
        return source.search("qid") if name is None else source.find(name)
    if name is not None:
        raise InputError(f"{source.name} is not a table, so it has no columns to name.")
    return None


def qids_of(source: Rows | Table | Arrays, column: str | int | None = None) -> Any:
    """Each row's query or sequence; None if the file has none."""
    place = qid_column(source, column)
    if isinstance(source, Table) and place is not None:
        qid, present = preparation.labels_of(source, place, as_text=True)
        if not present.all():
            source.refuse(present.argmin(), place, "is empty, and every row needs a qid.")
        return qid
    if not isinstance(source, Rows) or (source.qids < 0).all():
        return None
    source.refuse(source.qids < 0, "the row has no qid, and others have. Write it as qid:1.")
    return source.qids.copy()


def label_sets(source: Rows | Table | Arrays) -> Any:
    """A matrix of 0 and 1, in which column k is label k."""
    if isinstance(source, Rows) and len(source.labels):
        return _indicator(source)
    if isinstance(source, Arrays) and np.ndim(source.y) == 2:
        return source.y
    raise InputError(
        f"{source.name} has no sets of labels. They come in sparse text, as in 0,3 1:0.5, or as a "
        "matrix y of 0 and 1 in an .npz."
    )


def _indicator(rows: Rows) -> Any:
    owners, most = np.arange(len(rows.counts)).repeat(rows.counts), _MOST_LABELS // len(rows.counts)
    wrong = (rows.labels != np.round(rows.labels)) | (rows.labels < 0) | (rows.labels >= most)
    if wrong.any():
        rows.refuse(
            rows.counts > 1
            if rows.counts.max() > 1
            else np.bincount(owners, wrong, len(rows.counts)) > 0,
            f"where a row has several labels, all must be whole numbers from 0 to {most - 1}"
            f"; {rows.labels[wrong][0]:g} is not. Write a decimal with a point.",
        )
    Y = np.zeros((len(rows.counts), int(rows.labels.max()) + 1), np.int8)
    Y[owners, rows.labels.astype(np.int64)] = 1
    return Y


def read_any(
    path: PathLike, layout: Layout, known: Collection[str] = (), part: str = "train"
) -> Rows | Table | Arrays:
    with open_source(path) as source:
        return read_source(source, suffix(path), layout, known, part)


def read_source(
    source: Source, extension: str, layout: Layout, known: Collection[str] = (), part: str = "train"
) -> Rows | Table | Arrays:
    if (
        layout.decimal not in (None, ".", ",")
        or len(layout.separator or ",") != 1
        or layout.separator in tuple('"\r\n')
    ):
        raise InputError('The decimal mark must be "." or ",", and the separator one character.')
    if source.head.startswith((b"PK\x03\x04", b"PK\x05\x06")):
        return Arrays(source.name, *arrays.read_npz(source, part))
    if source.head.startswith(b"PAR1") and b"\0" in source.head:
        return arrays.read_parquet(source)
    if source.head.startswith(b"\xd0\xcf\x11\xe0"):
        raise InputError(f"{source.name} is a workbook. Save its sheet as CSV.")
    if layout.separator is None and is_sparse_text(source, extension):
        return require_rows(parse(source.name, source.texts()))
    return read_table(source, layout, known)


def is_sparse_text(source: Source, extension: str) -> bool:
    contents = (line.partition("#")[0].strip() for line in source.first_lines())
    lines = list(islice((line for line in contents if line and not re.fullmatch(NUMBER, line)), 5))
    if extension in (".csv", ".tsv", ".tab"):
        return bool(lines and _ROW.fullmatch(lines[0]))
    if not lines or _LIKE_A_ROW.match(lines[0]):
        return True
    # Under a stray first line, such as a title. A header has a word for each column.
    return len(lines) > 1 and all(map(_ROW.fullmatch, lines[1:]))


def for_training(
    source: Rows | Table | Arrays,
    say: Say,
    label: str | int | None = None,
    ignore: Sequence[str | int] = (),
    categorical: Sequence[str | int] = (),
    *,
    labelled: bool = True,
    partly: bool = False,
) -> Dataset:
    """If it is only `partly` labelled, the rows without a label stay."""
    if not isinstance(source, Table):
        if label is not None or ignore or categorical:
            raise InputError(f"{source.name} is not a table, so it has no columns to name.")
        if isinstance(source, Arrays):
            if labelled and source.y is None:
                raise InputError(f"{source.name} has no labels. Store them as an array y.")
            return Dataset(source.X, source.y, source)
        y = source.targets(required=not partly) if labelled else None
        return Dataset(source.features(), y, source, None, source.counts > 0)

    table, y, present = source, None, None
    place = table.find(label) if label is not None else table.usual_label() if labelled else None
    ignored, as_text = (
        {table.find(name) for name in ([names] if isinstance(names, str) else names)}
        for names in (ignore, categorical)
    )
    if place is not None:
        y, present = table_labels(
            table, place, label is None, place in as_text, say, labelled and not partly
        )
        if labelled and not partly and not present.all():
            table, y, present = table.take(present), y[present], present[present]
    steps = preparation.learn(table, place, ignored, as_text, say)
    X = steps.encode(table, [column.place for column in steps.columns], say)
    return Dataset(X, y, table, steps, present)


def table_labels(
    table: Table, place: int, is_guess: bool, as_text: bool, say: Say, are_needed: bool
) -> tuple[Any, Any]:
    """The labels, and which rows have one."""
    if is_guess:
        say(f"The labels are in {table.title(place)}; --label names another.")
    y, present = preparation.labels_of(table, place, as_text)
    if are_needed and not present.all():
        if not present.any():
            raise InputError(f"{table.name}: {table.title(place)} has no labels. Give --label.")
        first = f"{table.unit} {table.lines[present.argmin()]}"
        say(f"Left out {np.sum(~present)} rows that have no label, the first at {first}.")
    if y.dtype.kind == "U":
        preparation.note_twins(table.title(place), np.unique(y[present]).tolist(), say)
    return y, present


def grouped(qid: NDArray[Any]) -> tuple[Indices, Indices]:
    """An order of the rows in which those of a `qid` are neighbours, and where each begins."""
    order = np.argsort(qid, kind="stable")
    edges = np.flatnonzero(qid[order][1:] != qid[order][:-1]) + 1
    return order, np.concatenate([[0], edges, [len(qid)]])


def by_qid(source: Any, qid: NDArray[Any] | None, warn: Say) -> tuple[Indices, Indices]:
    """As `grouped`, for the rows of a file. They keep their order within a sequence."""
    if qid is None:
        raise InputError(
            f"{source.name} does not say where its sequences end. Give the rows of each one qid: "
            "as in 2 qid:1 3:0.5, or in a table's column named qid or given by --qid."
        )
    order, starts = grouped(qid)
    if np.count_nonzero(qid[1:] != qid[:-1]) >= len(starts) - 1:
        warn(f"In {source.name}, rows of one qid lie apart. They are taken as one sequence.")
    return order, starts


def weights_of(source: Any, order: Indices, starts: Indices) -> Floats | None:
    """The cost of each of a file's sequences."""
    if not isinstance(source, Rows) or (weights := source.weights()) is None:
        return None
    own, expected = weights[order[starts[:-1]]], np.empty(len(weights))
    expected[order] = own.repeat(np.diff(starts))
    source.refuse(weights != expected, "the rows of a sequence must all have the same cost.")
    return own
