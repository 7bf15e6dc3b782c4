"""Platt scaling of a kernel machine: a sigmoid, fitted to cross-validated decision values."""

from dataclasses import replace

import numpy as np

from maxmargin._core.data import even_folds
from maxmargin._core.platt import FOLDS, fit_sigmoid
from maxmargin._core.rows import Floats, Indices
from maxmargin._core.stopping import OutOfTime, Status
from maxmargin.svm.expansion import Output
from maxmargin.svm.formulations import Solution, Subproblem
from maxmargin.svm.warm_start import WarmStart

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
    warm = WarmStart(gram, signs, task.settings, limits)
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
