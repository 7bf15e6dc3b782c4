"""Training SVC with a multiclass hinge: one problem, with an output for each class."""

from dataclasses import replace
from typing import Any

import numpy as np

from maxmargin._core import outputs
from maxmargin._core.data import ABSENT_CLASS_SCORE, even_folds, seed_of
from maxmargin._core.platt import FOLDS, fit_sigmoid
from maxmargin._core.rows import Floats
from maxmargin._core.stopping import Limits, Observer, Status
from maxmargin._core.threads import ThreadPool, single_threaded_blas, thread_count
from maxmargin.linear.losses.interface import Loss
from maxmargin.linear.losses.multiclass import JOINT_LOSSES, CrammerSinger
from maxmargin.svm.calibration import FOLD_TOL, with_fold
from maxmargin.svm.expansion import Output
from maxmargin.svm.solver.coordinate import CoordinateAscent, JointSolution
from maxmargin.svm.solver.linear_kernel import LinearGram, gram_of
from maxmargin.svm.training_set import Job
from maxmargin.svm.warm_start import coefficients_from


def solve_jointly(job: Job, limits: Limits) -> list[Output]:
    """Every output carries the certificate of the whole."""
    settings, data, plan, cache_bytes, monitor, checkpoint, earlier = job
    weights, row_weights, codes = data.weights, data.row_weights, np.asarray(data.codes)
    classes, observer = len(data.classes), monitor.observer(0)
    rows, limits = np.flatnonzero(weights), replace(limits, slot=checkpoint.slot(0))
    present, own = np.unique(codes[rows], return_inverse=True)
    loss, cost = JOINT_LOSSES[settings.multi_class](own, len(present)), settings.C * weights[rows]
    alpha = outputs.zeros(len(rows), len(present))
    if earlier:
        for k, output in enumerate(present):
            alpha[:, k] = coefficients_from(earlier, settings, output, rows, weights[rows]) / cost
        _make_feasible(loss, alpha)

    def solve(
        cost: Floats, limits: Limits, observer: Observer | None, alpha: Floats, intercept: Floats
    ) -> JointSolution:
        steps, resumes = 0, limits.slot and "joint" in limits.slot.saved
        if isinstance(gram, LinearGram) and not resumes:
            near = gram.solve_primal(loss, cost, limits, observer, float(settings.fit_intercept))
            alpha, intercept, steps = near.alpha, near.weights[-1], near.steps
        given = intercept if settings.fit_intercept else None
        solution = CoordinateAscent(loss, cost, gram, limits, alpha, given).solve(observer)
        return solution._replace(steps=solution.steps + steps)

    threads = 1 if plan.kernel.function else thread_count(settings.n_jobs)
    with ThreadPool(threads) as pool, single_threaded_blas():
        gram = gram_of(plan, rows, pool, cache_bytes, None, False)
        full = solve(cost, limits, observer, alpha, np.zeros(alpha.shape[1]))
        values = full.Kc + full.intercept
        if settings.probability:
            rough = replace(limits, tol=max(limits.tol, FOLD_TOL), certified=False, slot=None)
            folds = even_folds(own, FOLDS, seed_of(settings))
            for held_out in (folds == fold for fold in range(min(FOLDS, len(rows)))):
                if limits.seconds_of_grace() < 0:
                    full = full._replace(status=with_fold(full.status, Status.MAX_TIME))
                    break
                start = full.alpha * ~held_out[:, np.newaxis]
                part = solve(cost * ~held_out, rough, None, start, full.intercept)
                values[held_out] = part.Kc[held_out] + part.intercept
                full = full._replace(status=with_fold(full.status, part.status))
    observer(1.0, full.gap, full.steps)

    certificate: Any = (full.objective, full.gap, full.steps, full.status)
    solved = [Output(rows[:0], cost[:0], ABSENT_CLASS_SCORE, *certificate)] * classes
    for k, output in enumerate(present):
        kept, sigmoid = full.alpha[:, k].nonzero()[0], (0.0, 0.0)
        if settings.probability:
            sigmoid = fit_sigmoid(values[:, k], 2.0 * (own == k) - 1, row_weights[rows])
        one = Output(rows[kept], cost[kept] * full.alpha[kept, k], full.intercept[k], *certificate)
        solved[output] = one._replace(sigmoid=sigmoid)
    return solved


def _make_feasible(loss: Loss, alpha: Floats) -> None:
    """α may come from other labels, or another cost."""
    own = np.arange(len(alpha)), loss.targets
    np.clip(alpha, -1, 0, out=alpha)
    alpha[own] = 0
    if isinstance(loss, CrammerSinger):
        alpha /= np.maximum(-alpha.sum(axis=1, keepdims=True), 1)
    alpha[own] = -alpha.sum(axis=1)
