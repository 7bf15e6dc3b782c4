"""From what a user holds, an estimator, a search or a pipeline of scalers, to its `Fit`."""

from dataclasses import replace
from typing import Any

import numpy as np
from sklearn import preprocessing
from sklearn.pipeline import Pipeline
from sklearn.utils.validation import check_is_fitted

from maxmargin._core.errors import InputError
from maxmargin._core.estimator import Estimator
from maxmargin._core.fit import Fit
from maxmargin._core.registry import Task
from maxmargin.io.data.preparation import Column, Preparation
from maxmargin.kernels.functions import kernel_class

_SET_AFTER_FIT = ("break_ties", "decision_function_shape", "n_jobs")
_SCALERS = ("StandardScaler", "MinMaxScaler", "MaxAbsScaler", "RobustScaler")


def current_fit(model: Any, user: str) -> Fit:
    """With whatever has been changed since. `user` is the function that a message names."""
    if hasattr(type(model), "_best"):
        model = model._best
    elif hasattr(model, "best_estimator_"):
        return current_fit(model.best_estimator_, user)
    if isinstance(model, Pipeline):
        return _of_pipeline(model, user)
    if not isinstance(model, Estimator):
        raise TypeError(f"{user} takes a maxmargin estimator; got {type(model).__name__}.")
    check_is_fitted(model)
    if "_fit" not in vars(model):
        raise TypeError(f"{user} takes an estimator that fit has made. Pickle this one instead.")
    current = {name: getattr(model, name) for name in _SET_AFTER_FIT if hasattr(model, name)}
    fit: Fit = replace(model._current(), settings=model._fit.settings.replace(**current))
    return fit


def _of_pipeline(pipeline: Pipeline, user: str) -> Fit:
    """Its scalers become one (x − shift) / scale."""
    *scalers, last = _steps(pipeline)
    shift, scale = np.float64(0), np.float64(1)
    for scaler in scalers:
        own_shift, own_scale = _affine(scaler, user)
        shift, scale = shift + scale * own_shift, scale * own_scale
    fit = current_fit(last, user)
    if not scalers:
        return fit
    is_given = kernel_class(getattr(fit.settings, "kernel", None)).is_given
    if is_given or fit.preparation or fit.is_foreign or fit.settings.kind.task is Task.SEQUENCE:
        raise InputError(
            f"{user} can add scaling only to a model that was fitted to plain rows of features. "
            "Pickle this pipeline instead."
        )
    zeros, names = np.zeros(fit.shape[1]), getattr(scalers[0], "feature_names_in_", ())
    columns = tuple(Column(name, place) for place, name in enumerate(names))
    scaling: Any = {"shift": zeros + shift if shift.any() else None, "scale": zeros + scale}
    steps = Preparation(columns, width=len(columns), **scaling)
    return replace(fit, preparation=steps, feature_names=None)  # The columns have the names.


def _steps(step: Any) -> list[Any]:
    if isinstance(step, Pipeline):
        return [each for _, own in step.steps for each in _steps(own)]
    return [] if step is None or isinstance(step, str) else [step]  # "passthrough"


def _affine(scaler: Any, user: str) -> tuple[Any, Any]:
    """Its shift and scale."""
    name = type(scaler).__name__
    is_known = name in _SCALERS and type(scaler) is getattr(preprocessing, name)
    if not is_known or getattr(scaler, "clip", False):
        raise TypeError(
            f"{user} takes a pipeline only of {', '.join(_SCALERS)} and a maxmargin estimator; "
            f"got {name}{'(clip=True)' * is_known}. Use skops or to_onnx for it, or pickle it."
        )
    check_is_fitted(scaler)
    scale = np.asarray(1.0 if scaler.scale_ is None else scaler.scale_, np.float64)
    if hasattr(scaler, "min_"):
        return -scaler.min_ / scale, 1 / scale
    shift = (
        scaler.mean_ if getattr(scaler, "with_mean", False) else getattr(scaler, "center_", None)
    )
    return 0.0 if shift is None else shift, scale
