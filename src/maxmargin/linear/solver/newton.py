"""Newton's method with a line search, for a `Problem` without a lasso.

For a smooth loss it minimises the objective itself, as Keerthi and DeCoste (2005) do for the
squared hinge. For a loss with kinks it is the semismooth Newton augmented Lagrangian method (Li,
Sun and Toh, 2018): minimise the `AugmentedLagrangian`, update the multipliers, lower σ, and repeat.

On a large problem, most steps use only a working set: the rows near a kink of the loss.
"""

import math

import numpy as np

from maxmargin._core.outputs import zeros_like
from maxmargin._core.rows import Indices
from maxmargin.linear.losses.interface import TINY_SIGMA, slacks
from maxmargin.linear.problem import Problem, State
from maxmargin.linear.solver.lagrangian import AugmentedLagrangian
from maxmargin.linear.solver.newton_system import NewtonSystem
from maxmargin.linear.solver.stopping import LinearGapTracker

_SIGMA_FACTOR = 4  # by which σ falls from one subproblem to the next
_INNER_TOL = 0.002  # A step that gains under this share of the proximal term ends a subproblem.
_LEAST_SIGMA = 1e-7  # of the size of a score; below, rounding errors in the scores would show
_CONDITION = 1e4  # the most for cost · ‖x‖² / σ at the start; steps are short when it is large
_INNER_STEPS = 30
ROUNDS_TO_SPARE = 50
"""Under `max_iter`, what the next method needs if this one is to hand over."""


def minimise(
    problem: Problem, state: State, tracker: LinearGapTracker, budget: float = math.inf
) -> bool:
    """Start from the weights of `state`, and for a hinge also from its α.

    Returns whether the solve is over. If not, it has used its `budget` of estimated nanoseconds.
    """
    unit, is_smooth = score_size(problem), problem.loss.is_smooth
    if is_smooth:
        function = AugmentedLagrangian(problem, state, zeros_like(state.alpha), TINY_SIGMA)
    else:  # From a cold start, every row is then on the smoothed part of the loss.
        sigma = max(2 * unit, float(problem.cost.mean()) * problem.typical_norm / _CONDITION)
        sigma *= min(1.0, 10 * max(tracker.gap, _LEAST_SIGMA))
        function = AugmentedLagrangian(problem, state, state.alpha.copy(), sigma)
    newton = _Newton(function, tracker)
    while True:
        decrement, step, is_minimum = newton.advance()
        if tracker.is_over(decrement) or (is_smooth and not step):
            return True
        is_spent = newton.spent > budget * (1 if tracker.gap > 0.01 else 2)  # The end comes fast.
        is_last_chance = tracker.steps_left < min(tracker.steps, 2 * ROUNDS_TO_SPARE)
        has_successor = budget < math.inf and tracker.steps_left > ROUNDS_TO_SPARE
        if has_successor and (is_spent or is_last_chance):
            return False
        if not is_smooth and (is_minimum or newton.is_minimised(function, decrement, step)):
            # Part of the gap comes from the gradient, and the rest from the smoothing. Only the
            # second part needs a new subproblem.
            smoothing = tracker.gap - function.gradient_gap() / tracker.primal
            if smoothing > tracker.tol / 2 or decrement * step <= 1e-16 * tracker.primal:
                newton.next_subproblem(_LEAST_SIGMA * unit)


def score_size(problem: Problem) -> float:
    """The size of a score: the margin, or in regression the mean size of a target."""
    if problem.loss.outputs > 1:
        return 1.0
    return float(problem.cost @ np.abs(problem.loss.targets) / problem.cost.sum()) or 1.0


def _search_cost(problem: Problem) -> float:
    return 150e3 + 1.5 * problem.pass_cost + 25 * problem.values_by_row


class _Newton:
    def __init__(self, function: AugmentedLagrangian, tracker: LinearGapTracker) -> None:
        self._whole, self._tracker = function, tracker
        self._system = NewtonSystem(function.problem, lambda: tracker.is_late)
        self._proximal_term = math.inf
        self._reserve = 1
        """A factor on the number of rows that join the violating ones in the working set."""
        self._searching = 0.0  # nanoseconds

    @property
    def spent(self) -> float:
        """Estimated nanoseconds so far."""
        return self._system.spent + self._searching

    def advance(self) -> tuple[float, float, bool]:
        """One line search over all rows. Returns its Newton decrement, its step size, and
        whether it is known to have ended near the minimum."""
        whole, rows, is_minimum = self._whole, self._working_set(), False
        self._searching += _search_cost(whole.problem) * (rows is not None)
        if rows is None:
            return *self._step(whole), False
        part = whole.part(rows)
        for _ in range(_INNER_STEPS):
            decrement, step = self._step(part)
            is_minimum = self.is_minimised(part, decrement, step)
            if is_minimum or self._tracker.is_late:
                break
        decrement, step = whole.line_search(part.state.weights - whole.state.weights)
        self._reserve = 1 if step == 1 else 2 * self._reserve
        return decrement, step, is_minimum and step == 1

    def next_subproblem(self, least_sigma: float) -> None:
        """Update the multipliers, and lower σ unless they converge quickly as it is."""
        sigma, before = self._whole.sigma, self._proximal_term
        self._proximal_term = self._whole.proximal_term()
        if not self._proximal_term < 0.01 * before < math.inf:
            sigma = max(sigma / _SIGMA_FACTOR, least_sigma)
        curvatures, residual = self._whole.update_multipliers(sigma)
        self._whole.line_search(self._system.solve(None, curvatures, 1 / sigma, residual))

    def _step(self, function: AugmentedLagrangian) -> tuple[float, float]:
        scale = 1.0 if function.sigma == TINY_SIGMA else 1 / function.sigma
        self._searching += _search_cost(function.problem)
        residual = function.negative_gradient()
        direction = self._system.solve(function.positions, function.curvatures, scale, residual)
        return function.line_search(direction)

    def is_minimised(self, function: AugmentedLagrangian, decrement: float, step: float) -> bool:
        """Whether the function is as near its minimum as is of use."""
        tracker = self._tracker
        if function.sigma == TINY_SIGMA:
            enough, small = max(1e-3 * tracker.gap, 0.1 * tracker.tol) * tracker.primal, 0.0
        else:
            enough = function.proximal_term()
            small = _INNER_TOL * enough
        gained = decrement * min(step, 1)
        return bool(function.gradient_gap() <= enough or gained <= small + 1e-16 * tracker.primal)

    def _working_set(self) -> Indices | None:
        """The rows nearest to a kink, or None if leaving out the others would not pay."""
        whole, problem = self._whole, self._whole.problem
        size, is_smooth = len(problem.cost), problem.loss.is_smooth
        if not problem.loss.is_piecewise or problem.pass_cost < (1e6 if is_smooth else 100e3):
            return None
        slack_values = np.empty(size)
        alpha = whole.state.alpha if is_smooth else whole.centres
        slacks(problem.loss, whole.state.scores, alpha, slack_values)
        violating = int(np.count_nonzero(slack_values <= 0))
        wanted = int(violating + self._reserve * max(violating, 0.03 * size, 150))
        if wanted > size / 2:
            return None
        sample = slack_values[:: 1 + size // 2048]
        rank = wanted * len(sample) // size
        return np.flatnonzero(slack_values <= max(np.partition(sample, rank)[rank], 0))
