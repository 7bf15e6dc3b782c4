"""The kernel that settings call for. With ``gamma="scale"``, it depends on the variance of X."""

from collections.abc import Callable
from typing import Any

import numpy as np
import scipy.sparse as sp

from maxmargin._core.backend import DeviceRows, each_part
from maxmargin._core.data import scale_advice
from maxmargin._core.errors import InputError
from maxmargin._core.rows import Floats, Matrix
from maxmargin.kernels.functions import Kernel


def kernel_of(settings: Any, X: Any) -> Kernel:
    kernel: type[Kernel] = settings.kernel_class
    if not kernel.parameters:
        return kernel(function=settings.kernel if callable(settings.kernel) else None)
    if settings.gamma == "scale":
        variance = _variance(X)
        if not np.isfinite(variance):
            raise InputError(
                "The dual coefficients or intercepts are not finite, as the variance of X "
                "overflows. Scale the features."
            )
        gamma = 1 / (X.shape[1] * variance) if variance > 1e-300 else 1.0
    else:
        gamma = 1 / X.shape[1] if settings.gamma == "auto" else float(settings.gamma)
    return kernel(gamma, int(settings.degree), float(settings.coef0))


def _variance(X: Matrix) -> float:
    """Of all entries, in float64, without a copy of X."""
    if isinstance(X, DeviceRows):
        return X.variance()
    parts = each_part(X, _moments)
    if len(parts) == 1:
        return float(parts[0][2] / parts[0][0])
    sizes, means, squares = np.array(parts).T
    with np.errstate(over="ignore", invalid="ignore"):
        between = sizes @ np.square(means - sizes @ means / sizes.sum())
        return float((squares.sum() + between) / sizes.sum())


def _moments(X: Matrix) -> tuple[int, float, float]:
    size = X.shape[0] * X.shape[1]
    if sp.issparse(X) or X.flags.forc:
        values, step = X.data if sp.issparse(X) else X.ravel("K"), 2**16
    else:
        values, step = X, 1 + 2**16 // X.shape[1]
    with np.errstate(over="ignore", invalid="ignore"):
        mean = values.sum(dtype=np.float64) / size
        total = (size - values.size) * mean**2
        for at in range(0, len(values), step):
            total += np.square(values[at : at + step] - mean).sum()
    return size, mean, total


def variance_changes(X: Matrix) -> Floats:
    """The share by which leaving out each row changes the variance of all entries."""
    (rows, width), variance = X.shape, _variance(X)
    mean, sums = X.mean(dtype=np.float64), np.asarray(X.sum(axis=1, dtype=np.float64)).ravel()
    if sp.issparse(X):
        squares = np.asarray(X.power(2).sum(axis=1)).ravel() - 2 * mean * sums + width * mean**2
    else:
        squares = np.square(X - mean).sum(axis=1)
    size = (rows - 1) * width
    left = (rows * width * variance - squares) / size - ((sums - width * mean) / size) ** 2
    return np.asarray(left / variance - 1 if variance else 0 * left)


def kernel_scale_advice(kernel: Kernel, X: Any, name: Callable[[int], str]) -> str:
    """As `scale_advice`. A distance ignores the origin, and γ takes up a common scale."""
    if kernel.is_given:
        return ""
    limit = np.inf if kernel.is_radial or kernel.is_normalised else 100 / np.sqrt(kernel.gamma or 1)
    return scale_advice(
        X, name, from_origin=not (kernel.is_radial or kernel.is_linear), limit=limit
    )
