"""The best point and the best lower bound of a solve that moves in passes, and when it is over."""

import math
import time

from maxmargin._core.rows import Floats
from maxmargin.solvers.dual import Status
from maxmargin.solvers.stopping import Limits, Observer

_RESOLUTION = 1e-13  # the smallest relative gap that float64 can show
_PATIENCE = 50  # steps in which neither end moves


class Bracket:
    """The optimum lies between `bound` and `objective`. It is never negative."""

    def __init__(self, start: Floats, limits: Limits, observer: Observer | None) -> None:
        self._limits, self._observer = limits, observer
        self.tol = max(limits.tol, _RESOLUTION)
        self.point, self.objective, self.bound = start.copy(), math.inf, 0.0
        self.steps = self._last_gain = 0
        self.status = Status.STALLED

    @property
    def gap(self) -> float:
        """Relative to the objective."""
        return max(1 - self.bound / self.objective, 0.0) if self.objective else 0.0

    @property
    def is_late(self) -> bool:
        return time.monotonic() > self._limits.deadline

    def offer(self, point: Floats, objective: float) -> None:
        if objective < self.objective:
            self.point[:], self.objective, self._last_gain = point, objective, self.steps

    def certify(self, bound: float) -> None:
        if self.bound < bound < math.inf:
            self.bound, self._last_gain = bound, self.steps

    def is_over(self) -> bool:
        """Count a step. If it is the last, `status` says why."""
        self.steps += 1
        if self.gap <= self.tol:
            self.status = Status.CONVERGED
        elif self.steps >= self._limits.max_steps:
            self.status = Status.MAX_ITER
        elif self.is_late:
            self.status = Status.MAX_TIME
        elif self.steps - self._last_gain <= _PATIENCE:
            if self._observer:
                share = math.log(self.gap) / math.log(min(self.tol, 0.5))
                self._observer(0.99 * share, self.gap, self.steps)
            return False
        return True
