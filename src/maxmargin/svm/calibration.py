"""Platt scaling (Platt, 1999): a sigmoid, fitted to cross-validated decision values."""

import math
from dataclasses import replace

import numpy as np

from maxmargin._core.data import even_folds
from maxmargin._core.jit import jit
from maxmargin._core.rows import Floats, Indices
from maxmargin._core.stopping import OutOfTime, Status
from maxmargin.svm.expansion import Output
from maxmargin.svm.formulations import Solution, Subproblem
from maxmargin.svm.warm_start import WarmStart

FOLDS = 5
FOLD_TOL = 0.1
"""The sigmoid averages over many values, so tighter folds hardly change it."""


def calibrated(
    task: Subproblem, solution: Solution, rows: Indices, weights: Floats, seed: int
) -> Output:
    """The solution on these rows, with a sigmoid if the settings ask for one. A row of weight 0
    takes no part. If a limit cuts a fold short, the output has not converged."""
    if not task.settings.probability:
        return Output.of(solution, rows, (0.0, 0.0))
    used, folds = np.flatnonzero(task.weights), np.full(len(weights), -1)
    folds[used] = even_folds(task.targets[used], FOLDS, seed)
    values, status = held_out_values(task, solution, folds)
    sigmoid = fit_sigmoid(values[used], task.targets[used], weights[used])
    return Output.of(solution._replace(status=status), rows, sigmoid)


def with_fold(status: Status, fold: Status) -> Status:
    """The status of a fit, after that of one more of its folds."""
    is_cut_short = fold in (Status.MAX_ITER, Status.MAX_TIME)
    return fold if is_cut_short and status is Status.CONVERGED else status


def held_out_values(task: Subproblem, solution: Solution, folds: Indices) -> tuple[Floats, Status]:
    """Each row's decision value under the machine trained without its fold, and the fit's status.

    A fold starts from the full solution. Its rows stay in the problem with a cost of 0, so their
    values come with the solution. If there is no time for that, they keep their training values.
    """
    signs, gram, full = task.targets, task.gram, solution.coefficients
    cost = np.where(np.isfinite(solution.cost), solution.cost, np.abs(full).sum())
    limits = replace(task.limits, tol=max(task.limits.tol, FOLD_TOL), certified=False, slot=None)
    warm = WarmStart(gram, signs, None, limits)
    values, status = solution.Kc + solution.intercept, solution.status
    for fold in range(FOLDS):
        held_out, others = folds == fold, signs[(folds != fold) & (folds >= 0)]
        if np.ptp(others) == 0:  # The other class has no row outside this fold.
            values[held_out] = others[0]
        elif full[held_out].any():
            try:
                point = warm.solve(cost * ~held_out, solution)
            except OutOfTime:
                return values, with_fold(status, Status.MAX_TIME)
            values[held_out] = point.Kc[held_out] + point.intercept
            status = with_fold(status, point.status)
    return values, status


def fit_sigmoid(values: Floats, signs: Floats, weights: Floats) -> tuple[float, float]:
    """The slope and offset of greatest likelihood, by Newton's method with backtracking
    (Lin, Lin and Weng, 2007).

    The targets are Platt's: a little short of 0 and 1, so the slope is always finite.
    """
    return _fit_sigmoid(*np.array([values, signs, weights], np.float64))


@jit
def _fit_sigmoid(values: Floats, signs: Floats, weights: Floats) -> tuple[float, float]:
    unit, scale, positives = 0.0, 1.0, 0.0
    for r in range(len(values)):
        unit += weights[r] / len(values)
        positives += weights[r] * (signs[r] > 0)
        scale = max(scale, abs(values[r]))
    positives /= unit
    negatives = max(len(values) - positives, 0.0)
    high, low = (positives + 1) / (positives + 2), 1 / (negatives + 2)

    slope, offset, best = 0.0, math.log((negatives + 1) / (positives + 1)), math.inf
    rise = shift = forecast = 0.0  # the step on trial, and what the gradient says of its loss
    for _ in range(1000):
        loss = g0 = g1 = h01 = 0.0
        h00 = h11 = 1e-12
        for r in range(len(values)):
            x, weight, target = values[r] / scale, weights[r] / unit, high if signs[r] > 0 else low
            z = (slope + rise) * x + offset + shift
            e = math.exp(-abs(z))
            loss += weight * (math.log1p(e) + max(z, 0.0) - (1 - target) * z)
            residual = weight * (target - (e if z > 0 else 1) / (1 + e))
            curvature = weight * e / (1 + e) ** 2
            g0, g1 = g0 + residual * x, g1 + residual
            h00, h01, h11 = h00 + curvature * x * x, h01 + curvature * x, h11 + curvature
        if loss > best + 1e-4 * forecast and max(abs(rise), abs(shift)) > 1e-12:
            rise, shift, forecast = rise / 2, shift / 2, forecast / 2
            continue
        slope, offset, best = slope + rise, offset + shift, loss
        determinant = h00 * h11 - h01 * h01
        rise, shift = (h01 * g1 - h11 * g0) / determinant, (h01 * g0 - h00 * g1) / determinant
        forecast = g0 * rise + g1 * shift
        if not 1e-9 * len(values) <= -forecast < math.inf:
            break
    return slope / scale, offset
