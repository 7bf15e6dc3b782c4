"""Solves a `Dual` by decomposition (Joachims, 1999), with large working sets (Wen et al., 2018).

Each round chooses a block of variables, solves the problem for those alone, and updates Kc by
matrix products. Rows that have settled at a bound are shrunk away, and checked again at the end.
If the rounds crawl, `lagrangian` takes over.
"""

import math
import time
from functools import partial

import numpy as np

from maxmargin._core.rows import Floats
from maxmargin._core.stopping import Limits, Observer, Status
from maxmargin._core.threads import single_threaded_blas
from maxmargin.kernels.gram import Gram
from maxmargin.svm import problem
from maxmargin.svm.problem import Certificate, Dual, DualSolution, certify
from maxmargin.svm.solver.block import Blocks
from maxmargin.svm.solver.cached_rounds import CachedRounds
from maxmargin.svm.solver.forecast import Forecast
from maxmargin.svm.solver.lagrangian import AugmentedLagrangian
from maxmargin.svm.solver.neighbours import NeighbourSelector
from maxmargin.svm.solver.precision import Precision
from maxmargin.svm.solver.resident import ResidentSet, ShortlistSelector
from maxmargin.svm.solver.sampling import Sampler
from maxmargin.svm.solver.selection import Selector
from maxmargin.svm.solver.shrinking import ActiveSet
from maxmargin.svm.solver.smo import solve_block, workspace
from maxmargin.svm.solver.stopping import StallDetector, StoppingRule

# A block is solved until its violation has fallen to this share: further if no free variable is
# left outside, and further still if no variable is.
_SHARE, _SHARE_WITH_ALL_FREE, _SHARE_WITH_ALL = 0.2, 0.05, 1e-4
_REVIEW_ROUNDS = 16
_LOST_MARGIN = 1e7  # times the rounding error of a decision value
_MOST_POINTS = 8  # of Newton's method, once it is near the optimum
_ROUGHEST = 0.1  # the likely error of a float32 Kc, over its size, at which float64 takes over


class Decomposition:
    """One solve. It starts at `dual.beta`, whose `Kc` may be given; or else near the coefficients
    in a checkpoint, or near those of `start`."""

    def __init__(
        self,
        dual: Dual,
        gram: Gram,
        limits: Limits,
        observer: Observer | None = None,
        *,
        start: Floats | None = None,
        Kc: Floats | None = None,
    ) -> None:
        self.gram, self.limits = gram, limits
        self.steps, self.gain = 0, 0.0  # The gain is the fall in the objective so far.
        self.groups = 1 + int(dual.group.any())
        gram.start()
        gram.check = lambda: None  # Without its first product, a start would be lost.
        if limits.slot and "coefficients" in limits.slot.saved:
            start = limits.slot.array("coefficients", dual.beta[:, 0])
        if start is not None:
            dual, Kc = _feasible_near(dual, start, gram)
        dual, gram.check = dual._replace(beta=dual.beta.copy()), limits.require_grace
        self.blocks = Blocks(gram, self.groups)
        self.cached = CachedRounds(gram, self.blocks, self.groups)
        self.selector, self.active = self._state(dual, Kc)
        rechecks = limits.certified and not limits.is_checked_later
        self.precision = Precision(self.active, gram, rechecks)
        self.rule = StoppingRule(limits, self.selector.extremes, self.precision)
        self.sampler = Sampler(self.active, limits.shrinking and gram.gains_by_sampling)
        self.stall = StallDetector(observer)
        self.forecast = Forecast(gram)
        self._last_step = math.inf
        self._last_status: Status | None = None
        self.first_value = certify(dual, self.active.Kc).dual if dual.beta.any() else 0.0

    def _state(self, dual: Dual, Kc: Floats | None) -> tuple[Selector, ActiveSet]:
        gram, groups = self.gram, self.groups
        if gradient := gram.gradient(dual):
            listing = ShortlistSelector(groups, gradient, len(dual.beta))
            return listing, ResidentSet(dual, gram, Kc, listing)
        selector = NeighbourSelector(groups, gram) if gram.plan.is_local else Selector(groups)
        return selector, ActiveSet(dual, gram, Kc, partial(_forget, selector, self.cached))

    def solve(self) -> DualSolution:
        active, selector, blocks, limits = self.active, self.selector, self.blocks, self.limits
        status = None
        while status is None:
            dual = active.dual
            Kc = selector.shortlist if isinstance(selector, ShortlistSelector) else active.Kc
            is_whole = not self.cached.is_under_way and blocks.takes_all(dual)
            is_cached = not is_whole and self.cached.apply_to(dual)
            block, violation = selector.choose(dual, Kc, is_whole or is_cached)
            tol = self.rule.tolerance(self.steps)
            if not violation > tol:
                status = Status.CONVERGED if self._is_solved(violation, tol) else None
            elif self.steps >= limits.max_steps:
                status = Status.MAX_ITER
            elif self.sampler.turn(violation, self.rule.scale(dual)):
                continue
            elif is_cached:
                most = limits.max_steps - self.steps
                steps, gain, cost = self.cached.run(dual, Kc, tol, most, limits.deadline)
                self.steps += steps
                self.gain += gain
                self.forecast.spent += cost
                status = self._review(violation, tol, True)
            elif is_whole or not (limits.shrinking and active.shrink(selector.extremes)):
                target = max(0.9 * tol, self._share(len(block)) * violation)
                K, most = blocks.matrix(dual, block)
                room = workspace(len(block), K.dtype)
                changes = room.changes
                steps, gain = solve_block(
                    dual, Kc, block, K, selector.extremes, self.groups, violation, target,
                    min(most, limits.max_steps - self.steps), room,
                )  # fmt: skip
                self.steps += steps
                self.gain += gain
                self.forecast.spent += blocks.cost(K, steps)
                if steps == most:
                    self.gain += blocks.try_newton(dual, Kc, block, K, changes, steps)
                moved = active.update(block, changes)
                status = self._review(violation, tol, moved and gain > 0)
        return self._finish(status)

    def resume(self) -> DualSolution | Status:
        """After a solution that meets `tol` with too wide a gap: a closer one, or why not."""
        if self._last_status in (Status.MAX_ITER, Status.MAX_TIME):
            return self._last_status
        if self._last_status is Status.STALLED or not self.rule.extend(self.steps):
            return Status.STALLED
        return self.solve()

    def abandon(self) -> DualSolution:
        """After `OutOfTime`: the point that was reached. Only its thresholds can be trusted."""
        active = self.active
        self._keep(True)
        active.coefficients()
        certificate = certify(active.dual, active.Kc)
        return DualSolution(active.whole, active.gather(), certificate, self.steps, Status.MAX_TIME)

    def _share(self, size: int) -> float:
        if size == self.active.dual.beta.size:
            return 0.0 if self.gram.is_exact else _SHARE_WITH_ALL
        return _SHARE_WITH_ALL_FREE if self.selector.holds_all_free else _SHARE

    def _is_solved(self, violation: float, tol: float) -> bool:
        """The active rows meet `tol`. If that may not settle it, arrange for another look."""
        if self.rule.tighten(violation, self._estimate, self.steps):
            return False
        if not self.active.is_whole:
            self.active.unshrink()
            return False
        if not self.limits.certified and self._is_too_rough(tol):  # No recheck would show it.
            self.precision.use_float64()
            return False
        return self.precision.confirm(self.selector.extremes, tol)

    def _review(self, violation: float, tol: float, moved: bool) -> Status | None:
        """After a round: report, and notice the deadline, too low a precision, or a standstill."""
        self.stall.record(violation, tol, self._progress, self.steps)
        self._keep(False)
        if time.monotonic() > self.limits.deadline:
            return Status.MAX_TIME
        if moved and self.stall.rounds % _REVIEW_ROUNDS:
            return None
        stuck = not moved or self.stall.has_stalled(self._estimate)
        if self._is_too_rough() or (stuck and not self.gram.is_exact):
            self.precision.use_float64()
            return None
        excess = violation / (tol or 1e-300)
        if self.forecast.favours_newton(self.active, excess, self.steps, stuck):
            return self._use_newton()
        return Status.STALLED if stuck or self.steps > self._last_step else None

    def _use_newton(self) -> Status | None:
        """Let `lagrangian` go as far as it can. SMO then confirms its point, or goes on from it."""
        self.forecast.is_settled = True
        active, rule, limits, precision = self.active, self.rule, self.limits, self.precision
        precision.use_float64()
        extremes = self.selector.extremes
        best = certify(active.dual, active.Kc, None, extremes)
        unit = max(rule.scale(active.dual), best.violation if limits.unit else 0.0)

        def tolerance(thresholds: Floats) -> float:
            extremes[: len(thresholds)] = thresholds[:, np.newaxis]
            return max(rule.asked(), precision.noise)

        status, points = None, 0
        with single_threaded_blas(), np.errstate(over="ignore", invalid="ignore"):
            solver = AugmentedLagrangian(active.dual, active.Kc, self.gram, unit)
            for point in solver.stages(tolerance):
                self.steps, points = self.steps + 1, points + bool(point)
                if point and (now := certify(*point)).dual > best.dual - 1e-9 * abs(best.dual):
                    self.gain, best = self.gain + now.dual - best.dual, now
                    active.move_to(point[0].beta, point[1])
                    precision.measure()
                    self._keep(False)
                violation = solver.violation or 1e-300
                self.stall.record(violation, rule.tolerance(self.steps), self._estimate, self.steps)
                lost = _LOST_MARGIN * precision.noise
                if time.monotonic() > limits.deadline:
                    status = Status.MAX_TIME
                elif limits.unit and rule.scale(active.dual) < 10 * violation < lost:
                    status = Status.STALLED  # The margin is lost in rounding errors.
                is_close = best.relative_gap <= limits.tol or not limits.certified
                is_solved = best.violation <= max(rule.asked() * is_close, precision.noise)
                if status or is_solved or points > _MOST_POINTS or self.steps >= limits.max_steps:
                    break
            else:
                self._last_step = 2 * self.steps + 100_000 if solver.is_exhausted else math.inf
        if status is not Status.MAX_TIME:
            precision.use_float64()  # Long sums of changes have gathered errors.
        return status

    def _is_too_rough(self, most: float = math.inf) -> bool:
        """Whether Kc has float32 errors of its own order, or likely above `most`."""
        error, size = self.precision.measure(), self.rule.scale(self.active.whole)
        return not self.gram.is_exact and error > min(most, _ROUGHEST * size)

    def _keep(self, is_last: bool) -> None:
        if slot := self.limits.slot:
            slot.offer(lambda: {"coefficients": self.active.coefficients()}, is_last)

    def _estimate(self) -> Certificate:
        """The certificate as it stands, if the shrunk rows are still settled."""
        certificate = certify(self.active.dual, self.active.Kc)
        return certificate._replace(dual=self.first_value + self.gain)

    def _progress(self) -> Certificate:
        """For an observer, which needs only the relative gap."""
        if not isinstance(self.active, ResidentSet):
            return self._estimate()
        value, gap = self.first_value + self.gain, self.active.rough_gap()
        return Certificate((math.nan, math.nan), math.nan, math.nan, value, gap)

    def _gap_suffices(self, certificate: Certificate) -> bool:
        """If rounding hides a violation of `tol`, a gap of `tol` that it cannot hide is proof."""
        self.precision.measure()
        dual, noise, primal = self.active.whole, self.precision.noise, abs(certificate.primal)
        is_rounding = self.gram.is_exact and certificate.violation < 100 * noise
        if not (self.limits.certified and is_rounding):
            return False
        is_sure = noise * (dual.upper - dual.lower).sum() <= self.limits.widest_gap * primal
        return bool(is_sure and certificate.relative_gap <= self.limits.tol)

    def _finish(self, status: Status) -> DualSolution:
        active, self._last_status = self.active, status
        self._keep(True)
        if status is not Status.CONVERGED:
            active.unshrink()
            certify(active.dual, active.Kc, None, self.selector.extremes)
            self.precision.recheck(self.selector.extremes, self.rule.asked())
        certificate = certify(active.whole, active.Kc)
        if certificate.violation <= self.rule.asked() or (
            status in (Status.CONVERGED, Status.STALLED) and self._gap_suffices(certificate)
        ):
            status = Status.CONVERGED
        elif status is Status.CONVERGED:
            status = Status.STALLED  # Rounding errors set in before `tol` was reached.
        Kc = active.Kc[: len(active.rows)]
        return DualSolution(active.whole, Kc, certificate, self.steps, status)


def _forget(selector: Selector, cached: CachedRounds) -> None:
    selector.forget()
    cached.forget()


def _feasible_near(dual: Dual, coefficients: Floats, gram: Gram) -> tuple[Dual, Floats]:
    """The same problem from a feasible point near these coefficients, and its Kc."""
    near, rows = problem.nearest(dual, coefficients), np.arange(len(coefficients))
    Kc = gram.product(near.coefficients(), rows)
    start = problem.moved_to(near, problem.group_sums(dual), Kc[:, np.newaxis] + dual.linear)
    return start, Kc + gram.product(start.coefficients() - near.coefficients(), rows)
