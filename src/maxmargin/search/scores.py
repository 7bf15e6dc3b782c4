"""The default scores of a search, as scikit-learn defines them."""

from typing import Any

import numpy as np

from maxmargin._core.rows import Floats, Indices, take
from maxmargin.svm.model import KernelFit


def usual_score(fit: KernelFit, X: Any, y: Any, weights: Floats, rows: Indices) -> float:
    """Accuracy, or R²."""
    predictions, y, weights = fit.model.predict(take(X, rows), 1), y[rows], weights[rows]
    if not weights.any() or (fit.settings.kind.name == "svr" and len(rows) < 2):
        return np.nan
    if fit.settings.kind.name == "svc":
        return float(np.average(predictions == y, weights=weights))
    error, spread = (
        weights @ np.square(y - guess) for guess in (predictions, np.average(y, weights=weights))
    )
    return float(1 - error / spread if spread else not error)
