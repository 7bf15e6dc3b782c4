"""The linear kernel on many rows. Through the weights, a product with it takes linear time, and the
linear solvers find nearly all of a kernel machine's solution."""

from dataclasses import replace
from typing import cast

import numpy as np

from maxmargin._core import outputs
from maxmargin._core.elsewhere import Elsewhere
from maxmargin._core.rows import Floats, Indices, copy_rows
from maxmargin._core.threads import Team, single_threaded_blas
from maxmargin.kernels.gram import Gram
from maxmargin.kernels.space import Space
from maxmargin.losses.interface import Loss
from maxmargin.solvers.linear.design import Design
from maxmargin.solvers.linear.problem import Problem
from maxmargin.solvers.linear.referee import Solution
from maxmargin.solvers.linear.strategy import solve
from maxmargin.solvers.selection import WHOLE_BLOCK
from maxmargin.solvers.stopping import Limits, Observer

_MANY_ROWS = 2000
_STEEP = 1e3  # C‖x‖², from which SMO is slow on any but the smallest problems


def has_weights(space: Space) -> bool:
    """Whether the kernel is linear, with weights that take no more room than the data."""
    X = space.points.matrix
    return bool(space.kernel.name == "linear" and X.shape[1] < 2**16 + 8 * X.size)


def beats_smo(space: Space, rows: int, cost: float) -> bool:
    """Whether a binary problem of this many rows, at this C, is better solved by its weights."""
    if rows <= WHOLE_BLOCK or not has_weights(space):
        return False
    stored = space.points.matrix.size / space.points.matrix.shape[0]
    is_steep = rows > stored and cost * space.points.norms.mean() > _STEEP
    is_thin = stored < 0.05 * space.points.matrix.shape[1]
    return bool(rows > max(_MANY_ROWS, 5 * stored) or is_steep or is_thin)


def new_gram(
    space: Space,
    rows: Indices,
    team: Team,
    cache_bytes: float,
    *,
    is_linear: bool,
    shared: bool = False,
) -> Gram:
    if isinstance(X := space.points.matrix, Elsewhere):
        return cast(Gram, X.gram(space, rows, team, is_linear=is_linear))
    if is_linear:
        return LinearGram(space, rows, team)
    return Gram(space, rows, team, cache_bytes, shared=shared)


class LinearGram(Gram):
    def __init__(self, space: Space, index: Indices, team: Team) -> None:
        super().__init__(space, index, team, 0.0)
        X, centre = space.points.matrix, space.points.centre
        if centre is None:
            self.design = Design.of(X, index, 0.0, team)
        else:
            centred = np.empty((len(index), X.shape[1]))
            copy_rows(space.points.data, index, centre, centred)
            self.design = Design.of(centred, np.arange(len(index)), 0.0, team)
        self._now = self.design

    def set_precision(self, *, exact: bool) -> None:
        self._started = True

    def activate(self, rows: Indices) -> None:
        super().activate(rows)
        self._now = self.design.take(rows)

    def restrict(self, kept: Indices) -> None:
        super().restrict(kept)
        self._now = self._now.take(kept)

    def restriction_cost(self, kept: int, parked: int) -> float:
        return 500e3 + 60.0 * kept + 30.0 * parked

    def update(self, positions: Indices, changes: Floats, out: Floats) -> None:
        size = len(self._now.index)
        out[:size] += self._now.scores(_image(self._now.take(positions), changes))
        self.work += size * (10 + self._now.row_cost(1))

    def update_all(self, positions: Indices, changes: Floats, out: Floats) -> None:
        factors = changes.ravel() if changes.shape[1] == 1 else changes
        out += self._now.scores(_image(self._now.take(positions), factors)).reshape(out.shape)

    def change(self, coefficients: Floats) -> Floats:
        return self.design.scores(_image(self.design, coefficients))

    def product(self, beta: Floats, rows: Indices, *, exact: bool = False) -> Floats:
        return self.design.take(rows).scores(_image(self.design, beta))

    def head_start(
        self,
        loss: Loss,
        cost: Floats,
        limits: Limits,
        observer: Observer | None = None,
        bias: float = 1.0,
    ) -> Solution:
        """Solve with a free intercept, so closely that the pulls alone give the scores to `tol`.

        A row of cost 0 gets no pull. With a `bias` of 0 there is no intercept.
        """
        rows = np.flatnonzero(cost)
        problem = Problem(replace(self.design, bias=bias), loss, cost, bool(bias))
        close = replace(limits, tol=max(limits.tol**2, 1e-11), max_steps=min(limits.max_steps, 500))
        with single_threaded_blas(), np.errstate(all="ignore"):
            part = problem.take(rows) if len(rows) < len(cost) else problem
            solution = solve(part, close, observer, drift=limits.tol / 4)
        pulls = outputs.zeros_like(solution.pulls, len(cost))
        pulls[rows] = np.nan_to_num(solution.pulls)
        return solution._replace(pulls=pulls)


def _image(design: Design, factors: Floats) -> Floats:
    weights = outputs.zeros_like(factors, design.width)
    design.add_image(factors, weights)
    return weights
