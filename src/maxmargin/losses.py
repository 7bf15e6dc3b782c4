"""Losses for the scores of any model. Each returns the mean loss and its gradient by the scores."""

import math
import sys
from numbers import Real
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from maxmargin._core import outputs
from maxmargin._core.errors import InputError
from maxmargin.linear.losses import single
from maxmargin.linear.losses.bulk import respond_all, total_value
from maxmargin.linear.losses.interface import SHARP, Loss
from maxmargin.linear.losses.multiclass import CrammerSinger, Softmax, WestonWatkins

__all__ = ["crammer_singer", "hinge", "logistic", "softmax", "squared_hinge", "weston_watkins"]
sys.modules[f"{__name__}.textbook"] = sys.modules[__name__]  # as pickles of version 0.1.0 name it

Result = tuple[float, NDArray[Any]]


def weston_watkins(scores: ArrayLike, y: ArrayLike, delta: float = 1.0) -> Result:
    """The mean of Σ max(0, sₖ − s_y + delta) over the wrong classes k, and its gradient.

    `scores` is rows × classes, and `y` holds each row's class as a column number.
    """
    table = _scores(scores)
    return _evaluate(WestonWatkins(*_classes(table, y), _margin(delta)), table)


def crammer_singer(scores: ArrayLike, y: ArrayLike, delta: float = 1.0) -> Result:
    """As `weston_watkins`, with only the worst wrong class of each row."""
    table = _scores(scores)
    return _evaluate(CrammerSinger(*_classes(table, y), _margin(delta)), table)


def softmax(scores: ArrayLike, y: ArrayLike) -> Result:
    """The mean cross-entropy, log Σ exp(sₖ − s_y), and its gradient."""
    table = _scores(scores)
    return _evaluate(Softmax(*_classes(table, y)), table)


def hinge(scores: ArrayLike, y: ArrayLike) -> Result:
    """The mean of max(0, 1 − y·s) for one score a row and labels of ±1, and its gradient."""
    table = _scores(scores)
    return _evaluate(single.hinge(_signs(table, y)), table)


def squared_hinge(scores: ArrayLike, y: ArrayLike) -> Result:
    """As `hinge`, with each row's loss squared."""
    table = _scores(scores)
    return _evaluate(single.hinge(_signs(table, y), squared=True), table)


def logistic(scores: ArrayLike, y: ArrayLike) -> Result:
    """The mean of log(1 + exp(−y·s)) for one score a row and labels of ±1, and its gradient."""
    table = _scores(scores)
    return _evaluate(single.Logistic(_signs(table, y)), table)


def _evaluate(loss: Loss, table: NDArray[Any]) -> Result:
    rows, count = len(table), loss.outputs
    scores, priors, alpha, bends, changes = (outputs.zeros(rows, count) for _ in range(5))
    outputs.columns(scores, count)[:] = table.reshape(rows, count)
    cost = np.ones(rows)
    respond_all(loss, cost, scores, priors, SHARP, alpha, bends, changes, outputs.spares(scores))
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
