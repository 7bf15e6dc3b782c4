"""A small problem with one score, in one compiled call.

The methods are those of the other solvers. But nothing is chosen, shrunk or forecast here, as the
Python that does so would take far longer than the arithmetic. Few rows of many features get dual
coordinate descent. Few features, or a lasso, get Newton's method on a copy of X by columns, so that
all loops over the rows are in vectors.
"""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from maxmargin._core.jit import helper, jit
from maxmargin._core.outputs import add_outer, dot, row, score, temporary
from maxmargin._core.rows import Csr, Floats, Indices, copy_rows, sparse_rows
from maxmargin._core.scalars import plus
from maxmargin._core.stopping import Limits, Status
from maxmargin.linear.design import Design
from maxmargin.linear.losses.interface import (
    TINY_SIGMA,
    Loss,
    derivatives_along,
    dual,
    prox,
    row_gap,
    value,
)
from maxmargin.linear.problem import Problem
from maxmargin.linear.solver.hessian import factor_cost
from maxmargin.linear.solver.proximal_newton import Quadratic, soft_threshold, sweep_matrix
from maxmargin.linear.solver.shuffling import shuffle
from maxmargin.linear.solver.stopping import Solution, aimed_tol

_MOST_FEATURES, _MOST_VALUES, _MOST_PRODUCTS = 64, 300_000, 5e6
_MOST_PASS = 60e3  # nanoseconds, for coordinate descent
_FEW_FEATURES, _FEW_VALUES = 24, 2000  # up to which Newton's method is as quick as that
_MOST_STEPS, _TRIALS, _SWEEPS = 100, 30, 300
_HARDEST = 1e9  # Σ cost · ‖x‖² over the size of a target, above which rounding may matter
_SCORES, _CHANGES, _CENTRE, _ALPHA, _CURVATURES, _HELD, _TERMS = range(7)  # rows of `by_row`
_WEIGHTS, _DIRECTION, _TARGET, _LASSO = range(4)  # rows of `by_feature`


class _Work(NamedTuple):
    by_row: Floats
    by_feature: Floats
    hessian: Floats
    """Its lower triangle, for the curvatures in `_HELD`."""
    system: Floats
    """With a last row for the right-hand side."""


class TinySolver:
    """For the problems of one fit. Those on all rows share a copy of X."""

    def __init__(self, rows: int) -> None:
        self._rows, self._shared = rows, dict[Any, Any]()

    def solve(self, problem: Problem, limits: Limits) -> Solution | None:
        """None if it needs the general solvers."""
        design, loss, rows = problem.design, problem.loss, len(problem.cost)
        is_plain = (problem.ridge, problem.lasso) in ((1, 0), (0, 1)) and not problem.free_intercept
        is_limited = limits.slot or limits.due < math.inf or limits.max_steps < _MOST_STEPS
        if loss.outputs > 1 or not (is_plain and design.is_local) or is_limited:
            return None
        tol, width, found = aimed_tol(problem, limits.tol), design.width, None
        most = _MOST_VALUES if loss.is_smooth else _MOST_VALUES / 5  # `newton` can skip rows.
        is_narrow = width <= _MOST_FEATURES + 1 and rows * width**2 <= _MOST_PRODUCTS
        is_square = width > _FEW_FEATURES and _FEW_VALUES / width < rows < 6 * width
        if loss.is_piecewise and problem.ridge and problem.pass_cost < _MOST_PASS and is_square:
            found = self._by_coordinates(problem, tol)
        if not found and rows * width <= most and (is_narrow or (problem.lasso and rows < width)):
            found = self._by_newton(problem, tol, width if is_narrow else 0)
        return found

    def _by_coordinates(self, problem: Problem, tol: float) -> Solution | None:
        design, loss, cost, rows = problem.design, problem.loss, problem.cost, len(problem.cost)
        # It may take about as long as the systems of Newton's method would.
        system = min(factor_cost(design.width), 30 * problem.pass_cost)
        epochs = int(40 + (1e6 + (4 if loss.is_smooth else 20) * system) / problem.pass_cost)
        X, norms = self._copy(design, _by_rows)
        w, alpha, order = np.zeros(design.width), np.zeros(rows), np.arange(rows + 1)
        found = _maximise(X, design.bias, norms, loss, cost, tol, epochs, w, alpha, order)
        return Solution(w, alpha, *found, Status.CONVERGED) if found[2] >= 0 else None

    def _by_newton(self, problem: Problem, tol: float, size: int) -> Solution | None:
        """`size` is that of the Hessian; 0 for a lasso that does without."""
        loss, X = problem.loss, self._copy(problem.design, _by_columns)
        shapes = (7, X.shape[1]), (4, len(X)), (size, size), (size + 1, size)
        work = _Work(*map(np.zeros, shapes))
        found = _minimise(X, loss, loss.is_smooth, problem.cost, bool(problem.lasso), tol, work)
        weights, alpha = work.by_feature[_WEIGHTS], work.by_row[_ALPHA].copy()
        return Solution(weights, alpha, *found, Status.CONVERGED) if found[2] >= 0 else None

    def _copy(self, design: Design, form: Callable[[Design], Any]) -> Any:
        if len(design.index) < self._rows:
            return form(design)
        if form not in self._shared:
            self._shared[form] = form(design)
        return self._shared[form]


def _by_columns(design: Design) -> Floats:
    rows = len(design.index)
    features, out = np.empty((rows, design.width - 1)), np.empty((design.width, rows))
    copy_rows(design.X, design.index, np.zeros(design.width - 1), features)
    out[:-1], out[-1] = features.T, design.bias
    return out


def _by_rows(design: Design) -> tuple[Csr, Floats]:
    return sparse_rows(design.X, design.index, np.float64), design.norms() + design.bias**2


@jit
def _maximise(
    X: Csr,
    bias: float,
    norms: Floats,
    loss: Loss,
    cost: Floats,
    tol: float,
    epochs: int,
    w: Floats,
    alpha: Floats,
    order: Indices,
) -> tuple[float, float, int]:
    """As `_minimise`. The last value of `order` is the seed of its shuffles."""
    scores, new, unused = temporary(w, w, 0), temporary(w, w, 1), temporary(w, w, 2)
    rows, bound, before, earlier = len(cost), 0.0, math.inf, math.inf
    if not dot(cost, norms) < _HARDEST:
        return 0.0, 0.0, -1
    for epoch in range(epochs):
        shuffle(order, np.int64(0), rows, order[rows:])
        seen = 0.0
        for i in order[:rows]:
            old = row(alpha, i)
            score(X, i, bias, w, scores)
            seen += cost[i] * row_gap(loss, i, scores, old)
            prox(loss, i, scores, old, max(cost[i] * norms[i], TINY_SIGMA), new, unused)
            if new[0] != old[0]:
                old[0], new[0] = new[0], cost[i] * (new[0] - old[0])
                add_outer(X, i, bias, new, w)
        # The visits saw the gaps that the last epoch left, and this one has reduced them again.
        gap, before = seen * math.sqrt(min(abs(seen) / before, 1.0)), abs(seen) + 1e-300
        if not epoch & (epoch - 1):
            bound = _dual(loss, cost, 1.0, alpha) - dot(w, w) / 2
            # Give up if the fall since half as many epochs would not reach `tol` in time.
            if epoch >= 16 and gap * (gap / earlier) ** (3 * epochs / epoch) > tol * bound:
                break
            earlier = gap
        if gap <= tol * bound:
            primal = square = dot(w, w) / 2
            for i in range(rows):
                score(X, i, bias, w, scores)
                primal += cost[i] * value(loss, i, scores)
            gap = primal - _dual(loss, cost, 1.0, alpha) + square
            if primal > 1e-200 and gap <= tol * primal:
                return primal, max(gap, 0.0) / primal, 1 + epoch // 6
    return 0.0, 0.0, -1


@jit
def _minimise(
    X: Floats, loss: Loss, is_smooth: bool, cost: Floats, is_lasso: bool, tol: float, work: _Work
) -> tuple[float, float, int]:
    """The objective, the relative gap, and the steps or -1. X is features × rows."""
    (width, rows), by_row, size, weight = X.shape, work.by_row, 0.0, 0.0
    w, direction = work.by_feature[_WEIGHTS], work.by_feature[_DIRECTION]
    alpha, terms = by_row[_ALPHA], by_row[_TERMS]
    for i in range(rows):
        size = plus(size, abs(loss.targets[i]) / rows)
    for k in range(width):
        _multiply(cost, X[k], terms)
        weight += dot(terms, X[k])
    if not (1e-100 < size < 1e100 and weight < _HARDEST * (1e3 if is_smooth else size)):
        return 0.0, 0.0, -1
    sigma = 0.0 if is_smooth else size
    for step in range(_MOST_STEPS):
        _combine(w, X, by_row[_SCORES])
        _update_alpha(loss, sigma, by_row)
        _multiply(cost, alpha, terms)
        largest = 1.0
        for k in range(width):
            direction[k] = dot(terms, X[k])
            largest = max(largest, abs(direction[k]))
        primal = _objective(loss, cost, is_lasso, 0.0, work)
        gap = primal - _dual(loss, cost, 1 / largest if is_lasso else 1.0, alpha)
        gap += 0.0 if is_lasso else dot(direction, direction) / 2
        if not primal > 1e-200:
            break
        if gap <= tol * primal:
            return primal, max(gap, 0.0) / primal, step
        _add(0.0 if is_lasso else -1.0, w, direction)
        if sigma and dot(direction, direction) < 0.2 * gap:  # The multipliers are what lags.
            for i in range(rows):
                by_row[_CENTRE, i] = alpha[i]
            sigma = max(0.3 * sigma, 1e-12 * weight)
            continue
        if not len(work.hessian):
            if step > _MOST_STEPS // 5:
                break
            _direction_by_columns(X, cost, work)
        else:
            _update_hessian(X, cost, sigma or 1.0, is_lasso, work)
            if is_lasso:
                _lasso_direction(work)
            else:
                _newton_direction(work.system, direction)
        _combine(direction, X, by_row[_CHANGES])
        if is_lasso:
            length = 1.0
            while _objective(loss, cost, is_lasso, length, work) > primal * (1 + 1e-14):
                length /= 2
                if length < 1e-3:
                    return 0.0, 0.0, -1
        else:
            length = _line_search(loss, cost, sigma, work)
        _add(length, direction, w)
    return 0.0, 0.0, -1


@helper
def _update_alpha(loss: Loss, sigma: float, by_row: Floats) -> None:
    scores, centres = by_row[_SCORES], by_row[_CENTRE]
    alpha, curvatures = by_row[_ALPHA], by_row[_CURVATURES]
    for i in range(len(scores)):
        prox(loss, i, row(scores, i), row(centres, i), sigma, row(alpha, i), row(curvatures, i))


@helper
def _objective(loss: Loss, cost: Floats, is_lasso: bool, length: float, work: _Work) -> float:
    """This far along the direction."""
    scores, changes, total = work.by_row[_SCORES], work.by_row[_CHANGES], 0.0
    trial = temporary(scores, work.system, 0)
    for i in range(len(cost)):
        trial[0] = scores[i] + length * changes[i]
        total = plus(total, cost[i] * value(loss, i, trial))
    for k in range(work.by_feature.shape[1]):
        w = work.by_feature[_WEIGHTS, k] + length * work.by_feature[_DIRECTION, k]
        total += abs(w) if is_lasso else w * w / 2
    return total


@helper
def _dual(loss: Loss, cost: Floats, share: float, alpha: Floats) -> float:
    total, scaled = 0.0, temporary(alpha, alpha, 0)
    for i in range(len(cost)):
        scaled[0] = share * alpha[i]
        total = plus(total, cost[i] * dual(loss, i, scaled))
    return total


@helper
def _line_search(loss: Loss, cost: Floats, sigma: float, work: _Work) -> float:
    """The root of the slope, by Newton's method within a bracket."""
    w, direction = work.by_feature[_WEIGHTS], work.by_feature[_DIRECTION]
    scores, changes, centres = work.by_row[_SCORES], work.by_row[_CHANGES], work.by_row[_CENTRE]
    along, square = dot(w, direction), dot(direction, direction)
    _multiply(cost, work.by_row[_ALPHA], work.by_row[_TERMS])
    first = along - dot(work.by_row[_TERMS], changes)
    low, high, length = 0.0, math.inf, 1.0
    for _ in range(_TRIALS):
        slope, curvature = derivatives_along(
            loss, cost, scores, changes, length, centres, sigma, work.system
        )  # fmt: skip
        slope += along + length * square
        if not (abs(slope) > -0.05 * first > 0):
            break
        low, high = (length, high) if slope < 0 else (low, length)
        length -= slope / (curvature + square)
        length = length if low < length < high else (low + min(high, 4 * low + 1)) / 2
    return length


@helper
def _update_hessian(X: Floats, cost: Floats, unit: float, is_lasso: bool, work: _Work) -> None:
    """Write the whole matrix to `system`. Curvatures are held times a `unit` that changes with σ,
    so that only the rows that reach another piece of the loss need an update."""
    curvatures, held, terms = work.by_row[_CURVATURES], work.by_row[_HELD], work.by_row[_TERMS]
    hessian, changed = work.hessian, 0
    for i in range(len(cost)):
        curvatures[i] *= cost[i] * unit
        changed += abs(curvatures[i] - held[i]) > 1e-14 * held[i]
    is_fresh = 5 * changed > len(cost)
    for j in range(len(X) if is_fresh else 0):
        _multiply(curvatures, X[j], terms)
        for k in range(j + 1):
            hessian[j, k] = dot(terms, X[k])
    line = work.by_feature[_TARGET]
    for i in range(len(cost) if changed and not is_fresh else 0):
        if abs(curvatures[i] - held[i]) > 1e-14 * held[i]:
            for j in range(len(X)):
                line[j] = X[j, i]
            for j in range(len(X)):
                _add((curvatures[i] - held[i]) * line[j], line, hessian[j, : j + 1])
    for i in range(len(cost)):
        held[i] = curvatures[i]
    for j in range(len(X)):
        for k in range(j):
            work.system[j, k] = work.system[k, j] = hessian[j, k] / unit
        work.system[j, j] = max(hessian[j, j] / unit, 1e-100) + (not is_lasso)


@helper
def _newton_direction(system: Floats, direction: Floats) -> None:
    """Replace minus the gradient. Cholesky's method treats it as one more row of the matrix, and
    that is the forward substitution."""
    width = len(direction)
    for k in range(width):
        system[width, k] = direction[k]
    for j in range(width + 1):
        for k in range(min(j + 1, width)):
            rest = system[j, k] - dot(system[j, :k], system[k])
            system[j, k] = math.sqrt(max(rest, 1.0)) if k == j else rest / system[k, k]
    for j in range(width - 1, -1, -1):
        direction[j] = system[width, j] / system[j, j]
        _add(-direction[j], system[j], system[width, :j])


@helper
def _lasso_direction(work: _Work) -> None:
    """Replace minus the loss's gradient."""
    w, direction = work.by_feature[_WEIGHTS], work.by_feature[_DIRECTION]
    target, lasso, worst = work.by_feature[_TARGET], work.by_feature[_LASSO], 0.0
    for k in range(len(w)):
        target[k], lasso[k] = w[k], 1.0
        excess = abs(direction[k] - math.copysign(1, w[k])) if w[k] else abs(direction[k]) - 1
        worst = max(worst, excess)
    model = Quadratic(target, direction, lasso, lasso)
    sweep_matrix(model, work.system, np.int64(_SWEEPS), 1e-3 * worst)  # type: ignore[arg-type]
    for k in range(len(w)):
        direction[k] = target[k] - w[k]


@helper
def _direction_by_columns(X: Floats, cost: Floats, work: _Work) -> None:
    """As `_lasso_direction`, without the Hessian. Only weights that would move now take part."""
    w, direction = work.by_feature[_WEIGHTS], work.by_feature[_DIRECTION]
    target, diagonal = work.by_feature[_TARGET], work.by_feature[_LASSO]
    curvatures, changes, terms = work.by_row[_CURVATURES], work.by_row[_HELD], work.by_row[_TERMS]
    for i in range(len(cost)):
        curvatures[i], changes[i] = curvatures[i] * cost[i], 0.0
    for k in range(len(w)):
        target[k], diagonal[k] = w[k], 0.0
        if w[k] or abs(direction[k]) > 1:
            _multiply(curvatures, X[k], terms)
            diagonal[k] = max(dot(terms, X[k]), 1e-100)
    enough = 0.0
    for _ in range(_SWEEPS // 10):
        worst = 0.0
        for k in range(len(w)):
            if diagonal[k]:
                residual = direction[k] - dot(changes, X[k])
                new, violation = soft_threshold(target[k], residual, diagonal[k], 1.0)
                step, target[k], worst, column = new - target[k], new, max(worst, violation), X[k]
                for i in range(len(cost) if step else 0):
                    changes[i] += step * curvatures[i] * column[i]
        enough = enough or 0.03 * worst
        if worst <= enough:
            break
    for k in range(len(w)):
        direction[k] = target[k] - w[k]


@helper
def _combine(factors: Floats, X: Floats, out: Floats) -> None:
    for i in range(len(out)):
        out[i] = 0.0
    for k in range(len(X)):
        if factors[k]:
            _add(factors[k], X[k], out)


@helper
def _multiply(a: Floats, b: Floats, out: Floats) -> None:
    for i in range(len(out)):
        out[i] = a[i] * b[i]


@helper
def _add(factor: float, source: Floats, target: Floats) -> None:
    for k in range(len(target)):
        target[k] += factor * source[k]
