"""A hinge or a tube on a few rows and features, in one compiled call.

The method is that of `newton` and `lagrangian`: semismooth Newton steps in an augmented Lagrangian.
Here every step starts from fresh scores, and nothing is chosen, shrunk or reused, as the Python
that does so would take far longer than the arithmetic.
"""

import math

import numpy as np

from maxmargin._core.jit import helper, jit
from maxmargin._core.rows import Floats, copy_rows
from maxmargin._core.stopping import RESOLUTION, Limits, Status
from maxmargin.linear.losses.interface import dual, prox, value
from maxmargin.linear.losses.single import Tube
from maxmargin.linear.problem import Problem
from maxmargin.linear.solver.stopping import Solution

_MOST_ROWS, _MOST_FEATURES = 200, 64
_MOST_STEPS, _TRIALS = 100, 30
_HARDEST = 1e7  # Σ cost · ‖x‖² over the size of a target, above which rounding may matter
_SCORES, _CHANGES, _CENTRE, _ALPHA, _CURVATURES, _TRIAL = range(6)  # rows of the workspace


def solve_tiny(problem: Problem, limits: Limits) -> Solution | None:
    """To the square of `tol`, which costs next to nothing. None if it needs the general solvers."""
    design, loss, rows = problem.design, problem.loss, len(problem.cost)
    if rows > _MOST_ROWS or design.width > _MOST_FEATURES + 1 or not design.is_local:
        return None
    is_plain = problem.ridge == 1 and not (problem.lasso or problem.free_intercept)
    is_limited = limits.slot or limits.due < math.inf or limits.max_steps < _MOST_STEPS
    if type(loss) is not Tube or not is_plain or is_limited:
        return None
    features, X = np.empty((rows, design.width - 1)), np.empty((rows, design.width))
    copy_rows(design.X, design.index, np.zeros(design.width - 1), features)
    X[:, :-1], X[:, -1] = features, design.bias
    work, system = np.zeros((6, rows)), np.zeros((design.width + 2, design.width))
    tol = max(min(limits.tol, limits.tol**2), RESOLUTION)
    objective, gap, steps = _minimise(X, loss, problem.cost, tol, work, system)
    if steps < 0:
        return None
    return Solution(system[-1], work[_ALPHA], objective, gap, steps, Status.CONVERGED)


@jit
def _minimise(
    X: Floats, loss: Tube, cost: Floats, tol: float, work: Floats, system: Floats
) -> tuple[float, float, int]:
    """The objective, the relative gap, and the steps or -1. `system` has the Hessian, the
    direction and the weights."""
    (rows, width), size, weight = X.shape, 0.0, 0.0
    direction, w, scores, alpha = system[width], system[width + 1], work[_SCORES], work[_ALPHA]
    for i in range(rows):
        size += abs(loss.targets[i]) / rows
        weight += cost[i] * _dot(X[i], X[i])
    if not (1e-100 < size < 1e100 and weight < _HARDEST * (1.0 if loss.squared else size)):
        return 0.0, 0.0, -1
    sigma = 0.0 if loss.squared else size
    for step in range(_MOST_STEPS):
        for i in range(rows):
            scores[i] = _dot(X[i], w)
        _slope(loss, cost, sigma, 0.0, work)
        primal, bound = _dot(w, w) / 2, 0.0
        for k in range(width):
            direction[k] = 0.0
        for i in range(rows):
            primal += cost[i] * value(loss, i, scores[i : i + 1])
            bound += cost[i] * dual(loss, i, alpha[i : i + 1])
            _add(cost[i] * alpha[i], X[i], direction)
        gap = primal - bound + _dot(direction, direction) / 2
        if not primal > 1e-200:
            break
        if gap <= tol * primal:
            return primal, max(gap, 0.0) / primal, step
        _add(-1.0, w, direction)
        if sigma and _dot(direction, direction) < 0.2 * gap:  # The multipliers are what lags.
            for i in range(rows):
                work[_CENTRE, i] = alpha[i]
            sigma = max(0.3 * sigma, 1e-12 * weight)
            continue
        _newton_direction(X, cost, work[_CURVATURES], system)
        for i in range(rows):
            work[_CHANGES, i] = _dot(X[i], direction)
        along, square = _dot(w, direction), _dot(direction, direction)
        _add(_line_search(loss, cost, sigma, along, square, work), direction, w)
    return 0.0, 0.0, -1


@helper
def _slope(loss: Tube, cost: Floats, sigma: float, length: float, work: Floats) -> float:
    """Of the smoothed loss, this far along the direction. Sets α and the curvatures there."""
    slope = 0.0
    for i in range(len(cost)):
        work[_TRIAL, i] = work[_SCORES, i] + length * work[_CHANGES, i]
        prox(
            loss, i, work[_TRIAL, i : i + 1], work[_CENTRE, i : i + 1], sigma,
            work[_ALPHA, i : i + 1], work[_CURVATURES, i : i + 1],
        )  # fmt: skip
        slope -= cost[i] * work[_ALPHA, i] * work[_CHANGES, i]
    return slope


@helper
def _line_search(
    loss: Tube, cost: Floats, sigma: float, along: float, square: float, work: Floats
) -> float:
    """The root of the piecewise linear slope, by Newton's method within a bracket."""
    first = along + _slope(loss, cost, sigma, 0.0, work)
    low, high, length = 0.0, math.inf, 1.0
    for _ in range(_TRIALS):
        slope, curvature = along + length * square + _slope(loss, cost, sigma, length, work), square
        if not (abs(slope) > -0.01 * first > 0):
            break
        for i in range(len(cost)):
            curvature += cost[i] * work[_CURVATURES, i] * work[_CHANGES, i] ** 2
        low, high = (length, high) if slope < 0 else (low, length)
        length -= slope / curvature
        length = length if low < length < high else (low + min(high, 4 * low + 1)) / 2
    return length


@helper
def _newton_direction(X: Floats, cost: Floats, curvatures: Floats, system: Floats) -> None:
    """Replace minus the gradient, which follows the Hessian's rows. Cholesky's method treats it as
    one more of them, and that is the forward substitution."""
    width = X.shape[1]
    for j in range(width):
        line = system[j, : j + 1]
        for k in range(j + 1):
            line[k] = k == j
        for i in range(len(X)):
            if curvatures[i]:
                _add(cost[i] * curvatures[i] * X[i, j], X[i], line)
    for j in range(width + 1):
        for k in range(min(j + 1, width)):
            rest = system[j, k] - _dot(system[j, :k], system[k])
            system[j, k] = math.sqrt(max(rest, 1.0)) if k == j else rest / system[k, k]
    for j in range(width - 1, -1, -1):
        system[width, j] /= system[j, j]
        _add(-system[width, j], system[j], system[width, :j])


@helper
def _dot(a: Floats, b: Floats) -> float:
    total = 0.0
    for k in range(len(a)):
        total += a[k] * b[k]
    return total


@helper
def _add(factor: float, source: Floats, target: Floats) -> None:
    for k in range(len(target)):
        target[k] += factor * source[k]
