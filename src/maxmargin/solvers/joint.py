"""With a kernel: the multiclass hinges, and any hinge that has no intercept.

    minimise ½ Σₖ cₖᵀKcₖ + Σᵢ costᵢ · ℓᵢ((Kc)ᵢ + b),    where c = cost · α

A round takes rows that violate their conditions, gives each its best pull in turn on
their block of K, and updates all outputs. The intercepts are the multipliers of Σᵢ cᵢ = 0.
"""

import math
import time
from typing import NamedTuple

import numpy as np

from maxmargin._core.jit import jit
from maxmargin._core.outputs import columns, row, spare, spares, zeros_like
from maxmargin._core.rows import Floats, Indices
from maxmargin._core.simd import aligned, padded
from maxmargin.kernels.gram import Gram
from maxmargin.losses.bulk import inner, slacks, total_dual, total_value
from maxmargin.losses.interface import SHARP, Loss, respond, slack
from maxmargin.solvers.dual import Status
from maxmargin.solvers.linear.balance import balanced
from maxmargin.solvers.shuffling import shuffle
from maxmargin.solvers.stopping import Limits, Observer

_BLOCK = 512
_SWEEPS = 60  # of a block, in one round
_SHARE = 0.2  # A block is solved until its violation has fallen to this share.
_PATIENCE = 500  # rounds without a new least violation or a rise in the dual


class JointSolution(NamedTuple):
    pulls: Floats
    intercept: Floats
    outputs: Floats
    """Kc."""
    objective: float
    gap: float
    steps: int
    status: Status


def solve(
    loss: Loss,
    cost: Floats,
    gram: Gram,
    limits: Limits,
    observer: Observer | None,
    pulls: Floats,
    intercept: Floats | None,
) -> JointSolution:
    """Start from these pulls and intercepts. A row of cost 0 gets outputs, and has no say."""
    if limits.slot and "joint" in limits.slot.saved:
        pulls = limits.slot.array("joint", pulls)
        intercept = None if intercept is None else limits.slot.array("intercepts", intercept)
    return _Run(loss, cost, gram, limits, pulls.copy(), intercept).run(observer)


class _Run:
    def __init__(
        self,
        loss: Loss,
        cost: Floats,
        gram: Gram,
        limits: Limits,
        pulls: Floats,
        intercept: Floats | None,
    ) -> None:
        self.loss, self.cost, self.gram, self.limits = loss, cost, gram, limits
        self.pulls, self.steps, self.has_intercept = pulls, 0, intercept is not None
        self.intercept: Floats = (
            np.zeros(pulls.shape[1:]) if intercept is None else intercept.copy()
        )
        gram.start()
        if not gram.is_exact:
            gram.set_precision(exact=True)
        self.outputs = zeros_like(pulls)
        self._add(np.arange(len(cost)), pulls, self.outputs)
        self.seed, self.random = np.ones(1, np.int64), np.random.default_rng(0)

    def run(self, observer: Observer | None) -> JointSolution:
        limits, aim, room = self.limits, self.limits.tol, np.empty(len(self.cost))
        least, greatest, waited = math.inf, -math.inf, 0
        while True:
            self.gram.team.check()
            scores = self.outputs + self.intercept
            slacks(self.loss, scores, self.pulls, room)
            room[self.cost == 0] = math.inf
            balance = self.cost @ self.pulls * self.has_intercept
            primal, dual = self._values(self.pulls, self.outputs)
            gap = (primal - dual + np.vdot(self.intercept, balance)) / (abs(primal) or 1.0)
            violation = max(-room.min(), np.abs(balance).max() / self.cost.mean())
            if violation <= aim and (gap <= aim / 2 or not limits.certified):
                solution = self._finish(Status.CONVERGED)
                if solution.gap <= limits.tol or not limits.certified or aim < 1e-12:
                    return solution
                aim /= 4

            has_gained = violation < 0.99 * least or dual > greatest + 1e-9 * abs(dual)
            waited = 0 if has_gained else waited + 1
            least, greatest = (
                (min(least, violation), max(greatest, dual)) if has_gained else (least, greatest)
            )
            if self.steps >= limits.max_steps:
                return self._finish(Status.MAX_ITER)
            if time.monotonic() > limits.deadline:
                return self._finish(Status.MAX_TIME)
            if waited > _PATIENCE:
                return self._finish(Status.CONVERGED if violation <= limits.tol else Status.STALLED)
            self._keep(False)
            if observer:
                share = math.log(min(max(least, aim), 1.0)) / math.log(min(aim, 0.5))
                observer(0.99 * share, gap, self.steps)
            self._round(self._choose(room), scores, balance, _SHARE * min(violation, 1.0))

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
        diagonal, cost, before = K.diagonal(), self.cost[block], self.pulls[block]
        # As a constant added to the kernel, this draws the sum of the coefficients toward 0.
        push = max(0.03 * np.abs(diagonal).mean(), min(0.3, 1000 / len(self.cost)) / cost.mean())
        push *= self.has_intercept
        K += push
        pulls, part = before.copy(), self.loss._replace(targets=self.loss.targets[block])
        self.steps += _solve_block(
            part, cost, K, columns(scores[block], self.loss.outputs).T.copy(), pulls, target,
            self.limits.max_steps - self.steps, np.arange(len(block)), self.seed, spares(pulls),
        )  # fmt: skip
        self.pulls[block] = pulls
        self._add(block, pulls - before, self.outputs)
        self.intercept += push * (balance + 2 * cost @ (pulls - before))

    def _add(self, rows: Indices, changes: Floats, outputs: Floats) -> None:
        """Follow these changes in the pulls of the rows."""
        changes, outputs = changes.reshape(len(rows), -1), outputs.reshape(len(outputs), -1)
        moved = changes.any(axis=1)
        if moved.any():
            rows = rows[moved]
            self.gram.update_all(rows, self.cost[rows, np.newaxis] * changes[moved], outputs)

    def _values(self, pulls: Floats, outputs: Floats) -> tuple[float, float]:
        quadratic = inner(self.cost, pulls, outputs) / 2
        primal = quadratic + total_value(self.loss, self.cost, outputs + self.intercept)
        return primal, total_dual(self.loss, self.cost, pulls) - quadratic

    def _keep(self, is_last: bool) -> None:
        if slot := self.limits.slot:
            slot.offer(lambda: {"joint": self.pulls, "intercepts": self.intercept}, is_last)

    def _finish(self, status: Status) -> JointSolution:
        self._keep(True)
        pulls = balanced(self.loss, self.cost, self.pulls) if self.has_intercept else self.pulls
        outputs = self.outputs.copy()
        self._add(np.arange(len(pulls)), pulls - self.pulls, outputs)
        primal, dual = self._values(pulls, outputs)
        gap = max(primal - dual, 0.0) / (abs(primal) or 1.0)
        return JointSolution(pulls, self.intercept.copy(), outputs, primal, gap, self.steps, status)


@jit
def _solve_block(
    loss: Loss,
    cost: Floats,
    K: Floats,
    table: Floats,
    pulls: Floats,
    target: float,
    most: int,
    order: Indices,
    seed: Indices,
    memory: Floats,
) -> int:
    """`table` holds the scores, as classes × rows. Returns the number of steps."""
    scores, pull, bend = spare(pulls, memory, 0), spare(pulls, memory, 1), spare(pulls, memory, 2)
    steps = 0
    for _ in range(_SWEEPS * _BLOCK // len(order)):
        shuffle(order, np.int64(0), len(order), seed)
        first = steps
        for r in order:
            for k in range(len(table)):
                scores[k] = table[k, r]
            prior, line = row(pulls, r), K[r]
            if slack(loss, r, scores, prior) >= -target or steps == most:
                continue
            respond(loss, r, scores, prior, max(cost[r] * abs(line[r]), SHARP), pull, bend)
            steps += 1
            for k in range(len(table)):
                change, prior[k], outputs = cost[r] * (pull[k] - prior[k]), pull[k], table[k]
                for j in range(len(outputs) if change else 0):
                    outputs[j] += change * line[j]
        if steps == first:
            break
    return steps
