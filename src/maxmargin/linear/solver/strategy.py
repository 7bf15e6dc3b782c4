"""Solving a `Problem` exactly, by whichever methods suit its shape.

With an L1 penalty the method is `proximal_newton`. Otherwise, `dual_coordinate` is best while
cost · ‖x‖² is small, or features outnumber rows. `newton` hardly depends on the cost or the scale,
but pays for each linear system. The two share one `State`, so the first hands over when its rate of
convergence says that the second will finish sooner.

Running times are estimated from counts and never measured, which keeps the result reproducible.
"""

import math
from typing import NamedTuple

import numpy as np

from maxmargin._core.outputs import zeros_like
from maxmargin._core.rows import Floats
from maxmargin._core.stopping import Limits, Observer
from maxmargin.linear.problem import Problem, State
from maxmargin.linear.solver import dual_coordinate, newton, proximal_newton
from maxmargin.linear.solver.hessian import factor_cost, fits
from maxmargin.linear.solver.stopping import LinearGapTracker, Solution


class Start(NamedTuple):
    weights: Floats
    alpha: Floats | None = None
    """If given, it must be feasible for the loss."""


def solve(
    problem: Problem,
    limits: Limits,
    observer: Observer | None = None,
    start: Start | None = None,
    score_tol: float = math.inf,
) -> Solution:
    """With a `score_tol`, go on until α alone gives the scores of the weights that closely."""
    if limits.slot and "weights" in limits.slot.saved:
        origin, saved = problem.origin(), limits.slot.array
        start = Start(saved("weights", origin.weights), saved("pulls", origin.alpha))
    state = _first_state(problem, start)
    tracker = LinearGapTracker(problem, state, limits, observer, score_tol)
    if tracker.is_over():
        return tracker.solution()
    if problem.lasso:
        proximal_newton.minimise(problem, state, tracker)
        return tracker.solution()
    costs = _CostModel(problem, tracker)
    has_only_weights = start is not None and start.alpha is None and problem.loss.is_smooth
    is_over = False
    if costs.favours_coordinates() and not has_only_weights:
        is_over = dual_coordinate.maximise(problem, state, tracker, costs.still_favours_coordinates)
    if not is_over:
        newton.minimise(problem, state, tracker)
    return tracker.solution()


def _first_state(problem: Problem, start: Start | None) -> State:
    state = problem.origin()
    if start is None:
        return state
    scores = problem.design.scores(start.weights)
    if not problem.primal(start.weights, scores) < problem.primal(state.weights, state.scores):
        return state
    state.weights[:], state.scores = start.weights, scores
    if start.alpha is not None:
        alpha, dual_weights = start.alpha, zeros_like(state.dual_weights)
        problem.design.add_transposed(problem.weighted(alpha), dual_weights)
        # Under a higher cost, separable rows keep their cost · α, and the others their α.
        share = max(0.5 ** np.arange(12), key=lambda s: problem.dual(s * alpha, s * dual_weights))
        state.alpha[:], state.dual_weights[:] = share * alpha, share * dual_weights
    return state


class _CostModel:
    """Forecasts whether dual coordinate ascent will finish before Newton's method would."""

    def __init__(self, problem: Problem, tracker: LinearGapTracker) -> None:
        self._problem, self._tracker = problem, tracker
        self._history = [(0.0, 1.0)]  # nanoseconds so far, and the least gap
        design, loss = problem.design, problem.loss
        has_room = fits(problem, loss.outputs * design.width**2)
        self._is_narrow = design.width < len(problem.cost) and has_room
        size = design.width * (1 if loss.is_smooth else loss.outputs)
        system = 200e3 + min(factor_cost(size), 30 * problem.pass_cost)
        if not self._is_narrow and system > 3e6:
            self._newton_cost = (150 if loss.is_smooth else 1500) * problem.pass_cost
        elif loss.is_smooth:
            self._newton_cost = (25 if loss.is_piecewise else 35) * problem.pass_cost + 5 * system
        else:
            self._newton_cost = 50 * problem.pass_cost + 30 * system

    def favours_coordinates(self) -> bool:
        problem, loss = self._problem, self._problem.loss
        if not problem.ridge or self._tracker.is_tiny or not problem.design.is_local:
            return False
        if not self._is_narrow:
            return True
        norm = problem.typical_norm + problem.design.bias**2 * (not problem.free_intercept)
        difficulty = float(problem.cost.mean()) * norm
        if not loss.is_smooth:
            return difficulty / newton.score_size(problem) < 30
        epochs = 3.5 + difficulty * (4 if loss.is_piecewise else 0.6)
        return epochs * len(problem.cost) * dual_coordinate.visit_cost(problem) < self._newton_cost

    def still_favours_coordinates(self, cost: float) -> bool:
        """After a round of this many nanoseconds: extrapolate the linear convergence so far."""
        tracker, history = self._tracker, self._history
        spent = history[-1][0] + cost
        gap = max(min(tracker.gap, history[-1][1]), tracker.tol)
        before, earlier_gap = history[len(history) // 2]
        history.append((spent, gap))
        rate = math.log(earlier_gap / gap) / (spent - before)
        left = math.log(2 * gap / tracker.tol) / rate if rate > 0 else math.inf
        # An early forecast is rough, so it counts for no more than a few times the work behind it.
        return min(left, 4 * spent) < self._newton_cost and tracker.steps <= tracker.steps_left
