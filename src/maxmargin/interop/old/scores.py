"""The scores that LIBSVM and LIBLINEAR give to predictions."""

from typing import Any

import numpy as np

from maxmargin._core.errors import InputError
from maxmargin._core.public import public
from maxmargin._core.rows import Floats


def regression_scores(predictions: Floats, y: Floats) -> tuple[float, float]:
    """The mean squared error, and the squared correlation."""
    a, b = predictions - predictions.mean(), y - y.mean()
    with np.errstate(all="ignore"):
        return float(np.mean(np.square(predictions - y))), float((a @ b) ** 2 / (a @ a) / (b @ b))


def score_lines(predictions: Floats, y: Floats, is_regression: bool, is_libsvm: bool) -> list[str]:
    if is_regression:
        error, correlation = regression_scores(predictions, y)
        return [
            f"Mean squared error = {error:g} (regression)",
            f"Squared correlation coefficient = {correlation:g} (regression)",
        ]
    right, kind = np.sum(predictions == y), " (classification)" * is_libsvm
    return [f"Accuracy = {right / len(y) * 100:g}% ({right}/{len(y)}){kind}"]


@public("maxmargin.svmutil")
def evaluations(ty: Any, pv: Any, useScipy: bool = True) -> tuple[float, float, float]:
    """Score predictions against the true labels.

    Parameters
    ----------
    ty, pv : array-like of shape (n_samples,)
        The true values, and the predicted ones.
    useScipy : bool, default=True
        Has no effect.

    Returns
    -------
    accuracy : float
        In percent.
    error : float
        The mean squared error.
    correlation : float
        The squared correlation coefficient. It is NaN if either side is constant.

    Examples
    --------
    >>> from maxmargin.svmutil import evaluations
    >>> evaluations([1, 1, -1, -1], [1, 1, -1, 1])[:2]
    (75.0, 1.0)
    """
    y, predictions = np.asarray(ty, np.float64).ravel(), np.asarray(pv, np.float64).ravel()
    if len(y) != len(predictions) or not len(y):
        raise InputError(f"There are {len(y)} true values, and {len(predictions)} predictions.")
    return float(100.0 * np.mean(y == predictions)), *regression_scores(predictions, y)


def scored(
    y: Any, predictions: Any, values: Floats, is_regression: bool, is_quiet: bool
) -> tuple[list[float], tuple[float, float, float], list[list[float]]]:
    """What the Python modules' predictions print and return. Absent labels count as zeros."""
    predictions = np.asarray(predictions, np.float64)
    y = np.asarray(y, np.float64).ravel() if len(y) else np.zeros(len(predictions))
    scores = evaluations(y, predictions)
    if not is_quiet:
        print(*score_lines(predictions, y, is_regression, True), sep="\n")
    return predictions.tolist(), scores, (values + 0.0).tolist()
