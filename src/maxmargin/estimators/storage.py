"""Saving and loading estimators."""

from dataclasses import replace
from typing import Any

from sklearn.utils.validation import check_is_fitted

from maxmargin._core.files import PathLike
from maxmargin.estimators.base import Estimator
from maxmargin.estimators.classifiers import SVC, NuSVC
from maxmargin.estimators.linear import LinearSVC, LinearSVR, LogisticRegression
from maxmargin.estimators.novelty import OneClassSVM
from maxmargin.estimators.ranking import RankSVM
from maxmargin.estimators.regressors import SVR, NuSVR
from maxmargin.estimators.search import SVCCV, SVRCV
from maxmargin.estimators.structured import MultilabelSVM, SequenceSVM, StructuredSVM
from maxmargin.estimators.textbook import LinearClassifier
from maxmargin.estimators.transductive import TransductiveSVC
from maxmargin.formats.models import read_model, write_model

_KERNEL = (SVC, NuSVC, SVR, NuSVR, OneClassSVM, RankSVM, TransductiveSVC)
_LINEAR = (LinearSVC, LinearSVR, LogisticRegression, LinearClassifier)
_STRUCTURED = (StructuredSVM, SequenceSVM, MultilabelSVM)
_CLASSES: dict[str, Any] = {cls._machine: cls for cls in _KERNEL + _LINEAR + _STRUCTURED}
_SET_AFTER_FIT = ("break_ties", "decision_function_shape", "n_jobs")


def save(model: Any, path: PathLike) -> None:
    """Write a fitted estimator to a model file. The file is replaced whole or not at all.

    Of a search, it writes `best_estimator_`.
    """
    model = model._best if isinstance(model, SVCCV | SVRCV) else model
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
    return _CLASSES[fit.settings.machine]._of(fit)
