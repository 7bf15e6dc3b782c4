"""The analyses as users call them: on an estimator, a search, or a pipeline that ends in one.

Pickles of version 0.1.0 name these functions by this module's path, so it must keep loading.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from maxmargin._core.backend import computed_together
from maxmargin._core.errors import InputError
from maxmargin._core.parameters import POSITIVE, Rule, real, require
from maxmargin._core.public import public
from maxmargin._core.rows import Floats, count
from maxmargin.analysis import bounds, held_out
from maxmargin.analysis.margins import margins
from maxmargin.analysis.summary import Generalization


@public("maxmargin.analysis")
@computed_together
def functional_margin(model: Any, X: Any, y: Any) -> Floats:
    """Each row's functional margin, y·f(x), where y is −1 or +1.

    It is negative for a row on the wrong side of the boundary, and an SVM's training asks for at
    least 1. With more than two classes, it is the smallest lead of the row's class over any other.
    Under one-vs-one, a row whose class loses one pair may still win the vote.

    Parameters
    ----------
    model : estimator
        A fitted kernel or linear classifier of maxmargin; or a fitted search or pipeline that ends
        in one. A pipeline's earlier steps transform X first.
    X : array-like or sparse matrix of shape (n_samples, n_features)
        The rows, which need not be those of training.
    y : array-like of shape (n_samples,)
        Each row's true class, among the model's `classes_`.

    Returns
    -------
    ndarray of shape (n_samples,)
        The margins. The smallest point to the hardest rows, and to likely wrong labels.

    See Also
    --------
    geometric_margin : The same, as a distance.

    Examples
    --------
    >>> from maxmargin import SVC, analysis
    >>> model = SVC(kernel="linear", C=100).fit([[0.0], [4.0]], ["no", "yes"])  # f(x) = x/2 - 1
    >>> analysis.functional_margin(model, [[0.0], [8.0], [1.0]], ["no", "yes", "yes"]).round(2)
    array([ 1. ,  3. , -0.5])
    """
    model, X = unwrapped(model, X)
    fitted, X = model._ready(X)
    return margins(fitted, X, labels_of(y, count(X)), model.n_jobs)


@public("maxmargin.analysis")
@computed_together
def geometric_margin(model: Any, X: Any, y: Any) -> Floats:
    """Each row's geometric margin, y·f(x) / ‖w‖: its signed distance from the boundary.

    The distance is in the kernel's feature space, so the kernel must be positive semi-definite.
    Unlike the functional margin, it does not change when w and b are scaled together. With more
    than two classes, it is the smallest distance from a boundary with any other class.

    Parameters
    ----------
    model : estimator
        A fitted kernel or linear classifier of maxmargin; or a fitted search or pipeline that ends
        in one. A pipeline's earlier steps transform X first.
    X : array-like or sparse matrix of shape (n_samples, n_features)
        The rows, which need not be those of training. With a precomputed kernel, X must be the
        kernel matrix of the training rows.
    y : array-like of shape (n_samples,)
        Each row's true class, among the model's `classes_`.

    Returns
    -------
    ndarray of shape (n_samples,)
        The margins: negative for a row on the wrong side of a boundary.

    See Also
    --------
    functional_margin : The same, before the division by ‖w‖.

    Examples
    --------
    >>> from maxmargin import SVC, analysis
    >>> model = SVC(kernel="linear", C=100).fit([[0.0], [4.0]], ["no", "yes"])  # f(x) = x/2 - 1
    >>> analysis.geometric_margin(model, [[0.0], [8.0], [1.0]], ["no", "yes", "yes"]).round(2)
    array([ 2.,  6., -1.])
    """
    model, X = unwrapped(model, X)
    fitted, X = model._ready(X)
    return margins(fitted, X, labels_of(y, count(X)), model.n_jobs, geometric=True)


@public("maxmargin.analysis")
@computed_together
def leave_one_out(model: Any, X: Any, y: Any, sample_weight: Any = None) -> NDArray[Any]:
    """Each row's prediction by the model that is trained on all the other rows.

    For `SVC` and `SVR` this costs far less than a fit for each row. It skips the rows whose outcome
    a bound already decides, and starts from the full solution for the others. Other models get a
    separate fit for each row that could matter.

    ``gamma="scale"`` and ``class_weight="balanced"`` change with each row that is left out, which
    can also call for separate fits. It is quicker to give γ as a number and the weights as a dict.

    Parameters
    ----------
    model : estimator
        A kernel or linear model of maxmargin. Only its parameters count: it need not be fitted, and
        is not changed. It may also be a fitted search or pipeline that ends in one. A pipeline's
        earlier steps transform X, and are not fitted again.
    X : array-like or sparse matrix of shape (n_samples, n_features)
        At least two rows. With a precomputed kernel, their kernel matrix.
    y : array-like of shape (n_samples,)
        Each row's class or target. `OneClassSVM` ignores it.
    sample_weight : array-like of shape (n_samples,), default=None
        Each row's weight in training. A row is left out whole, whatever its weight.

    Returns
    -------
    ndarray of shape (n_samples,)
        The predictions, as from ``cross_val_predict(model, X, y, cv=LeaveOneOut())``.

    See Also
    --------
    generalization : Bounds the leave-one-out error without training again.

    References
    ----------
    D. DeCoste and K. Wagstaff (2000). Alpha seeding for support vector machines.

    T. Joachims (2000). Estimating the generalization performance of an SVM efficiently.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> from maxmargin import SVC, analysis
    >>> X, y = load_iris(return_X_y=True)
    >>> X, y = X[50:], y[50:]  # the two species that overlap
    >>> predictions = analysis.leave_one_out(SVC(gamma=0.5), X, y)
    >>> float((predictions != y).mean())
    0.05
    """
    model, X = unwrapped(model, X)
    return np.asarray(model._analyse(held_out.predictions, X, y, sample_weight))


@public("maxmargin.analysis")
@computed_together
def generalization(
    model: Any,
    X: Any,
    y: Any,
    sample_weight: Any = None,
    *,
    rho: float = 2.0,
    confidence: float = 0.95,
) -> Generalization:
    """Bounds and estimates of a fitted classifier's error, without training again.

    Every classifier gets its training error, radius and margin, and with two classes a bound on its
    VC dimension and on its error on new rows. `SVC` also gets bounds on its leave-one-out error,
    and an estimate of it. The kernel must be positive semi-definite.

    Parameters
    ----------
    model : estimator
        A fitted kernel or linear classifier of maxmargin; or a fitted search or pipeline that ends
        in one. A pipeline's earlier steps transform X first.
    X : array-like or sparse matrix of shape (n_samples, n_features)
        The rows that trained the model, in the same order. Other rows raise `ValueError`, as far
        as the model can tell: a linear one knows only their number.
    y : array-like of shape (n_samples,)
        The labels that trained it.
    sample_weight : array-like of shape (n_samples,), default=None
        The weights that trained it.
    rho : float, default=2.0
        The ρ of the ξα figures. They are bounds if it is at least 2. With a smaller one, such as
        SVMlight's 1, they are estimates that are often closer.
    confidence : float, default=0.95
        The probability with which the risk bound holds, between 0 and 1.

    Returns
    -------
    Generalization
        The figures. Printing it explains each one.

    See Also
    --------
    Generalization : Defines each figure, and names its paper.
    leave_one_out : The exact leave-one-out predictions.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> from maxmargin import SVC, analysis
    >>> X, y = load_iris(return_X_y=True)
    >>> X, y = X[50:], y[50:]  # the two species that overlap
    >>> bounds = analysis.generalization(SVC(gamma=0.5).fit(X, y), X, y)
    >>> bounds.training_error, bounds.span_estimate
    (0.03, 0.04)
    """
    require("rho", rho, POSITIVE)
    require("confidence", confidence, Rule(lambda v: real(v) and 0 < v < 1, "a number in (0, 1)"))
    model, X = unwrapped(model, X)
    _, X = model._ready(X)
    if "_fit" not in vars(model):
        raise InputError("generalization takes an estimator that fit has made.")
    y = labels_of(y, count(X))
    return bounds.estimate(model._current(), X, y, sample_weight, rho, confidence)[0]


def opened(model: Any) -> tuple[Any, list[Any]]:
    """What is inside any searches and pipelines, and the transformers on the way to it."""
    transformers = []
    while not hasattr(model, "_ready"):
        if hasattr(model, "best_estimator_"):
            model = model.best_estimator_
        elif hasattr(model, "steps"):
            transformers += [model[:-1]] if len(model) > 1 else []
            model = model[-1]
        else:
            break
    return model, transformers


def require_ours(model: Any) -> None:
    if not hasattr(model, "_ready"):
        raise TypeError(
            "This takes a maxmargin estimator, or a refitted search or a pipeline with one; got "
            f"{type(model).__module__}.{type(model).__name__}."
        )


def unwrapped(model: Any, X: Any) -> tuple[Any, Any]:
    """The estimator of ours inside, and X as it reaches that."""
    model, transformers = opened(model)
    require_ours(model)
    for transformer in transformers:
        X = transformer.transform(X)
    return model, X


def labels_of(y: Any, rows: int) -> NDArray[Any]:
    labels = np.asarray(y)
    if labels.shape not in ((rows,), (rows, 1)):
        raise InputError(f"y must have a label for each of {rows} rows; got {labels.shape}.")
    return labels.ravel()
