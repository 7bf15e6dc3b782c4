"""Dual coordinate ascent with shrinking: the dual coordinate descent of Hsieh et al. (2008).

    maximise over α    Σᵢ costᵢ · dualᵢ(αᵢ)  −  ‖W‖² / 2,    where  W = Σᵢ costᵢ xᵢᵀαᵢ

That is the dual of a `Problem` with a ridge of 1 and no lasso. Each row in turn, in random order,
maximises it over its own α, and W follows. That step is the loss's `prox`, with σ = cost · ‖x‖².

A free intercept adds the constraint Σ cost · α = 0, and is its multiplier in the method of
multipliers (Hestenes, 1969). During an epoch it follows that sum as a penalised intercept would.
After each epoch it moves by that sum again.

Under a large cost the epochs creep along one direction. So after the first rounds they get
Nesterov's momentum, which restarts whenever the dual has fallen (O'Donoghue and Candès, 2015).
"""

import math
from collections.abc import Callable
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from maxmargin._core.jit import jit
from maxmargin._core.memory import prefetch
from maxmargin._core.outputs import add_outer, dot, row, score, temporaries, temporary, zeros
from maxmargin._core.rows import Floats, Indices, prefetch_row, prefetch_start
from maxmargin._core.scalars import greater
from maxmargin._core.threads import LONGEST_CALL
from maxmargin.linear.design import squared_norm
from maxmargin.linear.losses.interface import (
    TINY_SIGMA,
    Loss,
    prox,
    prox_all,
    row_gap,
    slack,
    slacks,
)
from maxmargin.linear.problem import Problem, State
from maxmargin.linear.solver.shuffling import RUN, scatter, shuffle
from maxmargin.linear.solver.stopping import LinearGapTracker

_PASSES_PER_ROUND = 6  # passes' worth of visits between two evaluations of the gap
_LEAST_VISITS = 6000  # or this many, as an evaluation has a fixed cost
_GAP_LEFT = 0.003  # A round also ends when this share of the gap is left.
_PENALTY_SHARE = 0.1  # the method of multipliers' penalty, as a share of ‖x‖²
_REVISIT_ABOVE = 3.0  # A row is visited again if it gains this many times the mean gain,
_REVISIT_UNTIL = 0.2  # and then again and again, until its gain falls to this share of the mean.
_PLAIN_ROUNDS = 2  # before momentum begins
_EPOCHS_PER_JUMP = 2
_HUGE_SIGMA = 1e100  # at which `prox` is the projection on the feasible α
_AHEAD = 6  # visits by which prefetching runs ahead


class _Workspace(NamedTuple):
    X: Any
    numbers: Indices
    bias: float
    bias_step: float
    """Stands for `bias` in the updates of the weights. For a free intercept, it is the penalty."""
    cost: Floats
    diagonal: Floats
    """cost · ‖x‖², the diagonal of the dual's Hessian. It is 0 until the row first moves."""
    is_active: Floats
    alpha_sum: Floats
    """Σ cost · α."""
    seed: Indices


def visit_cost(problem: Problem) -> float:
    """Estimated nanoseconds of one visit to a row."""
    loss = problem.loss
    own = (15 if loss.is_piecewise else 170) + 8 * loss.outputs
    return 1.5 * problem.design.row_cost(loss.outputs) + own


def maximise(
    problem: Problem,
    state: State,
    tracker: LinearGapTracker,
    should_continue: Callable[[float], bool],
) -> bool:
    """Start from `state.alpha`. Returns whether the solve is over.

    After each round, `should_continue` is told its estimated nanoseconds.
    """
    epochs, size = _Epochs(problem, state), len(problem.cost)
    most = max(_PASSES_PER_ROUND * size, _LEAST_VISITS)
    while True:
        visits, gap, known = 0, math.inf, math.inf
        target = max(_GAP_LEFT * tracker.gap * tracker.primal, tracker.tol * tracker.estimate / 2)
        while visits < most and gap > target and not tracker.is_late:
            if tracker.steps >= _PLAIN_ROUNDS and problem.loss.is_piecewise:
                visits += epochs.extrapolate()
            count, gap = epochs.run()
            visits += count
            # At first the objective's size is not known.
            if not tracker.steps and 20 * count > size and gap < known / 10:
                target, known = tracker.tol * problem.dual(state.alpha, state.weights) / 2, gap
        epochs.synchronise()
        if tracker.is_over():
            return True
        if not should_continue(visits * visit_cost(problem) + problem.pass_cost):
            return False
        epochs.unshrink()


class _Epochs:
    """Passes over the active rows: those that shrinking has not set aside."""

    def __init__(self, problem: Problem, state: State) -> None:
        self._problem, self._state = problem, state
        design, size, bias_step = problem.design, len(problem.cost), problem.design.bias
        if problem.free_intercept:  # Under a small cost it must be larger, or the intercept lags.
            least = min(0.3, 1000 / size) / float(problem.cost.mean())
            bias_step = max(_PENALTY_SHARE * problem.typical_norm, least)
        alpha_sum = zeros(1, problem.loss.outputs) + state.dual_weights[-1] / (design.bias or 1)
        self._work = _Workspace(
            design.X, design.index, design.bias, bias_step, problem.cost,
            np.zeros(size), np.ones(size, bool), alpha_sum, np.ones(1, np.int64),
        )  # fmt: skip
        problem.penalised(state.weights)[:] = problem.penalised(state.dual_weights)
        self._active, self._order = np.arange(size), np.empty(size, np.int64)
        self._runs, self._memory = np.empty(size // RUN + 1, np.int64), temporaries(state.alpha)
        self._step = int(1 + LONGEST_CALL / visit_cost(problem))
        self._limit = self._gain = self._gap = math.inf
        self._last_alpha, self._last_value = np.empty(0), -math.inf
        self._epochs = self._jumps = 0

    def run(self) -> tuple[int, float]:
        """One epoch. Returns its visits, and a forecast of the gap."""
        problem, state, work = self._problem, self._state, self._work
        count = _arrange(self._active, work.is_active, self._runs, work.seed, self._order)
        self._active, visits, gap = self._active[:count], 200, 0.0  # A call costs that many.
        # A row's gap costs as much as its update where it takes logarithms, and a sample will do.
        stride = 8 if count > 4000 and not problem.loss.is_piecewise else 1
        for at in range(0, count, self._step):
            problem.design.pool.check()
            order = self._order[at : min(at + self._step, count)]
            done, seen, self._gain, violation = _visit(
                work, problem.loss, state.weights, state.alpha,
                order, self._limit, self._gain, stride, self._memory,
            )  # fmt: skip
            visits, gap = visits + done, gap + seen
        self._limit = violation if count else 0.0
        if problem.free_intercept:
            gap += float(np.vdot(np.abs(work.alpha_sum), 1 + np.abs(state.weights[-1])))
            state.weights[-1] += work.bias_step * work.alpha_sum[0]
        # The visits saw the gaps that the last epoch left, and this epoch has reduced them again.
        fall, self._gap = gap / self._gap if gap < self._gap < math.inf else 1.0, gap
        return visits, gap * math.sqrt(max(fall, 0.0))

    def extrapolate(self) -> int:
        """Every few calls, move α further along its last change. Returns the visits that costs."""
        problem, state, work = self._problem, self._state, self._work
        self._epochs += 1
        # A jump reads every α and weight, which few active rows must first earn.
        reading = (state.alpha.size + state.weights.size) // 10
        if self._epochs < _EPOCHS_PER_JUMP or self._epochs * (200 + len(self._active)) < reading:
            return 0
        self._epochs = 0
        value = problem.dual(state.alpha, state.weights)
        if problem.free_intercept:
            value -= float(np.vdot(state.weights[-1], work.alpha_sum))
        self._jumps = self._jumps + 1 if value > self._last_value > -math.inf else 0
        last, self._last_alpha, self._last_value = self._last_alpha, state.alpha.copy(), value
        if not self._jumps:
            return 0
        change = state.alpha[self._active] - last[self._active]
        has_moved = change.reshape(len(change), -1).any(axis=1) if len(change) else change != 0
        rows = self._active[has_moved]
        part, alpha = problem.take(rows), state.alpha[rows]
        centres = alpha + self._jumps / (self._jumps + 3) * change[has_moved]
        scores, curvatures, changes = (np.zeros(alpha.shape) for _ in range(3))
        prox_all(
            part.loss, part.cost, scores, centres, _HUGE_SIGMA,
            alpha, curvatures, changes, self._memory,
        )  # fmt: skip
        state.alpha[rows] = alpha
        work.alpha_sum[0] += changes.sum(axis=0)
        replace(part.design, bias=work.bias_step).add_transposed(changes, state.weights)
        return len(rows) // 2 + 500

    def synchronise(self) -> None:
        """Bring the rest of the state in step with the weights."""
        state, design = self._state, self._problem.design
        state.dual_weights[:] = state.weights
        state.dual_weights[-1] = self._work.alpha_sum[0] * design.bias
        state.scores = design.scores(state.weights)

    def unshrink(self) -> None:
        """Choose the active rows anew, by the scores of all."""
        if self._problem.loss.is_piecewise:
            room = np.empty(len(self._order))
            slacks(self._problem.loss, self._state.scores, self._state.alpha, room)
            np.less_equal(room, self._limit, out=self._work.is_active)
            self._active = np.flatnonzero(self._work.is_active)


@jit
def _arrange(active: Indices, is_active: Floats, runs: Indices, seed: Indices, out: Indices) -> int:
    count = 0
    for r in active:
        active[count] = r
        count += is_active[r]
    scatter(active, count, runs, seed, out)
    return count


@jit
def _visit(
    work: _Workspace,
    loss: Loss,
    weights: Floats,
    alpha: Floats,
    order: Indices,
    limit: float,
    usual_gain: float,
    stride: int,
    memory: Floats,
) -> tuple[int, float, float, float]:
    """Update the α of each row of `order`, and shrink the rows whose slack exceeds `limit`.

    A few rows, such as duplicates with different labels, need many times the updates of the rest.
    So those that gain most are visited again, until the number of visits has doubled.

    Returns the number of visits, and three figures of the first visits: the duality gap, estimated
    from every `stride`-th row; the mean gain; and the root mean square of the KKT violations.
    """
    scores, new = temporary(alpha, memory, 0), temporary(alpha, memory, 1)
    curvature = temporary(alpha, memory, 2)
    X, index, alpha_sum = work.X, work.numbers, row(work.alpha_sum, 0)
    count, visits, threshold = len(order), 0, _REVISIT_ABOVE * usual_gain
    moved, gap, gains, squares = 0, 0.0, 0.0, 0.0
    while count and visits < 2 * len(order):
        revisits = 0
        for at in range(count):
            if at + 3 * _AHEAD < count:
                prefetch(index, order[np.uint64(at + 3 * _AHEAD)])
                prefetch_start(X, index[np.uint64(order[np.uint64(at + 2 * _AHEAD)])])
                soon = order[np.uint64(at + _AHEAD)]
                prefetch_row(X, index[np.uint64(soon)])
                for k in range(0, len(new), 8):
                    prefetch(alpha, soon * len(new) + k)
                prefetch(loss.targets, soon)
                prefetch(work.cost, soon)
                prefetch(work.diagonal, soon)
            r: Any = np.uint64(order[at])
            old, cost = row(alpha, r), work.cost[r]
            score(X, index[r], work.bias, weights, scores)
            room = slack(loss, r, scores, old)
            work.is_active[r] = room <= limit
            if room >= 0:
                continue
            if not visits and not at & (stride - 1):
                gap += stride * cost * row_gap(loss, r, scores, old)
            if not work.diagonal[r]:
                size = squared_norm(X, index[r]) + work.bias * work.bias_step
                work.diagonal[r] = greater(cost * size, TINY_SIGMA)
            prox(loss, r, scores, old, work.diagonal[r], new, curvature)
            for k in range(len(new)):  # From here on, `new` holds the change in cost · α.
                old[k], new[k] = new[k], cost * (new[k] - old[k])
                alpha_sum[k] += new[k]
            add_outer(X, index[r], work.bias_step, new, weights)
            gain = dot(new, new) * work.diagonal[r] / cost
            if not visits:
                gains, squares, moved = gains + gain, squares + room * room, moved + 1
            order[revisits] = r
            revisits += gain > threshold
        visits, count, threshold = visits + count, revisits, _REVISIT_UNTIL * gains / max(moved, 1)
        shuffle(order, np.int64(0), count, work.seed)
    return visits, gap, gains / max(moved, 1), math.sqrt(squares / max(moved, 1))
