"""Losses for the scores of any model, such as a neural network of your own.

Each returns the mean loss, and its gradient with respect to the scores. They are numerically stable
for any finite scores.
"""

import math
import sys
from numbers import Real
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from maxmargin._core import outputs
from maxmargin._core.errors import InputError
from maxmargin.linear.losses import single
from maxmargin.linear.losses.interface import TINY_SIGMA, Loss, prox_all, total_value
from maxmargin.linear.losses.multiclass import CrammerSinger, Softmax, WestonWatkins

__all__ = ["crammer_singer", "hinge", "logistic", "softmax", "squared_hinge", "weston_watkins"]
sys.modules[f"{__name__}.textbook"] = sys.modules[__name__]  # as pickles of version 0.1.0 name it

Result = tuple[float, NDArray[Any]]


def weston_watkins(scores: ArrayLike, y: ArrayLike, delta: float = 1.0) -> Result:
    """Compute the multiclass hinge loss of Weston and Watkins, and its gradient.

    A row's loss is Σₖ max(0, sₖ − s_y + delta), where y is its true class and k runs over the
    others.

    Parameters
    ----------
    scores : array-like of shape (n_samples, n_classes)
        The score of each class for each row. There must be two classes or more.
    y : array-like of shape (n_samples,)
        Each row's true class, as a column number of `scores`.
    delta : float, default=1.0
        The margin by which the true class should lead, 0 or more.

    Returns
    -------
    loss : float
        The mean over the rows.
    gradient : ndarray
        The gradient of that mean with respect to `scores`, in their shape. It is float32 if they
        are, and otherwise float64. Exactly on the margin, it is that of the flat side.

    See Also
    --------
    crammer_singer : Counts only the worst wrong class.
    softmax : The smooth alternative.

    References
    ----------
    Weston and Watkins (1999). Support vector machines for multi-class pattern recognition. ESANN.

    Examples
    --------
    >>> from maxmargin import losses
    >>> loss, gradient = losses.weston_watkins([[3.0, 2.5, 4.0]], [0])
    >>> loss, gradient.tolist()
    (2.5, [[-2.0, 1.0, 1.0]])
    """
    table = _scores(scores)
    return _evaluate(WestonWatkins(*_classes(table, y), _margin(delta)), table)


def crammer_singer(scores: ArrayLike, y: ArrayLike, delta: float = 1.0) -> Result:
    """Compute the multiclass hinge loss of Crammer and Singer, and its gradient.

    A row's loss is the largest of max(0, sₖ − s_y + delta), where y is its true class and k runs
    over the others.

    Parameters
    ----------
    scores : array-like of shape (n_samples, n_classes)
        The score of each class for each row. There must be two classes or more.
    y : array-like of shape (n_samples,)
        Each row's true class, as a column number of `scores`.
    delta : float, default=1.0
        The margin by which the true class should lead, 0 or more.

    Returns
    -------
    loss : float
        The mean over the rows.
    gradient : ndarray
        The gradient of that mean with respect to `scores`, in their shape. It is float32 if they
        are, and otherwise float64. Wrong classes that tie share it.

    See Also
    --------
    weston_watkins : Sums over all wrong classes.
    softmax : The smooth alternative.

    References
    ----------
    Crammer and Singer (2001). On the algorithmic implementation of multiclass kernel-based vector
    machines. JMLR 2.

    Examples
    --------
    >>> from maxmargin import losses
    >>> loss, gradient = losses.crammer_singer([[3.0, 2.5, 4.0]], [0])
    >>> loss, gradient.tolist()
    (2.0, [[-1.0, 0.0, 1.0]])
    """
    table = _scores(scores)
    return _evaluate(CrammerSinger(*_classes(table, y), _margin(delta)), table)


def softmax(scores: ArrayLike, y: ArrayLike) -> Result:
    """Compute the softmax cross-entropy loss, and its gradient.

    A row's loss is log Σₖ exp(sₖ − s_y), which is minus the logarithm of the probability of its
    true class y. The scores are logits, and not probabilities.

    Parameters
    ----------
    scores : array-like of shape (n_samples, n_classes)
        The score of each class for each row. There must be two classes or more.
    y : array-like of shape (n_samples,)
        Each row's true class, as a column number of `scores`.

    Returns
    -------
    loss : float
        The mean over the rows.
    gradient : ndarray
        The gradient of that mean with respect to `scores`, in their shape. It is float32 if they
        are, and otherwise float64.

    See Also
    --------
    logistic : The same for two classes and one score.
    weston_watkins : The multiclass hinge loss.

    Examples
    --------
    >>> from maxmargin import losses
    >>> loss, gradient = losses.softmax([[0.0, 0.0]], [0])
    >>> round(loss, 3), gradient.round(3).tolist()
    (0.693, [[-0.5, 0.5]])
    """
    table = _scores(scores)
    return _evaluate(Softmax(*_classes(table, y)), table)


def hinge(scores: ArrayLike, y: ArrayLike) -> Result:
    """Compute the hinge loss of a binary classifier, and its gradient.

    A row's loss is max(0, 1 − y·s). It is 0 once the functional margin y·s reaches 1.

    Parameters
    ----------
    scores : array-like of shape (n_samples,) or (n_samples, 1)
        One score for each row. A positive score predicts the label +1.
    y : array-like of shape (n_samples,)
        Each row's label, -1 or +1. For labels 0 and 1, pass ``2 * y - 1``.

    Returns
    -------
    loss : float
        The mean over the rows.
    gradient : ndarray
        The gradient of that mean with respect to `scores`, in their shape. It is float32 if they
        are, and otherwise float64. Exactly on the margin, it is that of the flat side.

    See Also
    --------
    squared_hinge : Its square, which is differentiable.
    weston_watkins : The hinge loss for many classes.

    Examples
    --------
    >>> from maxmargin import losses
    >>> loss, gradient = losses.hinge([2.0, 0.5], [1, -1])
    >>> loss, gradient.tolist()
    (0.75, [0.0, 0.5])
    """
    table = _scores(scores)
    return _evaluate(single.hinge(_signs(table, y)), table)


def squared_hinge(scores: ArrayLike, y: ArrayLike) -> Result:
    """Compute the squared hinge loss of a binary classifier, and its gradient.

    A row's loss is max(0, 1 − y·s)². Unlike the hinge, it is differentiable everywhere.

    Parameters
    ----------
    scores : array-like of shape (n_samples,) or (n_samples, 1)
        One score for each row. A positive score predicts the label +1.
    y : array-like of shape (n_samples,)
        Each row's label, -1 or +1. For labels 0 and 1, pass ``2 * y - 1``.

    Returns
    -------
    loss : float
        The mean over the rows.
    gradient : ndarray
        The gradient of that mean with respect to `scores`, in their shape. It is float32 if they
        are, and otherwise float64.

    See Also
    --------
    hinge : Grows only linearly with the error.

    Examples
    --------
    >>> from maxmargin import losses
    >>> loss, gradient = losses.squared_hinge([2.0, 0.5], [1, -1])
    >>> loss, gradient.tolist()
    (1.125, [0.0, 1.5])
    """
    table = _scores(scores)
    return _evaluate(single.hinge(_signs(table, y), squared=True), table)


def logistic(scores: ArrayLike, y: ArrayLike) -> Result:
    """Compute the logistic loss of a binary classifier, and its gradient.

    A row's loss is log(1 + exp(−y·s)), where the score s is the log-odds of the label +1.

    Parameters
    ----------
    scores : array-like of shape (n_samples,) or (n_samples, 1)
        One score for each row. A positive score predicts the label +1.
    y : array-like of shape (n_samples,)
        Each row's label, -1 or +1. For labels 0 and 1, pass ``2 * y - 1``.

    Returns
    -------
    loss : float
        The mean over the rows.
    gradient : ndarray
        The gradient of that mean with respect to `scores`, in their shape. It is float32 if they
        are, and otherwise float64.

    See Also
    --------
    softmax : The same for many classes.
    hinge : The loss of the SVM.

    Examples
    --------
    >>> from maxmargin import losses
    >>> loss, gradient = losses.logistic([0.0, 0.0], [1, -1])
    >>> round(loss, 3), gradient.round(3).tolist()
    (0.693, [-0.25, 0.25])
    """
    table = _scores(scores)
    return _evaluate(single.Logistic(_signs(table, y)), table)


def _evaluate(loss: Loss, table: NDArray[Any]) -> Result:
    rows, count = len(table), loss.outputs
    scores, centres, alpha, curvatures, changes = (outputs.zeros(rows, count) for _ in range(5))
    outputs.columns(scores, count)[:] = table.reshape(rows, count)
    cost, memory = np.ones(rows), outputs.temporaries(scores)
    prox_all(loss, cost, scores, centres, TINY_SIGMA, alpha, curvatures, changes, memory)
    gradient = (0.0 - outputs.columns(alpha, count) / rows).astype(table.dtype, copy=False)
    return total_value(loss, cost, scores) / rows, gradient.reshape(table.shape)


def _scores(scores: ArrayLike) -> NDArray[Any]:
    table = np.asarray(scores)
    if table.dtype.kind not in "biuf":
        raise InputError(f"scores must be real numbers; got type {table.dtype}.")
    if not table.ndim or not table.size:
        raise InputError(f"scores needs at least one row; got shape {table.shape}.")
    if not np.isfinite(table).all():
        raise InputError("scores contains NaN or infinity. If training diverged, lower its rate.")
    return table if table.dtype == np.float32 else table.astype(np.float64, copy=False)


def _labels(table: NDArray[Any], y: ArrayLike) -> NDArray[Any]:
    labels = np.asarray(y)
    if labels.shape not in ((len(table),), (len(table), 1)):
        raise InputError(
            f"y needs one label for each of the {len(table)} rows of scores; "
            f"got shape {labels.shape}."
        )
    return labels.ravel()


def _classes(table: NDArray[Any], y: ArrayLike) -> tuple[NDArray[np.int64], int]:
    if table.ndim != 2 or table.shape[1] < 2:
        raise InputError(
            f"scores must be rows × classes, with two or more classes; got shape {table.shape}."
        )
    labels, count = _labels(table, y), table.shape[1]
    _require(labels, np.arange(count), f"column numbers of scores, from 0 to {count - 1}")
    return labels.astype(np.int64), count


def _signs(table: NDArray[Any], y: ArrayLike) -> NDArray[np.float64]:
    if table.shape[1:] not in ((), (1,)):
        raise InputError(f"A binary loss takes one score for each row; got shape {table.shape}.")
    labels = _labels(table, y)
    _require(labels, np.array([-1, 1]), "-1 or +1 (for labels 0 and 1, pass 2 * y - 1)")
    return labels.astype(np.float64)


def _require(labels: NDArray[Any], allowed: NDArray[Any], expected: str) -> None:
    wrong = labels[~np.isin(labels, allowed)] if labels.dtype.kind in "biuf" else labels
    if len(wrong):
        raise InputError(f"y must hold {expected}; got {wrong.tolist()[0]!r}.")


def _margin(delta: float) -> float:
    if not (isinstance(delta, Real) and 0 <= delta < math.inf):
        raise InputError(f"delta must be a finite number, 0 or more; got {delta!r}.")
    return float(delta)
