"""Data as the old tools' Python modules take it and give it: lists, dicts, arrays and matrices."""

import itertools
from typing import Any

import numpy as np
import scipy.sparse as sp

from maxmargin._core.errors import InputError
from maxmargin._core.public import public
from maxmargin._core.rows import MAX_FEATURES, normal_matrix
from maxmargin.io.data.sparse_text import Rows, parse, read_rows, require_rows


@public("maxmargin.svmutil")
def svm_read_problem(data_source: Any, return_scipy: bool = False) -> tuple[Any, Any]:
    r"""Read a file of LIBSVM's sparse text.

    Parameters
    ----------
    data_source : str, path-like or file
        A name, which may be that of a compressed file, or an open file.
    return_scipy : bool, default=False
        Whether to return an array and a sparse matrix, in place of lists.

    Returns
    -------
    y : list of float, or ndarray
        The labels.
    x : list of dict, or csr_matrix
        Each dict maps the numbers of features to their values. Column 0 of the matrix is feature
        1, unless the file has a feature 0.

    Examples
    --------
    >>> from io import StringIO
    >>> from maxmargin.svmutil import svm_read_problem
    >>> svm_read_problem(StringIO("1 1:0.5 3:2\n-1 2:1\n"))
    ([1.0, -1.0], [{1: 0.5, 3: 2.0}, {2: 1.0}])
    """
    if hasattr(data_source, "read"):
        text, name = data_source.read(), str(getattr(data_source, "name", "the file"))
        rows = require_rows(parse(name, [(text.encode() if type(text) is str else text) + b"\n"]))
    else:
        rows = read_rows(data_source)
    if not return_scipy:
        return rows.targets().tolist(), dicts_of(rows.X, 0)
    X = sp.csr_matrix(rows.vectors())
    X.eliminate_zeros()
    X.resize(X.shape[0], int(X.indices.max(initial=0)) + 1)
    return rows.targets(), X


def dicts_of(X: Any, base: int) -> list[dict[int, float]]:
    """Column 0 is the feature `base`."""
    X = sp.csr_array(X)
    keys, values = (X.indices + np.int64(base)).tolist(), X.data.tolist()
    spans = itertools.pairwise(X.indptr.tolist())
    return [dict(zip(keys[start:end], values[start:end], strict=True)) for start, end in spans]


class _GivenRows(Rows):
    """They have no file, so an error names the row."""

    def refuse(self, faulty: Any, fault: str) -> None:
        if faulty.any():
            raise InputError(f"Row {faulty.argmax()} of the data: {fault}")


def rows_of(y: Any, x: Any, is_kernel: bool = False, *, needs_labels: bool = True) -> Rows:
    """A dict's keys number its features. In all else the first is feature 1, or in the row of a
    kernel matrix feature 0."""
    X = _matrix(x, is_kernel)
    count = X.shape[0]
    if not count:
        raise InputError("x has no rows.")
    if np.ndim(y) == 0:
        raise TypeError(f"y must be a list, a tuple or an array; got {type(y).__name__}.")
    labels = _numbers(y, "y").ravel()
    if len(labels) != count and (needs_labels or len(labels)):
        raise InputError(f"x has {count} rows, and y has {len(labels)} values.")
    ones, absent = np.ones(count, np.int64), np.full(count, np.nan)
    rows = _GivenRows("x", X, labels if len(labels) else absent, ones, ones.cumsum(), -ones, absent)
    if not (is_finite := np.isfinite(X.data)).all():
        fault = "a feature is NaN or infinite. Drop the row, or fill in the value."
        rows.refuse(X.indptr[1:] > is_finite.argmin(), fault)
    if needs_labels:
        rows.refuse(~np.isfinite(labels), "the label is NaN or infinite. Drop the row.")
    return rows


def _numbers(values: Any, name: str) -> Any:
    try:
        return np.array(values, np.float64)
    except (TypeError, ValueError) as error:
        raise InputError(f"{name} must hold numbers: {error}") from None


def _matrix(x: Any, is_kernel: bool) -> sp.csr_array:
    """Column k holds the feature k. The width gives LIBSVM's default γ, so it is the original's:
    that of a sparse matrix, and else up to the last feature that counts."""
    first = int(not is_kernel)
    if isinstance(x, list | tuple) or (isinstance(x, np.ndarray) and x.dtype == object):
        X, first = _of_rows(x, first), 0
    elif not (isinstance(x, np.ndarray) or sp.issparse(x)):
        raise TypeError(f"x must be a list, an array or a sparse matrix; got {type(x).__name__}.")
    elif x.ndim != 2:
        raise InputError(f"x must have a row for each example; got the shape {x.shape}.")
    else:
        X = sp.csr_array(x if sp.issparse(x) else _numbers(x, "x"), dtype=np.float64, copy=True)
    X = normal_matrix(X)
    X.eliminate_zeros()
    width = X.shape[1] if is_kernel or sp.issparse(x) else int(X.indices.max(initial=0)) + 1
    return sp.csr_array((X.data, X.indices + first, X.indptr), (X.shape[0], width + first))


def _of_rows(rows: Any, first: int) -> sp.csr_array:
    keys: list[Any] = []
    values: list[Any] = []
    starts = [0]
    for number, row in enumerate(rows):
        if isinstance(row, dict):
            keys += row
            values += row.values()
        elif isinstance(row, tuple) and [*map(type, row)] == [np.ndarray] * 2:
            keys += (row[0] + first).tolist()
            values += row[1].tolist()
        elif isinstance(row, list | tuple | np.ndarray):
            keys += range(first, first + len(row))
            values += row.tolist() if isinstance(row, np.ndarray) else row
        else:
            raise TypeError(
                "Each row of x must be a dict, a list, a tuple or an array; "
                f"row {number} is a {type(row).__name__}."
            )
        starts.append(len(keys))
    indices, data = _numbers(keys, "The keys of x"), _numbers(values, "x")
    if data.shape != indices.shape:
        raise InputError("Each row of x must have one number for each of its features.")
    if (wrong := (indices != np.round(indices)) | (indices < 0) | (indices >= MAX_FEATURES)).any():
        raise InputError(
            f"x has the key {keys[wrong.argmax()]!r}. A feature's number is whole, from 0 to "
            f"{MAX_FEATURES - 1}."
        )
    shape = len(rows), int(indices.max(initial=0)) + 1
    return sp.csr_array((data, indices.astype(np.int64), starts), shape)
