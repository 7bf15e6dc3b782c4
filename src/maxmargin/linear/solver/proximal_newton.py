"""The proximal Newton method newGLMNET (Yuan, Ho and Lin, 2012), for a smooth loss with a lasso.

    minimise over W    Σᵢ costᵢ · ℓᵢ(xᵢW)  +  ridge · ‖W‖² / 2  +  lasso · ‖W‖₁

Each iteration replaces the loss by its quadratic model, minimises that plus the penalty by
coordinate descent, and backtracks. Coordinate descent uses the explicit Hessian where that is
cheap. Otherwise it uses the columns of X, for a working set: the weights that are not 0, and those
whose constraints in the dual are most violated (as in celer: Massias, Gramfort and Salmon, 2018).
Its sweeps are then extrapolated by Anderson's method (Bertrand and Massias, 2021).

Here the weights are one flat vector: those of the first output, then the second's, and so on.
"""

import math
from typing import NamedTuple

import numpy as np
import scipy.sparse as sp

from maxmargin._core.jit import inline, jit
from maxmargin._core.outputs import columns, zeros_like
from maxmargin._core.rows import Floats, Indices
from maxmargin._core.threads import LONGEST_CALL
from maxmargin.linear.columns import ColumnCache, Columns
from maxmargin.linear.losses.interface import TINY_SIGMA
from maxmargin.linear.problem import Problem, State
from maxmargin.linear.solver.anderson import Anderson
from maxmargin.linear.solver.hessian import (
    HessianMatrix,
    curved_rows,
    factor_cost,
    factorise,
    room,
    substitute,
)
from maxmargin.linear.solver.lagrangian import AugmentedLagrangian
from maxmargin.linear.solver.stopping import LinearGapTracker

_FORCING, _LOOSE = 0.1, 0.4  # the share of the violation that an inner solve leaves
_MOST_SWEEPS = 1000
_RUN = 64  # neighbouring features that a sweep may keep together
_MEMORY = 8  # sweeps between two extrapolations
_LEAST_SET = 100  # weights of each output, in a working set
_GROWTH = 2  # new weights in a working set, for each that is not 0


class _Quadratic(NamedTuple):
    """The model of one iteration. Coordinate descent changes `weights` in place."""

    weights: Floats
    residual: Floats
    """The negative gradient of the smooth part."""
    lasso: Floats
    ridge: Floats

    def violations(self) -> Floats:
        """For each weight, the size of the least subgradient. It is 0 at the minimum."""
        excess = np.abs(self.residual - self.lasso * np.sign(self.weights))
        return np.asarray(np.maximum(excess - self.lasso * (self.weights == 0), 0))


def minimise(problem: Problem, state: State, tracker: LinearGapTracker) -> None:
    """Start from the weights of `state`."""
    function = AugmentedLagrangian(problem, state, zeros_like(state.alpha), TINY_SIGMA)
    design, outputs, matrix = problem.design, problem.loss.outputs, HessianMatrix(problem)
    covered = np.ones((outputs, design.width))
    covered[:, -1] = not problem.free_intercept
    lasso, ridge = problem.lasso * covered.ravel(), problem.ridge * covered.ravel()
    by_columns = _ColumnDescent(problem, tracker)

    while True:
        weights = columns(state.weights, outputs).T.flatten()
        residual = columns(function.negative_gradient(), outputs).T.flatten()
        model = _Quadratic(weights, residual, lasso, ridge)
        rows, curvatures = curved_rows(function.curvatures)
        if matrix.cost(rows, curvatures) < by_columns.cost:
            _by_matrix(model, matrix.at(rows, curvatures), tracker)
        else:
            by_columns.minimise(model, function.curvatures)
        target = zeros_like(state.weights)
        columns(target, outputs)[:] = model.weights.reshape(outputs, -1).T
        moved = _backtrack(function, target - state.weights, tracker.primal)
        if tracker.is_over() or not moved:
            return


def _backtrack(function: AugmentedLagrangian, direction: Floats, before: float) -> bool:
    """Halve the step until the objective has fallen, and then for as long as that helps."""
    problem, state = function.problem, function.state
    change, step = problem.design.scores(direction), 1.0
    start, scores, has_moved = state.weights, state.scores, False
    promise = float(np.vdot(state.dual_weights, direction))
    promise += problem.penalty(start) - problem.penalty(start + direction)
    least = before * (1 + 1e-14)
    while step > 1e-12 and direction.any():
        trial = start + step * direction, scores + step * change
        if (value := problem.primal(*trial)) <= least:
            (state.weights, state.scores), least, has_moved = trial, value, True
            if before - value > 0.35 * step * promise or promise < 1e-12 * before:
                break
        elif has_moved:
            break
        step /= 2
    if has_moved:
        function.prox()
    return has_moved


@inline
def _soft_threshold(
    weight: float, residual: float, curvature: float, lasso: float
) -> tuple[float, float]:
    """The minimiser along one coordinate, and how far the gradient is from allowing `weight`."""
    free = weight * curvature + residual
    new = (free - max(min(free, lasso), -lasso)) / curvature
    return new, abs(new - weight) * curvature


def _floored(diagonal: Floats, ridge: Floats) -> Floats:
    """The Hessian's diagonal, kept above 0: a weight without curvature must still reach 0."""
    return np.asarray(np.maximum(diagonal, 1e-20 * diagonal.max() + 1e-100) + ridge)


def _by_matrix(model: _Quadratic, lower: Floats, tracker: LinearGapTracker) -> None:
    hessian = np.tril(lower, -1)
    hessian += hessian.T
    np.fill_diagonal(hessian, _floored(lower.diagonal(), model.ridge))
    enough = 0.03 * _FORCING * model.violations().max()
    for _ in range(30):
        if _sweep_matrix(model, hessian, 10, enough) or tracker.is_late:
            return
        for _ in range(20):
            if not _step_on_support(model, hessian):
                break


@jit
def _sweep_matrix(model: _Quadratic, hessian: Floats, sweeps: int, enough: float) -> bool:
    weights, residual = model.weights, model.residual
    for _ in range(sweeps):
        worst = 0.0
        for j in range(len(weights)):
            line = hessian[j]
            new, violation = _soft_threshold(weights[j], residual[j], line[j], model.lasso[j])
            change, weights[j], worst = new - weights[j], new, max(worst, violation)
            for k in range(len(line) if change else 0):
                residual[k] -= change * line[k]
        if worst <= enough:
            return True
    return False


def _step_on_support(model: _Quadratic, hessian: Floats) -> bool:
    """A Newton step with the signs held, which correlated features need. Returns whether it
    stopped where a weight reached 0."""
    support = np.flatnonzero((model.weights != 0) | (model.lasso == 0))
    if not len(support):
        return False
    weights, lasso = model.weights[support], model.lasso[support]
    block, residual = hessian[np.ix_(support, support)], model.residual[support]
    residual -= lasso * np.sign(weights)
    direction = residual.copy()
    substitute(factorise(block, np.zeros(len(support))), direction)
    shrinking = (weights * direction < 0) & (lasso > 0)
    reach = np.divide(-weights, direction, out=np.full(len(support), np.inf), where=shrinking)
    step, safe = 1.0, min(1.0, reach.min())
    while True:
        change = np.where(reach <= step, -weights, step * direction)
        if change @ (residual - block @ change / 2) > 0:
            model.weights[support] += change
            model.residual[:] -= change @ hessian[support]
            return bool(safe < 1)
        if step <= safe:
            return False
        step = max(step / 4, safe)


class _WorkingSet(NamedTuple):
    """Some weights of a `_Quadratic`, in the order of a sweep, and what their moves have done."""

    features: Indices
    outputs: Indices
    start: Floats
    diagonal: Floats
    curvatures: Floats
    """Outputs × rows."""
    changes: Floats
    """Of each score, times its curvature. With several outputs, a last row has their mean."""
    inverse_totals: Floats
    """For each row, 1 over the sum of its curvatures."""


class _ColumnDescent:
    """Coordinate descent on the columns of X."""

    def __init__(self, problem: Problem, tracker: LinearGapTracker) -> None:
        self._design, self._outputs, self._tracker = problem.design, problem.loss.outputs, tracker
        self._room = room(problem)
        self._cache, self._random = ColumnCache(problem.design), np.random.default_rng(0)
        entries = len(problem.cost) * (problem.design.stored + 1) * self._outputs
        self._has_short_columns = entries < 200 * problem.design.width * self._outputs
        is_tall = len(problem.cost) > 4 * problem.design.width * self._outputs
        self.cost = (100 if is_tall else 10) * entries + 500e3
        """Estimated nanoseconds of `minimise`: a guess, and then the most that it has taken."""
        self._sweeps = 0
        """That the last descent took."""

    def minimise(self, whole: _Quadratic, curvatures: Floats) -> None:
        violations = whole.violations()
        chosen, is_complete = self._choose(whole, violations)
        if not len(chosen):
            return
        outputs, features = np.divmod(chosen, self._design.width)
        by_output = np.ascontiguousarray(columns(curvatures, self._outputs).T)
        totals = by_output.sum(axis=0)
        table = self._cache.columns(features, whole.residual, whole.lasso, totals > 0)
        model = _Quadratic(*(array[chosen] for array in whole))
        work = _WorkingSet(
            features, outputs, model.weights.copy(), np.empty(len(chosen)), by_output,
            np.zeros((self._outputs + (self._outputs > 1), len(totals))), 1 / (totals + 1e-300),
        )  # fmt: skip
        _diagonal(work, table)
        work.diagonal[:] = _floored(work.diagonal, model.ridge)
        # More digits are of no use while the working set still grows, or beyond those of `tol`.
        needed = 0.3 * self._tracker.tol / max(self._tracker.gap, self._tracker.tol)
        forcing = max(_FORCING, needed) if is_complete else _LOOSE
        sizes = table.starts[features + 1] - table.starts[features]
        each = 30e3 + (3 if self._outputs == 1 else 6) * float(sizes.sum())
        # Where the columns are so correlated that sweeps crawl, their matrix is the cheaper way.
        sparsely = 2 * float(sizes @ sizes) / len(totals) + 2 * sizes.max()
        forming = len(chosen) * min(len(totals) * len(chosen) / 20, sparsely)
        direct = 500e3 + forming + 4 * factor_cost(len(chosen))
        most = _MOST_SWEEPS
        if 4 * len(chosen) ** 2 + 15 * sizes.sum() < self._room:
            most = min(most, int(direct / each))
        if self._sweeps < most or most == _MOST_SWEEPS:
            self._sweeps = self._descend(model, work, table, forcing, most)
        if self._sweeps >= most < _MOST_SWEEPS:
            model.weights[:] = work.start
            _by_matrix(model, _matrix(work, table), self._tracker)
        self.cost = max(self.cost, min(self._sweeps, most) * each)
        whole.weights[chosen] = model.weights

    def _choose(self, model: _Quadratic, violations: Floats) -> tuple[Indices, bool]:
        """The working set in random order, and whether it has every weight that would move."""
        in_use = (model.weights != 0) | (model.lasso == 0)
        kept = np.flatnonzero(in_use)
        others = np.flatnonzero(~in_use & (np.abs(model.residual) > 0.9 * model.lasso))
        count = max(_GROWTH * len(kept), _LEAST_SET * self._outputs)
        is_complete = np.count_nonzero(violations[others]) <= count
        if len(others) > count:
            others = others[np.argpartition(-np.abs(model.residual[others]), count)[:count]]
        chosen, run = np.sort(np.append(kept, others)), 1
        if self._has_short_columns:  # Neighbours share cache lines, so they stay together.
            run = min(_RUN, 1 + len(chosen) // 256)
        firsts = run * self._random.permutation(len(chosen) // run + 1)
        order = np.add.outer(firsts, np.arange(run)).ravel()
        return chosen[order[order < len(chosen)]], bool(is_complete)

    def _descend(
        self, model: _Quadratic, work: _WorkingSet, table: Columns, forcing: float, most: int
    ) -> int:
        """Returns the number of sweeps."""
        everything = np.arange(len(model.weights))
        sizes = table.starts[work.features + 1] - table.starts[work.features]
        step = max(1, int(len(sizes) * LONGEST_CALL / (5 * sizes.sum() + 1)))
        slacks, roots, no_targets = np.empty(len(sizes)), np.sqrt(work.diagonal), np.empty(0)

        def sweep(places: Indices, targets: Floats) -> float:
            gain = 0.0
            for at in range(0, len(places), step):
                self._design.pool.check()
                gain += _sweep_columns(model, work, table, places[at : at + step], targets, slacks)
            return gain

        first = model.violations()
        enough, active = forcing * float(np.linalg.norm(first)), everything
        anderson = Anderson(_MEMORY, len(sizes))
        for count in range(1, most):
            before = model.weights.copy()
            sweep(active, no_targets)
            violation = math.sqrt(np.square(np.minimum(slacks[active], 0)).sum())
            if self._tracker.is_late or (violation <= enough and len(active) == len(everything)):
                return count
            anderson.record(model.weights, (model.weights - before) * roots)
            if violation <= enough:
                active = everything
                continue
            if count % _MEMORY == 0:
                before, changes = model.weights.copy(), work.changes.copy()
                targets = anderson.extrapolated()
                targets[(targets * before <= 0) & (model.lasso > 0)] = 0
                if not sweep(np.flatnonzero(targets != before), targets) > 0:
                    model.weights[:], work.changes[:] = before, changes
                anderson.forget()
                # Set aside the weights at 0 that are far from moving.
                active = active[slacks[active] <= 3 * violation / math.sqrt(len(active))]
        return most


def _matrix(work: _WorkingSet, table: Columns) -> Floats:
    """The Hessian of the loss by the weights of the working set."""
    shape, end = (len(work.inverse_totals), len(table.starts) - 1), table.starts[-1]
    X = sp.csc_array((table.values[:end], table.rows[:end].view(np.int32), table.starts), shape)
    X = X[:, work.features].astype(np.float64, copy=False)
    outputs = np.repeat(work.outputs, np.diff(X.indptr))
    curvatures, values = work.curvatures[outputs, X.indices], X.data

    def gram(factors: Floats) -> Floats:
        X.data = values * factors
        if 10 * X.nnz > X.shape[0] * X.shape[1]:
            return np.asarray((dense := X.toarray()).T @ dense)
        return np.asarray((X.T @ X).toarray())

    matrix = gram(np.sqrt(curvatures))
    if len(work.curvatures) > 1:
        matrix *= work.outputs == work.outputs[:, np.newaxis]
        matrix -= gram(curvatures * np.sqrt(work.inverse_totals[X.indices]))
    return matrix


@jit
def _diagonal(work: _WorkingSet, table: Columns) -> None:
    for j in range(len(work.features)):
        first, end = table.starts[work.features[j]], table.starts[work.features[j] + 1]
        rows, values = table.rows[first:end], table.values[first:end]
        curvatures, total = work.curvatures[work.outputs[j]], 0.0
        for at in range(len(rows)):
            curvature, value = curvatures[rows[at]], np.float64(values[at])
            if len(work.curvatures) > 1:
                curvature *= 1 - curvature * work.inverse_totals[rows[at]]
            total += curvature * value * value
        work.diagonal[j] = total


@inline
def _gathered(rows: Floats, values: Floats, by_row: Floats) -> float:
    """``values @ by_row[rows]``, in four sums, so that no addition waits for the last."""
    a = b = c = d = 0.0
    for group in range(len(rows) // 4):
        at = np.uint64(4 * group)
        a += values[at] * by_row[rows[at]]
        b += values[at + np.uint64(1)] * by_row[rows[at + np.uint64(1)]]
        c += values[at + np.uint64(2)] * by_row[rows[at + np.uint64(2)]]
        d += values[at + np.uint64(3)] * by_row[rows[at + np.uint64(3)]]
    for left in range(len(rows) - len(rows) % 4, len(rows)):
        a += values[np.uint64(left)] * by_row[rows[np.uint64(left)]]
    return (a + b) + (c + d)


@jit
def _sweep_columns(
    model: _Quadratic,
    work: _WorkingSet,
    table: Columns,
    places: Indices,
    targets: Floats,
    slacks: Floats,
) -> float:
    """Move these weights in turn to their `targets`, or if there are none to their minimisers.

    Returns the decrease of the model. Without targets, `slacks` gets minus each weight's violation,
    or how far one at 0 is from moving.
    """
    gain, is_coupled, means = 0.0, len(work.curvatures) > 1, work.changes[-1]
    for j in places:
        first, end = table.starts[work.features[j]], table.starts[work.features[j] + 1]
        rows, values = table.rows[first:end], table.values[first:end]
        curvatures, changes = work.curvatures[work.outputs[j]], work.changes[work.outputs[j]]
        old, lasso = model.weights[j], model.lasso[j]
        residual = model.residual[j] - model.ridge[j] * (old - work.start[j])
        residual -= _gathered(rows, values, changes)
        for at in range(len(rows) if is_coupled else 0):
            residual += values[at] * curvatures[rows[at]] * means[rows[at]]
        if len(targets):
            new = targets[j]
        else:
            new, violation = _soft_threshold(old, residual, work.diagonal[j], lasso)
            slacks[j] = lasso - abs(residual) if new == 0 and old == 0 else -violation
        step, model.weights[j] = new - old, new
        gain += step * (residual - step * work.diagonal[j] / 2) + lasso * (abs(old) - abs(new))
        if step and is_coupled:
            for at in range(len(rows)):
                change = step * values[at] * curvatures[rows[at]]
                changes[rows[at]] += change
                means[rows[at]] += change * work.inverse_totals[rows[at]]
        elif step:
            for at in range(len(rows)):
                changes[rows[at]] += step * values[at] * curvatures[rows[at]]
    return gain
