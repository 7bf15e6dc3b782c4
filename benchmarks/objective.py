"""The dual objective of a fitted model, from its coefficients alone, in float64."""

from itertools import combinations
from typing import Any

import numpy as np
from sklearn.metrics.pairwise import rbf_kernel

from benchmarks.cases import Case, Data


def form(X: Any, left: Any, Z: Any, right: Any, gamma: float) -> float:
    """Σₖ left[k] · K(X, Z) · right[k]"""
    return sum(
        float(
            np.sum(left[:, at : at + 1000] @ rbf_kernel(X[at : at + 1000], Z, gamma=gamma) * right)
        )
        for at in range(0, X.shape[0], 1000)
    )


def dual_objective(case: Case, data: Data, support: Any, coefficients: Any) -> float:
    """The value that the solver maximises, summed over class pairs: higher is better."""
    X, y, gamma = data.X[support], data.y[support], case.settings["gamma"]
    coefficients = np.asarray(coefficients, dtype=float)
    if case.machine == "SVR":
        tube = case.settings["epsilon"] * np.abs(coefficients).sum()
        return float(y @ coefficients[0] - tube - form(X, coefficients, X, coefficients, gamma) / 2)

    # Libraries order the classes differently; each lists its support vectors in its own order.
    classes = y[np.sort(np.unique(y, return_index=True)[1])]
    rows, betas = [X[y == c] for c in classes], [coefficients[:, y == c] for c in classes]
    within = sum(form(Z, beta, Z, beta, gamma) for Z, beta in zip(rows, betas, strict=True))
    across = sum(
        form(rows[i], betas[i][[j - 1]], rows[j], betas[j][[i]], gamma)
        for i, j in combinations(range(len(classes)), 2)
    )
    return float(np.abs(coefficients).sum() - within / 2 - across)
