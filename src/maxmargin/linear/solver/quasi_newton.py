"""Preconditioned L-BFGS (Nocedal, 1980), for a loss of many classes.

It holds no array of rows × classes: each evaluation of the objective passes over blocks of rows.
Nor does it need products with the Hessian, which cost as much as a gradient. The preconditioner
models the Hessian of class k as

    sₖ · (Σ + mₖᵀmₖ)  +  ridge · I

where sₖ is the sum of the class's curvatures, mₖ is the mean of the rows weighted by those, and Σ
is the covariance about such means, pooled over the classes. One eigendecomposition serves them all.

A lasso takes the step of `lasso_step`. A hinge is smoothed as in `smoothing`, less and less.
"""

import math
from collections.abc import Callable
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from maxmargin._core.outputs import columns, zeros, zeros_like
from maxmargin._core.rows import Floats
from maxmargin._core.stopping import GapTracker, Limits, Observer, Status
from maxmargin._core.threads import ThreadPool
from maxmargin.linear.losses.interface import total_dual, total_value
from maxmargin.linear.problem import Problem, add_flows, balancing_shares, scaled_by_shares
from maxmargin.linear.solver import hessian
from maxmargin.linear.solver.lasso_step import LassoStep, least_shift
from maxmargin.linear.solver.smoothing import SmoothLoss
from maxmargin.linear.solver.stopping import Solution

_BLOCK = 2**16  # scores at a time
_BLAS_FROM = 16  # classes
_SERIAL = ThreadPool(1)
_MEMORY = 10
_STEPS_PER_ROUND = 10
_ARMIJO = 1e-4
_FIRST_SIGMA = 3.0  # so that every row has curvature at W = 0
_SIGMA_FACTOR = 2.5  # by which σ falls
_LEAST_SIGMA = 1e-7
_SOLVED = 0.003  # of the gap from smoothing, that a step must expect for σ to stay


def evaluation_cost(problem: Problem) -> float:
    """Estimated nanoseconds."""
    return 300e3 + 2 * problem.pass_cost + 3 * problem.values_by_row


def minimise(
    problem: Problem,
    limits: Limits,
    observer: Observer | None,
    start: Floats | None,
    budget: float,
    should_stop: Callable[[Floats], bool] = lambda _: False,
) -> Solution:
    """The solution has no α. Its status is `STALLED` after a `budget` of estimated nanoseconds, or
    once it `should_stop` at some weights."""
    weights = zeros(problem.design.width, problem.loss.outputs)
    if limits.slot and "weights" in limits.slot.saved:
        start = limits.slot.array("weights", weights)
    tracker, search = GapTracker(weights, limits, observer), _Search(problem, weights, start)
    while True:
        has_moved = True
        for _ in range(_STEPS_PER_ROUND):
            if not has_moved or tracker.is_late or search.gap() <= search.aim * tracker.tol:
                break
            has_moved = search.advance()
        point, is_near = search.point, search.gap() <= search.aim * tracker.tol
        value, smoothing = search.unsmoothed()
        tracker.offer(point.weights, value)
        if smoothing > tracker.tol * value / 2:
            has_moved |= search.sharpen(smoothing, is_forced=is_near or not has_moved)
            is_near = False
        if is_near or not _has_dear_bound(problem):
            tracker.certify(search.bound())
            search.aim /= 4 if is_near else 1
        spare = 1 if search.gap() > 100 * tracker.tol else 3  # The end is near.
        is_spent = search.evaluations * evaluation_cost(problem) > spare * budget
        is_over = tracker.is_over() or not has_moved or is_spent or should_stop(point.weights)
        if limits.slot:
            limits.slot.offer(lambda: {"weights": tracker.point}, is_over)
        if is_over:
            break
    hands_over = tracker.status is Status.STALLED and budget < math.inf
    if tracker.status is not Status.CONVERGED and not hands_over:
        tracker.certify(search.bound())
    status = Status.CONVERGED if tracker.gap <= tracker.tol else tracker.status
    gap = tracker.gap if problem.is_penalised else math.nan
    return Solution(tracker.point, np.empty(0), tracker.objective, gap, tracker.steps, status)


def _has_dear_bound(problem: Problem) -> bool:
    """Whether a lower bound takes passes of its own."""
    return bool(
        problem.loss.is_piecewise or problem.lasso or (problem.free_intercept and problem.ridge)
    )


class _Point(NamedTuple):
    weights: Floats
    value: float
    descent: Floats
    """The negative gradient."""


class _Block:
    """Some rows. With many classes, BLAS has the faster products."""

    def __init__(self, problem: Problem, rows: slice) -> None:
        self.rows, self.targets, self.cost = rows, problem.loss.targets[rows], problem.cost[rows]
        whole, self._tile = problem.design, None
        self._design = replace(whole, index=whole.index[rows], pool=_SERIAL)
        if whole.is_dense and problem.loss.outputs > _BLAS_FROM:
            self._tile = np.full((len(self.cost), whole.width), whole.bias)
            self._tile[:, :-1] = whole.X[self._design.index]

    def scores(self, weights: Floats) -> Floats:
        return self._design.scores(weights) if self._tile is None else self._tile @ weights

    def add_transposed(self, factors: Floats, out: Floats) -> None:
        if self._tile is None:
            self._design.add_transposed(factors, out)
        else:
            out += self._tile.T @ factors


class _Search:
    def __init__(self, problem: Problem, origin: Floats, start: Floats | None) -> None:
        self._problem, self.evaluations, self._steps = problem, 0, 0
        self._pairs: list[tuple[Floats, Floats, float]] = []
        pairs = hessian.room(problem) / origin.size / (6 if problem.lasso else 2) - 7
        self._memory = int(min(max(pairs, 2), _MEMORY))
        self._moments: tuple[Floats, ...] = ()
        self.aim = 0.9
        """The share of `tol` that `gap` must reach before a true bound is worth its passes."""
        self._loss = SmoothLoss(problem.loss, _FIRST_SIGMA * problem.loss.is_piecewise)
        one_row = problem.loss.targets[:1], np.ones(1), zeros(1, problem.loss.outputs)
        at_origin = self._loss.evaluate(*one_row) * problem.cost.sum()
        self.point = self._evaluate(origin if start is None else start, refresh=True)
        if start is not None and not self.point.value < at_origin:
            self.point = self._evaluate(origin, refresh=True)
        self._direction = self._next_direction()

    def _sum(
        self, weights: Floats, add: Callable[[_Block, Floats, Floats], None], rows: int
    ) -> Floats:
        """Call ``add(block, its scores, total)`` on all blocks of rows, for a total of `rows`."""
        problem, total = self._problem, zeros_like(weights, rows)
        size, step = len(problem.cost), max(_BLOCK // max(weights.shape), 256)

        def work(part: slice, total: Floats) -> None:
            first, end, _ = part.indices(size)
            for at in range(first, end, step):
                block = _Block(problem, slice(at, min(at + step, end)))
                add(block, block.scores(weights), total)

        problem.design.sweep(work, evaluation_cost(problem) / size, total, least=step)
        return total

    def _evaluate(self, weights: Floats, refresh: bool) -> _Point:
        """With `refresh`, also fit the preconditioner to these weights."""
        problem, width, outputs = self._problem, len(weights), self._problem.loss.outputs
        curvatures = np.empty(len(problem.cost) * refresh)

        def add(block: _Block, scores: Floats, total: Floats) -> None:
            total[-1, 0] += self._loss.evaluate(block.targets, block.cost, scores)
            block.add_transposed(scores, total[:width])
            if refresh:
                self._loss.curvatures(block.targets, block.cost, scores, curvatures[block.rows])
                block.add_transposed(scores, total[width:-2])
                total[-2] += np.ones(len(scores)) @ scores

        total = self._sum(weights, add, (1 + refresh) * (width + 1))
        self.evaluations += 1
        value = float(total[-1, 0]) + problem.penalty(weights)
        if refresh and math.isfinite(value):
            self._moments = total[width:-2, :outputs], total[-2, :outputs], curvatures
        return _Point(weights, value, total[:width] - problem.ridge_gradient(weights))

    def _next_direction(self) -> Floats:
        if self._moments:
            kind = LassoStep if self._problem.lasso else _Preconditioner
            self._precondition: Any = kind(self._problem, *_pooled(self._problem, *self._moments))
            self._moments = ()
        if self._problem.lasso:
            point = self.point
            return np.asarray(self._precondition(point.weights, point.descent, self._pairs))
        direction, shares = self.point.descent.copy(), []
        for step, change, inverse in reversed(self._pairs):
            shares.append(inverse * np.vdot(step, direction))
            direction -= shares[-1] * change
        direction = self._precondition(direction)
        if self._pairs:
            _, change, inverse = self._pairs[-1]
            direction /= inverse * np.vdot(change, self._precondition(change))
        for step, change, inverse in self._pairs:
            direction += (shares.pop() - inverse * np.vdot(change, direction)) * step
        return np.asarray(direction)

    def advance(self) -> bool:
        """One line search. Returns whether it found a lower point."""
        old, direction, self._steps = self.point, self._direction, self._steps + 1
        slope, step = float(np.vdot(old.descent, direction)), 1.0
        if lasso := self._problem.lasso:
            sizes = np.abs(old.weights + direction) - np.abs(old.weights)
            slope -= lasso * float(self._problem.penalised(sizes).sum())
        early = (1, 2, 3, 5, 8) if self._problem.loss.outputs > _BLAS_FROM else (1, 3)
        refresh = self._steps in early or self._steps % 6 == 0
        if self._steps == 1:  # No step can gain more than the whole objective.
            step = min(step, 2 * old.value / slope) if slope > 0 else 0.0
        for _ in range(20 if slope > 0 else 0):
            trial = old.weights + step * direction
            new = self._evaluate(least_shift(self._problem, trial) if lasso else trial, refresh)
            gain, change = old.value - new.value, old.descent - new.descent
            if lasso and self._problem.ridge:  # Leave out what the shift has changed.
                change -= self._problem.ridge_gradient(new.weights - trial)
            curvature = step * float(np.vdot(change, direction))
            # Where rounding hides the gain, the slope still shows it.
            is_level = abs(gain) <= 1e-14 * old.value and 0 < curvature < 1.5 * step * slope
            if gain >= _ARMIJO * step * slope or is_level:
                if curvature > 0:
                    self._pairs = [*self._pairs, (step * direction, change, 1 / curvature)]
                    del self._pairs[: -self._memory]
                self.point = new
                self._direction = self._next_direction()
                return True
            share = step * slope / (2 * (step * slope - gain))
            step *= min(share, 0.5) if share > 0.1 else 0.1
        had_pairs, self._pairs, self._moments = bool(self._pairs), [], ()
        self._direction = self._next_direction()
        return had_pairs

    def unsmoothed(self) -> tuple[float, float]:
        """The true objective, and the part of the duality gap that comes from the smoothing."""
        problem, weights = self._problem, self.point.weights
        if not self._loss.sigma:
            return self.point.value, 0.0

        def add(block: _Block, scores: Floats, total: Floats) -> None:
            loss = problem.loss._replace(targets=block.targets)
            total[0, 0] += total_value(loss, block.cost, scores)
            self._loss.evaluate(block.targets, np.ones(len(scores)), scores)
            total[1, 0] += total_dual(loss, block.cost, scores)

        value, dual = self._sum(weights, add, 2)[:, 0].tolist()
        along = float(np.vdot(self.point.descent + problem.ridge_gradient(weights), weights))
        return value + problem.penalty(weights), value - dual + along

    def sharpen(self, smoothing: float, is_forced: bool) -> bool:
        """Lower σ, if the next step expects far less than `smoothing`. Returns whether it did."""
        is_solved = np.vdot(self.point.descent, self._direction) < _SOLVED * smoothing
        if not (is_solved or is_forced) or self._loss.sigma < _LEAST_SIGMA:
            return False
        self._loss = self._loss._replace(sigma=self._loss.sigma / _SIGMA_FACTOR)
        self.point = self._evaluate(self.point.weights, refresh=True)
        self._direction = self._next_direction()
        return True

    def gap(self) -> float:
        """About the relative duality gap. Without a penalty, what the next step expects."""
        problem, point = self._problem, self.point
        if problem.lasso:
            return self._lasso_gap() / point.value
        decrement = float(np.vdot(point.descent, self._direction)) / 2
        if not problem.ridge:  # Separable rows have an optimum of 0, at infinity.
            return 0.0 if point.value <= 1e-8 * problem.cost.sum() else 10 * decrement / point.value
        descent = problem.penalised(point.descent)
        return max(float(np.vdot(descent, descent)) / 2, decrement) / point.value

    def _lasso_gap(self) -> float:
        """For the two bounds of `Problem.dual`. Scaling α costs the entropy about its curvature."""
        problem, weights = self._problem, self._problem.penalised(self.point.weights)
        pulls = problem.penalised(self.point.descent) + problem.ridge * weights
        penalty, along = problem.penalty(self.point.weights), float(np.vdot(pulls, weights))
        factor = problem.lasso / max(float(np.abs(pulls).max()), problem.lasso)
        gap = penalty - factor * along + (1 - factor) ** 2 * self.point.value
        if problem.ridge:
            excess = np.maximum(np.abs(pulls) - problem.lasso, 0)
            gap = min(gap, penalty - along + float(np.vdot(excess, excess)) / 2 / problem.ridge)
        return gap + float(np.abs(self.point.descent[-1]) @ np.abs(self._direction[-1]))

    def bound(self) -> float:
        """No weights have a lower objective than this."""
        problem, weights, outputs = self._problem, self.point.weights, self._problem.loss.outputs
        if not _has_dear_bound(problem):
            return self.point.value * (1 - self.gap())

        def alpha_of(block: _Block, scores: Floats) -> Floats:
            self._loss.evaluate(block.targets, np.ones(len(scores)), scores)
            return scores

        def add_block_flows(block: _Block, scores: Floats, flows: Floats) -> None:
            add_flows(block.targets, block.cost, alpha_of(block, scores), flows)

        def add_dual(block: _Block, scores: Floats, total: Floats) -> None:
            alpha = scaled_by_shares(alpha_of(block, scores), block.targets, shares)
            loss = problem.loss._replace(targets=block.targets)
            total[-1, 0] += total_dual(loss, block.cost, alpha)
            alpha *= block.cost[:, np.newaxis]
            block.add_transposed(alpha, total[:-1])

        if problem.free_intercept:
            shares = balancing_shares(self._sum(weights, add_block_flows, outputs))
        else:
            shares = zeros(outputs, outputs)
            shares[:, :outputs] = 1 - np.eye(outputs)
        total = self._sum(weights, add_dual, len(weights) + 1)
        sizes = np.abs(problem.penalised(total[:-1]))
        excess = np.maximum(sizes - problem.lasso, 0)
        if not excess.any():
            return float(total[-1, 0])
        bound = total[-1, 0] - np.vdot(excess, excess) / 2 / problem.ridge if problem.ridge else 0.0
        if problem.lasso:
            shares *= problem.lasso / sizes.max()
            bound = max(bound, self._sum(weights, add_dual, len(weights) + 1)[-1, 0])
        return float(bound)


def _pooled(
    problem: Problem, sums: Floats, sizes: Floats, curvatures: Floats
) -> tuple[Floats, Floats, Floats]:
    """sₖ, mₖ, and Σ or its diagonal. `sums` are sₖmₖ, and `curvatures` each row's, summed over the
    classes."""
    design, features = problem.design, problem.design.width - 1
    sizes = np.maximum(sizes, 1e-12 * sizes.max() + 1e-100)
    means, total = sums[:-1] / sizes, sizes.sum()
    work = len(curvatures) * hessian.outer_cost(design) + features**3 / 4
    if hessian.fits(problem, 5 * features**2) and work < 8 * evaluation_cost(problem):
        matrix = np.zeros((design.width, design.width))
        design.add(hessian.add_outer, curvatures, 1.0, matrix)
        scatter = np.tril(matrix[:-1, :-1] - (means * sizes) @ means.T)
        scatter += np.tril(scatter, -1).T + np.diag(1e-12 * matrix.diagonal()[:-1] + 1e-100)
        return sizes, means, np.nan_to_num(scatter / total)
    design.add_squares(curvatures, squares := np.zeros(design.width))
    scatter = np.maximum(squares[:-1] - np.square(means) @ sizes, 1e-14 * squares[:-1])
    return sizes, means, scatter / total + 1e-100


class _Preconditioner:
    def __init__(self, problem: Problem, sizes: Floats, means: Floats, variances: Floats) -> None:
        design, self._basis = problem.design, None
        if variances.ndim > 1:
            # Scaling first would keep small variances exact, but would not commute with the ridge.
            variances, self._basis = np.linalg.eigh(variances)
            means = self._basis.T @ means
            variances = np.maximum(variances, 1e-14 * variances[-1] + 1e-100)
        self._inverses = 1 / (np.outer(variances, sizes) + problem.ridge)
        # Eliminate the intercept. What it does not take up of mₖᵀmₖ is a matrix of rank 1.
        ridge = 0.0 if problem.free_intercept else problem.ridge or 1.0
        self._own = sizes * design.bias**2 + ridge
        self._means, self._link = means, sizes * design.bias / self._own
        left = sizes * ridge / self._own
        self._rank_one = left / (1 + left * (np.square(means) * self._inverses).sum(axis=0))

    def __call__(self, residual: Floats) -> Floats:
        out, outputs, means = zeros_like(residual), len(self._own), self._means
        given, table = columns(residual, outputs), columns(out, outputs)
        right = given[:-1] if self._basis is None else self._basis.T @ given[:-1]
        found = (right - means * (self._link * given[-1])) * self._inverses
        if self._rank_one.any():
            found -= self._inverses * means * (self._rank_one * (means * found).sum(axis=0))
        table[-1] = given[-1] / self._own - self._link * (means * found).sum(axis=0)
        table[:-1] = found if self._basis is None else self._basis @ found
        table -= table.mean(axis=1, keepdims=True)  # That changes no loss.
        return out
