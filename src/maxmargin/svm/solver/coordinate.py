"""Dual coordinate ascent with a kernel: the multiclass hinges, and any hinge without an intercept.

    minimise ½ Σₖ cₖᵀKcₖ + Σᵢ costᵢ · ℓᵢ((Kc)ᵢ + b),    where c = cost · α

A round takes rows that violate the KKT conditions, maximises the dual over each one's α in turn on
their block of K (Crammer and Singer, 2001), and updates Kc. The intercepts b are the multipliers of
Σᵢ cᵢ = 0, found by the method of multipliers (Hestenes, 1969).
"""

import math
import time
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from maxmargin._core.jit import jit
from maxmargin._core.outputs import columns, row, temporaries, temporary, zeros_like
from maxmargin._core.rows import Floats, Indices
from maxmargin._core.simd import aligned, padded
from maxmargin._core.stopping import Limits, Observer, Status
from maxmargin.kernels.gram import Gram
from maxmargin.linear.losses.interface import (
    TINY_SIGMA,
    Loss,
    inner,
    prox,
    slack,
    slacks,
    total_dual,
    total_value,
)
from maxmargin.linear.problem import with_zero_sum
from maxmargin.linear.solver.shuffling import shuffle
from maxmargin.svm.solver.linear_kernel import LinearGram, factored

_BLOCK = 512
_SWEEPS = 60  # of a block, in one round
_SHARE = 0.2  # A block is solved until its violation has fallen to this share.
_CRAWLING_STEPS = 50  # for each row
_FACTORED_ROWS, _NEWTON_SYSTEMS = 3000, 40
_PATIENCE = 500  # rounds without a new least violation or a rise in the dual


class JointSolution(NamedTuple):
    alpha: Floats
    intercept: Floats
    Kc: Floats
    objective: float
    gap: float
    steps: int
    status: Status


class CoordinateAscent:
    """One solve, from these α and intercepts. A row of cost 0 gets its Kc, and has no effect."""

    def __init__(
        self,
        loss: Loss,
        cost: Floats,
        gram: Gram,
        limits: Limits,
        alpha: Floats,
        intercept: Floats | None,
    ) -> None:
        alpha = alpha.copy()
        if limits.slot and "joint" in limits.slot.saved:
            alpha = limits.slot.array("joint", alpha)
            intercept = None if intercept is None else limits.slot.array("intercepts", intercept)
        self.loss, self.cost, self.gram, self.limits = loss, cost, gram, limits
        self.alpha, self.steps, self.has_intercept = alpha, 0, intercept is not None
        self.intercept = np.zeros(alpha.shape[1:]) if intercept is None else intercept.copy()
        gram.start()
        if not gram.is_exact:
            gram.set_precision(exact=True)
        self.Kc = zeros_like(alpha)
        self._add(np.arange(len(cost)), alpha, self.Kc)
        self._features: LinearGram | None = None
        is_factorable = not (isinstance(gram, LinearGram) or gram.plan.kernel.is_indefinite)
        self._may_use_newton = is_factorable and len(cost) <= _FACTORED_ROWS
        self.seed, self.random = np.ones(1, np.int64), np.random.default_rng(0)

    def solve(self, observer: Observer | None) -> JointSolution:
        limits, aim, room = self.limits, self.limits.tol, np.empty(len(self.cost))
        least, greatest, waited = math.inf, -math.inf, 0
        while True:
            self.gram.pool.check()
            scores = self.Kc + self.intercept
            slacks(self.loss, scores, self.alpha, room)
            room[self.cost == 0] = math.inf
            balance = self.cost @ self.alpha * self.has_intercept
            primal, dual = self._values(self.alpha, self.Kc)
            gap = (primal - dual + np.vdot(self.intercept, balance)) / (abs(primal) or 1.0)
            violation = max(-room.min(), np.abs(balance).max() / self.cost.mean())
            if violation <= aim and (gap <= aim / 2 or not limits.certified):
                solution = self._finish(Status.CONVERGED)
                if solution.gap <= limits.tol or not limits.certified or aim < 1e-12:
                    return solution
                aim /= 4

            has_gained = violation < 0.99 * least or dual > greatest + 1e-9 * abs(dual)
            waited = 0 if has_gained else waited + 1
            if has_gained:
                least, greatest = min(least, violation), max(greatest, dual)
            if self.steps >= limits.max_steps:
                return self._finish(Status.MAX_ITER)
            if time.monotonic() > limits.deadline:
                return self._finish(Status.MAX_TIME)
            if waited > _PATIENCE:
                return self._finish(Status.CONVERGED if violation <= limits.tol else Status.STALLED)
            if self._is_crawling():
                self._use_newton(observer)
                least, greatest, waited = math.inf, -math.inf, 0
                continue
            self._keep(False)
            if observer:
                share = math.log(min(max(least, aim), 1.0)) / math.log(min(aim, 0.5))
                observer(0.99 * share, gap, self.steps)
            self._round(self._choose(room), scores, balance, _SHARE * min(violation, 1.0))

    def _is_crawling(self) -> bool:
        """Whether the steps so far have cost a good part of what `_use_newton` would."""
        rows, outputs = len(self.cost), self.loss.outputs
        if not self._may_use_newton or self.steps < _CRAWLING_STEPS * rows:
            return False
        spent = self.steps * outputs * (20 + min(rows, _BLOCK) / 4)
        if spent < rows**3 / 30:
            return False
        self._features = self._features or factored(self.gram)
        size = self._features.design.width * outputs
        return bool(8 * spent > _NEWTON_SYSTEMS * (200e3 + size**3 / 100))

    def _use_newton(self, observer: Observer | None) -> None:
        """Factorise the kernel, and let the linear solvers find α."""
        assert self._features is not None
        self._may_use_newton, limits = False, replace(self.limits, slot=None)
        bias = float(self.has_intercept)
        near = self._features.solve_primal(self.loss, self.cost, limits, observer, bias)
        Kc = zeros_like(self.alpha)
        self._add(np.arange(len(Kc)), near.alpha, Kc)
        self.steps = min(self.steps + near.steps, limits.max_steps)
        if near.status is Status.CONVERGED or near.gap < self.limits.tol:
            self.alpha, self.Kc = near.alpha, Kc
            self.intercept = np.array(near.weights[-1]) * bias

    def _choose(self, room: Floats) -> Indices:
        if len(room) <= _BLOCK:
            return np.flatnonzero(self.cost)
        # The worst violators lie in clusters, and a block of one cluster only undoes the last. So
        # they are drawn at random, in proportion to their violation.
        urgency = np.where(room < 0, room / self.random.exponential(size=len(room)), room)
        block = np.argpartition(urgency, _BLOCK)[:_BLOCK]
        return np.sort(block[self.cost[block] > 0])

    def _round(self, block: Indices, scores: Floats, balance: Floats, target: float) -> None:
        K = aligned((len(block), padded(len(block))), np.float64)
        self.gram.block(block, K)
        diagonal, cost, before = K.diagonal(), self.cost[block], self.alpha[block]
        # As a constant added to the kernel, this draws the sum of the coefficients toward 0.
        penalty = max(0.03 * np.abs(diagonal).mean(), min(0.3, 1000 / len(self.cost)) / cost.mean())
        penalty *= self.has_intercept
        K += penalty
        alpha, part = before.copy(), self.loss._replace(targets=self.loss.targets[block])
        self.steps += _solve_block(
            part, cost, K, columns(scores[block], self.loss.outputs).T.copy(), alpha, target,
            self.limits.max_steps - self.steps, np.arange(len(block)), self.seed,
            temporaries(alpha),
        )  # fmt: skip
        self.alpha[block] = alpha
        self._add(block, alpha - before, self.Kc)
        self.intercept += penalty * (balance + 2 * cost @ (alpha - before))

    def _add(self, rows: Indices, changes: Floats, Kc: Floats) -> None:
        """Follow these changes in the α of the rows."""
        changes, Kc = changes.reshape(len(rows), -1), Kc.reshape(len(Kc), -1)
        moved = changes.any(axis=1)
        if moved.any():
            rows = rows[moved]
            self.gram.update_all(rows, self.cost[rows, np.newaxis] * changes[moved], Kc)

    def _values(self, alpha: Floats, Kc: Floats) -> tuple[float, float]:
        quadratic = inner(self.cost, alpha, Kc) / 2
        primal = quadratic + total_value(self.loss, self.cost, Kc + self.intercept)
        return primal, total_dual(self.loss, self.cost, alpha) - quadratic

    def _keep(self, is_last: bool) -> None:
        if slot := self.limits.slot:
            slot.offer(lambda: {"joint": self.alpha, "intercepts": self.intercept}, is_last)

    def _finish(self, status: Status) -> JointSolution:
        self._keep(True)
        alpha = self.alpha
        if self.has_intercept:
            alpha = with_zero_sum(self.loss, self.cost, alpha)
        Kc = self.Kc.copy()
        self._add(np.arange(len(alpha)), alpha - self.alpha, Kc)
        primal, dual = self._values(alpha, Kc)
        gap = max(primal - dual, 0.0) / (abs(primal) or 1.0)
        has_bound = self.limits.certified and not self.gram.plan.kernel.is_indefinite
        if status is Status.CONVERGED and has_bound and gap > self.limits.widest_gap:
            status = Status.STALLED
        return JointSolution(alpha, self.intercept.copy(), Kc, primal, gap, self.steps, status)


@jit
def _solve_block(
    loss: Loss,
    cost: Floats,
    K: Floats,
    table: Floats,
    alpha: Floats,
    target: float,
    most: int,
    order: Indices,
    seed: Indices,
    memory: Floats,
) -> int:
    """`table` holds the scores, as classes × rows. Returns the number of steps."""
    scores = temporary(alpha, memory, 0)
    new = temporary(alpha, memory, 1)
    curvature = temporary(alpha, memory, 2)
    steps = 0
    for _ in range(_SWEEPS * _BLOCK // len(order)):
        shuffle(order, np.int64(0), len(order), seed)
        first = steps
        for r in order:
            for k in range(len(table)):
                scores[k] = table[k, r]
            prior, line = row(alpha, r), K[r]
            if slack(loss, r, scores, prior) >= -target or steps == most:
                continue
            prox(loss, r, scores, prior, max(cost[r] * abs(line[r]), TINY_SIGMA), new, curvature)
            steps += 1
            for k in range(len(table)):
                change, prior[k], Kc = cost[r] * (new[k] - prior[k]), new[k], table[k]
                for j in range(len(Kc) if change else 0):
                    Kc[j] += change * line[j]
        if steps == first:
            break
    return steps
