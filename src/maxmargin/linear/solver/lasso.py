"""Proximal Newton's method, for a smooth loss with a lasso.

Each iteration minimises the loss's quadratic model plus the penalty, by coordinate descent on the
weights that are not 0 or would leave it. Weights here run by output, then by feature.
"""

from typing import Any, NamedTuple

import numpy as np

from maxmargin._core.jit import inline, jit
from maxmargin._core.outputs import columns, zeros_like
from maxmargin._core.rows import Floats, Indices, entry, length
from maxmargin._core.threads import LONGEST_CALL
from maxmargin.linear.design import Design
from maxmargin.linear.losses.interface import SHARP
from maxmargin.linear.problem import Problem, State
from maxmargin.linear.solver import gram
from maxmargin.linear.solver.hessian import Matrix, bent_rows, own_bends
from maxmargin.linear.solver.referee import Referee
from maxmargin.linear.solver.smoothed import Smoothed

_FORCING = 0.03  # the share of the violation that an inner solve leaves
_MOST_SWEEPS = 1000


class _Model(NamedTuple):
    weights: Floats
    descent: Floats
    """The negative gradient of the smooth part."""
    lasso: Floats
    ridge: Floats

    def violations(self) -> Floats:
        excess = np.abs(self.descent - self.lasso * np.sign(self.weights))
        return np.asarray(np.maximum(excess - self.lasso * (self.weights == 0), 0))


def minimise(problem: Problem, state: State, referee: Referee) -> None:
    """Start from the weights of `state`."""
    function = Smoothed(problem, state, zeros_like(state.alpha), SHARP)
    design, outputs, matrix = problem.design, problem.loss.outputs, Matrix(problem)
    covered = np.ones((outputs, design.width))
    covered[:, -1] = not problem.free_intercept
    lasso, ridge = problem.lasso * covered.ravel(), problem.ridge * covered.ravel()
    sweep_cost = 3 * len(problem.cost) * (design.stored + 1) * outputs

    while True:
        weights, descent = (
            columns(a, outputs).T.flatten() for a in (state.weights, function.descent())
        )
        model = _Model(weights, descent, lasso, ridge)
        rows, bends = bent_rows(function.bends)
        if matrix.cost(rows, bends) < 100 * sweep_cost + 1e6:
            _by_matrix(model, matrix.at(rows, bends), referee)
        else:
            _by_columns(model, design.take(rows), bends, outputs, referee)
        target = zeros_like(state.weights)
        columns(target, outputs)[:] = model.weights.reshape(outputs, -1).T
        moved = _backtrack(function, target - state.weights, referee.primal)
        if referee.is_over(state) or not moved:
            return


def _backtrack(function: Smoothed, direction: Floats, before: float) -> bool:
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
def _best(weight: float, descent: float, curvature: float, lasso: float) -> tuple[float, float]:
    """The minimiser along one coordinate, and how far the gradient is from allowing `weight`."""
    free = weight * curvature + descent
    new = (free - max(min(free, lasso), -lasso)) / curvature
    return new, abs(new - weight) * curvature


def _curvatures(diagonal: Floats, model: _Model) -> Floats:
    """With a floor for a weight that no row bends: it still has to reach 0, and no further."""
    return np.asarray(np.maximum(diagonal, 1e-20 * diagonal.max() + 1e-100) + model.ridge)


def _by_matrix(model: _Model, lower: Floats, referee: Referee) -> None:
    hessian = np.tril(lower, -1)
    hessian += hessian.T
    np.fill_diagonal(hessian, _curvatures(lower.diagonal(), model))
    enough = 0.1 * _FORCING * model.violations().max()
    for _ in range(30):
        if _sweep_matrix(model, hessian, 10, enough) or referee.is_late:
            return
        for _ in range(20):
            if not _step_on_support(model, hessian):
                break


@jit
def _sweep_matrix(model: _Model, hessian: Floats, sweeps: int, enough: float) -> bool:
    weights, descent = model.weights, model.descent
    for _ in range(sweeps):
        worst = 0.0
        for j in range(len(weights)):
            line = hessian[j]
            new, violation = _best(weights[j], descent[j], line[j], model.lasso[j])
            change, weights[j], worst = new - weights[j], new, max(worst, violation)
            for k in range(len(line) if change else 0):
                descent[k] -= change * line[k]
        if worst <= enough:
            return True
    return False


def _step_on_support(model: _Model, hessian: Floats) -> bool:
    """A Newton step with the signs held, which correlated features need. Returns whether it
    stopped where a weight reached 0."""
    support = np.flatnonzero((model.weights != 0) | (model.lasso == 0))
    if not len(support):
        return False
    weights, lasso = model.weights[support], model.lasso[support]
    block, descent = hessian[np.ix_(support, support)], model.descent[support]
    descent -= lasso * np.sign(weights)
    direction = descent.copy()
    gram.substitute(gram.factorise(block, np.zeros(len(support))), direction)
    shrinking = (weights * direction < 0) & (lasso > 0)
    reach = np.divide(-weights, direction, out=np.full(len(support), np.inf), where=shrinking)
    step, safe = 1.0, min(1.0, reach.min())
    while True:
        change = np.where(reach <= step, -weights, step * direction)
        if change @ (descent - block @ change / 2) > 0:
            model.weights[support] += change
            model.descent[:] -= change @ hessian[support]
            return bool(safe < 1)
        if step <= safe:
            return False
        step = max(step / 4, safe)


class _Columns(NamedTuple):
    starts: Indices
    rows: Floats
    values: Floats


def _by_columns(
    model: _Model, design: Design, bends: Floats, outputs: int, referee: Referee
) -> None:
    violations, in_use = model.violations(), model.weights != 0
    count = min(max(2 * int(in_use.sum()), 100 * outputs), len(violations) - 1)
    urgency = np.where(in_use | (model.lasso == 0), np.inf, violations)
    chosen = np.flatnonzero(urgency > np.partition(urgency, -count - 1)[-count - 1] * (1 - 1e-9))
    chosen = np.union1d(chosen, np.flatnonzero(urgency == np.inf))
    wanted = np.zeros(design.width, bool)
    wanted[chosen % design.width] = True
    table = _gather(design, wanted)

    squares = zeros_like(bends, design.width)
    design.add_squares(own_bends(bends), squares)
    curvatures = _curvatures(columns(squares, outputs).T.ravel(), model)
    by_output = columns(bends, outputs).T.copy()
    shares = by_output / by_output.sum(axis=0) * (outputs > 1)
    by_row = by_output, shares, np.zeros(by_output.shape), np.zeros(len(bends))
    start = model.weights.copy()
    enough, random = _FORCING * violations.max(), np.random.default_rng(0)
    step = max(1, int(len(chosen) * LONGEST_CALL / (5 * outputs * len(table.rows) + 1)))
    for _ in range(_MOST_SWEEPS):
        random.shuffle(chosen)
        worst = 0.0
        for at in range(0, len(chosen), step):
            design.pool.check()
            part = chosen[at : at + step]
            worst = max(worst, _sweep_columns(model, start, curvatures, part, table, *by_row))
        if worst <= enough or referee.is_late:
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
    model: _Model,
    start: Floats,
    curvatures: Floats,
    chosen: Indices,
    table: _Columns,
    bends: Floats,
    shares: Floats,
    changes: Floats,
    means: Floats,
) -> float:
    """`changes` are those of the scores so far, and `means` their means by `shares`."""
    width, worst, is_coupled = len(table.starts) - 1, 0.0, len(bends) > 1
    for j in chosen:
        first, end = table.starts[j % width], table.starts[j % width + 1]
        rows, values = table.rows[first:end], table.values[first:end]
        bend, share, change = bends[j // width], shares[j // width], changes[j // width]
        descent = model.descent[j] - model.ridge[j] * (model.weights[j] - start[j])
        for at in range(len(rows)):
            r = rows[at]
            descent -= values[at] * bend[r] * (change[r] - means[r] if is_coupled else change[r])
        new, violation = _best(model.weights[j], descent, curvatures[j], model.lasso[j])
        step, model.weights[j], worst = new - model.weights[j], new, max(worst, violation)
        for at in range(len(rows) if step else 0):
            change[rows[at]] += step * values[at]
            if is_coupled:
                means[rows[at]] += step * values[at] * share[rows[at]]
    return worst
