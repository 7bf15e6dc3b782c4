"""Whether SMO will finish before Newton's method would. Times are estimated from counts and never
measured, which keeps the result reproducible."""

import math

import numpy as np

from maxmargin.kernels.gram import Gram
from maxmargin.svm.solver.lagrangian import estimated_cost
from maxmargin.svm.solver.shrinking import ActiveSet

_CRAWLING_STEPS = 15  # for each row. A well-posed problem takes a few.
_TRUST = 8  # An early forecast counts for no more than this many times the work behind it.
_NEARLY_SOLVED = 10  # times the aim


class Forecast:
    def __init__(self, gram: Gram) -> None:
        self._gram, self.spent = gram, -gram.work
        """Nanoseconds on blocks. The `gram` counts those of the updates."""
        self.is_settled = gram.plan.kernel.is_indefinite
        """Whether Newton's method has had its turn, or cannot have one."""
        self._history: list[tuple[float, float]] = []  # nanoseconds, and the least excess

    def favours_newton(self, active: ActiveSet, excess: float, steps: int, is_stuck: bool) -> bool:
        """The violation is `excess` times its aim. Extrapolate the linear convergence so far."""
        dual, history, spent = active.dual, self._history, self.spent + self._gram.work
        least = min(excess, history[-1][1]) if history else excess
        history.append((spent, least))
        if self.is_settled or is_stuck:
            return not self.is_settled
        if steps < _CRAWLING_STEPS * len(active.whole.beta):
            return False
        before, higher = history[(len(history) - 1) // 2]
        rate = math.log(higher / least) / (spent - before or 1.0)
        trust = _TRUST if least > _NEARLY_SOLVED else 1
        left = min(math.log(least) / rate if rate > 0 else math.inf, trust * spent)
        free = np.count_nonzero((dual.beta > dual.lower) & (dual.beta < dual.upper))
        return left > estimated_cost(self._gram, int(free))
