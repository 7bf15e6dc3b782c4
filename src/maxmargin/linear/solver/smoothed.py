"""The differentiable function that Newton's method minimises.

For a smooth loss it is the objective. For a hinge it is the augmented Lagrangian: the pulls are
tied to their `priors` by a spring of some stiffness, which rounds the kink over that many units of
score. Its minimiser gives the next priors, and the sequence of them ends at the exact solution.
"""

import math

import numpy as np

from maxmargin._core.outputs import spares, zeros_like
from maxmargin._core.rows import Floats, Indices
from maxmargin.linear.losses.bulk import bend_all, inner, respond_all, slopes
from maxmargin.linear.problem import Problem, State

_FLAT = 0.1  # A line search ends when this share of the slope is left.


class Smoothed:
    def __init__(
        self,
        problem: Problem,
        state: State,
        priors: Floats,
        stiffness: float,
        positions: Indices | None = None,
    ) -> None:
        self.problem, self.state, self.priors, self.stiffness = problem, state, priors, stiffness
        self.positions = positions
        """Of its rows, if it is a part of another function."""
        self.bends = zeros_like(state.alpha)
        self._changes, self._memory = zeros_like(state.alpha), spares(state.alpha)
        self._last_step, self._largest = 1.0, 0.0
        self.prox()

    def part(self, rows: Indices) -> "Smoothed":
        """The same function near this point, with all other rows' pulls fixed."""
        state = self.state
        scores, alpha, priors = (
            a.take(rows, axis=0) for a in (state.scores, state.alpha, self.priors)
        )
        own = State(state.weights.copy(), scores, alpha, state.image.copy())
        return Smoothed(self.problem.take(rows), own, priors, self.stiffness, rows)

    def prox(self) -> None:
        """Bring the pulls, their image and the bends up to date with the scores."""
        problem, state = self.problem, self.state
        size = respond_all(
            problem.loss, problem.cost, state.scores, self.priors, self.stiffness,
            state.alpha, self.bends, self._changes, self._memory,
        )  # fmt: skip
        self._largest = max(self._largest, size)
        if self.positions is None and size < 1e-3 * self._largest:
            # The image holds the rounding errors of far larger pulls than these.
            state.image[:], self._changes, self._largest = 0, problem.weighted(state.alpha), size
        problem.design.add_image(self._changes, state.image)

    def sharpen(self, stiffness: float) -> tuple[Floats, Floats]:
        """Take the pulls as the priors, with a weaker spring.

        That throws many rows off their piece of the loss until the weights catch up. Returns the
        bends and the descent as if they had all stayed: a better guide to the next minimiser.
        """
        state, bends = self.state, self.bends * (self.stiffness / stiffness)
        surge = (state.alpha - self.priors) * self.stiffness
        bend_all(bends, surge)
        descent = self.descent()
        self.problem.design.add_image(surge, descent)
        self.priors[:], self.stiffness = state.alpha, stiffness
        self.prox()
        return bends, descent

    def tension(self) -> float:
        """The energy of the springs: about what the next priors will gain."""
        stretch = self.state.alpha - self.priors
        return self.stiffness * inner(self.problem.cost, stretch, stretch) / 2

    def descent(self) -> Floats:
        """The negative gradient."""
        return np.asarray(self.state.image - self.problem.ridged(self.state.weights))

    def search(self, direction: Floats) -> tuple[float, float]:
        """Move to about the lowest point along `direction`.

        Returns the gain that a whole step would bring if it were Newton's, and the step taken.
        """
        problem, state = self.problem, self.state
        slope = -float(np.vdot(self.descent(), direction))
        if not slope < 0:
            return 0.0, 0.0
        change, ridged = problem.design.scores(direction), problem.ridged(direction)
        bend = float(np.vdot(ridged, direction))
        tilt = float(np.vdot(ridged, state.weights))
        if self.positions is not None:  # The fixed rows add a linear term.
            tilt += inner(problem.cost, state.alpha, change) - float(
                np.vdot(state.image, direction)
            )

        step, low, high = min(1.0, 10 * self._last_step), 0.0, math.inf
        for count in range(60):
            first, second = slopes(
                problem.loss, problem.cost, state.scores, change, step,
                self.priors, self.stiffness, self._memory,
            )  # fmt: skip
            first, second = first + tilt + step * bend, second + bend
            if abs(first) <= -_FLAT * slope:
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
