"""What a file says about its rows beside their features: labels, sets of labels, and qids."""

from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from maxmargin._core.errors import InputError
from maxmargin._core.rows import Floats, Indices
from maxmargin.io.data.arrays import Arrays
from maxmargin.io.data.preparation import Say
from maxmargin.io.data.sparse_text import MAX_EXACT, Rows
from maxmargin.io.data.spelling import (
    PADDED,
    WHOLE,
    label_text,
    listed,
    matches,
    one_spelling_of_truths,
)
from maxmargin.io.data.table import MISSING, TEXT, Table

Content: TypeAlias = Rows | Table | Arrays
"""What a reader makes of a data file."""

_MOST_LABELS = 2**31  # cells of an indicator matrix
_NO_LABEL = ["", "?", "N/A", "#N/A", "NaN"]  # Among text, NA and None may well be classes.


def labels_of(table: Table, place: int, are_classes: bool | None = False) -> tuple[Any, Any]:
    """A column as labels, which are numbers or text, and which rows have one.

    Classes keep a spelling that a float would lose. With None, the labels show if they are classes.
    """
    values, words = table.parse(place)
    present = ~np.isnan(values)
    numbers = values[present]
    # A word among many different numbers is a typing error; among a few, it is one more class.
    if words.any() and len(np.unique(numbers)) <= 20 and len(numbers) <= 20 * words.sum():
        return text_labels(table, place)
    values = table.numbers(place)
    is_exact = table.columns[place].dtype != TEXT and (np.abs(numbers) < MAX_EXACT).all()
    if are_classes is False or is_exact or (numbers % 1).any():
        return values, present
    texts = table.texts(place).tolist()
    spellings = dict(zip(texts, values.tolist(), strict=True))
    whole = {text: value for text, value in spellings.items() if WHOLE.fullmatch(text)}
    if any(PADDED.fullmatch(text) or abs(value) >= MAX_EXACT for text, value in whole.items()):
        would_merge = len(set(whole.values())) < len(whole)
        if are_classes or would_merge or not are_amounts(numbers):
            return np.array(texts), present
    return values, present


def text_labels(table: Table, place: int) -> tuple[Any, Any]:
    texts = np.array(one_spelling_of_truths(table.texts(place)).tolist())
    return texts, ~np.isin(texts, _NO_LABEL)


def are_amounts(y: Any) -> bool:
    """Whether nobody would mean these labels as classes."""
    if y.dtype.kind not in "iuf":
        return False
    return bool((y != np.round(y)).any() or len(np.unique(y)) > max(len(y) / 20, 30))


def table_classes(table: Table, place: int, classes: NDArray[Any], say: Say) -> tuple[Any, Any]:
    """A column as labels for a trained classifier, and which rows have one."""
    if classes.dtype.kind in "iuf" and np.abs(classes).max() < MAX_EXACT:
        values, words = table.parse(place)
        if not words.any():
            return table.numbers(place), ~np.isnan(values)
    cells = table.columns[place]
    is_text = cells.dtype == TEXT
    present = np.ones(len(cells), bool) if is_text else cells == cells
    return as_classes(cells, present, classes, say)


def for_score(y: Any, classes: NDArray[Any], warn: Say) -> Any:
    """The labels that a caller in Python gives a model with classes of text from a table."""
    labels = np.asarray(y)
    if labels.ndim != 1 or not len(labels):
        return y
    labels = labels if labels.dtype.kind in "iuf" else labels.astype(str)
    matched, present = as_classes(labels, labels == labels, classes, warn)
    return matched if present.all() else y


def as_classes(y: Any, present: Any, classes: NDArray[Any], say: Say) -> tuple[Any, Any]:
    """Each label as the model spells it, and which rows have one. If the model lacks some, all are
    text, unless both they and its classes are numbers."""
    classes = np.array(classes.tolist())  # They may be Python objects.
    are_numbers = y.dtype.kind in "iuf", classes.dtype.kind in "iuf"
    if all(are_numbers):
        return y, present
    distinct, places = np.unique(y, return_inverse=True)
    texts = list(map(label_text, distinct.tolist()))
    known = list(map(label_text, classes.tolist()))
    found = matches(texts, known, any(are_numbers))
    for text, own in zip(texts, found, strict=True):
        if len(own) > 1:
            rivals = listed([known[k] for k in own])
            say(f"The label {text} may stand for any of {rivals}. Give the labels as text.")
    codes = np.array([own[0] if len(own) == 1 else -1 for own in found])
    is_missing = (codes < 0) & [text.lower() in MISSING for text in texts]
    is_missing &= np.isin(texts, _NO_LABEL) | all(WHOLE.fullmatch(c) for c in classes.astype(str))
    present = present & ~is_missing[places]
    if (codes[places][present] >= 0).all():
        return classes[codes][places], present
    return np.where(codes < 0, texts, classes.astype(str)[codes])[places], present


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
        qid, present = text_labels(source, place)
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
