"""Dual coordinate ascent: each row in turn takes its best pull, and the weights follow.

It needs a ridge of 1 and no lasso. A free intercept is held by the method of multipliers: it
follows the sum of the pulls as a penalised one would, and moves by that sum again after each epoch.
"""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from maxmargin._core.jit import jit
from maxmargin._core.outputs import dot, row, score, spare, spares, spread, zeros
from maxmargin._core.prefetch import prefetch, prefetch_row, prefetch_start
from maxmargin._core.rows import Floats, Indices
from maxmargin._core.scalars import greater
from maxmargin._core.threads import LONGEST_CALL
from maxmargin.linear.design import squared_norm
from maxmargin.linear.losses.bulk import row_gap, slacks
from maxmargin.linear.losses.interface import SHARP, Loss, prox, slack
from maxmargin.linear.problem import Problem, State
from maxmargin.linear.solver.referee import Referee
from maxmargin.linear.solver.shuffling import RUN, scatter, shuffle

_ROUND = 6  # passes' worth of visits between two looks at all rows
_FALL = 0.003  # A round also ends when this share of the gap is left.
_PUSH = 0.1  # the square of a free intercept's feature, as a share of ‖x‖²
_RESTLESS, _CALM = 3.0, 0.2  # a row's gain, over the mean, at which extra turns start and stop
_AHEAD = 6  # visits by which loading runs ahead


class _Rows(NamedTuple):
    X: Any
    numbers: Indices
    bias: float
    push: float
    """The constant feature, as the updates of the weights see it."""
    cost: Floats
    stiffness: Floats
    """cost · ‖x‖², or 0 until the row first moves."""
    is_active: Floats
    balance: Floats
    """Σ cost · α."""
    seed: Indices


def visit_cost(problem: Problem) -> float:
    """Estimated nanoseconds of one row's turn."""
    loss = problem.loss
    own = (15 if loss.is_piecewise else 170) + 8 * loss.outputs
    return 1.5 * problem.design.row_cost(loss.outputs) + own


def ascend(
    problem: Problem, state: State, referee: Referee, persist: Callable[[float], bool]
) -> None:
    """Start from `state.pulls`. After each round, `persist` is told its estimated nanoseconds."""
    epochs, size = _Epochs(problem, state), len(problem.cost)
    while True:
        visits, gap = 0, math.inf
        target = max(_FALL * referee.gap * referee.primal, referee.aim * referee.estimate / 2)
        while visits < _ROUND * size and gap > target and not referee.is_late:
            count, gap = epochs.run()
            visits += count
            if not referee.steps and 20 * count > size:  # The objective's size is not known yet.
                target = referee.aim * problem.dual(state.alpha, state.weights) / 2
        epochs.complete()
        if referee.is_over(state) or not persist(visits * visit_cost(problem) + problem.pass_cost):
            return
        epochs.review()


class _Epochs:
    """Passes over the active rows: those that have not lately been far from moving."""

    def __init__(self, problem: Problem, state: State) -> None:
        self._problem, self._state = problem, state
        design, size, push = problem.design, len(problem.cost), problem.design.bias
        if problem.free_intercept:  # Under a small cost it must be larger, or the intercept lags.
            least = min(0.3, 1000 / size) / float(problem.cost.mean())
            push = max(_PUSH * problem.typical_norm, least)
        balance = zeros(1, problem.loss.outputs) + state.image[-1] / (design.bias or 1)
        self._rows = _Rows(
            design.X, design.index, design.bias, push, problem.cost,
            np.zeros(size), np.ones(size, bool), balance, np.ones(1, np.int64),
        )  # fmt: skip
        problem.penalised(state.weights)[:] = problem.penalised(state.image)
        self._active, self._order = np.arange(size), np.empty(size, np.int64)
        self._runs, self._memory = np.empty(size // RUN + 1, np.int64), spares(state.alpha)
        self._step = int(1 + LONGEST_CALL / visit_cost(problem))
        self._limit = self._gain = self._gap = math.inf

    def run(self) -> tuple[int, float]:
        """One epoch. Returns its visits, and a forecast of the gap."""
        problem, state, rows = self._problem, self._state, self._rows
        count = _arrange(self._active, rows.is_active, self._runs, rows.seed, self._order)
        self._active, visits, gap = self._active[:count], 200, 0.0  # A call costs that many.
        # A row's gap costs as much as its turn where it takes logarithms, and a sample will do.
        stride = 8 if count > 4000 and not problem.loss.is_piecewise else 1
        for at in range(0, count, self._step):
            problem.design.pool.check()
            order = self._order[at : min(at + self._step, count)]
            done, seen, self._gain, violation = _visit(
                rows, problem.loss, state.weights, state.alpha,
                order, self._limit, self._gain, stride, self._memory,
            )  # fmt: skip
            visits, gap = visits + done, gap + seen
        self._limit = violation if count else 0.0
        if problem.free_intercept:
            gap += float(np.vdot(np.abs(rows.balance), 1 + np.abs(state.weights[-1])))
            state.weights[-1] += rows.push * rows.balance[0]
        # The visits met the gaps that the last epoch left, and this one has cut them in its turn.
        fall, self._gap = gap / self._gap if gap < self._gap < math.inf else 1.0, gap
        return visits, gap * math.sqrt(max(fall, 0.0))

    def complete(self) -> None:
        """Bring the rest of the state in step with the weights."""
        state, design = self._state, self._problem.design
        state.image[:] = state.weights
        state.image[-1] = self._rows.balance[0] * design.bias
        state.scores = design.scores(state.weights)

    def review(self) -> None:
        """Choose the active rows anew, by the scores of all."""
        if self._problem.loss.is_piecewise:
            room = np.empty(len(self._order))
            slacks(self._problem.loss, self._state.scores, self._state.alpha, room)
            np.less_equal(room, self._limit, out=self._rows.is_active)
            self._active = np.flatnonzero(self._rows.is_active)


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
    rows: _Rows,
    loss: Loss,
    weights: Floats,
    alpha: Floats,
    order: Indices,
    limit: float,
    usual_gain: float,
    stride: int,
    memory: Floats,
) -> tuple[int, float, float, float]:
    """Give each row of `order` its turn, and retire those whose slack exceeds `limit`.

    A few rows, such as twins with different labels, need many times the turns of the rest. So those
    that gain most go round again, for up to as many visits in all. Returns the number of visits;
    and from the first turns, the sum of the gaps as every `stride`-th row shows it, the mean gain
    and the typical violation.
    """
    scores, pull, bend = spare(alpha, memory, 0), spare(alpha, memory, 1), spare(alpha, memory, 2)
    X, index, balance = rows.X, rows.numbers, row(rows.balance, 0)
    count, visits, unrest = len(order), 0, _RESTLESS * usual_gain
    moved, gap, gains, squares = 0, 0.0, 0.0, 0.0
    while count and visits < 2 * len(order):
        restless = 0
        for at in range(count):
            if at + 3 * _AHEAD < count:
                prefetch(index, order[np.uint64(at + 3 * _AHEAD)])
                prefetch_start(X, index[np.uint64(order[np.uint64(at + 2 * _AHEAD)])])
                soon = order[np.uint64(at + _AHEAD)]
                prefetch_row(X, index[np.uint64(soon)])
                for k in range(0, len(pull), 8):
                    prefetch(alpha, soon * len(pull) + k)
                prefetch(loss.targets, soon)
                prefetch(rows.cost, soon)
                prefetch(rows.stiffness, soon)
            r: Any = np.uint64(order[at])
            prior, cost = row(alpha, r), rows.cost[r]
            score(X, index[r], rows.bias, weights, scores)
            room = slack(loss, r, scores, prior)
            rows.is_active[r] = room <= limit
            if room >= 0:
                continue
            if not visits and not at & (stride - 1):
                gap += stride * cost * row_gap(loss, r, scores, prior)
            if not rows.stiffness[r]:
                size = squared_norm(X, index[r]) + rows.bias * rows.push
                rows.stiffness[r] = greater(cost * size, SHARP)
            prox(loss, r, scores, prior, rows.stiffness[r], pull, bend)
            for k in range(len(pull)):
                prior[k], pull[k] = pull[k], cost * (pull[k] - prior[k])
                balance[k] += pull[k]
            spread(X, index[r], rows.push, pull, weights)
            gain = dot(pull, pull) * rows.stiffness[r] / cost
            if not visits:
                gains, squares, moved = gains + gain, squares + room * room, moved + 1
            order[restless] = r
            restless += gain > unrest
        visits, count, unrest = visits + count, restless, _CALM * gains / max(moved, 1)
        shuffle(order, np.int64(0), count, rows.seed)
    return visits, gap, gains / max(moved, 1), math.sqrt(squares / max(moved, 1))
