"""The outer loop that solves a `Dual`: choose a block, solve it, update, shrink.

Kernel values are float32 where that will do, and are summed in float64. Before a float32 solution
is accepted, every output that bears on its certificate is computed again in float64, and the loop
goes on from those values if they show a violation.
"""

import math
import time
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from maxmargin._core.rows import Floats, Indices
from maxmargin.kernels.gram import Gram
from maxmargin.solvers.active import ActiveSet
from maxmargin.solvers.block import BlockSolver
from maxmargin.solvers.dual import Certificate, Dual, Solution, Status, certify
from maxmargin.solvers.selection import WHOLE_BLOCK, Selector

# A block is solved until its violation has fallen to this share: further if no free variable is
# left outside, and further still if no variable is.
_SHARE, _SHARE_WITH_ALL_FREE, _SHARE_WITH_ALL = 0.2, 0.05, 1e-3
_REVIEW_ROUNDS = 16
_MANY_SUPPORT_VECTORS = 2000
_MOST_RECHECKS = 3  # in one precision
_REPORT_SECONDS = 0.1


@dataclass(frozen=True)
class Limits:
    tol: float
    max_steps: int = 2**62
    deadline: float = math.inf
    """On the clock of `time.monotonic`."""
    shrinking: bool = True
    unit: Callable[[Floats], float] | None = None
    """If given, `tol` is relative to this function of the groups' thresholds."""
    certified: bool = True
    """If not, float32 outputs are taken as they are."""


Observer = Callable[[float, float, int], None]
"""Is told the share of the way to `tol`, an estimate of the relative gap, and the steps so far."""


def solve(
    dual: Dual,
    gram: Gram,
    limits: Limits,
    observer: Observer | None = None,
    outputs: Floats | None = None,
) -> Solution:
    """`outputs` is Kc at `dual.beta`, if known."""
    return _Run(dual._replace(beta=dual.beta.copy()), gram, limits, observer, outputs).run()


class _Run:
    def __init__(
        self,
        dual: Dual,
        gram: Gram,
        limits: Limits,
        observer: Observer | None,
        outputs: Floats | None,
    ) -> None:
        self.gram, self.limits, self.observer = gram, limits, observer
        self.groups = 1 + int(dual.group.any())
        gram.start(exact=dual.beta.size <= WHOLE_BLOCK)
        self.active = ActiveSet(dual, gram, outputs)
        self.selector = Selector(self.groups, dual.beta.size)
        self.blocks = BlockSolver(gram, self.groups)
        self.rounds = self.rechecks = 0
        self.checked = np.zeros(len(dual.beta))  # c when the outputs were last known to be right
        self.first_violation = self.least_violation = math.inf
        self.tightened = self.allowance = math.inf  # a lower `tol`, and the steps it may take
        self.noise = 0.0  # the size of float64 rounding errors in the outputs
        self.milestone = (0, math.inf, 0.0)  # rounds, least violation and gain, at the last advance
        self.shrunk_at = gram.work
        self.next_report = time.monotonic() + _REPORT_SECONDS

    def run(self) -> Solution:
        active, selector, limits = self.active, self.selector, self.limits
        status = None
        while status is None:
            block, violation = selector.choose(active.dual, active.outputs)
            if self.rounds == 0 and (self.limits.unit or self.checked.any()):
                self._measure_noise()
            tol = self._tolerance()
            if not violation > tol:
                done = not self._tighten(violation) and self._confirm()
                status = Status.CONVERGED if done else None
            elif self.blocks.steps >= limits.max_steps:
                status = Status.MAX_ITER
            elif not self._shrink():
                target = max(0.9 * tol, self._share(block) * violation)
                moved = self.blocks.solve(
                    active.dual, active.outputs, block, selector.extremes, violation,
                    target, limits.max_steps - self.blocks.steps,
                )  # fmt: skip
                status = self._review(violation, tol, moved)
        return self._finish(status)

    def _share(self, block: Indices) -> float:
        if len(block) == self.active.dual.beta.size:
            return 0.0 if self.gram.is_exact else _SHARE_WITH_ALL
        return _SHARE_WITH_ALL_FREE if self.selector.holds_all_free else _SHARE

    def _unit(self) -> float:
        if self.limits.unit is None:
            return 1.0
        extremes = self.selector.extremes
        finite = np.where(np.isfinite(extremes), extremes, extremes[:, ::-1])
        return self.limits.unit(np.nan_to_num(finite, posinf=0, neginf=0).mean(axis=1))

    def _tolerance(self) -> float:
        return max(min(self.limits.tol * self._unit(), self.tightened), self.noise)

    def _tighten(self, violation: float) -> bool:
        """Aim below `tol` if the gap is still wide, as it is with a large C on separable rows."""
        if (
            not self.limits.certified
            or violation <= self.noise
            or self.blocks.steps > self.allowance
        ):
            return False
        estimate = self._estimate()
        wanted = self.limits.tol * abs(estimate.dual)
        if estimate.gap <= wanted:
            return False
        self._measure_noise()
        self.tightened = violation * max(0.5 * wanted / estimate.gap, 1e-3)
        self.allowance = min(self.allowance, 4 * self.blocks.steps + 20_000)
        return True

    def _measure_noise(self) -> float:
        """Returns the likely error of the outputs in the precision now in use."""
        size = math.sqrt(np.square(self.active.coefficients()).sum())
        self.noise = size * self.gram.typical_error * _EPSILON
        return size * self.gram.typical_error * float(np.finfo(self.gram.dtype).eps)

    def _shrink(self) -> bool:
        """Park the settled rows, once updating them has cost as much as parking them would."""
        active, gram = self.active, self.gram
        size, spent = len(active.rows), gram.work - self.shrunk_at
        if not self.limits.shrinking or active.dual.beta.size <= WHOLE_BLOCK:
            return False
        if spent < gram.restriction_cost(size // 8, size // 2, 128):
            return False
        kept = active.unsettled(self.selector.extremes)
        idle = 1 - len(kept) / size
        cost = gram.restriction_cost(len(kept), size - len(kept), 128)
        if idle < 0.2 or spent * idle < cost:
            return False
        active.park_all_but(kept)
        self.selector.forget()
        self.shrunk_at = gram.work
        return True

    def _gather(self) -> None:
        if not self.active.is_whole:
            self.selector.forget()
            self.shrunk_at = -math.inf  # Most of them will be parked again at once.
        self.active.gather()

    def _confirm(self) -> bool:
        """The active rows are optimal. Whether all are, in float64; if unsure, look again."""
        if not self.active.is_whole:
            self._gather()
            return False
        if self.rechecks >= _MOST_RECHECKS and not self.gram.is_exact:
            self._use_float64()
            return False
        if self.rechecks >= _MOST_RECHECKS or not self._recheck():
            return True
        self.rechecks += 1
        return False

    def _recheck(self) -> bool:
        """Compute afresh, in float64, the outputs whose errors could matter, if there are any."""
        coefficients = self.active.whole.coefficients()
        if not self.limits.certified or np.array_equal(coefficients, self.checked):
            return False
        errors = self.gram.errors * np.abs(coefficients).sum()
        if self.gram.is_exact and errors.max() < 1e-6 * self._tolerance():
            return False
        doubtful = self.active.unsettled(
            self.selector.extremes, errors + errors.sum() / len(errors)
        )
        needed = coefficients != 0
        if np.count_nonzero(needed) > _MANY_SUPPORT_VECTORS:
            # Those far from the margin bear on the objective alone. The doubtful show how much.
            before = self.active.outputs[doubtful]
            self.active.recompute(doubtful)
            error = np.square(self.active.outputs[doubtful] - before).sum() / max(len(doubtful), 1)
            effect = math.sqrt(error * np.square(coefficients).sum())
            if len(doubtful) >= 30 and effect < 1e-6 * abs(self._estimate().dual):
                needed[:] = False
        needed[doubtful] = True
        self.active.recompute(needed.nonzero()[0])
        self.checked = coefficients
        return True

    def _use_float64(self) -> None:
        self._gather()
        self.gram.set_precision(exact=True)
        self.active.recompute(self.active.rows)
        self.checked, self.rechecks = self.active.whole.coefficients(), 0

    def _review(self, violation: float, tol: float, moved: bool) -> Status | None:
        """After a round: report, and notice the deadline, too low a precision, or a standstill."""
        self.rounds += 1
        self.least_violation = min(self.least_violation, violation)
        if self.rounds == 1:
            self.first_violation = violation
        if self.blocks.steps > self.allowance:
            self.tightened = math.inf
        now = time.monotonic()
        if now > self.limits.deadline:
            return Status.MAX_TIME
        if self.observer and now > self.next_report:
            way = math.log(self.first_violation / self.least_violation)
            whole_way = max(math.log(self.first_violation / max(tol, 1e-300)), way, 1e-9)
            self.observer(way / whole_way, self._estimate().relative_gap, self.blocks.steps)
            self.next_report = time.monotonic() + _REPORT_SECONDS
        if moved and self.rounds % _REVIEW_ROUNDS:
            return None

        error = self._measure_noise()
        stuck = not moved or self._is_crawling()
        if not self.gram.is_exact and (stuck or error > 0.1 * self._scale()):
            self._use_float64()
            self.milestone = (self.rounds, math.inf, self.blocks.gain)
        elif stuck:
            return Status.STALLED
        return None

    def _scale(self) -> float:
        """The size of a decision value."""
        if self.limits.unit is None:
            return float(np.abs(self.active.whole.linear - self.active.whole.linear.mean()).mean())
        return self._unit()

    def _is_crawling(self) -> bool:
        """Whether a long stretch has neither cut the violation nor dented the gap."""
        rounds, violation, gain = self.milestone
        if self.rounds - rounds < max(256, rounds):
            return False
        estimate = self._estimate()
        self.milestone = (self.rounds, self.least_violation, self.blocks.gain)
        negligible = 1e-6 * estimate.gap + 1e-14 * abs(estimate.dual)
        return self.least_violation > 0.9 * violation and self.blocks.gain - gain < negligible

    def _estimate(self) -> Certificate:
        """A certificate that is true only if no row is parked."""
        self.active.write_back()
        return certify(self.active.whole, self.active.all_outputs)

    def _finish(self, status: Status) -> Solution:
        if status is not Status.CONVERGED:
            self._gather()
            self.selector.choose(self.active.dual, self.active.outputs)
            self._recheck()
        certificate = self._estimate()
        if certificate.violation <= self.limits.tol * self._unit():
            status = Status.CONVERGED
        elif status is Status.CONVERGED:
            status = Status.STALLED  # Rounding errors set in before `tol` was reached.
        whole = self.active.whole
        return Solution(whole, self.active.all_outputs, certificate, self.blocks.steps, status)


_EPSILON = float(np.finfo(float).eps)
