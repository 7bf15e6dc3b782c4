"""The alternating direction method of multipliers (Gabay and Mercier, 1976), for a hinge.

It splits a `Problem` into the penalty on W and the loss of scores z, with the constraint XW = z.
One step is the loss's `prox`, and the other a ridge regression of z on X. That has the same matrix
for all classes and all steps, and solving it exactly removes the correlation of the features. So
this is the method for rows that are separable, but only along directions of small variance. Where
many rows stay on the wrong side under a large cost, it is slow.

The iteration is written in Douglas and Rachford's form, on the point v = z − σα.
"""

import math
from collections.abc import Callable

import numpy as np

from maxmargin._core.outputs import columns, temporaries, zeros_like
from maxmargin._core.rows import Floats
from maxmargin.linear.losses.interface import inner, prox_all
from maxmargin.linear.problem import Problem, State
from maxmargin.linear.solver import hessian
from maxmargin.linear.solver.anderson import Anderson
from maxmargin.linear.solver.cholesky import Cholesky
from maxmargin.linear.solver.stopping import LinearGapTracker

_STEPS_PER_ROUND = 10
_MEMORY = 10
_RELAXATION = 1.8
_IMBALANCE = 2.5  # of ‖z‖ and σ‖α‖, beyond which σ changes


def fits(problem: Problem) -> bool:
    by_row = (2 * _MEMORY + 14) * problem.values_by_row
    return by_row + 4 * problem.design.width**2 <= hessian.room(problem)


def cost(problem: Problem, steps: float) -> float:
    """Estimated nanoseconds of a solve that takes this many steps."""
    design = problem.design
    start = len(problem.cost) * hessian.outer_cost(design) + 3 * hessian.factor_cost(design.width)
    return start + steps * _step_cost(problem)


def _step_cost(problem: Problem) -> float:
    solving = problem.design.width**2 * (0.5 + problem.loss.outputs / 10)
    return 100e3 + 2 * problem.pass_cost + solving + 30 * problem.values_by_row


def minimise(
    problem: Problem,
    state: State,
    tracker: LinearGapTracker,
    should_continue: Callable[[float, float], bool],
) -> bool:
    """Returns whether the solve is over.

    After each round, `should_continue` is told its estimated nanoseconds, and how far XW is from z.
    """
    splitting, rounds, next_change = _Splitting(problem, state), 0, 1
    while True:
        for _ in range(_STEPS_PER_ROUND):
            error = splitting.step()
            if tracker.is_late:
                break
        splitting.synchronise()
        if tracker.is_over():
            return True
        if not should_continue(_STEPS_PER_ROUND * _step_cost(problem), error):
            return False
        rounds += 1
        if rounds >= next_change and splitting.rebalance():
            next_change = 2 * rounds


class _Splitting:
    def __init__(self, problem: Problem, state: State) -> None:
        self._problem, self._state, width = problem, state, problem.design.width
        self._gram = np.zeros((width, width))
        problem.design.add(hessian.add_outer, problem.cost, 1.0, self._gram)
        self._point, self._zeros = zeros_like(state.alpha), zeros_like(state.alpha)
        self._unused = zeros_like(state.alpha), zeros_like(state.alpha)
        self._anderson = Anderson(_MEMORY, self._point.size)
        self._set_sigma(float(problem.cost.sum()) * problem.typical_norm / width / 1000)

    def _set_sigma(self, sigma: float) -> None:
        problem = self._problem
        ridge = problem.ridge_gradient(np.full(len(self._gram), sigma))
        self._factor = Cholesky(0, problem.design.pool)  # Frees the last one first.
        self._factor = Cholesky.of(self._gram, ridge, problem.design.pool)
        self._sigma, self._least = sigma, math.inf
        self._anderson.forget()

    def step(self) -> float:
        """Returns ‖XW − z‖ / ‖z‖."""
        problem, state, point = self._problem, self._state, self._point
        prox_all(
            problem.loss, problem.cost, point, self._zeros, self._sigma,
            state.alpha, *self._unused, temporaries(point),
        )  # fmt: skip
        shift = self._sigma * state.alpha
        self._targets = point + shift
        right, outputs = zeros_like(state.weights), problem.loss.outputs
        problem.design.add_transposed(problem.weighted(self._targets + shift), right)
        columns(state.weights, outputs)[:] = self._factor.solve(columns(right, outputs))
        state.scores = problem.design.scores(state.weights)

        error = state.scores - self._targets
        size = self._norm(error)
        if size > 2 * self._least:  # The extrapolation went astray.
            self._anderson.forget()
            self._least = size
        self._least = min(self._least, size)
        self._anderson.record((point + _RELAXATION * error).ravel(), error.ravel())
        self._point = self._anderson.extrapolated().reshape(point.shape)
        return size / (self._norm(self._targets) or 1.0)

    def _norm(self, by_row: Floats) -> float:
        return math.sqrt(inner(self._problem.cost, by_row, by_row))

    def synchronise(self) -> None:
        """Complete the state. Its weights are stretched, since XW only nearly has z's margins."""
        problem, state = self._problem, self._state
        state.dual_weights[:] = 0
        problem.design.add_transposed(problem.weighted(state.alpha), state.dual_weights)
        error = float(np.abs(state.scores - self._targets).max())
        factors = 1 + error * np.array([0, 0.125, 0.25, 0.5, 1, 2])
        best = min(factors, key=lambda f: problem.primal(f * state.weights, f * state.scores))
        state.weights *= best
        state.scores *= best

    def rebalance(self) -> bool:
        """Convergence is fastest when z and σα are of one size. Returns whether σ changed."""
        alpha = self._state.alpha
        sizes = self._norm(self._targets), self._sigma * self._norm(alpha)
        if not 0 < _IMBALANCE * min(sizes) < max(sizes) < math.inf:
            return False
        self._set_sigma(self._sigma * min(max(sizes[0] / sizes[1], 0.01), 100))
        self._point = self._targets - self._sigma * alpha
        return True
