"""The objective of a fitted kernel machine, from its coefficients alone, in float64."""

from itertools import combinations
from typing import Any

import numpy as np
from sklearn.metrics.pairwise import pairwise_kernels

from benchmarks.cases import Case, Data


def form(case: Case, X: Any, left: Any, Z: Any, right: Any) -> Any:
    """left[k] · K(X, Z) · right[k], for each k."""
    settings = {"degree": 3, "coef0": 0.0} | case.settings
    kernel = settings.pop("kernel", "rbf")
    return sum(
        np.sum(
            left[:, at : at + 1000]
            @ pairwise_kernels(X[at : at + 1000], Z, kernel, filter_params=True, **settings)
            * right,
            axis=1,
        )
        for at in range(0, X.shape[0], 1000)
    )


def dual_objective(case: Case, data: Data, support: Any, coefficients: Any) -> float:
    """The value that the solver maximises, summed over class pairs: higher is better."""
    X, y, beta = data.X[support], data.y[support], np.asarray(coefficients, dtype=float)
    if case.machine in ("SVC", "NuSVC"):
        return _over_pairs(case, data, X, y, beta)
    value = -form(case, X, beta, X, beta)[0] / 2
    if case.machine != "OneClassSVM":
        value += y @ beta[0] - case.settings.get("epsilon", 0) * np.abs(beta).sum()
    return float(value)


def _over_pairs(case: Case, data: Data, X: Any, y: Any, beta: Any) -> float:
    # Libraries order the classes differently; each lists its support vectors in its own order.
    classes = y[np.sort(np.unique(y, return_index=True)[1])]
    rows, betas = [X[y == c] for c in classes], [beta[:, y == c] for c in classes]
    within = [form(case, Z, own, Z, own) for Z, own in zip(rows, betas, strict=True)]
    total = 0.0
    for i, j in combinations(range(len(classes)), 2):
        first, second = betas[i][[j - 1]], betas[j][[i]]
        across = form(case, rows[i], first, rows[j], second)[0]
        quadratic = (within[i][j - 1] + within[j][i]) / 2 + across
        size = np.abs(first).sum() + np.abs(second).sum()
        if case.machine == "SVC":
            total += size - quadratic
        else:  # A ν machine's coefficients are scaled to a margin of 1. This undoes it.
            wanted = case.settings["nu"] * np.isin(data.y, classes[[i, j]]).sum()
            total -= quadratic * (wanted / size) ** 2
    return float(total)
