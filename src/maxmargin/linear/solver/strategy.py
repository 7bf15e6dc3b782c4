"""Solving a `Problem` exactly, by whichever methods suit its shape.

With an L1 penalty the method is `proximal_newton`, and for a squared hinge then `interior_lasso`.
Otherwise, `dual_coordinate` is best while cost · ‖x‖² is small, or features outnumber rows.
`newton` hardly depends on the scale, but pays for each linear system. Under a large cost a hinge
has two more: `admm` if the rows may be separable, and `interior_point`, which is dear but sure.

They share one `State`. Each hands over when its rate of convergence, or what it has spent, says
that the next will finish sooner. Softmax of many classes begins with `quasi_newton`, which needs no
such state. So does a multiclass hinge of many classes and far more rows than features, and
`chunking` may then follow.

Running times are estimated from counts and never measured, which keeps the result reproducible.
"""

import math
from collections.abc import Callable
from functools import cached_property
from typing import NamedTuple

import numpy as np

from maxmargin._core.outputs import zeros_like
from maxmargin._core.rows import Floats
from maxmargin._core.stopping import Limits, Observer, Status
from maxmargin.linear.losses.multiclass import Softmax, WestonWatkins
from maxmargin.linear.problem import Problem, State
from maxmargin.linear.solver import (
    admm,
    chunking,
    dual_coordinate,
    interior_lasso,
    interior_point,
    newton,
    proximal_newton,
    quasi_newton,
)
from maxmargin.linear.solver.hessian import factor_cost, fits, room
from maxmargin.linear.solver.stopping import LinearGapTracker, Solution

_HARD = 3e3  # cost · ‖x‖², from which Newton's method needs many exact steps for a hinge
_STUCK = 1e-3  # a gap at which a stall is the method's fault, and not that of rounding
_ARRAYS = 9  # of rows × outputs, that Newton's method holds at once
_MANY_CLASSES = 40  # With fewer, Newton's method or coordinate ascent is often the quicker.
_TALL = 30  # rows for each feature, from which a smoothed hinge is well conditioned
_SMOOTHED_EVALUATIONS = 500
_SEPARABLE = 8  # rows for each feature, up to which a perfect fit is plausible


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
    if score_tol == math.inf and _is_large_hinge(problem):
        return _solve_large_hinge(problem, limits, observer, start)
    steps = 0
    if (budget := _quasi_newton_budget(problem)) > 0:
        weights = start.weights if start else None
        found = quasi_newton.minimise(problem, limits, observer, weights, budget)
        if found.status is not Status.STALLED or budget == math.inf:
            return found
        start, steps = Start(found.weights), found.steps
    elif limits.slot and "weights" in limits.slot.saved:
        origin, saved = problem.origin(), limits.slot.array
        has_alpha = "pulls" in limits.slot.saved or not isinstance(problem.loss, Softmax)
        alpha = saved("pulls", origin.alpha) if has_alpha else None
        start = Start(saved("weights", origin.weights), alpha)
    return _solve_with_state(problem, limits, observer, start, score_tol, steps)


def _solve_with_state(
    problem: Problem,
    limits: Limits,
    observer: Observer | None,
    start: Start | None,
    score_tol: float = math.inf,
    steps: int = 0,
) -> Solution:
    state = _first_state(problem, start)
    tracker = LinearGapTracker(problem, state, limits, observer, score_tol)
    tracker.steps += steps
    if tracker.is_over():
        return tracker.solution()
    if problem.lasso:
        budget = interior_lasso.cost(problem)
        is_over = proximal_newton.minimise(problem, state, tracker, budget)
        if not (is_over or interior_lasso.minimise(problem, state, tracker)):
            proximal_newton.minimise(problem, state, tracker)
        return tracker.solution()
    costs = _CostModel(problem, tracker, needs_sparse_alpha=score_tol < math.inf)
    has_only_weights = start is not None and start.alpha is None and problem.loss.is_smooth
    is_over = False
    if costs.favours_coordinates() and not has_only_weights:
        is_over = dual_coordinate.maximise(problem, state, tracker, costs.watch_coordinates())
    if not is_over and costs.favours_admm():
        is_over = admm.minimise(problem, state, tracker, costs.watch_admm())
    if not is_over and costs.interior < math.inf:
        budget = costs.newton_budget()
        is_over = budget > 0 and newton.minimise(problem, state, tracker, budget)
        if not is_over or (tracker.status is Status.STALLED and tracker.gap > _STUCK):
            is_over = interior_point.minimise(problem, state, tracker)
    if not is_over:
        newton.minimise(problem, state, tracker)
    return tracker.solution()


def _is_large_hinge(problem: Problem) -> bool:
    design, loss = problem.design, problem.loss
    is_tall = design.is_local and len(problem.cost) > _TALL * design.width
    is_joint_hinge = loss.outputs > 1 and loss.is_piecewise
    is_quicker = isinstance(loss, WestonWatkins) and _has_many_classes(problem)
    is_quicker &= len(problem.cost) > 10 * _TALL * design.width
    is_needed = _ARRAYS * problem.values_by_row > room(problem)
    return is_joint_hinge and is_tall and (is_quicker or is_needed)


def _has_many_classes(problem: Problem) -> bool:
    return problem.loss.outputs >= _MANY_CLASSES and problem.pass_cost >= 300e3


def _solve_large_hinge(
    problem: Problem, limits: Limits, observer: Observer | None, start: Start | None
) -> Solution:
    """Smoothing is quick where many rows miss their margins, and chunking where few do."""
    share = min(room(problem) / (_ARRAYS * problem.values_by_row), 1) / 2
    size = 1 + int(share * len(problem.cost))

    def few_miss(weights: Floats) -> bool:
        return bool(2 * np.count_nonzero(chunking.excesses(problem, weights)[0] > 0) < size)

    def solve_chunk(chunk: Problem, own: Limits, weights: Floats, alpha: Floats) -> Solution:
        return _solve_with_state(chunk, own, None, Start(weights, alpha))

    budget = _SMOOTHED_EVALUATIONS * quasi_newton.evaluation_cost(problem)
    weights = start.weights if start else None
    found = quasi_newton.minimise(problem, limits, observer, weights, budget, few_miss)
    if found.status is not Status.STALLED:
        return found
    return chunking.minimise(problem, limits, observer, found, size, solve_chunk)


def _quasi_newton_budget(problem: Problem) -> float:
    """The nanoseconds that `quasi_newton` gets: all, if the others' arrays would not fit."""
    design, loss = problem.design, problem.loss
    if not isinstance(loss, Softmax) or not design.is_local:
        return 0.0
    if _ARRAYS * problem.values_by_row > room(problem):
        return math.inf
    is_wide = design.width * 20 > len(problem.cost) * design.stored
    if is_wide or problem.pass_cost < 30e3 or not problem.is_penalised:
        return 0.0
    is_tall = len(problem.cost) > 10 * design.width
    if problem.lasso:
        evaluations = 200 * (is_tall and design.is_dense)
    elif _has_many_classes(problem):
        evaluations = 100
    else:  # It finishes an easy problem, and otherwise gives Newton's method a start.
        is_hard = float(problem.cost.mean()) * problem.typical_norm > 100
        evaluations = 9 * (is_tall and design.is_dense and (is_hard or design.width <= 12))
    return evaluations * quasi_newton.evaluation_cost(problem)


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


class _Forecast:
    """Extrapolates the linear convergence of an error toward its `goal`."""

    def __init__(self, goal: float) -> None:
        self._goal, self.spent = goal, 0.0
        self._history = [(0.0, 1.0)]  # nanoseconds so far, and the least error

    def left(self, cost: float, error: float) -> float:
        """The nanoseconds still to come, after a round of this `cost` that left this error."""
        self.spent += cost
        error = max(min(error, self._history[-1][1]), self._goal)
        before, earlier_error = self._history[len(self._history) // 2]
        self._history.append((self.spent, error))
        rate = math.log(earlier_error / error) / (self.spent - before)
        return math.log(2 * error / self._goal) / rate if rate > 0 else math.inf


class _CostModel:
    """Forecasts which method will finish first."""

    def __init__(
        self, problem: Problem, tracker: LinearGapTracker, needs_sparse_alpha: bool
    ) -> None:
        self._problem, self._tracker = problem, tracker
        design, loss = problem.design, problem.loss
        has_room = fits(problem, loss.outputs * design.width**2)
        self._is_narrow = design.width < len(problem.cost) and has_room
        size = design.width * (1 if loss.is_smooth else loss.outputs)
        system = 200e3 + min(factor_cost(size), 30 * problem.pass_cost)
        if not self._is_narrow and system > 3e6:
            self._newton = (150 if loss.is_smooth else 1500) * problem.pass_cost
        elif loss.is_smooth:
            self._newton = (25 if loss.is_piecewise else 35) * problem.pass_cost + 5 * system
        else:
            self._newton = 50 * problem.pass_cost + 30 * system
        self._is_factorable = fits(problem, 3 * size**2) and factor_cost(size) < 5 * system
        self._admm = self.interior = math.inf
        if design.is_local and not loss.is_smooth and math.isfinite(problem.typical_norm):
            if not needs_sparse_alpha and tracker.steps_left > newton.ROUNDS_TO_SPARE:
                self.interior = interior_point.cost(problem)
            may_separate = len(problem.cost) < _SEPARABLE * design.width
            if may_separate and not (self._is_factorable or tracker.is_tiny) and admm.fits(problem):
                self._admm = admm.cost(problem, 200)

    @cached_property
    def _difficulty(self) -> float:
        """cost · ‖x‖², in units of a score."""
        problem = self._problem
        norm = problem.typical_norm + problem.design.bias**2 * (not problem.free_intercept)
        unit = 1.0 if problem.loss.is_smooth else newton.score_size(problem)
        return float(problem.cost.mean()) * norm / unit

    def favours_coordinates(self) -> bool:
        problem, loss = self._problem, self._problem.loss
        if not problem.ridge or not problem.design.is_local:
            return False
        if self._tracker.is_tiny:  # Python's part of an epoch then outweighs a small system.
            return not self._is_narrow and problem.design.width * loss.outputs > 250
        if not self._is_narrow:
            is_tall = problem.design.is_dense and problem.design.width < len(problem.cost)
            return not (is_tall and self.favours_admm())
        if not loss.is_smooth:
            return self._difficulty < 30
        epochs = 3.5 + self._difficulty * (4 if loss.is_piecewise else 0.6)
        return epochs * len(problem.cost) * dual_coordinate.visit_cost(problem) < self._newton

    @cached_property
    def _is_even(self) -> bool:
        """Whether X is wide, and no few directions hold most of a row's length. Then what slows
        coordinate descent slows conjugate gradients too, and no preconditioner helps."""
        problem, rows = self._problem, len(self._problem.cost)
        if self._is_narrow or (problem.loss.is_smooth and rows > 3 * problem.design.width):
            return False
        sizes = np.linalg.eigvalsh(
            problem.design.take(np.arange(0, rows, 1 + rows // 100)).cosines()
        )
        return bool(5 * np.median(sizes) > sizes.mean())

    def watch_coordinates(self) -> Callable[[float], bool]:
        tracker, forecast = self._tracker, _Forecast(self._tracker.tol)
        other = min(self._newton, self._admm, self.interior)

        def should_continue(cost: float) -> bool:
            left = forecast.left(cost, tracker.gap)
            # An early forecast is rough, so it counts for only a few times the work behind it.
            left = min(left, 4 * forecast.spent)
            is_quick = left < other or (left < min(20 * other, self.interior) and self._is_even)
            return is_quick and tracker.steps <= tracker.steps_left

        return should_continue

    def favours_admm(self) -> bool:
        is_cheap = self._admm < min(self.interior, 10 * self._newton)
        return is_cheap and self._difficulty > _HARD and self._tracker.gap > 0.01

    def watch_admm(self) -> Callable[[float, float], bool]:
        tracker, forecast = self._tracker, _Forecast(self._tracker.tol / 100)
        other = min(self.interior, 10 * self._newton + 10 * self._admm)

        def should_continue(cost: float, error: float) -> bool:
            left = forecast.left(cost, error)
            is_quick = min(left, 10 * forecast.spent) < other and forecast.spent < other
            return is_quick and tracker.steps <= tracker.steps_left

        return should_continue

    def newton_budget(self) -> float:
        """The nanoseconds that Newton's method gets before the interior-point method."""
        if self._is_factorable or self._difficulty < _HARD or self._tracker.gap < 0.01:
            return self.interior
        return 0.0
