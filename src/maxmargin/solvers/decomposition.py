"""The outer loop that solves a `Dual`: choose a block, solve it, update the outputs, shrink."""

import time

from maxmargin._core.rows import Floats
from maxmargin.kernels.gram import Gram
from maxmargin.solvers.active import ActiveSet
from maxmargin.solvers.block import BlockSolver
from maxmargin.solvers.dual import Certificate, Dual, Solution, Status, certify
from maxmargin.solvers.precision import Precision
from maxmargin.solvers.selection import Selector
from maxmargin.solvers.stopping import Goal, Limits, Observer, Pace

# A block is solved until its violation has fallen to this share: further if no free variable is
# left outside, and further still if no variable is.
_SHARE, _SHARE_WITH_ALL_FREE, _SHARE_WITH_ALL = 0.2, 0.05, 1e-4
_REVIEW_ROUNDS = 16
_ROUGHEST = 0.1  # the likely error of float32 outputs, over their size, at which float64 takes over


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
        self.gram, self.limits = gram, limits
        groups = 1 + int(dual.group.any())
        gram.start()
        self.selector = Selector(groups)
        self.active = ActiveSet(dual, gram, outputs, self.selector.forget)
        self.blocks = BlockSolver(gram, groups)
        self.precision = Precision(self.active, gram, limits.certified)
        self.goal = Goal(limits, self.selector.extremes, self.precision)
        self.pace = Pace(observer)
        self.first_value = certify(dual, self.active.outputs).dual if dual.beta.any() else 0.0

    def run(self) -> Solution:
        active, selector, blocks, limits = self.active, self.selector, self.blocks, self.limits
        status = None
        while status is None:
            is_whole = blocks.takes_all(active.dual)
            block, violation = selector.choose(active.dual, active.outputs, is_whole)
            tol = self.goal.tolerance(blocks.steps)
            if not violation > tol:
                status = Status.CONVERGED if self._is_solved(violation, tol) else None
            elif blocks.steps >= limits.max_steps:
                status = Status.MAX_ITER
            elif is_whole or not (limits.shrinking and active.shrink(selector.extremes)):
                target = max(0.9 * tol, self._share(len(block)) * violation)
                moved = blocks.solve(
                    active.dual, active.outputs, block, selector.extremes, violation,
                    target, limits.max_steps - blocks.steps,
                )  # fmt: skip
                status = self._review(violation, tol, moved)
        return self._finish(status)

    def _share(self, size: int) -> float:
        if size == self.active.dual.beta.size:
            return 0.0 if self.gram.is_exact else _SHARE_WITH_ALL
        return _SHARE_WITH_ALL_FREE if self.selector.holds_all_free else _SHARE

    def _is_solved(self, violation: float, tol: float) -> bool:
        """The active rows meet `tol`. If that may not settle it, arrange for another look."""
        if self.goal.tighten(violation, self._estimate, self.blocks.steps):
            return False
        if not self.active.is_whole:
            self.active.gather()
            return False
        if not self.limits.certified and self._is_too_rough():  # No recheck would show it.
            self.precision.use_float64()
            return False
        return self.precision.confirm(self.selector.extremes, tol)

    def _review(self, violation: float, tol: float, moved: bool) -> Status | None:
        """After a round: report, and notice the deadline, too low a precision, or a standstill."""
        self.pace.record(violation, tol, self._estimate, self.blocks.steps)
        self._keep(False)
        if time.monotonic() > self.limits.deadline:
            return Status.MAX_TIME
        if moved and self.pace.rounds % _REVIEW_ROUNDS:
            return None
        stuck = not moved or self.pace.is_crawling(self._estimate)
        if self._is_too_rough() or (stuck and not self.gram.is_exact):
            self.precision.use_float64()
            return None
        return Status.STALLED if stuck else None

    def _is_too_rough(self) -> bool:
        error = self.precision.measure()
        return not self.gram.is_exact and error > _ROUGHEST * self.goal.scale(self.active.whole)

    def _keep(self, is_last: bool) -> None:
        if slot := self.limits.slot:
            slot.offer(lambda: {"coefficients": self.active.coefficients()}, is_last)

    def _estimate(self) -> Certificate:
        """The certificate as it stands, if the parked rows are still settled."""
        certificate = certify(self.active.dual, self.active.outputs)
        return certificate._replace(dual=self.first_value + self.blocks.gain)

    def _finish(self, status: Status) -> Solution:
        active = self.active
        self._keep(True)
        if status is not Status.CONVERGED:
            active.gather()
            certify(active.dual, active.outputs, None, self.selector.extremes)
            self.precision.recheck(self.selector.extremes, self.goal.asked())
        certificate = certify(active.whole, active.outputs)
        if certificate.violation <= self.goal.asked():
            status = Status.CONVERGED
        elif status is Status.CONVERGED:
            status = Status.STALLED  # Rounding errors set in before `tol` was reached.
        outputs = active.outputs[: len(active.rows)]
        return Solution(active.whole, outputs, certificate, self.blocks.steps, status)
