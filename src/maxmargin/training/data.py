"""What training reads off the data: weights, γ, and badly scaled features."""

from collections.abc import Callable
from typing import Any

import numpy as np
import scipy.sparse as sp
from numpy.typing import NDArray

from maxmargin._core.errors import InputError
from maxmargin._core.rows import Floats, Indices, Matrix
from maxmargin.kernels.functions import Kernel
from maxmargin.training.settings import REGRESSORS, Settings

_LARGEST = 1e100


def row_weights(sample_weight: Any, rows: int, warn: Callable[[str], None]) -> Floats:
    if sample_weight is None:
        return np.ones(rows)
    weights = np.asarray(sample_weight, np.float64)
    if weights.ndim == 0:
        weights = np.full(rows, weights)
    if weights.shape != (rows,):
        raise InputError(
            f"sample_weight and X have incompatible shapes: sample_weight has shape "
            f"{weights.shape}, and X has {rows} rows."
        )
    if not np.isfinite(weights).all():
        raise InputError("sample_weight contains NaN or infinity.")
    if not (weights > 0).any():
        raise InputError(
            "Invalid input - all samples have zero or negative weights. "
            "At least one weight must be a non-zero, positive number."
        )
    if (weights < 0).any():
        warn(f"{(weights < 0).sum()} sample weights are negative; those rows are left out.")
    return np.maximum(weights, 0)


def require_range(settings: Settings, weights: Floats, y: Any) -> None:
    """Refuse numbers whose squares would overflow in the solver."""
    if settings.machine in REGRESSORS and np.abs(y).max() > _LARGEST:
        raise InputError(f"y is too large: the limit is {_LARGEST:g}. Scale it.")
    cost = float(weights.max()) * (float(settings.C) if np.isfinite(settings.C) else 1.0)
    if cost > _LARGEST:
        raise InputError(
            f"C times the largest weight is too large: the limit is {_LARGEST:g}. "
            "For a hard margin, use C=inf."
        )


def class_weights(setting: Any, classes: NDArray[Any], codes: Indices) -> Floats:
    if setting is None:
        return np.ones(len(classes))
    if isinstance(setting, str):
        return np.asarray(len(codes) / (len(classes) * np.bincount(codes)))
    labels = classes.tolist()
    # A class that is named but absent is fine if all present are named, as in a rare class's fold.
    unknown = [label for label in setting if label not in labels]
    if unknown and any(label not in setting for label in labels):
        raise InputError(f"class_weight names {unknown}, which y lacks. Its classes are {labels}.")
    return np.array([setting.get(label, 1.0) for label in labels], np.float64)


def kernel_of(settings: Settings, X: Any) -> Kernel:
    if callable(settings.kernel):
        return Kernel("callable", function=settings.kernel)
    if settings.kernel in ("linear", "precomputed"):
        return Kernel(settings.kernel)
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
    return Kernel(settings.kernel, gamma, int(settings.degree), float(settings.coef0))


def _variance(X: Matrix) -> float:
    """Of all entries, in float64, without a copy of X."""
    values, size = X.data if sp.issparse(X) else X.reshape(-1), X.shape[0] * X.shape[1]
    with np.errstate(over="ignore", invalid="ignore"):
        mean = values.sum(dtype=np.float64) / size
        total = (size - len(values)) * mean**2
        for at in range(0, len(values), 2**16):
            total += np.square(values[at : at + 2**16] - mean).sum()
    return float(total / size)


def scale_advice(kernel: Kernel, X: Any, name: Callable[[int], str]) -> str:
    """A sentence that names the features which dwarf the others, or "" if there are none."""
    if kernel.is_given:
        return ""
    if sp.issparse(X):  # Only the columns in use, as there may be billions.
        features, columns = np.unique(X.indices, return_inverse=True)
        X = sp.csr_array((X.data, columns, X.indptr), (X.shape[0], max(len(features), 1)))
        low, high = X.min(axis=0).toarray().ravel(), X.max(axis=0).toarray().ravel()
    else:
        features, low, high = np.arange(X.shape[1]), X.min(axis=0), X.max(axis=0)
    from_origin = kernel.name in ("poly", "sigmoid")
    sizes = np.maximum(high, -low) if from_origin else high - low
    if not sizes.any():
        return ""
    too_large = sizes > 50 * np.quantile(sizes[sizes > 0], 0.25, method="lower")
    if from_origin or kernel.name == "linear":
        too_large |= (kernel.gamma or 1) * np.square(sizes, dtype=float) > 1e4
    worst = [k for k in np.argsort(-sizes, kind="stable")[:5] if too_large[k]]
    if not worst:
        return ""
    listed = ", ".join(f"{name(features[k])} ({low[k]:.3g} to {high[k]:.3g})" for k in worst)
    more = f" and {too_large.sum() - len(worst)} more" if too_large.sum() > len(worst) else ""
    return f"These features are badly scaled: {listed}{more}. Scale all features to a like range."
