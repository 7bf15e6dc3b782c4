"""The proximal Newton method newGLMNET (Yuan, Ho and Lin, 2012), for a smooth loss with a lasso.

    minimise over W    Σᵢ costᵢ · ℓᵢ(xᵢW)  +  ridge · ‖W‖² / 2  +  lasso · ‖W‖₁

Each iteration replaces the loss by its quadratic model, minimises that plus the penalty by
coordinate descent, and backtracks. Coordinate descent uses the explicit Hessian where that is
cheap. Otherwise it uses the columns of X, for a working set of the weights that are not 0 or that
violate the optimality conditions most.

Here the weights are one flat vector: those of the first output, then the second's, and so on.
"""

from typing import Any, NamedTuple

import numpy as np

from maxmargin._core.jit import inline, jit
from maxmargin._core.outputs import columns, zeros_like
from maxmargin._core.rows import Floats, Indices, entry, length
from maxmargin._core.threads import LONGEST_CALL
from maxmargin.linear.design import Design
from maxmargin.linear.losses.interface import TINY_SIGMA
from maxmargin.linear.problem import Problem, State
from maxmargin.linear.solver.hessian import (
    HessianMatrix,
    curved_rows,
    factorise,
    row_diagonals,
    substitute,
)
from maxmargin.linear.solver.lagrangian import AugmentedLagrangian
from maxmargin.linear.solver.stopping import LinearGapTracker

_FORCING = 0.03  # the share of the violation that an inner solve leaves
_MOST_SWEEPS = 1000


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
    sweep_cost = 3 * len(problem.cost) * (design.stored + 1) * outputs

    while True:
        weights = columns(state.weights, outputs).T.flatten()
        residual = columns(function.negative_gradient(), outputs).T.flatten()
        model = _Quadratic(weights, residual, lasso, ridge)
        rows, curvatures = curved_rows(function.curvatures)
        if matrix.cost(rows, curvatures) < 100 * sweep_cost + 1e6:
            _by_matrix(model, matrix.at(rows, curvatures), tracker)
        else:
            _by_columns(model, design.take(rows), curvatures, outputs, tracker)
        target = zeros_like(state.weights)
        columns(target, outputs)[:] = model.weights.reshape(outputs, -1).T
        moved = _backtrack(function, target - state.weights, tracker.primal)
        if tracker.is_over() or not moved:
            return


def _backtrack(function: AugmentedLagrangian, direction: Floats, before: float) -> bool:
    problem, state = function.problem, function.state
    change, step = problem.design.scores(direction), 1.0
    while step > 1e-12 and direction.any():
        weights, scores = state.weights + step * direction, state.scores + step * change
        if problem.primal(weights, scores) <= before * (1 + 1e-14):
            state.weights, state.scores = weights, scores
            function.prox()
            return True
        step /= 2
    return False


@inline
def _soft_threshold(
    weight: float, residual: float, curvature: float, lasso: float
) -> tuple[float, float]:
    """The minimiser along one coordinate, and how far the gradient is from allowing `weight`."""
    free = weight * curvature + residual
    new = (free - max(min(free, lasso), -lasso)) / curvature
    return new, abs(new - weight) * curvature


def _floored(diagonal: Floats, model: _Quadratic) -> Floats:
    """The Hessian's diagonal, kept above 0: a weight without curvature must still reach 0."""
    return np.asarray(np.maximum(diagonal, 1e-20 * diagonal.max() + 1e-100) + model.ridge)


def _by_matrix(model: _Quadratic, lower: Floats, tracker: LinearGapTracker) -> None:
    hessian = np.tril(lower, -1)
    hessian += hessian.T
    np.fill_diagonal(hessian, _floored(lower.diagonal(), model))
    enough = 0.1 * _FORCING * model.violations().max()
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


class _Columns(NamedTuple):
    """Some features of X, in compressed sparse column form."""

    starts: Indices
    rows: Floats
    values: Floats


def _by_columns(
    model: _Quadratic, design: Design, curvatures: Floats, outputs: int, tracker: LinearGapTracker
) -> None:
    violations, in_use = model.violations(), model.weights != 0
    count = min(max(2 * int(in_use.sum()), 100 * outputs), len(violations) - 1)
    priority = np.where(in_use | (model.lasso == 0), np.inf, violations)
    chosen = np.flatnonzero(priority > np.partition(priority, -count - 1)[-count - 1] * (1 - 1e-9))
    chosen = np.union1d(chosen, np.flatnonzero(priority == np.inf))
    wanted = np.zeros(design.width, bool)
    wanted[chosen % design.width] = True
    table = _gather(design, wanted)

    squares = zeros_like(curvatures, design.width)
    design.add_squares(row_diagonals(curvatures), squares)
    diagonal = _floored(columns(squares, outputs).T.ravel(), model)
    by_output = columns(curvatures, outputs).T.copy()
    shares = by_output / by_output.sum(axis=0) * (outputs > 1)
    by_row = by_output, shares, np.zeros(by_output.shape), np.zeros(len(curvatures))
    start = model.weights.copy()
    enough, random = _FORCING * violations.max(), np.random.default_rng(0)
    step = max(1, int(len(chosen) * LONGEST_CALL / (5 * outputs * len(table.rows) + 1)))
    for _ in range(_MOST_SWEEPS):
        random.shuffle(chosen)
        worst = 0.0
        for at in range(0, len(chosen), step):
            design.pool.check()
            part = chosen[at : at + step]
            worst = max(worst, _sweep_columns(model, start, diagonal, part, table, *by_row))
        if worst <= enough or tracker.is_late:
            return


def _gather(design: Design, wanted: Floats) -> _Columns:
    """The non-zeros of the wanted features, by feature."""
    starts = np.zeros(design.width + 2, np.int64)
    table = _Columns(starts, np.empty(0, np.uint32), np.empty(0))
    _place(design.X, design.index, design.bias, wanted, starts[2:], table)
    np.cumsum(starts, out=starts)
    table = _Columns(starts[:-1], np.empty(starts[-1], np.uint32), np.empty(starts[-1]))
    _place(design.X, design.index, design.bias, wanted, starts[1:], table)
    return table


@jit
def _place(
    X: Any, index: Indices, bias: float, wanted: Floats, ends: Indices, out: _Columns
) -> None:
    """Advance each feature's end by its non-zeros, and store them if there is room."""
    for r in range(len(index)):
        count = length(X, index[r])
        for at in range(count + 1):
            feature, value = entry(X, index[r], at) if at < count else (len(wanted) - 1, bias)
            if wanted[feature] and value != 0:
                if len(out.rows):
                    out.rows[ends[feature]], out.values[ends[feature]] = r, value
                ends[feature] += 1


@jit
def _sweep_columns(
    model: _Quadratic,
    start: Floats,
    diagonal: Floats,
    chosen: Indices,
    table: _Columns,
    curvatures: Floats,
    shares: Floats,
    changes: Floats,
    means: Floats,
) -> float:
    """`changes` are those of the scores so far, and `means` their means by `shares`."""
    width, worst, is_coupled = len(table.starts) - 1, 0.0, len(curvatures) > 1
    for j in chosen:
        first, end = table.starts[j % width], table.starts[j % width + 1]
        rows, values = table.rows[first:end], table.values[first:end]
        curvature, share, change = curvatures[j // width], shares[j // width], changes[j // width]
        residual = model.residual[j] - model.ridge[j] * (model.weights[j] - start[j])
        for at in range(len(rows)):
            r = rows[at]
            centred = change[r] - means[r] if is_coupled else change[r]
            residual -= values[at] * curvature[r] * centred
        new, violation = _soft_threshold(model.weights[j], residual, diagonal[j], model.lasso[j])
        step, model.weights[j], worst = new - model.weights[j], new, max(worst, violation)
        for at in range(len(rows) if step else 0):
            change[rows[at]] += step * values[at]
            if is_coupled:
                means[rows[at]] += step * values[at] * share[rows[at]]
    return worst
