"""Each row's margin: y·f(x), or with more classes the least lead of its class over another."""

from typing import Any

import numpy as np

from maxmargin._core.data import codes_among
from maxmargin._core.errors import InputError
from maxmargin._core.fit import Fit
from maxmargin._core.rows import Floats, Indices
from maxmargin.linear.model import LinearModel
from maxmargin.svm.model import Classifier
from maxmargin.svm.multiclass import class_pairs

ON_MARGIN = 0.01
"""A row this close to the margin is on it, as far as a fit's tolerance lets one tell."""


def margins(
    model: Any, X: Any, y: Any, n_jobs: int | None = None, *, geometric: bool = False
) -> Floats:
    require_classifier(model)
    codes = codes_among(model.classes, y, "y")
    lengths = norms(model, X) if geometric else None
    return least_leads(model, values_of(model, X, n_jobs), codes, lengths)


def loss_margins(fit: Fit, X: Any, y: Any) -> Floats:
    """The margins that the loss is of. Against the rest, those are of each score on its own."""
    if not is_against_rest(fit):
        return margins(fit.model, X, y)
    signs = np.where(np.asarray(y)[:, np.newaxis] == fit.model.classes, 1, -1)
    return np.asarray((signs * values_of(fit.model, X)).min(axis=1))


def is_against_rest(fit: Fit) -> bool:
    """Whether each of three or more classes was trained on its own."""
    return len(fit.model.classes) > 2 and getattr(fit.settings, "multi_class", "") == "ovr"


def is_classifier(model: Any) -> bool:
    return type(model) in (Classifier, LinearModel) and model.classes is not None


def require_classifier(model: Any) -> None:
    if not is_classifier(model):
        raise InputError("Margins and bounds are for a model that gives each row one class.")


def values_of(model: Any, X: Any, n_jobs: int | None = None) -> Floats:
    """The decision values, as rows × outputs."""
    if isinstance(model, LinearModel):
        return model.values(X)
    return np.asarray(model.expansion.values(X, n_jobs))


def _contrasts(model: Any) -> tuple[Indices, Floats] | None:
    """If an output is for a pair: for classes a and b, that output, and its sign in favour of a."""
    count = len(model.classes)
    if not (model.coef.shape[0] == 1 if isinstance(model, LinearModel) else model.pairwise):
        return None
    outputs, first = np.zeros((count, count), np.int64), np.triu(np.ones((count, count)), 1)
    outputs[tuple(np.array(class_pairs(count)).T)] = np.arange(count * (count - 1) // 2)
    return outputs + outputs.T, (first - first.T) * (-1 if isinstance(model, LinearModel) else 1)


def least_leads(
    model: Any, values: Floats, codes: Indices, lengths: Floats | None = None
) -> Floats:
    """The functional margins; or the geometric ones, given the `lengths` of `norms`."""
    rows = np.arange(len(codes))
    if contrasts := _contrasts(model):
        leads = values[rows[:, np.newaxis], contrasts[0][codes]] * contrasts[1][codes]
    else:
        leads = values[rows, codes, np.newaxis] - values
    if lengths is not None:  # With w = 0 there is no boundary, and every row is infinitely far.
        with np.errstate(divide="ignore"):
            np.divide(leads, lengths[codes], out=leads, where=leads != 0)
    leads[rows, codes] = np.inf
    if isinstance(model, Classifier):
        leads[:, ~model.present] = np.inf
    return np.asarray(leads.min(axis=1))


def norms(model: Any, X: Any) -> Floats:
    """For each two classes, ‖w‖ of the boundary between them."""
    if isinstance(model, LinearModel):
        products = model.coef @ model.coef.T
        products = np.asarray(products.toarray() if hasattr(products, "toarray") else products)
    else:
        products = model.expansion.products(X)
    own, contrasts = products.diagonal(), _contrasts(model)
    squares = own[contrasts[0]] if contrasts else own[:, np.newaxis] + own - 2 * products
    if squares.min() < -1e-9 * np.abs(own).max():
        raise InputError("This kernel is indefinite, so it has no distances in a feature space.")
    return np.asarray(np.sqrt(np.maximum(squares, 0)))
