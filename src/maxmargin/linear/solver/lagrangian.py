"""The differentiable function that Newton's method minimises, and its line search.

For a loss with kinks it is the augmented Lagrangian. Each row's loss is replaced by

    max over α of  dual(α) − α·s − σ ‖α − centre‖² / 2

which smooths a kink over σ units of score. The centres are the Lagrange multipliers. The α at the
minimiser become the next centres, and that sequence converges to the exact solution: it is the
proximal point method on the dual (Rockafellar, 1976). Papers on the augmented Lagrangian usually
call 1/σ its penalty.

For a smooth loss σ is `TINY_SIGMA`, and the function is the objective itself.
"""

import math

import numpy as np

from maxmargin._core.outputs import temporaries, zeros_like
from maxmargin._core.rows import Floats, Indices
from maxmargin.linear.losses.interface import (
    derivatives_along,
    inner,
    multiply_by_hessians,
    prox_all,
)
from maxmargin.linear.problem import Problem, State

_WOLFE = 0.1  # A line search ends when this share of the slope is left (strong Wolfe condition).


class AugmentedLagrangian:
    def __init__(
        self,
        problem: Problem,
        state: State,
        centres: Floats,
        sigma: float,
        positions: Indices | None = None,
    ) -> None:
        self.problem, self.state, self.centres, self.sigma = problem, state, centres, sigma
        self.positions = positions
        """Of its rows, if it is a part of another function."""
        self.curvatures = zeros_like(state.alpha)
        self._changes, self._memory = zeros_like(state.alpha), temporaries(state.alpha)
        self._last_step, self._largest = 1.0, 0.0
        self.prox()

    def part(self, rows: Indices) -> "AugmentedLagrangian":
        """The same function near this point, with all other rows' α fixed."""
        state = self.state
        scores, alpha, centres = (
            a.take(rows, axis=0) for a in (state.scores, state.alpha, self.centres)
        )
        own = State(state.weights.copy(), scores, alpha, state.dual_weights.copy())
        return AugmentedLagrangian(self.problem.take(rows), own, centres, self.sigma, rows)

    def prox(self) -> None:
        """Bring α, the dual weights and the curvatures up to date with the scores."""
        problem, state = self.problem, self.state
        size = prox_all(
            problem.loss, problem.cost, state.scores, self.centres, self.sigma,
            state.alpha, self.curvatures, self._changes, self._memory,
        )  # fmt: skip
        self._largest = max(self._largest, size)
        if self.positions is None and size < 1e-3 * self._largest:
            # Start afresh: the dual weights hold the rounding errors of far larger α than these.
            state.dual_weights[:] = 0
            self._changes, self._largest = problem.weighted(state.alpha), size
        problem.design.add_transposed(self._changes, state.dual_weights)

    def update_multipliers(self, sigma: float) -> tuple[Floats, Floats]:
        """Take α as the centres, with a new σ.

        That moves many rows to another piece of the loss, until the weights catch up. Returns the
        curvatures and the negative gradient as if no row had moved. Their Newton step is a better
        guess at the next minimiser.
        """
        state, curvatures = self.state, self.curvatures * (self.sigma / sigma)
        correction = (state.alpha - self.centres) * self.sigma
        multiply_by_hessians(curvatures, correction)
        residual = self.negative_gradient()
        self.problem.design.add_transposed(correction, residual)
        self.centres[:], self.sigma = state.alpha, sigma
        self.prox()
        return curvatures, residual

    def proximal_term(self) -> float:
        """σ Σ cost · ‖α − centre‖² / 2: about what the next update of the centres will gain."""
        difference = self.state.alpha - self.centres
        return self.sigma * inner(self.problem.cost, difference, difference) / 2

    def negative_gradient(self) -> Floats:
        return np.asarray(self.state.dual_weights - self.problem.ridge_gradient(self.state.weights))

    def gradient_gap(self) -> float:
        """‖gradient‖² / 2: the part of the duality gap that minimising this function removes."""
        residual = self.negative_gradient()
        return float(np.vdot(residual, residual)) / 2

    def line_search(self, direction: Floats) -> tuple[float, float]:
        """Move to about the lowest point along `direction`, by safeguarded Newton steps.

        Returns the Newton decrement, which is the decrease that a whole step would bring if the
        direction were Newton's, and the step size taken.
        """
        problem, state = self.problem, self.state
        slope = -float(np.vdot(self.negative_gradient(), direction))
        if not slope < 0:
            return 0.0, 0.0
        change, ridge_change = problem.design.scores(direction), problem.ridge_gradient(direction)
        quadratic = float(np.vdot(ridge_change, direction))
        linear = float(np.vdot(ridge_change, state.weights))
        if self.positions is not None:  # The fixed rows add a linear term.
            of_all_rows = float(np.vdot(state.dual_weights, direction))
            linear += inner(problem.cost, state.alpha, change) - of_all_rows

        step, low, high = min(1.0, 10 * self._last_step), 0.0, math.inf
        for count in range(60):
            first, second = derivatives_along(
                problem.loss, problem.cost, state.scores, change, step,
                self.centres, self.sigma, self._memory,
            )  # fmt: skip
            first, second = first + linear + step * quadratic, second + quadratic
            if abs(first) <= -_WOLFE * slope:
                break
            low, high = (step, high) if first < 0 else (low, step)
            guess = step - first / second if second > 0 else math.inf
            if high == math.inf:
                step = min(guess, 10 * low)
            elif low < guess < high and count % 3 < 2:
                step = guess
            elif high > 10 * low:
                step = max(math.sqrt(low * high), high / 10)
            else:
                step = (low + high) / 2
        else:
            step = low
        change *= step
        state.weights += step * direction
        state.scores += change
        self._last_step = step or 1.0
        self.prox()
        return -slope / 2, step
