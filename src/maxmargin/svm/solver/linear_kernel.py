"""The linear kernel on many rows. Through the weights, a product with it takes linear time, and the
linear solvers find nearly all of a kernel machine's solution."""

from dataclasses import replace
from typing import Any, cast

import numpy as np
from scipy.linalg import lapack

from maxmargin._core import outputs
from maxmargin._core.rows import Floats, Indices, copy_rows
from maxmargin._core.stopping import Limits, Observer
from maxmargin._core.threads import ThreadPool, single_threaded_blas
from maxmargin.kernels.functions import Linear
from maxmargin.kernels.gram import Gram
from maxmargin.kernels.plan import KernelPlan
from maxmargin.linear.design import Design
from maxmargin.linear.losses.interface import Loss
from maxmargin.linear.losses.single import hinge, insensitive
from maxmargin.linear.problem import Problem
from maxmargin.linear.solver.stopping import Solution
from maxmargin.linear.solver.strategy import solve
from maxmargin.svm.solver.selection import WHOLE_BLOCK

_MANY_ROWS = 2000
_STEEP = 1e3  # C‖x‖², from which SMO is slow on any but the smallest problems


def has_weights(plan: KernelPlan) -> bool:
    """Whether the kernel is linear, with weights that take no more room than the data."""
    return plan.kernel.is_linear and plan.shape[1] < 2**16 + 8 * plan.size


def beats_smo(plan: KernelPlan, rows: int, cost: float) -> bool:
    """Whether a binary problem of this many rows, at this C, is better solved by its weights."""
    if rows <= WHOLE_BLOCK or not has_weights(plan):
        return False
    stored = plan.size / plan.shape[0]
    is_steep = rows > stored and cost * plan.points.norms.mean() > _STEEP
    return bool(rows > max(_MANY_ROWS, 5 * stored) or is_steep or stored < 0.05 * plan.shape[1])


def gram_of(
    plan: Any, rows: Indices, pool: ThreadPool, cache_bytes: float, C: float | None, shared: bool
) -> Gram:
    """The `Gram` that suits a problem at this C. With None, weights are used wherever they can be.

    A `shared` one serves many solves.
    """
    is_linear = has_weights(plan) if C is None else beats_smo(plan, len(rows), C)
    if plan.remote:
        return cast(Gram, plan.gram(rows, pool, is_linear=is_linear))
    if is_linear:
        return LinearGram(plan, rows, pool)
    return Gram(plan, rows, pool, cache_bytes, shared=shared)


class LinearGram(Gram):
    def __init__(self, plan: KernelPlan, index: Indices, pool: ThreadPool) -> None:
        super().__init__(plan, index, pool, 0.0)
        X, centre = plan.points.matrix, plan.points.centre
        if centre is None:
            self.design = Design.of(X, index, 0.0, pool)
        else:
            centred = np.empty((len(index), X.shape[1]))
            copy_rows(plan.points.data, index, centre, centred)
            self.design = Design.of(centred, np.arange(len(index)), 0.0, pool)
        self._now = self.design

    def set_precision(self, *, exact: bool) -> None:
        self._started = True

    def activate(self, rows: Indices) -> None:
        super().activate(rows)
        self._now = self.design.take(rows)

    def restrict(self, kept: Indices) -> None:
        super().restrict(kept)
        self._now = self._now.take(kept)

    def restriction_cost(self, kept: int, shrunk: int) -> float:
        return 500e3 + 60.0 * kept + 30.0 * shrunk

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

    def solve_primal(
        self,
        loss: Loss,
        cost: Floats,
        limits: Limits,
        observer: Observer | None = None,
        bias: float = 1.0,
    ) -> Solution:
        """Solve with a free intercept, so closely that α alone gives the scores to `tol`.

        A row of cost 0 gets an α of 0. With a `bias` of 0 there is no intercept.
        """
        rows = np.flatnonzero(cost)
        problem = Problem(replace(self.design, bias=bias), loss, cost, bool(bias))
        close = replace(limits, tol=max(limits.tol**2, 1e-11), max_steps=min(limits.max_steps, 500))
        with single_threaded_blas(), np.errstate(all="ignore"):
            part = problem.take(rows) if len(rows) < len(cost) else problem
            solution = solve(part, close, observer, score_tol=limits.tol / 4)
        alpha = outputs.zeros_like(solution.alpha, len(cost))
        alpha[rows] = np.nan_to_num(solution.alpha)
        return solution._replace(alpha=alpha)


def factored(gram: Gram) -> LinearGram:
    """A small kernel matrix as the inner products of features, to working precision."""
    K = gram.exact_block(np.arange(len(gram.index)))
    with single_threaded_blas():
        factor, order, rank, _ = lapack.dpstrf(K, lower=True)
    features = np.zeros((len(K), max(rank, 1)))
    features[order - 1, :rank] = np.tril(factor[:, :rank])
    plan = KernelPlan(Linear(0.0, 1, 0.0), features)
    return LinearGram(plan, np.arange(len(K)), gram.pool)


def primal_loss(targets: Floats, epsilon: float | None) -> Loss:
    """The loss of C-SVC, or with an `epsilon` of ε-SVR, whose free intercept takes up any shift."""
    return hinge(targets) if epsilon is None else insensitive(targets - targets.mean(), epsilon)


def _image(design: Design, factors: Floats) -> Floats:
    weights = outputs.zeros_like(factors, design.width)
    design.add_transposed(factors, weights)
    return weights
