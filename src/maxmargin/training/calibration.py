"""Platt's sigmoid, fitted to cross-validated decision values."""

from dataclasses import replace

import numpy as np

from maxmargin._core.rows import Floats, Indices
from maxmargin.models.probability import sigmoid
from maxmargin.training.folds import even_folds
from maxmargin.training.refits import Point, Refits
from maxmargin.training.subproblems import Machine, Subproblem

FOLDS = 5
FOLD_TOL = 0.1
"""The sigmoid averages over many values, so tighter folds hardly change it."""


def calibrate(
    task: Subproblem, machine: Machine, weights: Floats, seed: int
) -> tuple[float, float]:
    """A row of weight 0 takes no part."""
    used, folds = np.flatnonzero(task.weights), np.full(len(weights), -1)
    folds[used] = even_folds(task.targets[used], FOLDS, seed)
    values = held_out_values(task, machine, folds)
    return fit_sigmoid(values[used], task.targets[used], weights[used])


def held_out_values(task: Subproblem, machine: Machine, folds: Indices) -> Floats:
    """Each row's decision value under the machine trained without its fold.

    A fold starts from the full solution. Its rows stay in the problem with a cost of 0, so their
    outputs come with the solution.
    """
    signs, gram, full = task.targets, task.gram, machine.coefficients
    cost = np.where(np.isfinite(machine.cost), machine.cost, np.abs(full).sum())
    limits = replace(task.limits, tol=max(task.limits.tol, FOLD_TOL), certified=False, slot=None)
    refits = Refits(gram, signs, None, limits)
    values = machine.outputs + machine.intercept
    for fold in range(FOLDS):
        held_out, others = folds == fold, signs[(folds != fold) & (folds >= 0)]
        if np.ptp(others) == 0:  # The other class has no row outside this fold.
            values[held_out] = others[0]
        elif full[held_out].any():
            point = refits.solve(cost * ~held_out, Point(full, machine.outputs))
            values[held_out] = point.outputs[held_out] + point.intercept
    return values


def fit_sigmoid(values: Floats, signs: Floats, weights: Floats) -> tuple[float, float]:
    """The slope and offset of greatest likelihood, by Newton's method with backtracking.

    The targets are Platt's: a little short of 0 and 1, so the slope is always finite.
    """
    weights = weights / weights.mean()
    positives, negatives = weights[signs > 0].sum(), weights[signs < 0].sum()
    targets = np.where(signs > 0, (positives + 1) / (positives + 2), 1 / (negatives + 2))
    scale = max(float(np.abs(values).max()), 1.0)
    design = np.stack([values / scale, np.ones(len(values))])

    def loss(line: Floats) -> float:
        z = line[0] * design[0] + line[1]
        return float((weights * (np.logaddexp(0, z) - (1 - targets) * z)).sum())

    line = np.array([0.0, np.log((negatives + 1) / (positives + 1))])
    best = loss(line)
    for _ in range(100):
        p = sigmoid(design[0], *line)
        gradient = np.einsum("ki,i", design, weights * (targets - p))
        hessian = np.einsum("ki,li", design * (weights * p * (1 - p)), design) + 1e-12 * np.eye(2)
        step = -np.linalg.solve(hessian, gradient)
        if -gradient @ step < 1e-9 * len(values):
            break
        while (trial := loss(line + step)) > best + 1e-4 * gradient @ step and np.abs(
            step
        ).max() > 1e-12:
            step /= 2
        line, best = line + step, trial
    return float(line[0] / scale), float(line[1])
