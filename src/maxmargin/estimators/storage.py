"""Saving and loading estimators."""

from dataclasses import replace
from typing import Any

from sklearn.utils.validation import check_is_fitted

import maxmargin
from maxmargin._core.files import PathLike
from maxmargin.estimators.base import Estimator
from maxmargin.formats.models import read_model, write_model

# By name, so that only the class that a file needs is imported.
_CLASSES = {
    "svc": "SVC",
    "nusvc": "NuSVC",
    "svr": "SVR",
    "nusvr": "NuSVR",
    "oneclass": "OneClassSVM",
    "rank": "RankSVM",
    "tsvc": "TransductiveSVC",
    "linearsvc": "LinearSVC",
    "linearsvr": "LinearSVR",
    "logistic": "LogisticRegression",
    "linearclassifier": "LinearClassifier",
    "structured": "StructuredSVM",
    "sequence": "SequenceSVM",
    "multilabel": "MultilabelSVM",
}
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
    write_model(replace(model._current(), settings=replace(model._fit.settings, **current)), path)


def load(path: PathLike) -> Any:
    """Read a model file, ours or an old tool's, as a fitted estimator. It runs no code from it."""
    fit = read_model(path)
    return getattr(maxmargin, _CLASSES[fit.settings.machine])._of(fit)
