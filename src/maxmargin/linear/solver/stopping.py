"""The stopping rule of the exact solvers: the relative duality gap."""

import math
from typing import NamedTuple

import numpy as np

from maxmargin._core.rows import Floats
from maxmargin._core.stopping import RESOLUTION, GapTracker, Limits, Observer, Status
from maxmargin.linear.problem import Problem, State

_TINY = 30e3  # nanoseconds of a pass, under which Python's part of a step is the greater
_FREE = 5e3  # and under which more digits cost next to nothing


class Solution(NamedTuple):
    weights: Floats
    alpha: Floats
    objective: float
    gap: float
    """Relative; NaN without a penalty."""
    steps: int
    status: Status


def aimed_tol(problem: Problem, tol: float) -> float:
    """The relative gap at which to stop, where `tol` is asked for."""
    is_free = problem.pass_cost + 10 * problem.design.width < _FREE
    return max(min(tol, tol**2) if is_free else tol, RESOLUTION)


class LinearGapTracker(GapTracker):
    """A `GapTracker` that evaluates the solver's `state` itself, and saves it in the checkpoint.

    With a free intercept, a true lower bound costs a pass over X. So the solvers steer by an
    estimate, and the bound is computed only once the estimate is within `tol`.
    """

    patience = 40

    def __init__(
        self,
        problem: Problem,
        state: State,
        limits: Limits,
        observer: Observer | None = None,
        score_tol: float = math.inf,
    ) -> None:
        super().__init__(state.weights, limits, observer)
        self._problem, self._state, self._score_tol = problem, state, score_tol
        self._requested_tol = self.tol
        self.is_tiny = problem.pass_cost + 10 * problem.design.width < _TINY
        self.tol = aimed_tol(problem, limits.tol)
        self.steps = -1  # The first call of `is_over` is about the starting point.
        self.primal, self.estimate = math.inf, -math.inf
        """Of the latest state. The estimate is `Problem.estimate`."""
        self._best_estimate = -math.inf

    @property
    def steps_left(self) -> int:
        return self._limits.max_steps - self.steps

    @property
    def gap(self) -> float:
        """Of the latest state, by the estimate."""
        return (self.primal - self.estimate) / (self.primal or 1.0)

    def is_over(self, decrement: float = math.inf) -> bool:
        """Count an iteration. Without a penalty there is no dual, and the Newton `decrement`,
        the decrease that Newton's method still expects, stands in for the gap."""
        problem, state = self._problem, self._state
        problem.design.pool.check()
        self.steps += 1
        self.primal = problem.primal(state.weights, state.scores)
        self.estimate = problem.estimate(state)
        if not math.isfinite(self.primal):
            return True
        noise = 1e-15 * self.primal
        if self.primal < self.objective - noise or self.estimate > self._best_estimate + noise:
            self._last_gain = self.steps
            self._best_estimate = max(self.estimate, self._best_estimate)
        if self.primal <= self.objective + noise:
            self.point, self.objective = state.weights.copy(), self.primal
        if not problem.is_penalised:  # Separable rows have an optimum of 0, at infinity.
            self.estimate = self.primal - decrement
            is_zero = self.primal <= max(self._requested_tol**2, 1e-12) * problem.cost.sum()
            self.bound = self.primal if is_zero else self.estimate
        elif not problem.free_intercept:
            self.bound = max(self.bound, self.estimate)
        elif self._is_within_tol(self.estimate):
            self.bound = max(self.bound, problem.bound(state))

        is_over = self._stops(self._is_within_tol(self.bound) and self._scores_agree())
        if slot := self._limits.slot:  # "pulls" is the file format's name for α.
            slot.offer(lambda: {"weights": self.point, "pulls": state.alpha}, is_over)
        return is_over

    def _is_within_tol(self, bound: float) -> bool:
        return self.objective - bound <= self.tol * self.objective

    def _scores_agree(self) -> bool:
        """Whether the dual weights give the same scores as the weights, to `score_tol`."""
        if self._score_tol == math.inf:
            return True
        problem, state = self._problem, self._state
        error = state.dual_weights - problem.ridge_gradient(state.weights)
        size = math.sqrt(problem.typical_norm)
        error[-1] *= size  # To bring Σ cost · α to 0, the α of some rows must change as much.
        return bool(np.linalg.norm(error) * size <= self._score_tol)

    def solution(self) -> Solution:
        problem = self._problem
        if self.status is not Status.CONVERGED and problem.is_penalised:
            self.bound = max(self.bound, problem.bound(self._state))
        gap = max(self.objective - self.bound, 0.0) / (self.objective or 1.0)
        status = Status.CONVERGED if gap <= self._requested_tol else self.status
        gap = gap if problem.is_penalised else math.nan
        return Solution(self.point, self._state.alpha, self.objective, gap, self.steps, status)
