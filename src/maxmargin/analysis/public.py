"""The analyses as users call them: on an estimator, a search, or a pipeline that ends in one."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from maxmargin._core.errors import InputError
from maxmargin._core.rows import Floats
from maxmargin._core.rules import POSITIVE, real, require
from maxmargin.analysis import bounds, held_out
from maxmargin.analysis.findings import Generalization
from maxmargin.analysis.margins import margins
from maxmargin.kernels.given import count


def functional_margin(model: Any, X: Any, y: Any) -> Floats:
    """For each row, y·f(x): by how much the score of its class leads, or if negative trails.

    With more than two classes it is the least lead over any other class.
    """
    model, X = unwrapped(model, X)
    fitted, X = model._ready(X)
    return margins(fitted, X, _labels(y, X), model.n_jobs)


def geometric_margin(model: Any, X: Any, y: Any) -> Floats:
    """For each row, y·f(x) / ‖w‖: its signed distance from the boundary, in feature space.

    With more than two classes it is the least distance from a boundary with another class.
    """
    model, X = unwrapped(model, X)
    fitted, X = model._ready(X)
    return margins(fitted, X, _labels(y, X), model.n_jobs, geometric=True)


def leave_one_out(model: Any, X: Any, y: Any, sample_weight: Any = None) -> NDArray[Any]:
    """For each row, the prediction of the model trained on all other rows.

    Only the settings of `model` count: it need not be fitted, and is not changed.
    """
    model, X = unwrapped(model, X)
    return np.asarray(model._study(held_out.predictions, X, y, sample_weight))


def generalization(
    model: Any,
    X: Any,
    y: Any,
    sample_weight: Any = None,
    *,
    rho: float = 2.0,
    confidence: float = 0.95,
) -> Generalization:
    """Bounds on the error of a fitted classifier, from the rows and weights that trained it.

    The ξα figures are bounds if `rho` is at least 2. `confidence` is that of the risk bound.
    """
    require("rho", rho, POSITIVE)
    require("confidence", confidence, (lambda v: real(v) and 0 < v < 1, "a number in (0, 1)"))
    model, X = unwrapped(model, X)
    _, X = model._ready(X)
    if "_fit" not in vars(model):
        raise InputError("generalization takes an estimator that fit has made.")
    return bounds.estimate(model._current(), X, _labels(y, X), sample_weight, rho, confidence)[0]


def unwrapped(model: Any, X: Any) -> tuple[Any, Any]:
    """The estimator of ours inside, and X as it reaches that."""
    while not hasattr(model, "_ready"):
        if hasattr(model, "best_estimator_"):
            model = model.best_estimator_
        elif hasattr(model, "steps"):
            model, X = model[-1], model[:-1].transform(X) if len(model) > 1 else X
        else:
            raise TypeError(
                "This takes a maxmargin estimator, a fitted search or a fitted pipeline; got "
                f"{type(model).__module__}.{type(model).__name__}."
            )
    return model, X


def _labels(y: Any, X: Any) -> NDArray[Any]:
    labels = np.asarray(y)
    if labels.shape not in ((count(X),), (count(X), 1)):
        raise InputError(f"y must have a label for each of {count(X)} rows; got {labels.shape}.")
    return labels.ravel()
