"""Scaling the features of a sparse matrix, as the old tools' Python modules do."""

import sys
from typing import Any

import numpy as np
import scipy.sparse as sp

from maxmargin._core.errors import InputError
from maxmargin._core.public import public

_CURE = "Features that are sparse and not negative stay sparse with lower=0."


@public("maxmargin.svmutil")
def csr_find_scale_param(x: Any, lower: float = -1, upper: float = 1) -> dict[str, Any]:
    """Find the scaling that takes each feature's range to [lower, upper].

    Parameters
    ----------
    x : sparse matrix of shape (n_samples, n_features)
        The training rows.
    lower : float, default=-1
        What a feature's least value becomes.
    upper : float, default=1
        What its greatest value becomes.

    Returns
    -------
    scale_param : dict
        The arrays ``"coef"`` and ``"offset"``, for `csr_scale`. A constant feature becomes 0.

    Examples
    --------
    >>> from scipy.sparse import csr_matrix
    >>> from maxmargin.svmutil import csr_find_scale_param
    >>> csr_find_scale_param(csr_matrix([[0.0, 2.0], [4.0, 0.0]]), lower=0)
    {'coef': array([0.25, 0.5 ]), 'offset': array([0., 0.])}
    """
    x = _checked(x)
    if not lower < upper:
        raise InputError(f"lower must be less than upper; got {lower} and {upper}.")
    least, most = x.min(axis=0).toarray().ravel(), x.max(axis=0).toarray().ravel()
    varies = least < most
    coef = np.divide(upper - lower, most - least, out=np.zeros(len(least)), where=varies)
    offset = np.where(varies, lower - least * coef, 0.0)
    if np.count_nonzero(offset) * x.shape[0] > 3 * x.nnz:
        print(
            f"WARNING: this scaling will more than double the non-zeros. {_CURE}", file=sys.stderr
        )
    return {"coef": coef, "offset": offset}


@public("maxmargin.svmutil")
def csr_scale(x: Any, scale_param: dict[str, Any]) -> Any:
    """Scale the features of a sparse matrix.

    Parameters
    ----------
    x : sparse matrix of shape (n_samples, n_features)
        The rows. Features that ``scale_param`` lacks become 0. Those that x lacks count as 0, and
        are scaled too.
    scale_param : dict
        What `csr_find_scale_param` returned.

    Returns
    -------
    scaled : csr_matrix
        ``x * coef + offset``.

    Examples
    --------
    >>> from scipy.sparse import csr_matrix
    >>> from maxmargin.svmutil import csr_find_scale_param, csr_scale
    >>> x = csr_matrix([[0.0, 2.0], [4.0, 1.0]])
    >>> csr_scale(x, csr_find_scale_param(x, lower=0)).toarray().tolist()
    [[0.0, 1.0], [1.0, 0.0]]
    """
    x, coef, offset = _checked(x), scale_param["coef"], scale_param["offset"]
    if x.shape[1] != len(coef):
        print(f"WARNING: x has {x.shape[1]} features, the scaling {len(coef)}.", file=sys.stderr)
        width = max(x.shape[1], len(coef))
        x = sp.csr_matrix((x.data, x.indices, x.indptr), (x.shape[0], width))
        coef, offset = (np.pad(each, (0, width - len(each))) for each in (coef, offset))
    offsets = sp.csr_matrix(np.ones((x.shape[0], 1))) @ sp.csr_matrix(offset)
    scaled = sp.csr_matrix(x @ sp.diags_array(coef) + offsets)
    scaled.sort_indices()
    if scaled.nnz > x.nnz:
        print(f"WARNING: {x.nnz} non-zeros have become {scaled.nnz}. {_CURE}", file=sys.stderr)
    return scaled


def _checked(x: Any) -> Any:
    if not sp.issparse(x):
        raise TypeError(f"x must be a sparse matrix; got {type(x).__name__}.")
    return sp.csr_matrix(x, dtype=np.float64)
