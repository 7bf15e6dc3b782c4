"""The structured estimators' inputs, from the forms in which users hold them to checked arrays.

Sequences become one matrix, and the row at which each begins. Sets of labels become 0s and 1s.
"""

import math
from collections.abc import Iterator, Mapping, Sequence
from numbers import Real
from typing import Any

import numpy as np
import scipy.sparse as sp
from numpy.typing import NDArray

from maxmargin._core.errors import InputError
from maxmargin._core.rows import Indices, Matrix, normal_matrix, stacked

_FORMS = "A sequence is a matrix of positions × features, or a list of feature dictionaries."
INDICATOR_CURE = "It needs a column of 0 and 1 for each label, as MultiLabelBinarizer makes."


def as_list(items: Any, title: str) -> list[Any]:
    if sp.issparse(items) or isinstance(items, str | Mapping) or not hasattr(items, "__iter__"):
        raise InputError(f"{title} must be a list; got {type(items).__name__}.")
    return list(items.to_numpy() if hasattr(items, "columns") else items)


def stack(
    sequences: Any, width: int | None = None, known: Mapping[str, int] | None = None
) -> tuple[Matrix, Indices, tuple[str, ...] | None]:
    """All rows; the start of each sequence, and the end of the last; and any new vocabulary.

    For a fitted model, give its `width` and any `known` names. Other names are dropped.
    """
    parts = as_list(sequences, "X")
    for at, part in enumerate(parts):
        if isinstance(part, str | Mapping) or not (hasattr(part, "__len__") and _shape(part)):
            raise InputError(f"X[{at}] is a {type(part).__name__}. {_FORMS}")
    starts = np.cumsum([0, *(_shape(part)[0] for part in parts)])
    filled = {at: part for at, part in enumerate(parts) if _shape(part)[0]}
    if not filled:
        if width is None:
            raise InputError("X has no positions: every sequence is empty, or there is none.")
        return np.empty((0, width)), starts, None
    if known is not None or (width is None and _is_named(next(iter(filled.values())))):
        X, vocabulary = _from_names(filled, known)
        return X, starts, vocabulary

    matrices = []
    for at, part in filled.items():
        matrices.append(_matrix(part, at))
        width = width or matrices[0].shape[1]
        if matrices[-1].shape[1] != width:
            raise InputError(f"X[{at}] has {matrices[-1].shape[1]} features, and {width} are due.")
    X = stacked(matrices)
    is_sparse = sp.issparse(X)
    if not (finite := np.isfinite(X.data if is_sparse else X)).all():
        row = X.indptr.searchsorted(finite.argmin(), "right") - 1 if is_sparse else None
        at = starts.searchsorted(finite.all(axis=1).argmin() if row is None else row, "right") - 1
        raise InputError(f"X[{at}] contains NaN or infinity.")
    return X, starts, None


def stack_labels(y: Any, starts: Indices) -> NDArray[Any]:
    parts, lengths = as_list(y, "y"), np.diff(starts).tolist()
    if len(parts) != len(lengths):
        raise InputError(f"X has {len(lengths)} sequences, and y has {len(parts)}.")
    for at, (part, length) in enumerate(zip(parts, lengths, strict=True)):
        parts[at] = labels = np.asarray(list(part) if isinstance(part, str) else part)
        if labels.ndim != 1:
            raise InputError(f"y[{at}] must be a list with a label for each position.")
        if len(labels) != length:
            raise InputError(
                f"X[{at}] has {length} positions, and y[{at}] has {len(labels)} labels."
            )
        if labels.dtype == object:
            parts[at] = labels = np.array(labels.tolist())
        if labels.dtype == object or (labels != labels).any():
            raise InputError(f"y[{at}] has a label that is missing, or neither text nor a number.")
    parts = [labels for labels in parts if len(labels)]
    if len({labels.dtype.kind in "US" for labels in parts}) > 1:
        raise InputError("y mixes text and numbers.")
    return np.concatenate(parts) if parts else np.empty(0)


def _shape(part: Any) -> tuple[int, ...]:
    return tuple(part.shape) if hasattr(part, "shape") else (len(part),)


def _is_named(sequence: Any) -> bool:
    if len(_shape(sequence)) > 1:
        return False
    for position in sequence:
        if isinstance(position, Mapping | set | frozenset):
            return True
        if not isinstance(position, list | tuple) or position:
            return isinstance(position, list | tuple) and isinstance(position[0], str)
    return True


def _matrix(part: Any, at: int) -> Any:
    try:
        matrix = part if sp.issparse(part) else np.asarray(part)
        matrix = matrix if matrix.dtype.kind in "biufc" else matrix.astype(np.float64)
    except (TypeError, ValueError):
        raise InputError(f"X[{at}] is not a matrix of numbers, as is due here. {_FORMS}") from None
    if matrix.ndim != 2 or not matrix.shape[1] or matrix.dtype.kind == "c":
        raise InputError(f"X[{at}] is {matrix.dtype} of shape {matrix.shape}. {_FORMS}")
    return matrix


def _from_names(
    sequences: dict[int, Sequence[Any]], known: Mapping[str, int] | None
) -> tuple[Matrix, tuple[str, ...] | None]:
    columns: Any = {} if known is None else known
    indices, values, ends = [], [], [0]
    for at, sequence in sequences.items():
        if not _is_named(sequence):
            raise InputError(f"X[{at}] must be a list of feature dictionaries, as in training.")
        for position in sequence:
            for name, value in _features("", position, at):
                if known is None or name in columns:
                    indices.append(columns.setdefault(name, len(columns)))
                    values.append(value)
            ends.append(len(values))
    if not columns:
        raise InputError("The feature dictionaries are all empty.")
    # In the order of the names, since that of a set's members differs from run to run.
    names = None if known is not None else tuple(sorted(columns))
    places = np.array(indices, np.int64)
    places = places if names is None else np.argsort([columns[name] for name in names])[places]
    X = sp.csr_array((np.array(values, np.float64), places, ends), (len(ends) - 1, len(columns)))
    return normal_matrix(X), names


def _features(prefix: str, given: Any, at: int) -> Iterator[tuple[str, float]]:
    """Text under a key is a feature "key=text" of 1, a number is the value of the feature "key",
    and a list of texts or another dictionary gives several."""
    if isinstance(given, dict | Mapping):
        for key, value in given.items():
            if isinstance(value, str):
                yield f"{prefix}{key}={value}", 1.0
            elif isinstance(value, int | float | Real | np.bool_):
                if not math.isfinite(value):
                    raise InputError(f"X[{at}]: the feature {key!r} is NaN or infinite.")
                yield f"{prefix}{key}", float(value)
            elif value is not None:
                yield from _features(f"{prefix}{key}=", value, at)
    elif isinstance(given, list | tuple | set | frozenset) and all(
        isinstance(text, str) for text in given
    ):
        yield from ((prefix + text, 1.0) for text in given)
    else:
        raise InputError(
            f"X[{at}] has {prefix}{given!r}, where a number, text, a list of texts or a dictionary "
            "is due."
        )


def indicator_matrix(Y: Any, rows: int) -> Indices:
    cure = INDICATOR_CURE
    try:
        Y = np.asarray(Y.toarray() if sp.issparse(Y) else Y, np.float64)
    except (TypeError, ValueError):
        raise InputError(f"Y is not a matrix of numbers. {cure}") from None
    if Y.ndim != 2 or not Y.shape[1]:
        raise InputError(f"Y has shape {Y.shape}. {cure}")
    if len(Y) != rows:
        raise InputError(f"X has {rows} rows, and Y has {len(Y)}.")
    if (wrong := (Y != 0) & (Y != 1)).any():
        raise InputError(f"Y holds {Y[wrong][0]:g}. {cure}")
    return np.asarray(Y, np.int64, order="C")
