"""What the plots need to know of a user's model and rows."""

from typing import Any

import numpy as np
import scipy.sparse as sp
from numpy.typing import NDArray

from maxmargin._core.errors import InputError
from maxmargin._core.rows import Floats
from maxmargin.models.linear import LinearModel
from maxmargin.models.machines import Classifier
from maxmargin.training.result import Outcome
from maxmargin.training.settings import JOINT_HINGES


def estimator_in(model: Any) -> Any:
    """The fitted estimator of ours, within any searches and pipelines."""
    from sklearn.utils.validation import check_is_fitted  # The report does without its import.

    while not hasattr(model, "_ready"):
        if hasattr(model, "best_estimator_"):
            model = model.best_estimator_
        elif hasattr(model, "steps"):
            model = model[-1]
        else:
            if hasattr(model, "fit"):
                check_is_fitted(model)
            raise TypeError(
                "This takes a maxmargin estimator, or a refitted search or a pipeline with one; "
                f"got {type(model).__module__}.{type(model).__name__}."
            )
    check_is_fitted(model)
    return model


def fit_of(estimator: Any) -> Any:
    """None for a linear model whose weights were set by hand."""
    return vars(estimator).get("_fit")


def record_of(estimator: Any) -> Any:
    """The model of layer 3, with any weights that the user has changed."""
    return estimator._current().model if fit_of(estimator) else estimator._model()


def is_classifier(record: Any) -> bool:
    return type(record) in (Classifier, LinearModel) and record.classes is not None


def is_against_rest(fit: Outcome) -> bool:
    """Whether each of three or more classes was trained on its own."""
    return len(fit.model.classes) > 2 and getattr(fit.settings, "multi_class", "") == "ovr"


def hinge_at(fit: Outcome | None) -> float | None:
    """The margin that a classifier's loss asks for; None if it has no such point."""
    if fit is None:
        return None
    if fit.settings.machine == "linearclassifier":
        return (fit.settings.delta or None) if fit.settings.loss in JOINT_HINGES else None
    return 1.0 if fit.settings.machine in ("svc", "nusvc", "tsvc", "linearsvc") else None


def numbers_of(X: Any, title: str = "X") -> Floats:
    try:
        values = np.asarray(X.toarray() if sp.issparse(X) else X, np.float64)
    except (TypeError, ValueError):
        raise InputError(f"{title} must hold numbers to be drawn.") from None
    if not values.size or not np.isfinite(values).all():
        raise InputError(f"{title} must have rows, and no NaN or infinity, to be drawn.")
    return values


def labels_of(y: Any, rows: int) -> NDArray[Any]:
    labels = np.asarray(y)
    if labels.shape not in ((rows,), (rows, 1)):
        raise InputError(f"y must have a label for each of {rows} rows; got {labels.shape}.")
    return labels.ravel()


def names_of(X: Any, *otherwise: str) -> list[Any]:
    return list(getattr(X, "columns", otherwise))


def like(X: Any, values: Floats) -> Any:
    """New rows, as a pandas or Polars frame if X is one: a pipeline may pick columns by name."""
    return type(X)(dict(zip(X.columns, values.T, strict=True))) if hasattr(X, "columns") else values
