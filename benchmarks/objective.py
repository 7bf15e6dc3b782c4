"""The dual objective of a fitted model, from its coefficients alone, in float64."""

from itertools import combinations
from typing import Any

import numpy as np
from sklearn.metrics.pairwise import rbf_kernel

from benchmarks.cases import Case, Data


def quadratic(X: Any, beta: Any, gamma: float) -> float:
    X, beta = X[beta != 0], beta[beta != 0]
    return sum(
        float(beta[at : at + 1000] @ rbf_kernel(X[at : at + 1000], X, gamma=gamma) @ beta)
        for at in range(0, len(beta), 1000)
    )


def dual_objective(case: Case, data: Data, support: Any, coefficients: Any) -> float:
    """The value that the solver maximises, summed over class pairs: higher is better."""
    X, y, gamma = data.X[support], data.y[support], case.settings["gamma"]
    coefficients = np.asarray(coefficients, dtype=float)
    if case.machine == "SVR":
        beta = coefficients.ravel()
        tube = case.settings["epsilon"] * np.abs(beta).sum()
        return float(y @ beta - tube - quadratic(X, beta, gamma) / 2)

    # Libraries order the classes differently; each lists its support vectors in its own order.
    classes = y[np.sort(np.unique(y, return_index=True)[1])]
    total = 0.0
    for i, j in combinations(range(len(classes)), 2):
        beta = coefficients[j - 1] * (y == classes[i]) + coefficients[i] * (y == classes[j])
        total += np.abs(beta).sum() - quadratic(X, beta, gamma) / 2
    return total
