"""A primal-dual interior-point method for a hinge, with Mehrotra's (1992) predictor and corrector
and Gondzio's (1996) further correctors.

In the terms of `losses.pieces`, each piece has a dual variable p, and a slack u by which it lies
under its group's maximum. Each step is Newton's for W = Σ cost · xᵀα and p · u = μ, while μ falls.
That takes some tens of steps whatever the cost, where the rows change sides thousands of times
under the other methods. But each step is dear, and nothing is gained from a warm start.
"""

import math
from typing import NamedTuple

import numpy as np

from maxmargin._core.outputs import columns, zeros_like
from maxmargin._core.rows import Floats
from maxmargin.linear.losses.pieces import Pieces
from maxmargin.linear.problem import Problem, State
from maxmargin.linear.solver.interior_system import InteriorSystem, step_cost
from maxmargin.linear.solver.newton import score_size
from maxmargin.linear.solver.stopping import LinearGapTracker

_USUAL_STEPS, _MOST_STEPS = 30, 200
_START = 0.01  # about the size of α at first
_CORRECTORS = 6
_MOST_CENTRING = 0.15  # the share of μ that a step aims to keep, after a long one
_TO_BOUNDARY = 0.98
_FORCING = 1e-4  # the error of a linear system, as a share of Σ cost · p · u


def cost(problem: Problem) -> float:
    """Estimated nanoseconds of a solve; infinite if it would take too much memory."""
    return _USUAL_STEPS * (step_cost(problem) + 600e3 + 200 * problem.values_by_row)


def minimise(problem: Problem, state: State, tracker: LinearGapTracker) -> bool:
    """Returns whether the solve is over. If not, rounding errors have ended the progress."""
    tracker.certify(problem.bound(state))  # The first steps will have a worse one.
    path, short_steps = _CentralPath(problem, state, tracker), 0
    for _ in range(_MOST_STEPS):
        size = path.advance()
        short_steps = short_steps + 1 if size < 1e-3 else 0
        tracker.be_patient()
        if tracker.is_over():
            return True
        if (
            not size
            or short_steps > 5
            or path.gap < max(1e-3 * tracker.tol, 1e-10) * tracker.primal
        ):
            break
    return False


class _Step(NamedTuple):
    weights: Floats
    p: Floats
    u: Floats
    size: float
    """The most, up to 1, that keeps p and u positive."""


class _CentralPath:
    def __init__(self, problem: Problem, state: State, tracker: LinearGapTracker) -> None:
        self._problem, self._state, self._tracker = problem, state, tracker
        self._pieces, self._outputs = Pieces.of(problem.loss), problem.loss.outputs
        self._system = InteriorSystem(problem, lambda: tracker.is_late)
        self._cost = problem.cost[:, np.newaxis]
        self._last_size, state.weights[:] = 0.0, 0
        values = self._pieces.linear(np.zeros((len(problem.cost), self._outputs)))
        values += self._pieces.offsets
        self._u = values.max(axis=0) + score_size(problem) - values
        self._p = self._pieces.start(_START)
        self._synchronise()

    def _synchronise(self) -> None:
        problem, state = self._problem, self._state
        self._p /= self._p.sum(axis=0)
        columns(state.alpha, self._outputs)[:] = self._pieces.alpha(self._p)
        state.dual_weights[:] = 0
        problem.design.add_transposed(problem.weighted(state.alpha), state.dual_weights)
        state.scores = problem.design.scores(state.weights)
        self.gap = self._total(self._p * self._u)
        """The duality gap, once W = Σ cost · xᵀα."""

    def _total(self, by_piece: Floats) -> float:
        return float((self._problem.cost @ by_piece).sum())

    def advance(self) -> float:
        """Take one step, and return its size."""
        p, u, state = self._p, self._u, self._state
        self._system.set(self._pieces.curvature(p / u * self._cost))
        step = self._direction(0.0, zeros_like(state.weights), 10 * _FORCING)
        share = self._total(self._products(step, step.size)) / self.gap
        centring = min(share**3, max(_MOST_CENTRING, 1 - self._last_size))
        mu = centring * self.gap * len(self._cost) / (self._problem.cost.sum() * p.size)
        target = mu - step.size**2 * step.p * step.u
        start = step.weights
        del step
        step = self._direction(target, start, _FORCING)

        mu *= max(1, 0.05 / max(centring, 1e-300))
        for _ in range(_CORRECTORS):
            if step.size > 0.9 or self._tracker.is_late:
                break
            # Aim further, and bring the products that would then stray back toward μ.
            products = self._products(step, min(1.0, 1.5 * step.size + 0.1))
            target += np.maximum(products.clip(mu / 10, 10 * mu) - products, -10 * mu)
            del products
            other = self._direction(target, step.weights, _FORCING)
            if not other.size > 1.02 * step.size:
                break
            step = other
        if not (step.size > 0 and math.isfinite(step.weights.sum())):
            return 0.0
        size = self._last_size = _TO_BOUNDARY * step.size
        p += size * step.p
        u += size * step.u
        state.weights += size * step.weights
        self._synchronise()
        return size

    def _products(self, step: _Step, size: float) -> Floats:
        products = self._p + size * step.p
        products *= self._u + size * step.u
        return np.asarray(products)

    def _direction(self, target: Floats | float, start: Floats, forcing: float) -> _Step:
        """Newton's step toward p · u = `target`. Conjugate gradients begin at `start`."""
        problem, state, pieces = self._problem, self._state, self._pieces
        h, dp = self._p / self._u, target / self._u - self._p
        totals = h.sum(axis=0)
        level = dp.sum(axis=0) / totals
        change = zeros_like(state.alpha)
        columns(change, self._outputs)[:] = pieces.alpha(dp - h * level) * self._cost
        right = state.dual_weights - problem.ridge_gradient(state.weights)
        problem.design.add_transposed(change, right)
        # What the solver leaves of the residual is part of the duality gap, which matters late.
        is_late = forcing == _FORCING and self.gap < 100 * self._tracker.tol * self._tracker.primal
        residual = 0.1 * self.gap if is_late else math.inf
        weights = self._system.solve(right, start, forcing * self.gap, residual)

        du = pieces.linear(columns(problem.design.scores(weights), self._outputs))
        np.subtract(level + (h * du).sum(axis=0) / totals, du, out=du)
        dp -= np.multiply(h, du, out=h)
        fall = min(np.divide(dp, self._p, out=h).min(), np.divide(du, self._u, out=h).min())
        return _Step(weights, dp, du, 1 / max(-float(fall), 1.0))
