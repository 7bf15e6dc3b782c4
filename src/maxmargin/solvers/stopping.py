"""When a solve has gone far enough, and when it is getting nowhere."""

import math
import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from maxmargin._core.errors import InputError
from maxmargin._core.jit import jitable
from maxmargin._core.rows import Floats
from maxmargin.solvers.dual import Certificate, Dual
from maxmargin.solvers.precision import Precision

Observer = Callable[[float, float, int], None]
"""Is told the share of the way to `tol`, an estimate of the relative gap, and the steps so far."""
Estimate = Callable[[], Certificate]
_REPORT_SECONDS = 0.1


class Slot(NamedTuple):
    """One solve's place in a checkpoint."""

    saved: dict[str, Any]
    """The arrays to resume from, if there are any."""
    offer: Callable[[Callable[[], dict[str, Any]], bool], None]
    """Takes a function for the state, which it calls now and then; or at once, for the last."""

    def array(self, name: str, like: Floats) -> Floats:
        found = self.saved.get(name, np.empty((0, 0, 0)))
        if found.shape != like.shape or not np.isfinite(found).all():
            raise InputError(f"The checkpoint is damaged: its {name} do not fit. Delete it.")
        return np.array(found, like.dtype)


@dataclass(frozen=True)
class Limits:
    tol: float
    max_steps: int = 2**62
    deadline: float = math.inf
    """On the clock of `time.monotonic`."""
    shrinking: bool = True
    unit: Callable[[tuple[float, float]], float] | None = None
    """If given, `tol` is relative to this function of the groups' thresholds."""
    certified: bool = True
    """If not, the gap is of no interest, and float32 outputs are taken as they are."""
    slot: Slot | None = None


@jitable
def small_unit(size: float) -> float:
    """`tol` is absolute, as in LIBSVM, until the decision values are so small that it would swamp
    them. They are then resolved to 10 `tol` of their size."""
    return min(1.0, 10 * size)


class Goal:
    """A violation of at most `tol`; and, if a bounded effort will get it, a gap of at most `tol`.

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


class Pace:
    """Follows the rounds: tells the observer, and notices a crawl."""

    def __init__(self, observer: Observer | None) -> None:
        self._observer, self._next_report = observer, time.monotonic() + _REPORT_SECONDS
        self.rounds = 0
        self._first_violation = self._least_violation = math.inf
        self._milestone = (
            0,
            math.inf,
            -math.inf,
            math.inf,
        )  # rounds, least violation, dual value, gap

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

    def is_crawling(self, estimate: Estimate) -> bool:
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
