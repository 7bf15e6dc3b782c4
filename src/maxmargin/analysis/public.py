"""The analyses as users call them: on an estimator, a search, or a pipeline that ends in one."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from maxmargin._core.errors import InputError
from maxmargin._core.parameters import POSITIVE, Rule, real, require
from maxmargin._core.rows import Floats, count
from maxmargin.analysis import bounds, held_out
from maxmargin.analysis.findings import Generalization
from maxmargin.analysis.margins import margins


def functional_margin(model: Any, X: Any, y: Any) -> Floats:
    """For each row, y·f(x): by how much the score of its class leads, or if negative trails.

    With more than two classes it is the least lead over any other class.
    """
    model, X = unwrapped(model, X)
    fitted, X = model._ready(X)
    return margins(fitted, X, labels_of(y, count(X)), model.n_jobs)


def geometric_margin(model: Any, X: Any, y: Any) -> Floats:
    """For each row, y·f(x) / ‖w‖: its signed distance from the boundary, in feature space.

    With more than two classes it is the least distance from a boundary with another class.
    """
    model, X = unwrapped(model, X)
    fitted, X = model._ready(X)
    return margins(fitted, X, labels_of(y, count(X)), model.n_jobs, geometric=True)


def leave_one_out(model: Any, X: Any, y: Any, sample_weight: Any = None) -> NDArray[Any]:
    """For each row, the prediction of the model trained on all other rows.

    Only the settings of `model` count: it need not be fitted, and is not changed.
    """
    model, X = unwrapped(model, X)
    return np.asarray(model._analyse(held_out.predictions, X, y, sample_weight))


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
