"""Solving a `Problem` by whichever methods suit its shape.

Coordinate ascent is best while cost · ‖x‖² is small, or features outnumber rows. Newton's method
hardly minds the cost or the scale, but pays for each linear system. They share one state, so the
first hands over when its pace says that the second will finish sooner. Costs are estimated from
counts and never timed, which keeps the result reproducible.
"""

import math
from typing import NamedTuple

import numpy as np

from maxmargin._core.outputs import zeros_like
from maxmargin._core.rows import Floats
from maxmargin._core.stopping import Limits, Observer
from maxmargin.linear.problem import Problem, State
from maxmargin.linear.solver import coordinate, gram, lasso, newton
from maxmargin.linear.solver.hessian import fits
from maxmargin.linear.solver.referee import Referee, Solution


class Start(NamedTuple):
    weights: Floats
    alpha: Floats | None = None
    """If given, the loss must allow them."""


def solve(
    problem: Problem,
    limits: Limits,
    observer: Observer | None = None,
    start: Start | None = None,
    drift: float = math.inf,
) -> Solution:
    """`drift` is the most by which the scores of the pulls' image may differ from the weights'."""
    if limits.slot and "weights" in limits.slot.saved:
        origin = problem.origin()
        start = Start(
            limits.slot.array("weights", origin.weights), limits.slot.array("pulls", origin.alpha)
        )
    state, referee = _first_state(problem, start), Referee(problem, limits, observer, drift)
    if referee.is_over(state):
        return referee.solution(state)
    if problem.lasso:
        lasso.minimise(problem, state, referee)
        return referee.solution(state)
    race = _Race(problem, referee)
    has_only_weights = start is not None and start.alpha is None and problem.loss.is_smooth
    if race.is_worth_starting() and not has_only_weights:
        coordinate.ascend(problem, state, referee, race.is_worth_going_on)
    if referee.status is None:
        newton.minimise(problem, state, referee)
    return referee.solution(state)


def _first_state(problem: Problem, start: Start | None) -> State:
    state = problem.origin()
    if start is None:
        return state
    scores = problem.design.scores(start.weights)
    if not problem.primal(start.weights, scores) < problem.primal(state.weights, state.scores):
        return state
    state.weights[:], state.scores = start.weights, scores
    if start.alpha is not None:
        image = zeros_like(state.image)
        problem.design.add_image(problem.weighted(start.alpha), image)
        # Under a higher cost, separable rows keep their cost · α, and the others their α.
        share = max(0.5 ** np.arange(12), key=lambda s: problem.dual(s * start.alpha, s * image))
        state.alpha[:], state.image[:] = share * start.alpha, share * image
    return state


class _Race:
    def __init__(self, problem: Problem, referee: Referee) -> None:
        self._problem, self._referee = problem, referee
        self._history = [(0.0, 1.0)]  # nanoseconds so far, and the least gap
        design, loss = problem.design, problem.loss
        self._is_narrow = design.width < len(problem.cost) and fits(
            problem, loss.outputs * design.width**2
        )
        size = design.width * (1 if loss.is_smooth else loss.outputs)
        system = 200e3 + min(gram.factor_cost(size), 30 * problem.pass_cost)
        if not self._is_narrow and system > 3e6:
            self._newton_cost = (150 if loss.is_smooth else 1500) * problem.pass_cost
        elif loss.is_smooth:
            self._newton_cost = (25 if loss.is_piecewise else 35) * problem.pass_cost + 5 * system
        else:
            self._newton_cost = 50 * problem.pass_cost + 30 * system

    def is_worth_starting(self) -> bool:
        problem, loss = self._problem, self._problem.loss
        if not problem.ridge or self._referee.is_tiny or not problem.design.is_local:
            return False
        if not self._is_narrow:
            return True
        norm = problem.typical_norm + problem.design.bias**2 * (not problem.free_intercept)
        stiffness = (
            float(problem.cost.mean()) * norm / newton.score_size(problem) ** (not loss.is_smooth)
        )
        if not loss.is_smooth:
            return stiffness < 30
        epochs = 3.5 + stiffness * (4 if loss.is_piecewise else 0.6)
        return epochs * len(problem.cost) * coordinate.visit_cost(problem) < self._newton_cost

    def is_worth_going_on(self, cost: float) -> bool:
        referee, history = self._referee, self._history
        spent = history[-1][0] + cost
        gap = max(min(referee.gap, history[-1][1]), referee.aim)
        before, earlier_gap = history[len(history) // 2]
        history.append((spent, gap))
        pace = math.log(earlier_gap / gap) / (spent - before)
        left = math.log(2 * gap / referee.aim) / pace if pace > 0 else math.inf
        # An early forecast is rough, so it counts for no more than a few times the work behind it.
        return min(left, 4 * spent) < self._newton_cost and referee.steps <= referee.steps_left
