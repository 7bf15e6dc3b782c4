"""Saving and loading estimators."""

from dataclasses import replace
from typing import Any

from sklearn.utils.validation import check_is_fitted

import maxmargin
from maxmargin._core.estimator import Estimator
from maxmargin._core.files import PathLike
from maxmargin.io.models import read_model, write_model

_SET_AFTER_FIT = ("break_ties", "decision_function_shape", "n_jobs")


def save(model: Any, path: PathLike) -> None:
    """Write a fitted estimator to a model file. The file is replaced whole or not at all.

    Of a search, it writes `best_estimator_`.
    """
    model = model._best if hasattr(type(model), "_best") else model
    if not isinstance(model, Estimator):
        raise TypeError(
            f"save takes a maxmargin estimator and then a path; got {type(model).__name__}."
        )
    check_is_fitted(model)
    if "_fit" not in vars(model):
        raise TypeError("save takes an estimator that fit has made. Pickle this one instead.")
    current = {name: getattr(model, name) for name in _SET_AFTER_FIT if hasattr(model, name)}
    write_model(replace(model._current(), settings=model._fit.settings.replace(**current)), path)


def load(path: PathLike) -> Any:
    """Read a model file, ours or an old tool's, as a fitted estimator. It runs no code from it."""
    fit = read_model(path)
    return getattr(maxmargin, fit.settings.kind.estimator)._of(fit)
