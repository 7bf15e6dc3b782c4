"""Chunking (Vapnik, 1982), for a multiclass hinge whose arrays of rows × classes would not fit.

It solves the problem on the rows that are nearest to the margin, exchanges those whose α is 0 for
others, and repeats. The others have an α of 0, so each lower bound holds for the whole problem.
"""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from maxmargin._core.outputs import columns, zeros
from maxmargin._core.rows import Floats
from maxmargin._core.stopping import GapTracker, Limits, Observer, Status
from maxmargin.linear.losses.interface import total_value
from maxmargin.linear.problem import Problem
from maxmargin.linear.solver.stopping import Solution

_BLOCK = 2**18  # scores at a time


def excesses(problem: Problem, weights: Floats) -> tuple[Floats, float]:
    """How far each row falls short of its margin, and the objective."""
    size, value = len(problem.cost), problem.penalty(weights)
    out, step = np.empty(size), 1 + _BLOCK // problem.loss.outputs
    for at in range(0, size, step):
        part = problem.take(np.arange(at, min(at + step, size)))
        loss: Any = part.loss
        scores, own = part.design.scores(weights), (np.arange(len(part.cost)), loss.targets)
        value += total_value(loss, part.cost, scores)
        levels, scores[own] = scores[own] - loss.margin, -np.inf
        out[at : at + step] = columns(scores, loss.outputs).max(axis=1) - levels
    return out, value


def minimise(
    problem: Problem,
    limits: Limits,
    observer: Observer | None,
    first: Solution,
    size: int,
    solve: Callable[[Problem, Limits, Floats, Floats], Solution],
) -> Solution:
    """Improve on `first`. A chunk has over `size` rows only if nearly as many are support vectors.

    `solve` is given a chunk's problem and limits, and the weights and α to start from.
    """
    tracker, weights = GapTracker(first.weights, limits, observer), first.weights
    tracker.offer(weights, first.objective)
    tracker.certify(first.objective * (1 - first.gap))
    steps, kept, alpha = first.steps, np.arange(0), zeros(0, problem.loss.outputs)
    excess, tol = excesses(problem, weights)[0], max(0.03, limits.tol / 2)
    while True:
        excess[kept] = np.inf
        count = min(max(size, len(kept) * 3 // 2), len(excess))
        rows = np.sort(np.argpartition(excess, -count)[-count:])
        start = zeros(count, problem.loss.outputs)
        start[rows.searchsorted(kept)] = alpha
        own = replace(limits, tol=tol, max_steps=max(limits.max_steps - steps, 1), slot=None)
        found = solve(problem.take(rows), own, weights, start)
        weights, steps, is_used = found.weights, steps + found.steps, found.alpha.any(axis=1)
        excess, value = excesses(problem, weights)
        is_used &= excess[rows] > -1  # An interior point has no α of exactly 0.
        kept, alpha = rows[is_used], found.alpha[is_used]
        tracker.steps = max(tracker.steps, steps - 1)
        tracker.offer(weights, value)
        tracker.certify(found.objective * (1 - found.gap))
        is_complete = value <= found.objective * (1 + 1e-12)
        is_over = tracker.is_over() or (is_complete and found.status is not Status.CONVERGED)
        if limits.slot:
            limits.slot.offer(lambda: {"weights": tracker.point}, is_over)
        if is_over:
            point, gap, status = tracker.point, tracker.gap, tracker.status
            return Solution(point, np.empty(0), tracker.objective, gap, tracker.steps, status)
        tol = max(min(tol, (value / found.objective - 1) / 10), limits.tol / 2)
