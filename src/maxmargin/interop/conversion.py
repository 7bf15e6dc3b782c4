"""`to_sklearn` and `from_sklearn`: finding the models within an estimator, and replacing them."""

import copy
from collections.abc import Callable
from typing import Any

from sklearn.base import BaseEstimator
from sklearn.utils.validation import check_is_fitted

from maxmargin._core.estimator import PublicEstimator
from maxmargin._core.public import public
from maxmargin.interop.exporting import exported
from maxmargin.interop.importing import imported, is_importable
from maxmargin.interop.originals import MODULES


@public()
def to_sklearn(model: Any) -> Any:
    """Convert a fitted model to scikit-learn's classes, without a new fit.

    The result predicts as the model does, and its pickle loads where maxmargin is not installed.

    Parameters
    ----------
    model : estimator
        A fitted `SVC`, `NuSVC`, `SVR`, `NuSVR`, `OneClassSVM`, `LinearSVC`, `LinearSVR`,
        `LogisticRegression` or `LinearClassifier`. Or a search, whose ``best_estimator_`` is
        converted. Or one of scikit-learn's estimators that holds such models, as a ``Pipeline``
        does. It is left unchanged.

    Returns
    -------
    converted : estimator
        Usually scikit-learn's class of the same name. A model with stored scaling becomes a
        ``Pipeline`` with a ``StandardScaler``. A ``OneVsRestClassifier`` holds a kernel machine or
        a logistic regression that scores each class against the rest.

    Raises
    ------
    TypeError
        If there is no maxmargin model in ``model``.
    NotFittedError
        If it has not been fitted.
    ValueError
        If scikit-learn's classes cannot hold it. The message names the kind of model, the kernel
        or the argument.

    See Also
    --------
    from_sklearn : The other direction.

    Notes
    -----
    Decision values agree to rounding. The probabilities of an `SVC` or a `NuSVC` agree to about
    0.005, because scikit-learn solves the equations that combine the class pairs only so far.

    Examples
    --------
    >>> from maxmargin import SVC, to_sklearn
    >>> model = to_sklearn(SVC(C=10).fit([[0.0], [1.0], [3.0], [4.0]], [0, 0, 1, 1]))
    >>> type(model).__module__.partition(".")[0], model.predict([[0.5], [3.5]]).tolist()
    ('sklearn', [0, 1])
    """
    wanted = "a maxmargin model"
    return _converted(model, lambda part: isinstance(part, PublicEstimator), exported, wanted)


@public()
def from_sklearn(model: Any) -> Any:
    """Convert a model that scikit-learn has fitted to our classes, without a new fit.

    Parameters
    ----------
    model : estimator
        scikit-learn's fitted ``SVC``, ``NuSVC``, ``SVR``, ``NuSVR``, ``OneClassSVM``,
        ``LinearSVC``, ``LinearSVR`` or ``LogisticRegression``. Or a search, whose
        ``best_estimator_`` is converted. Or an estimator that holds such models, as a ``Pipeline``
        does. It is left unchanged.

    Returns
    -------
    converted : estimator
        Our class of the same name, with the same arguments. scikit-learn keeps no certificate, so
        ``objective_`` and ``duality_gap_`` are NaN.

    Raises
    ------
    TypeError
        If there is no such model in ``model``. A subclass does not count, as it may predict
        otherwise.
    NotFittedError
        If it has not been fitted.
    ValueError
        If it has an argument that our class does not take.

    See Also
    --------
    to_sklearn : The other direction, and how closely the two agree.

    Examples
    --------
    >>> from sklearn import svm
    >>> from maxmargin import from_sklearn, save
    >>> model = from_sklearn(svm.SVC(C=10).fit([[0.0], [1.0], [3.0], [4.0]], [0, 0, 1, 1]))
    >>> model.predict([[0.5], [3.5]]).tolist()
    [0, 1]
    >>> save(model, "model.mm")
    """
    return _converted(model, is_importable, imported, f"scikit-learn's {', '.join(MODULES)}")


def _converted(
    model: Any, is_source: Callable[[Any], bool], convert: Callable[[Any], Any], wanted: str
) -> Any:
    """A copy of `model`, in which `convert` has replaced each part that `is_source`."""
    copies: dict[int, Any] = {}
    sources = []

    def copied(part: Any) -> Any:
        if type(part) in (list, tuple):
            return type(part)(map(copied, part))
        if type(part) is dict:
            return {key: copied(value) for key, value in part.items()}
        if not _may_hold_models(part):
            return part
        if id(part) in copies:
            return copies[id(part)]
        if "best_params_" in vars(part):
            if "best_estimator_" not in vars(part):
                raise ValueError("The search has no model, as it was fitted with refit=False.")
            copies[id(part)] = copied(part.best_estimator_)
        elif is_source(part):
            sources.append(part)
            copies[id(part)] = convert(part)
        else:
            copies[id(part)] = other = copy.copy(part)
            vars(other).update(copied(vars(other)))
        return copies[id(part)]

    if not isinstance(model, BaseEstimator):
        raise TypeError(f"Expected {wanted}; got {type(model).__name__}.")
    check_is_fitted(model)
    result = copied(model)
    if not sources:
        name = f"{type(model).__module__}.{type(model).__name__}"
        raise TypeError(f"Expected {wanted}, or an estimator that holds one; got {name}.")
    return result


def _may_hold_models(part: Any) -> bool:
    """Not every holder is an estimator: the folds of a CalibratedClassifierCV are not."""
    is_sklearns = type(part).__module__.startswith("sklearn.") and hasattr(part, "__dict__")
    return is_sklearns or isinstance(part, BaseEstimator)
