"""The certificate of the weights that a model really gets.

The solvers update the scores step by step, so these drift from X · W by rounding errors. Under a
huge cost, a row that misses its margin by such an error outweighs the whole objective.
"""

import math
from typing import NamedTuple

import numpy as np

from maxmargin._core.rows import Floats, Matrix
from maxmargin._core.stopping import RESOLUTION, Status
from maxmargin.linear.design import Design
from maxmargin.linear.problem import Problem
from maxmargin.linear.solver.newton import score_size
from maxmargin.linear.solver.stopping import Solution

_DRIFT = 1e-13  # of the terms of a score: a generous bound on its error
_HARMLESS = 1e-4  # of the objective


class Uncentred(NamedTuple):
    """The data as the model sees it. The problem's rows and targets may be centred."""

    X: Matrix
    centre: Floats | None
    shift: float
    """Of the targets."""

    def scores(self, design: Design, weights: Floats) -> Floats:
        """Those of the problem, with the rounding errors of a prediction."""
        weights = weights.copy()
        weights[-1] += self.shift - (0 if self.centre is None else self.centre @ weights[:-1])
        own = Design.of(self.X, design.index, design.bias, design.pool)
        return own.scores(weights) - self.shift


def rechecked(
    problem: Problem, solution: Solution, data: Uncentred, tol: float, has_margins: bool
) -> Solution:
    """With the objective of fresh scores, if it could differ. Weights that have margins are then
    stretched a little, so that the rows on a margin clear it however their scores are rounded."""
    if not (problem.is_penalised and 0 < solution.objective < math.inf):
        return solution
    if not solution.alpha.size:  # `quasi_newton` has no scores that could drift.
        return solution
    weights, size = solution.weights, score_size(problem)
    offset = 0 if data.centre is None else np.linalg.norm(data.centre)
    terms = (math.sqrt(problem.typical_norm) + offset) * np.linalg.norm(weights[:-1])
    error = _DRIFT * (size + terms + abs(data.shift) + problem.design.bias * abs(weights[-1]).max())
    # The slope of a squared loss may be as large as a score.
    if not error * max(size, 1) * problem.cost.sum() > _HARMLESS * solution.objective:
        return solution

    scores, tol = data.scores(problem.design, weights), max(tol, RESOLUTION)
    bound, least = solution.objective * (1 - solution.gap), min(error, tol / 20)
    stretches = [least, 0, *np.geomspace(least, 0.1, 16)] if has_margins else [0]
    best = solution._replace(objective=math.inf, gap=1.0)
    for factor in 1 + np.array(stretches):
        if (value := problem.primal(factor * weights, factor * scores)) < best.objective:
            gap = max(1 - bound / value, 0.0) if value else 0.0
            best = best._replace(weights=factor * weights, objective=value, gap=gap)
        if best.gap <= tol:
            return best._replace(status=Status.CONVERGED)
    return best._replace(status=Status.STALLED) if best.status is Status.CONVERGED else best
