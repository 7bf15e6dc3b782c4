"""When a solve has gone far enough, and when it is getting nowhere."""

import math
import time
from collections.abc import Callable

import numpy as np

from maxmargin._core.jit import jitable
from maxmargin._core.rows import Floats
from maxmargin._core.stopping import Limits, Observer
from maxmargin.svm.problem import Certificate, Dual
from maxmargin.svm.solver.precision import Precision

Estimate = Callable[[], Certificate]
_REPORT_SECONDS = 0.1


@jitable
def small_unit(size: float) -> float:
    """`tol` is absolute, as in LIBSVM, until the decision values are so small that it would swamp
    them. They are then resolved to 10 `tol` of their size."""
    return min(1.0, 10 * size)


@jitable
def is_resolved(violation: float, error: float, total: float) -> bool:
    """Whether a violation lies well above the rounding errors of Kc. `error` bounds that of a
    kernel value, and `total` is Σ|β|."""
    return error * total < 1e-2 * violation


class StoppingRule:
    """A KKT violation within `tol`; and, if bounded effort will get it, a gap of at most `tol`.

    With a large C on separable rows, the first alone can leave the objective far from optimal.
    """

    def __init__(self, limits: Limits, extremes: Floats, precision: Precision) -> None:
        self._limits, self._extremes, self._precision = limits, extremes, precision
        self._tightened = self._last_step = math.inf
        if limits.unit:
            precision.measure()

    def _unit(self) -> float:
        if self._limits.unit is None:
            return 1.0
        middles = []
        for group in self._extremes.tolist():
            ends = [end for end in group if math.isfinite(end)]
            middles.append(sum(ends) / max(len(ends), 1))
        return self._limits.unit((middles[0], middles[1]))

    def scale(self, dual: Dual) -> float:
        """The size of a decision value."""
        return self._unit() if self._limits.unit else float(np.ptp(dual.linear)) / 2

    def asked(self) -> float:
        """The violation that counts as converged."""
        return self._limits.tol * self._unit()

    def tolerance(self, steps: int) -> float:
        """The violation to aim for now."""
        tightened = self._tightened if steps <= self._last_step else math.inf
        return max(min(self.asked(), tightened), self._precision.noise)

    def tighten(self, violation: float, estimate: Estimate, steps: int) -> bool:
        """Lower the aim if the gap is still wide."""
        limits = self._limits
        if not limits.certified or violation <= self._precision.noise or steps > self._last_step:
            return False
        certificate = estimate()
        wanted = limits.tol * abs(certificate.dual)
        if not certificate.gap > wanted:
            return False
        self._precision.measure()
        self._tightened = violation * max(0.5 * wanted / certificate.gap, 1e-3)
        self._last_step = min(self._last_step, 2 * steps + 50_000)
        return True

    def extend(self, steps: int) -> bool:
        """Allow as much effort again, if it was effort that ran out."""
        has_run_out = steps > self._last_step
        self._last_step = 2 * steps + 50_000
        return has_run_out


class StallDetector:
    """Follows the rounds: tells the observer, and notices when they stop gaining."""

    def __init__(self, observer: Observer | None) -> None:
        self._observer, self._next_report = observer, time.monotonic() + _REPORT_SECONDS
        self.rounds = 0
        self._first_violation = self._least_violation = math.inf
        # The rounds, the least violation, the dual value and the gap, at the last look.
        self._milestone = (0, math.inf, -math.inf, math.inf)

    def record(self, violation: float, tol: float, estimate: Estimate, steps: int) -> None:
        self.rounds += 1
        self._least_violation = min(self._least_violation, violation)
        if self.rounds == 1:
            self._first_violation = violation
        if self._observer and time.monotonic() > self._next_report:
            way = math.log(self._first_violation / self._least_violation)
            whole_way = max(math.log(self._first_violation) - math.log(tol or 1e-300), way, 1e-9)
            self._observer(0.99 * way / whole_way, estimate().relative_gap, steps)
            self._next_report = time.monotonic() + _REPORT_SECONDS

    def has_stalled(self, estimate: Estimate) -> bool:
        """Whether as many rounds again have neither cut the violation nor dented the gap."""
        rounds, violation, value, gap = self._milestone
        if self.rounds - rounds < max(256, rounds):
            return False
        now = estimate()
        self._milestone = (self.rounds, self._least_violation, now.dual, now.gap)
        negligible = 1e-6 * now.gap + 1e-14 * abs(now.dual)
        # Gains far beyond the gap are not real: an asymmetric matrix leads SMO in circles.
        gained = negligible < now.dual - value < 10 * max(gap, now.gap)
        return self._least_violation > 0.9 * violation and not gained
