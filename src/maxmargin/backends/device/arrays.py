"""The `Backend` of arrays on a device, and of estimators whose `device` is named."""

from collections.abc import Callable
from typing import Any

from maxmargin._core import backend
from maxmargin._core.errors import InputError
from maxmargin._core.parameters import Settings
from maxmargin._core.rows import normal_matrix
from maxmargin.backends.device import libraries as libraries
from maxmargin.backends.device.libraries import device_of
from maxmargin.backends.device.rows import ArrayRows


def computed(*values: Any) -> list[Any]:
    return [_on_host(value) if backend.is_on_device(value) else value for value in values]


def _on_host(array: Any) -> Any:
    device = device_of(array)
    return device.download(device.plain(array))


def is_lazy(X: Any) -> bool:
    return True


def for_training(settings: Settings, X: Any, *by_row: Any) -> list[Any]:
    """If X is not where `device` says, it comes to the host, and `placed` follows its checks."""
    name = getattr(settings, "device", None)
    if name is None and _takes_any_samples(settings):
        return [X, *by_row]
    if not _stays(X, name):
        return [_on_host(X), *by_row]
    _require_support(settings)
    return [ArrayRows.given(device_of(X), X), *by_row]


def placed(settings: Settings, X: Any) -> ArrayRows:
    """A checked matrix, moved to the GPU."""
    _require_support(settings)
    return ArrayRows.moved(libraries.cuda(), normal_matrix(X))


def _takes_any_samples(settings: Any) -> bool:
    """Whether only the user's own code reads X."""
    return callable(getattr(settings, "kernel", None)) or getattr(settings, "is_custom", False)


def _stays(X: Any, name: str | None) -> bool:
    """Whether X is on a device, which is one that the parameter `device` allows."""
    if not backend.is_on_device(X) or name == "cpu":
        return False
    return name is None or device_of(X).is_cuda


def _require_support(settings: Settings) -> None:
    if obstacle := settings.device_obstacle():
        raise InputError(f"{obstacle}. Train on the CPU, with X on the host.")


def apply(method: Callable[[Any, Any], Any], estimator: Any, X: Any) -> Any:
    """Classes that are text stay in NumPy, as no device has text."""
    fit = vars(estimator).get("_fit")
    if fit and not vars(estimator).get("device") and _takes_any_samples(fit.settings):
        return method(estimator, X)
    result = method(estimator, rows_for(estimator, X))
    is_numeric = result.dtype.kind in "biuf"
    return device_of(X).upload(result) if backend.is_foreign_array(X) and is_numeric else result


def rows_for(estimator: Any, X: Any) -> Any:
    """X where the estimator's `device` wants it. `ArrayRows` have had the model's preparation."""
    name, fit = vars(estimator).get("device"), vars(estimator).get("_fit")
    if _stays(X, name):
        _require_kernel_sums(fit)
        rows, steps = ArrayRows.given(device_of(X), X), fit and fit.preparation
        if steps and steps.scale is not None:
            rows = estimator._ready(rows)[1].standardised(steps.shift, steps.scale)
        return rows
    X = _on_host(X) if backend.is_foreign_array(X) else X
    if name != "cuda":
        return X
    _require_kernel_sums(fit)
    return ArrayRows.moved(libraries.cuda(), estimator._ready(X)[1])


def _require_kernel_sums(fit: Any) -> None:
    if getattr(fit, "approximation", None) == "cells":
        obstacle = "A model of approximation='cells'"
    elif (expansion := fit and getattr(fit.model, "expansion", None)) and expansion.kernel.is_given:
        obstacle = "A kernel function" if expansion.kernel.function else "A precomputed kernel"
    else:
        return
    raise InputError(f"{obstacle} cannot predict on a GPU. Use the CPU, with X on the host.")
