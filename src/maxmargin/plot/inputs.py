"""What the plots need to know of a user's model and rows."""

from typing import Any

import numpy as np
import scipy.sparse as sp

from maxmargin._core.errors import InputError
from maxmargin._core.rows import Floats
from maxmargin.analysis.public import opened, require_ours


def estimator_in(model: Any) -> Any:
    """The fitted estimator of ours, within any searches and pipelines."""
    from sklearn.utils.validation import check_is_fitted  # The report does without its import.

    estimator = opened(model)[0]
    if hasattr(estimator, "fit"):  # First, as a search that is not fitted has nothing inside.
        check_is_fitted(estimator)
    require_ours(estimator)
    return estimator


def fit_of(estimator: Any) -> Any:
    """None for a linear model whose weights were set by hand."""
    return vars(estimator).get("_fit")


def fitted_model(estimator: Any) -> Any:
    """The family's own model, with any weights that the user has changed."""
    return estimator._current().model if fit_of(estimator) else estimator._model()


def numbers_of(X: Any, title: str = "X") -> Floats:
    try:
        values = np.asarray(X.toarray() if sp.issparse(X) else X, np.float64)
    except (TypeError, ValueError):
        raise InputError(f"{title} must hold numbers to be drawn.") from None
    if not values.size or not np.isfinite(values).all():
        raise InputError(f"{title} must have rows, and no NaN or infinity, to be drawn.")
    return values


def names_of(X: Any, *otherwise: str) -> list[Any]:
    return list(getattr(X, "columns", otherwise))


def like(X: Any, values: Floats) -> Any:
    """New rows, as a pandas or Polars frame if X is one: a pipeline may pick columns by name."""
    return type(X)(dict(zip(X.columns, values.T, strict=True))) if hasattr(X, "columns") else values
