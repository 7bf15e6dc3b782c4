"""What a file says about its rows beside their features: labels, sets of labels, and qids."""

from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from maxmargin._core.errors import InputError
from maxmargin._core.rows import Floats, Indices
from maxmargin.io.data.arrays import Arrays
from maxmargin.io.data.preparation import Say
from maxmargin.io.data.sparse_text import Rows
from maxmargin.io.data.table import Table

Content: TypeAlias = Rows | Table | Arrays
"""What a reader makes of a data file."""

_MOST_LABELS = 2**31  # cells of an indicator matrix


def labels_of(table: Table, place: int, as_text: bool = False) -> tuple[Any, Any]:
    """A column as labels, which are numbers or text, and which rows have one."""
    if not as_text:
        values, words = table.parse(place)
        numbers = values[~np.isnan(values)]
        # A word among many different numbers is a typing error; among a few, it is one more class.
        if not words.any() or (len(np.unique(numbers)) > 20 or len(numbers) > 20 * words.sum()):
            return table.numbers(place), ~np.isnan(values)
    texts = table.texts(place)
    return np.array(texts.tolist()), ~np.isin(texts.tolist(), ["", "?", "N/A", "#N/A", "NaN"])


def label_sets(source: Content) -> Any:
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
        has_several, has_wrong = rows.counts > 1, np.bincount(owners, wrong, len(rows.counts)) > 0
        rows.refuse(
            has_several if has_several.any() else has_wrong,
            f"where a row has several labels, all must be whole numbers from 0 to {most - 1}"
            f"; {rows.labels[wrong][0]:g} is not. Write a decimal with a point.",
        )
    Y = np.zeros((len(rows.counts), int(rows.labels.max()) + 1), np.int8)
    Y[owners, rows.labels.astype(np.int64)] = 1
    return Y


def qid_column(source: Content, name: str | int | None) -> int | None:
    """The place of a table's column of qids, if it has one."""
    if isinstance(source, Table):
        return source.search("qid") if name is None else source.find(name)
    if name is not None:
        raise InputError(f"{source.name} is not a table, so it has no columns to name.")
    return None


def qids_of(source: Content, column: str | int | None = None) -> Any:
    """Each row's query or sequence; None if the file has none."""
    place = qid_column(source, column)
    if isinstance(source, Table) and place is not None:
        qid, present = labels_of(source, place, as_text=True)
        if not present.all():
            source.refuse(present.argmin(), place, "is empty, and every row needs a qid.")
        return qid
    if not isinstance(source, Rows) or (source.qids < 0).all():
        return None
    source.refuse(source.qids < 0, "the row has no qid, and others have. Write it as qid:1.")
    return source.qids.copy()


def grouped(qid: NDArray[Any]) -> tuple[Indices, Indices]:
    """An order of the rows in which those of a `qid` are neighbours, and where each begins."""
    order = np.argsort(qid, kind="stable")
    edges = np.flatnonzero(qid[order][1:] != qid[order][:-1]) + 1
    return order, np.concatenate([[0], edges, [len(qid)]])


def by_qid(source: Content, qid: NDArray[Any] | None, warn: Say) -> tuple[Indices, Indices]:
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


def weights_of(source: Content, order: Indices, starts: Indices) -> Floats | None:
    """The cost of each of a file's sequences."""
    if not isinstance(source, Rows) or (weights := source.weights()) is None:
        return None
    own, expected = weights[order[starts[:-1]]], np.empty(len(weights))
    expected[order] = own.repeat(np.diff(starts))
    source.refuse(weights != expected, "the rows of a sequence must all have the same cost.")
    return own
