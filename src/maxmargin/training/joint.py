"""Training SVC with a multiclass hinge: one problem, with an output for each class."""

from dataclasses import replace
from typing import Any

import numpy as np

from maxmargin._core import outputs
from maxmargin._core.rows import Floats
from maxmargin._core.threads import Team, single_threaded_blas, thread_count
from maxmargin.kernels.gram import Gram
from maxmargin.kernels.space import Space
from maxmargin.losses.interface import Loss
from maxmargin.losses.multiclass import JOINT_LOSSES, CrammerSinger
from maxmargin.solvers.joint import JointSolution, solve
from maxmargin.solvers.linear.kernel import LinearGram, has_weights, new_gram
from maxmargin.solvers.stopping import Limits, Observer
from maxmargin.training.calibration import FOLD_TOL, FOLDS, fit_sigmoid
from maxmargin.training.checkpoint import Checkpoint
from maxmargin.training.course import Course
from maxmargin.training.data import NEVER
from maxmargin.training.folds import even_folds
from maxmargin.training.monitor import Monitor
from maxmargin.training.settings import Settings, limits_of, seed_of
from maxmargin.training.solved import Solved
from maxmargin.training.warm import WarmStart


def solve_jointly(
    settings: Settings,
    space: Space,
    course: Course,
    monitor: Monitor,
    warm: WarmStart | None,
    cache_bytes: float,
    checkpoint: Checkpoint,
) -> list[Solved]:
    """As `scheduling.solve_all`. Every output carries the evidence of the whole."""
    weights, row_weights, codes = course.weights, course.row_weights, np.asarray(course.codes)
    classes, observer = len(course.classes), monitor.observer(0)
    rows, limits = np.flatnonzero(weights), replace(limits_of(settings), slot=checkpoint.slot(0))
    present, own = np.unique(codes[rows], return_inverse=True)
    loss, cost = JOINT_LOSSES[settings.multi_class](own, len(present)), settings.C * weights[rows]
    pulls = outputs.zeros(len(rows), len(present))
    if warm:
        for k, output in enumerate(present):
            pulls[:, k] = warm.coefficients(output, rows, weights[rows]) / cost
        _make_allowed(loss, pulls)

    threads = 1 if space.kernel.function else thread_count(settings.n_jobs)
    with Team(threads) as team, single_threaded_blas():
        gram = new_gram(space, rows, team, cache_bytes, is_linear=has_weights(space))
        full = _solve(loss, cost, gram, limits, observer, pulls, np.zeros(pulls.shape[1]))
        values = full.outputs + full.intercept
        if settings.probability:
            rough = replace(limits, tol=max(limits.tol, FOLD_TOL), certified=False, slot=None)
            folds = even_folds(own, FOLDS, seed_of(settings))
            for held_out in (folds == fold for fold in range(min(FOLDS, len(rows)))):
                start = full.pulls * ~held_out[:, np.newaxis]
                part = _solve(loss, cost * ~held_out, gram, rough, None, start, full.intercept)
                values[held_out] = part.outputs[held_out] + part.intercept
    observer(1.0, full.gap, full.steps)

    evidence: Any = (full.objective, full.gap, full.steps, full.status)
    solved = [Solved(rows[:0], cost[:0], NEVER, *evidence)] * classes
    for k, output in enumerate(present):
        kept, sigmoid = full.pulls[:, k].nonzero()[0], (0.0, 0.0)
        if settings.probability:
            sigmoid = fit_sigmoid(values[:, k], 2.0 * (own == k) - 1, row_weights[rows])
        one = Solved(rows[kept], cost[kept] * full.pulls[kept, k], full.intercept[k], *evidence)
        solved[output] = one._replace(sigmoid=sigmoid)
    return solved


def _solve(
    loss: Loss,
    cost: Floats,
    gram: Gram,
    limits: Limits,
    observer: Observer | None,
    pulls: Floats,
    intercept: Floats,
) -> JointSolution:
    if not isinstance(gram, LinearGram) or (limits.slot and "joint" in limits.slot.saved):
        return solve(loss, cost, gram, limits, observer, pulls, intercept)
    near = gram.head_start(loss, cost, limits, observer)
    solution = solve(loss, cost, gram, limits, observer, near.pulls, near.weights[-1])
    return solution._replace(steps=solution.steps + near.steps)


def _make_allowed(loss: Loss, pulls: Floats) -> None:
    """The pulls may come from other labels, or another cost."""
    own = np.arange(len(pulls)), loss.targets
    np.clip(pulls, -1, 0, out=pulls)
    pulls[own] = 0
    if isinstance(loss, CrammerSinger):
        pulls /= np.maximum(-pulls.sum(axis=1, keepdims=True), 1)
    pulls[own] = -pulls.sum(axis=1)
