"""Keeps the best weights and the best bound of a solve, and says when it is over."""

import math
import time
from typing import NamedTuple

import numpy as np

from maxmargin._core.outputs import zeros
from maxmargin._core.rows import Floats
from maxmargin._core.stopping import Limits, Observer, Status
from maxmargin.linear.problem import Problem, State

RESOLUTION = 1e-13
"""The smallest relative gap that float64 can show."""
_TINY = 30e3  # nanoseconds of a pass under which more digits cost next to nothing
_PATIENCE = 40  # iterations without a better primal or dual value


class Solution(NamedTuple):
    weights: Floats
    alpha: Floats
    objective: float
    gap: float
    """Relative; NaN without a penalty."""
    steps: int
    status: Status


class Referee:
    def __init__(
        self, problem: Problem, limits: Limits, observer: Observer | None, drift: float
    ) -> None:
        self._drift = drift
        self._problem, self._limits, self._observer = problem, limits, observer
        self._tol = max(limits.tol, RESOLUTION)
        self.is_tiny = problem.pass_cost + 10 * problem.design.width < _TINY
        self.aim = max(min(self._tol, self._tol**2 if self.is_tiny else 1), RESOLUTION)
        """The relative gap at which to stop."""
        self.steps = -1
        self.primal, self.estimate = math.inf, -math.inf
        """Of the latest state. The estimate is `Problem.estimate`."""
        self.status: Status | None = None
        self._weights, self._least, self._bound = (
            zeros(problem.design.width, problem.loss.outputs),
            math.inf,
            0.0,
        )
        self._greatest, self._last_gain = -math.inf, 0

    @property
    def steps_left(self) -> int:
        return self._limits.max_steps - self.steps

    @property
    def is_late(self) -> bool:
        return time.monotonic() > self._limits.deadline

    @property
    def gap(self) -> float:
        """Of the latest state, by the estimate."""
        return (self.primal - self.estimate) / (self.primal or 1.0)

    def is_over(self, state: State, decrement: float = math.inf) -> bool:
        """Count an iteration. Without a penalty there is no bound, and `decrement`, the gain that
        Newton's method expects, stands in for the gap."""
        problem = self._problem
        problem.design.pool.check()
        self.steps += 1
        self.primal = problem.primal(state.weights, state.scores)
        self.estimate = problem.estimate(state)
        if not math.isfinite(self.primal):
            self.status = Status.STALLED
            return True
        margin = 1e-15 * self.primal
        if self.primal < self._least - margin or self.estimate > self._greatest + margin:
            self._last_gain, self._greatest = self.steps, max(self.estimate, self._greatest)
        if self.primal <= self._least + margin:
            self._weights, self._least = state.weights.copy(), self.primal
        if not problem.is_penalised:  # Separable rows have an optimum of 0, at infinity.
            self.estimate = self.primal - decrement
            is_nil = self.primal <= max(self._tol**2, 1e-12) * problem.cost.sum()
            self._bound = self.primal if is_nil else self.estimate
        elif not problem.free_intercept:
            self._bound = max(self._bound, self.estimate)
        elif self._within(self.aim, self.estimate):
            self._bound = max(self._bound, problem.bound(state))

        if self._within(self.aim, self._bound) and self._is_faithful(state):
            self.status = Status.CONVERGED
        elif self.steps_left <= 0:
            self.status = Status.MAX_ITER
        elif self.is_late:
            self.status = Status.MAX_TIME
        elif self.steps - self._last_gain > _PATIENCE:
            self.status = Status.STALLED
        elif self._observer:
            gap = min(max(self.gap, self.aim), 1.0)
            self._observer(0.99 * math.log(gap) / math.log(min(self.aim, 0.5)), gap, self.steps)
        if slot := self._limits.slot:
            slot.offer(
                lambda: {"weights": self._weights, "pulls": state.alpha}, self.status is not None
            )
        return self.status is not None

    def _is_faithful(self, state: State) -> bool:
        if self._drift == math.inf:
            return True
        problem = self._problem
        error, size = state.image - problem.ridged(state.weights), math.sqrt(problem.typical_norm)
        error[-1] *= size  # The sum of the pulls must be made up by some rows.
        return bool(np.linalg.norm(error) * size <= self._drift)

    def _within(self, tol: float, bound: float) -> bool:
        return self._least - bound <= tol * self._least

    def solution(self, state: State) -> Solution:
        problem, status = self._problem, self.status or Status.STALLED
        if status is not Status.CONVERGED and problem.is_penalised:
            self._bound = max(self._bound, problem.bound(state))
        gap = max(self._least - self._bound, 0.0) / (self._least or 1.0)
        return Solution(
            self._weights,
            state.alpha,
            self._least,
            gap if problem.is_penalised else math.nan,
            self.steps,
            Status.CONVERGED if gap <= self._tol else status,
        )
